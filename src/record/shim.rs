//! The process that stands in front of each compiler of a build.
//!
//! It is this executable with a flag of its own. It decides how the compile is observed, and then
//! becomes the compiler or, if there is output to read, runs it as a child.
//!
//! Whatever goes wrong here, the compile runs exactly once and keeps its own streams and status.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::compilers::registry;
use crate::session::client::Session;
use crate::support::{message, status};

pub fn main() -> ExitCode {
    let Some(call) = Call::from_own_arguments() else {
        return status::WRONG_USAGE.into();
    };
    let decision = match Session::join() {
        Some(session) => registry::observe(call.clone(), &session),
        None => Decision::unobserved(&call),
    };
    match decision {
        Decision::Exec(mut command) => {
            let error = std::os::unix::process::CommandExt::exec(&mut *command);
            message::note(format_args!("error: cannot run {}: {error}", call.program.display()));
            status::FAILURE.into()
        }
        Decision::Ran(exit) => end_like(exit),
    }
}

fn end_like(exit: ExitStatus) -> ExitCode {
    if let Some(signal) = exit.signal() {
        // The compiler has left its own core file, if one was wanted.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    status::of_process(exit).into()
}
