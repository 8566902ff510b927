//! The facts that let a command run again.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use passdelta::engine::module_info::{ModuleInfo, Route, fact};
use sha2::{Digest, Sha256};

use super::arguments::{as_text, is_listed};
use super::build_tools::cargo;
use super::call::Call;

/// A recording holds these as text, for a user who cannot unseal the whole environment.
const PUBLIC_VARIABLES: &str = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH \
    LIBRARY_PATH SDKROOT SOURCE_DATE_EPOCH RUSTC_BOOTSTRAP";

pub fn is_public_variable(name: &str) -> bool {
    is_listed(PUBLIC_VARIABLES, name) || is_listed(cargo::PUBLIC_VARIABLES, name)
}

/// The first part of a [`fact::SOURCE`].
pub fn content_hash(path: &Path) -> Option<String> {
    let content = fs::read(Some(path).filter(|path| path.is_file())?).ok()?;
    Some(hex::encode(&Sha256::digest(content)[..8]))
}

/// A fact is text, so a word that is not UTF-8 needs a second one.
fn with_word(facts: ModuleInfo, key: &str, word: &OsStr) -> ModuleInfo {
    let facts = facts.with(key, as_text(word));
    match word.to_str() {
        Some(_) => facts,
        None => facts.with(fact::EXACT_BYTES, hex::encode(word.as_encoded_bytes())),
    }
}

/// What it takes to run a call again.
pub fn command_facts(call: &Call) -> ModuleInfo {
    let directory = env::current_dir().unwrap_or_default();
    let mut facts = with_word(ModuleInfo::default(), fact::DIRECTORY, directory.as_os_str());
    facts = with_word(facts, fact::PROGRAM, call.program.as_os_str());
    for word in [&call.name].into_iter().chain(&call.words) {
        facts = with_word(facts, fact::ARGUMENT, word);
    }
    let mut variables: Vec<_> =
        env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_public_variable)).collect();
    variables.sort();
    for (name, value) in variables {
        facts = facts.with(fact::ENVIRONMENT, format!("{}={}", as_text(&name), as_text(&value)));
    }
    unaliased(facts)
}

fn unaliased(mut facts: ModuleInfo) -> ModuleInfo {
    if let Some(alias) = cargo::folder_alias() {
        for (_, text) in &mut facts.facts {
            *text = alias.apply(text);
        }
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
