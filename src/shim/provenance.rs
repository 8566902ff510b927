//! The facts that let `explain` run a compile again.

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use passdelta::engine::module_info::{ModuleInfo, fact};
use passdelta::engine::trace::bytes_as_text;

use super::Call;
use crate::record::content_hash;

const STAND_IN_VARIABLE: &str = "PASSDELTA_STAND_IN";
const STANDS_FOR_VARIABLE: &str = "PASSDELTA_STANDS_FOR";

const CLANG_SOURCES: &str =
    "c cc cpp cxx c++ C cp CPP i ii m mm M cu hip cl cppm ixx pcm ast ll bc";

/// Recordings get shared, so they keep only variables that compilers and crates commonly read.
const NEEDED_VARIABLES: &str = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH SDKROOT \
    SOURCE_DATE_EPOCH RUSTC_BOOTSTRAP OUT_DIR CARGO_BIN_NAME CARGO_CRATE_NAME CARGO_MANIFEST_DIR \
    CARGO_MANIFEST_PATH CARGO_PKG_NAME CARGO_PKG_VERSION CARGO_PKG_VERSION_MAJOR \
    CARGO_PKG_VERSION_MINOR CARGO_PKG_VERSION_PATCH CARGO_PKG_VERSION_PRE";

pub fn is_needed_variable(name: &str) -> bool {
    NEEDED_VARIABLES.split(' ').any(|needed| needed == name)
}

/// Whether clang would compile a file of this name.
pub fn is_clang_source(word: &str) -> bool {
    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
    !word.starts_with('-') && CLANG_SOURCES.split(' ').any(|known| known == extension)
}

/// Has compiles under `command` recorded as if they had used `real` where they use `stand_in`,
/// which will be gone by the time that anyone runs them again.
pub(super) fn alias_folder(command: &mut Command, stand_in: &Path, real: &Path) {
    command.env(STAND_IN_VARIABLE, stand_in).env(STANDS_FOR_VARIABLE, real);
}

/// What every trace of this compile says about it.
pub(super) fn facts(call: &Call, compiler: &str, route: &str) -> ModuleInfo {
    let text = |bytes: &OsStr| bytes_as_text(bytes.as_encoded_bytes());
    let mut facts = ModuleInfo::default()
        .with(fact::COMPILER, compiler)
        .with(fact::ROUTE, route)
        .with(fact::DIRECTORY, text(env::current_dir().unwrap_or_default().as_os_str()))
        .with(fact::PROGRAM, text(call.program.as_os_str()))
        .with(fact::ARGUMENT, text(&call.name));
    for word in &call.words {
        facts = facts.with(fact::ARGUMENT, word);
    }
    for name in NEEDED_VARIABLES.split(' ') {
        if let Some(value) = env::var_os(name) {
            facts = facts.with(fact::ENVIRONMENT, format!("{name}={}", text(&value)));
        }
    }
    let output = call.values("-o").last();
    let is_source = |word: &&String| is_clang_source(word) || word.ends_with(".rs");
    for source in call.words.iter().filter(is_source).filter(|word| Some(word.as_str()) != output) {
        if let Some(hash) = content_hash(Path::new(source)) {
            facts = facts.with(fact::SOURCE, format!("{hash} {source}"));
        }
    }
    if let Some(output) = output {
        facts = facts.with(fact::OUTPUT, output);
    }
    if let (Ok(stand_in), Ok(real)) = (env::var(STAND_IN_VARIABLE), env::var(STANDS_FOR_VARIABLE)) {
        facts.facts.iter_mut().for_each(|(_, text)| *text = text.replace(&stand_in, &real));
    }
    facts
}
