//! The facts that let `explain` run a compile again.

use std::env;
use std::path::Path;
use std::process::Command;

use passdelta::engine::module_info::{ModuleInfo, Route, fact};

use super::arguments::as_text;
use super::call::Call;
use crate::recording::signature::content_hash;
use crate::session::protocol::FolderAlias;

const STAND_IN_VARIABLE: &str = "PASSDELTA_STAND_IN";
const STANDS_FOR_VARIABLE: &str = "PASSDELTA_STANDS_FOR";

/// Recordings get shared, so they keep only variables that compilers and crates commonly read.
const NEEDED_VARIABLES: &str = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH SDKROOT \
    SOURCE_DATE_EPOCH RUSTC_BOOTSTRAP OUT_DIR CARGO_BIN_NAME CARGO_CRATE_NAME CARGO_MANIFEST_DIR \
    CARGO_MANIFEST_PATH CARGO_PKG_NAME CARGO_PKG_VERSION CARGO_PKG_VERSION_MAJOR \
    CARGO_PKG_VERSION_MINOR CARGO_PKG_VERSION_PATCH CARGO_PKG_VERSION_PRE";

pub fn is_needed_variable(name: &str) -> bool {
    NEEDED_VARIABLES.split(' ').any(|needed| needed == name)
}

/// Has compiles under `command` recorded as if they had used `real` where they use `stand_in`,
/// which will be gone by the time that anyone runs them again.
pub(super) fn alias_folder(command: &mut Command, stand_in: &Path, real: &Path) {
    command.env(STAND_IN_VARIABLE, stand_in).env(STANDS_FOR_VARIABLE, real);
}

pub fn folder_alias() -> Option<FolderAlias> {
    let (stand_in, real) = (env::var(STAND_IN_VARIABLE).ok()?, env::var(STANDS_FOR_VARIABLE).ok()?);
    Some(FolderAlias { stand_in, real })
}

/// What it takes to run a call again.
pub fn command_facts(call: &Call) -> ModuleInfo {
    let mut facts = ModuleInfo::default()
        .with(fact::DIRECTORY, as_text(env::current_dir().unwrap_or_default().as_os_str()))
        .with(fact::PROGRAM, as_text(call.program.as_os_str()))
        .with(fact::ARGUMENT, as_text(&call.name));
    for word in &call.words {
        facts = facts.with(fact::ARGUMENT, as_text(word));
    }
    for name in NEEDED_VARIABLES.split(' ') {
        if let Some(value) = env::var_os(name) {
            facts = facts.with(fact::ENVIRONMENT, format!("{name}={}", as_text(&value)));
        }
    }
    unaliased(facts)
}

fn unaliased(mut facts: ModuleInfo) -> ModuleInfo {
    if let Some(alias) = folder_alias() {
        facts.facts.iter_mut().for_each(|(_, text)| *text = alias.apply(text));
    }
    facts
}

/// What every trace of this compile says about it. `is_source` picks the inputs to hash.
pub(super) fn facts(
    call: &Call,
    compiler: &str,
    route: Route,
    is_source: impl Fn(&Path) -> bool,
) -> ModuleInfo {
    let mut facts = ModuleInfo::default().with(fact::COMPILER, compiler).with_route(route);
    facts.facts.extend(command_facts(call).facts);
    for source in call.arguments.inputs().filter(|input| is_source(input)) {
        if let Some(hash) = content_hash(source) {
            facts = facts.with(fact::SOURCE, format!("{hash} {}", as_text(source.as_os_str())));
        }
    }
    if let Some(output) = call.arguments.value("-o --output") {
        facts = facts.with(fact::OUTPUT, output);
    }
    unaliased(facts)
}
