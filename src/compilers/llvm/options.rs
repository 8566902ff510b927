//! Steers the LLVM inside a tool, so that what it prints can be read.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::Command;

use super::tool::Tool;

/// The flags that hand one option to a tool's LLVM.
pub fn option_flags(tool: Tool, option: &str) -> Vec<String> {
    match tool {
        Tool::Clang | Tool::Lld => vec!["-mllvm".to_owned(), option.to_owned()],
        Tool::Rustc => vec![format!("-Cllvm-args={option}")],
        Tool::Opt => vec![option.to_owned()],
    }
}

pub const LLD_ONE_THREAD: [&str; 2] = ["--threads=1", "--thinlto-jobs=1"];

/// With a job server that has no tokens, rustc takes its codegen units one by one. The result must
/// stay open until the command has started.
pub fn withhold_job_tokens(command: &mut Command) -> io::Result<Vec<OwnedFd>> {
    let (take, give) = rustix::pipe::pipe()?;
    let ends = format!("{},{}", take.as_raw_fd(), give.as_raw_fd());
    command.env("CARGO_MAKEFLAGS", format!("-j --jobserver-fds={ends} --jobserver-auth={ends}"));
    Ok(vec![take, give])
}
