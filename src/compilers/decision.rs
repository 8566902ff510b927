//! What the shim does with one start of a compiler.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use anyhow::Result;
use passdelta::engine::module_info::Route;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use super::call::Call;
use crate::session::client::Session;

/// What becomes of a compile. An error from the function that decides this means that the
/// compiler has not been started; it then runs unobserved.
pub enum Decision {
    /// The shim is to become this command.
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

/// For a shim that runs the compiler as its child: when the build is stopped, the compiler dies of
/// the same signal, and the shim lives to finish the trace.
pub fn outlive_signals() -> Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    Ok(())
}

/// Runs a program that cannot outlive the shim, since whoever stops the shim means to stop it.
pub fn run_as_child(command: &mut Command) -> io::Result<ExitStatus> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, set_parent_process_death_signal};
        let die_with_parent = || Ok(set_parent_process_death_signal(Some(Signal::TERM))?);
        // SAFETY: it makes one system call, and allocates nothing.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, die_with_parent) };
    }
    command.status()
}
