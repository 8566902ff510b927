//! Steers the LLVM inside a tool, so that what it prints can be read.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::Command;

use super::tool::Tool;
use crate::compilers::call::Call;

/// The flags that hand one option to a tool's LLVM.
pub fn option_flags(tool: Tool, option: &str) -> Vec<String> {
    match tool {
        Tool::Clang | Tool::Flang | Tool::Lld => vec!["-mllvm".to_owned(), option.to_owned()],
        Tool::Rustc => vec![format!("-Cllvm-args={option}")],
        Tool::Opt | Tool::Llc | Tool::Other => vec![option.to_owned()],
    }
}

/// Options for clang or flang itself: its driver would hand a bare `-mllvm` to assemblers and linkers too,
/// and as clang-cl knows few options.
pub fn for_front_end(tool: Tool, call: &Call, words: &[&OsStr]) -> Vec<OsString> {
    if call.arguments.has("-cc1 -fc1") {
        return words.iter().map(OsString::from).collect();
    }
    if tool == Tool::Flang {
        return words.iter().flat_map(|&word| ["-Xflang".into(), word.into()]).collect();
    }
    let forwarded = words.iter().flat_map(|&word| ["-Xclang".into(), word.into()]);
    let all = ["--start-no-unused-arguments".into()].into_iter().chain(forwarded);
    all.chain(["--end-no-unused-arguments".into()]).collect()
}

/// With a job server that has no tokens, rustc takes its codegen units one by one. The result must
/// stay open until the command has started.
pub fn withhold_job_tokens(command: &mut Command) -> io::Result<Vec<OwnedFd>> {
    let (take, give) = rustix::pipe::pipe()?;
    let ends = format!("{},{}", take.as_raw_fd(), give.as_raw_fd());
    command.env("CARGO_MAKEFLAGS", format!("-j --jobserver-fds={ends} --jobserver-auth={ends}"));
    Ok(vec![take, give])
}
