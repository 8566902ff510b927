//! Gets options into each tool's LLVM, and keeps that LLVM to one thread.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::compilers::arguments::as_text;
use crate::compilers::call::Call;
use crate::compilers::llvm::identity::shared_llvm;
use crate::compilers::llvm::lld::Flavor;
use crate::compilers::llvm::options::{for_front_end, option_flags, withhold_job_tokens};
use crate::compilers::llvm::tool::Tool;
use crate::session::variables;

const HELP: &str = "--help-hidden";

/// Options reach LLVM inside those of the tool, so they are looked for in every word.
pub fn words_of(call: &Call) -> impl Iterator<Item = String> {
    call.arguments.all.iter().flat_map(|argument| &argument.words).map(|word| as_text(word))
}

/// How options reach LLVM.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Flags,
    /// Leaves rustc's command line, which it hashes into each library, and its standard error as
    /// they are. It needs LLVM to be a shared library.
    Interposer,
}

/// The best way that works, and the list of LLVM's options that it gave.
pub fn try_out(tool: Tool, call: &Call) -> io::Result<(Way, String)> {
    let output = |mut command: Command| {
        let output = command.stdin(Stdio::null()).output()?;
        io::Result::Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let bare = |words: &[&str]| call.with_words(words);
    if tool == Tool::Rustc || (tool == Tool::Other && shared_llvm(&call.program).is_some()) {
        let mut command = bare(&["-V"]).command();
        command.env(variables::LLVM, format!("2 {HELP}"));
        let help = output(command)?;
        if help.contains("-print-changed") {
            return Ok((Way::Interposer, help));
        }
    }
    let start: &[&str] = match tool {
        Tool::Clang => &["-fsyntax-only", "-xc", "/dev/null"],
        Tool::Lld => &["-flavor", "gnu"],
        Tool::Flang => &["-fc1", "-fsyntax-only", "/dev/null"],
        Tool::Opt | Tool::Llc | Tool::Rustc | Tool::Other => &[],
    };
    let mut asking = bare(start);
    // As clang-cl it would know other options.
    asking.name = asking.program.with_file_name(tool.name()).into();
    asking.unrecorded.clear();
    let mut command = asking.command();
    command.args(spell(tool, &asking, &[HELP.to_owned()]));
    Ok((Way::Flags, output(command)?))
}

/// LLVM's options as flags of the tool.
pub fn spell(tool: Tool, call: &Call, options: &[String]) -> Vec<OsString> {
    let spell_one = |option: &String| match tool {
        Tool::Clang | Tool::Flang => {
            for_front_end(tool, call, &["-mllvm".as_ref(), option.as_ref()])
        }
        Tool::Lld => owned(Flavor::of_call(call).llvm_option(option)),
        Tool::Opt | Tool::Llc | Tool::Rustc | Tool::Other => owned(option_flags(tool, option)),
    };
    options.iter().flat_map(spell_one).collect()
}

fn owned(words: Vec<String>) -> Vec<OsString> {
    words.into_iter().map(Into::into).collect()
}

/// Polly's passes run on units that LLVM crashes on when it is asked to name them.
pub fn uses_polly(call: &Call) -> bool {
    words_of(call).any(|word| word.contains("-polly") || word.contains("LLVMPolly"))
}

/// Flags that name each pass at its start, for versions whose LLVM has no option for that.
pub fn announcing(tool: Tool, call: &Call) -> Vec<OsString> {
    match tool {
        _ if uses_polly(call) => Vec::new(),
        _ if words_of(call).any(|word| word.contains("debug-pass-manager")) => Vec::new(),
        Tool::Clang | Tool::Flang => for_front_end(tool, call, &["-fdebug-pass-manager".as_ref()]),
        Tool::Lld => owned(Flavor::of_call(call).announce_passes()),
        Tool::Opt => vec!["-debug-pass-manager".into()],
        Tool::Llc | Tool::Rustc | Tool::Other => Vec::new(),
    }
}

/// The flag that keeps the colours which the tool would use if it wrote to our terminal itself.
pub fn colouring(tool: Tool, call: &Call) -> Option<String> {
    let is_wanted = io::stderr().is_terminal()
        && env::var_os("TERM").is_some_and(|name| name != "dumb")
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let decides = |word: String| {
        word.starts_with('-') && ["color", "--json", "-cc1"].iter().any(|part| word.contains(part))
    };
    let flag = match tool {
        Tool::Clang | Tool::Flang => "-fcolor-diagnostics",
        Tool::Lld if Flavor::of_call(call) == Flavor::MinGw => "-Xlink=--color-diagnostics",
        Tool::Lld => "--color-diagnostics",
        Tool::Rustc => "--color=always",
        Tool::Opt | Tool::Llc => "--color",
        Tool::Other => return None,
    };
    (is_wanted && !words_of(call).any(decides)).then(|| flag.to_owned())
}

pub fn tell_interposer(
    command: &mut Command,
    dumps: &OwnedFd,
    options: &[String],
) -> io::Result<()> {
    fcntl_setfd(dumps, FdFlags::empty())?;
    command.env(variables::LLVM, format!("{} {}", dumps.as_raw_fd(), options.join(" ")));
    Ok(())
}

/// Threads would mix their dumps. The result must stay open until the command has started.
pub fn use_one_thread(tool: Tool, call: &Call, command: &mut Command) -> io::Result<Vec<OwnedFd>> {
    match tool {
        Tool::Lld => call.add_options(command, Flavor::of_call(call).one_thread()),
        Tool::Rustc => return withhold_job_tokens(command),
        _ => {}
    }
    Ok(Vec::new())
}
