//! Programs that start compilers, and would hide compiles or add some of their own.

mod cargo;
mod configure;

use anyhow::Result;

use super::call::Call;
use super::decision::Decision;
use super::executable;
use crate::session::client::Session;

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
    match is(call, CARGO) {
        true => cargo::observe(&call.clone().with_syntax(&cargo::SYNTAX), session),
        false => Ok(Decision::unobserved(call)),
    }
}

/// Whether a compile has been recorded already, or is no part of the user's program.
pub fn is_left_out(call: &Call, session: &Session) -> bool {
    cargo::is_already_recorded() || configure::is_configure_test(call, session)
}
