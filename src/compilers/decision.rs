//! What the shim does with one start of a compiler.

use std::process::{Command, ExitStatus};

use passdelta::engine::module_info::Route;

use super::call::Call;
use crate::session::client::Session;

pub const ONLY_CHECKED: &str = "the compiler only preprocessed, checked or assembled its input";

/// What becomes of a compile. An error from the function that decides this means that the
/// compiler has not been started; it then runs unobserved.
pub enum Decision {
    /// The shim is to run this command.
    Exec(Box<Command>),
    /// The compiler ran as a child.
    Ran(ExitStatus),
}

impl Decision {
    pub fn exec(command: Command) -> Self {
        Self::Exec(Box::new(command))
    }

    pub fn unobserved(call: &Call) -> Self {
        Self::exec(call.command())
    }

    /// For a compile that cannot be observed as the user asked. The user's own command is not
    /// started, but no build is broken half-way.
    pub fn impossible(call: &Call, session: &Session, reason: String) -> Self {
        if session.is_wrapped_command() {
            session.refuse(reason);
            return Self::Ran(ExitStatus::default());
        }
        session.skipped(reason);
        if session.settings.route == Some(Route::Probe) {
            session.lost(format!("{} was not observed", call.program.display()));
        }
        Self::unobserved(call)
    }
}
