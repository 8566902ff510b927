//! Gets options into each tool's LLVM, and keeps that LLVM to one thread.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::compilers::arguments::as_text;
use crate::compilers::call::Call;
use crate::compilers::llvm::options::{LLD_ONE_THREAD, option_flags, withhold_job_tokens};
use crate::compilers::llvm::tool::Tool;

/// Tells the interposer the file descriptor for LLVM's messages, and LLVM's options.
const INTERPOSER_VARIABLE: &str = "PASSDELTA_LLVM";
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
    if tool == Tool::Rustc {
        let mut command = bare(&["-V"]).command();
        command.env(INTERPOSER_VARIABLE, format!("2 {HELP}"));
        let help = output(command)?;
        if help.contains("-print-changed") {
            return Ok((Way::Interposer, help));
        }
    }
    let start: &[&str] = match tool {
        Tool::Clang => &["-fsyntax-only", "-xc", "/dev/null"],
        Tool::Lld => &["-flavor", "gnu"],
        Tool::Opt | Tool::Rustc => &[],
    };
    let asking = bare(start);
    let mut command = asking.command();
    command.args(spell(tool, &asking, &[HELP.to_owned()]));
    Ok((Way::Flags, output(command)?))
}

/// LLVM's options as flags of the tool.
pub fn spell(tool: Tool, call: &Call, options: &[String]) -> Vec<String> {
    let spell_one = |option: &String| match tool {
        Tool::Clang => for_clang_itself(call, &["-mllvm", option]),
        Tool::Opt | Tool::Lld | Tool::Rustc => option_flags(tool, option),
    };
    options.iter().flat_map(spell_one).collect()
}

/// The driver would hand a bare `-mllvm` to assemblers and linkers too.
fn for_clang_itself(call: &Call, words: &[&str]) -> Vec<String> {
    if call.arguments.has("-cc1") {
        return words.iter().map(|&word| word.to_owned()).collect();
    }
    let forwarded = words.iter().flat_map(|word| ["-Xclang", word]);
    let all = ["--start-no-unused-arguments"].into_iter().chain(forwarded);
    all.chain(["--end-no-unused-arguments"]).map(str::to_owned).collect()
}

/// Flags that name each pass at its start, for versions whose LLVM has no option for that.
pub fn announcing(tool: Tool, call: &Call) -> Vec<String> {
    match tool {
        _ if words_of(call).any(|word| word.contains("debug-pass-manager")) => Vec::new(),
        Tool::Clang => for_clang_itself(call, &["-fdebug-pass-manager"]),
        Tool::Lld => vec!["--lto-debug-pass-manager".to_owned()],
        Tool::Opt => vec!["-debug-pass-manager".to_owned()],
        Tool::Rustc => Vec::new(),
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
        Tool::Clang => "-fcolor-diagnostics",
        Tool::Lld => "--color-diagnostics",
        Tool::Rustc => "--color=always",
        Tool::Opt => "--color",
    };
    (is_wanted && !words_of(call).any(decides)).then(|| flag.to_owned())
}

/// Adds flags to a command that was made from `call`.
pub fn add(call: &Call, command: &mut Command, flags: Vec<String>) {
    match call.words.iter().position(|word| word == "--") {
        // Only files may follow.
        Some(end) => {
            let mut arguments: Vec<OsString> = command.get_args().map(Into::into).collect();
            arguments.splice(end..end, flags.into_iter().map(Into::into));
            let mut rebuilt = call.with_words(arguments).command();
            rebuilt.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
            *command = rebuilt;
        }
        None => drop(command.args(flags)),
    }
}

pub fn tell_interposer(
    command: &mut Command,
    dumps: &OwnedFd,
    options: &[String],
) -> io::Result<()> {
    fcntl_setfd(dumps, FdFlags::empty())?;
    command.env(INTERPOSER_VARIABLE, format!("{} {}", dumps.as_raw_fd(), options.join(" ")));
    Ok(())
}

/// Threads would mix their dumps. The result must stay open until the command has started.
pub fn use_one_thread(tool: Tool, call: &Call, command: &mut Command) -> io::Result<Vec<OwnedFd>> {
    match tool {
        Tool::Lld => add(call, command, LLD_ONE_THREAD.map(str::to_owned).into()),
        Tool::Rustc => return withhold_job_tokens(command),
        Tool::Clang | Tool::Opt => {}
    }
    Ok(Vec::new())
}
