//! Exit statuses, and which error leads to which.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fmt, io};

use super::message;

pub const SUCCESS: u8 = 0;
pub const FAILURE: u8 = 1;
pub const WRONG_USAGE: u8 = 2;
pub const GATE_FAILED: u8 = 3;
pub const TIMED_OUT: u8 = 124;

/// An error in the command line that clap cannot see.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl fmt::Display for WrongUsage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

/// An error with a status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String, pub u8);

/// A signal has stopped the work. passdelta says nothing, and dies of that signal.
#[derive(Debug, thiserror::Error)]
#[error("it was interrupted")]
pub struct Interrupted;

pub fn of_signal(signal: i32) -> u8 {
    128 + signal as u8
}

/// As a shell would report it.
pub fn of_process(status: ExitStatus) -> u8 {
    status.signal().map_or(status.code().unwrap_or(1) as u8, of_signal)
}

/// Whether a reader has seen enough, like `head`. That is no error.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints an error and gives its status.
pub fn report(error: &anyhow::Error) -> u8 {
    if is_closed_pipe(error) {
        return SUCCESS;
    }
    if error.is::<Interrupted>() {
        return FAILURE;
    }
    message::note(format_args!("error: {error:#}"));
    let usual = if error.is::<WrongUsage>() { WRONG_USAGE } else { FAILURE };
    error.downcast_ref().map_or(usual, |Failure(_, status)| *status)
}
