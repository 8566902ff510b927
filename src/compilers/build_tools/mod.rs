//! The other programs of a build: those that would hide compiles or add some of their own, and
//! those that put objects together.

pub mod cargo;
mod configure;
pub mod linker;
pub mod prebuilt;

use std::env;
use std::path::{self, PathBuf};

use anyhow::Result;
pub use cargo::is_in_build_script;

use super::call::Call;
use super::decision::Decision;
use super::{executable, provenance};
use crate::session::client::Session;
use crate::session::protocol::Writes;

const CARGO: &str = "cargo";
const SCCACHE: &str = "sccache";
pub const EXECUTABLES: [&str; 2] = [CARGO, SCCACHE];

fn is(call: &Call, name: &str) -> bool {
    executable::is_called(&call.program, &[name]) && executable::is_real(&call.program)
}

/// The compile that a caching launcher was asked for.
pub fn behind_launcher(call: &Call) -> Option<Call> {
    is(call, SCCACHE).then(|| call.behind_launcher())?
}

/// For any program that is no compiler.
pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    if let Some((archive, members)) = linker::archive_of(call) {
        report_writes(vec![archive], members, session);
    }
    if !is(call, CARGO) && !linker::is_linker(call) {
        prebuilt::report(&call.clone().with_syntax(&linker::ARCHIVER), true, session);
    }
    match is(call, CARGO) {
        true => cargo::observe(call, session),
        false => Ok(Decision::unobserved(call)),
    }
}

/// Whether a compile is no part of the user's program.
pub fn is_left_out(call: &Call, session: &Session) -> bool {
    let is_test = configure::is_configure_test(call, session);
    if is_test && !is_in_build_script() {
        session.idle("the compiler ran only the trial compiles that configure a build");
    }
    is_test
}

/// Whether a compile that is left out may be a part of the program after all, which shows if its
/// output outlives the build.
pub fn is_doubtful(call: &Call) -> bool {
    configure::is_conftest(call)
}

/// Says which files to measure after the build, unless something else takes them in.
pub fn report_writes(outputs: Vec<PathBuf>, inputs: Vec<PathBuf>, session: &Session) {
    // `path::absolute` would ask for the folder once for each of a link's inputs.
    let folder = env::current_dir().unwrap_or_default();
    let absolute = |paths: Vec<PathBuf>| {
        paths
            .into_iter()
            .flat_map(|path| path::absolute(folder.join(path)))
            .map(Into::into)
            .collect()
    };
    if !outputs.is_empty() && !is_in_build_script() {
        let alias = provenance::folder_alias();
        session.writes(Writes { outputs: absolute(outputs), inputs: absolute(inputs), alias });
    }
}
