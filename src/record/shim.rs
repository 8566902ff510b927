//! The process that stands in front of each compiler of a build.
//!
//! It is this executable with a flag of its own. It decides how the compile is observed, and then
//! becomes the compiler or, if there is output to read, runs it as a child.
//!
//! Whatever goes wrong here, the compile runs exactly once and keeps its own streams and status.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitCode, ExitStatus};

use super::link::ObservedLink;
use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::compilers::{child, registry};
use crate::session::client::Session;
use crate::support::{interrupt, message, status};

pub fn main() -> ExitCode {
    let Some(mut call) = Call::from_own_arguments() else {
        return status::WRONG_USAGE.into();
    };
    let Some(session) = Session::join() else { return cannot_run(&call, &call.command().exec()) };
    let link =
        registry::link_of(&call, &session).map(|link| ObservedLink::new(link, &mut call, &session));
    let exit = match (registry::observe(call.clone(), &session), &link) {
        (Decision::Ran(exit), _) => exit,
        (Decision::Exec(mut command), None) => return cannot_run(&call, &command.exec()),
        (Decision::Exec(mut linker), Some(link)) => {
            link.prepare(&mut linker);
            match child::run(&mut linker) {
                Ok(exit) => exit,
                Err(error) => return cannot_run(&call, &error),
            }
        }
    };
    if let Some(link) = link.filter(|_| exit.success()) {
        link.measure(&session);
    }
    end_like(exit)
}

fn cannot_run(call: &Call, error: &io::Error) -> ExitCode {
    message::note(format_args!("error: cannot run {}: {error}", call.program.display()));
    status::FAILURE.into()
}

fn end_like(exit: ExitStatus) -> ExitCode {
    if let Some(signal) = exit.signal() {
        interrupt::die_of(signal);
    }
    status::of_process(exit).into()
}
