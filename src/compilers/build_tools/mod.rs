//! The other programs of a build: those that would hide compiles or add some of their own, and
//! those that put objects together.

pub mod cargo;
mod configure;
pub mod linker;
pub mod object_tools;

use std::path::{self, PathBuf};

use anyhow::Result;

use super::call::Call;
use super::decision::Decision;
use super::executable;
use crate::session::client::Session;

const SCCACHE: &str = "sccache";
pub const EXECUTABLES: [&str; 2] = [cargo::EXECUTABLE, SCCACHE];

fn is(call: &Call, name: &str) -> bool {
    executable::is_called(&call.program, &[name]) && executable::is_real(&call.program)
}

/// The compile that a caching launcher, such as sccache, was asked to run.
pub fn behind_launcher(call: &Call) -> Option<Call> {
    is(call, SCCACHE).then(|| call.behind_launcher())?
}

/// Decides how to run a program that is not a compiler.
pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    if is(call, cargo::EXECUTABLE) {
        cargo::observe(call, session)
    } else {
        Ok(Decision::unobserved(call))
    }
}

/// Whether a compile is no part of the user's program.
pub fn is_left_out(call: &Call, session: &Session) -> bool {
    let is_test = configure::is_configure_test(call, session);
    if is_test && !cargo::is_in_build_script() {
        session.idle("the compiler ran only the trial compiles that configure a build");
    }
    is_test
}

/// Reports the outputs of a compile that is left out for its name alone. It may be a part of the
/// program after all, which shows if one of its outputs outlives the build.
pub fn report_if_doubtful(call: &Call, outputs: Vec<PathBuf>, session: &Session) {
    if configure::is_conftest(call) && !cargo::is_in_build_script() {
        session.doubtful(outputs.into_iter().flat_map(path::absolute).map(Into::into).collect());
    }
}
