//! Runs an LLVM compiler with its IR dumps on, and reads them as they are printed.

mod flags;
mod options;

use std::io::{self, BufReader, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use flags::Way;
use options::Options;
use passdelta::engine::capture::Capture;

use super::routes;
use super::tool::Tool;
use crate::compilers::call::Call;
use crate::compilers::child;
use crate::compilers::llvm::dump_reader::{Caveat, Live, LiveDump};
use crate::recording::TraceOutput;
use crate::session::client::Session;
use crate::session::toolchain::Toolchain;

const PIPE_BYTES: usize = 1 << 18;

/// An error means that the compiler was not started.
pub fn run(
    tool: Tool,
    call: &Call,
    mut command: Command,
    toolchain: &Toolchain,
    traces: &TraceOutput,
    session: &Session,
) -> Result<ExitStatus> {
    let name = &toolchain.description;
    ensure!(toolchain.major >= 14, "the dump route needs LLVM 14 or later, and this is {name}");
    say_what_needs_the_probe(session);
    let (dumps, writer) = io::pipe()?;
    let writer = OwnedFd::from(writer);
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(&dumps, PIPE_BYTES);

    let (live, way) = match options::has_own_dumps(call) {
        true => {
            session.note("the command has its own options for IR dumps, so only those are read");
            (None, Way::Flags)
        }
        false => {
            let (live, way) = turn_dumps_on(tool, call, &mut command, &writer, toolchain, session)?;
            (Some(live), way)
        }
    };
    if way == Way::Flags {
        call.add_options(&mut command, Vec::from_iter(flags::colouring(tool, call)));
    }
    let job_server = flags::use_one_thread(tool, call, &mut command)?;
    if way == Way::Flags {
        command.stderr(writer.try_clone()?);
    }
    let child = child::spawn(&mut command)?;
    drop((command, writer, job_server));

    let mut dump = LiveDump::new(traces, name, live);
    // The user's own options may leave out passes, whose changes would then go to the next one.
    if session.settings.wants(Capture::Backend) && live.is_some() {
        dump.count_machine_code(traces);
    }
    dump.read(BufReader::with_capacity(PIPE_BYTES, Batched(dumps, false)), io::stderr());
    let status = child::wait(child);
    match dump.finish(status) {
        // The rows themselves show what is unattributed.
        Ok(caveats) => {
            // Only in a saved log may other passes be missing.
            let is_known = |caveat| {
                caveat == Caveat::Unattributed
                    || (caveat == Caveat::MayLackPasses && tool == Tool::Llc)
            };
            for caveat in caveats.into_iter().filter(|&caveat| !is_known(caveat)) {
                session.note(format!("warning: the dump of {name} {}", caveat.text()));
            }
        }
        Err(fault) => session.lost(format!("the dumps of {name} could not be recorded: {fault}")),
    }
    Ok(status)
}

fn turn_dumps_on(
    tool: Tool,
    call: &Call,
    command: &mut Command,
    dumps: &OwnedFd,
    toolchain: &Toolchain,
    session: &Session,
) -> Result<(Live, Way)> {
    let name = &toolchain.description;
    let (way, help) = flags::try_out(tool, call)?;
    ensure!(help.contains("-print-changed"), "{name} does not take LLVM's -print-changed");
    let options = Options::choose(tool, call, toolchain.major, &help, &session.settings);
    if !options.shows_loop_passes {
        session.note(format!(
            "{name} prints only the loop after a loop pass, so such changes may be \
             (unattributed); --no-merge-loop-passes names them all, far more slowly"
        ));
    }
    let announcing = if options.announces_passes { vec![] } else { flags::announcing(tool, call) };
    let live = Live {
        has_debug_lines: !announcing.is_empty(),
        inliner_leaves_stubs: toolchain.major >= 19,
    };
    match way {
        Way::Interposer => flags::tell_interposer(command, dumps, &options.words)?,
        Way::Flags => {
            let words = [flags::spell(tool, call, &options.words), announcing].concat();
            call.add_options(command, words);
        }
    }
    Ok((live, way))
}

fn say_what_needs_the_probe(session: &Session) {
    let unsupported = routes::DUMP.unsupported(&session.settings);
    let flags: Vec<_> = unsupported.into_iter().map(|(_, flag)| flag).collect();
    if !flags.is_empty() {
        session.note(format!(
            "warning: dumps cannot give {}, which needs the probe; `passdelta doctor` says what \
             to install",
            flags.join(", ")
        ));
    }
}

/// LLVM writes some dumps a word at a time. Waking for each word would cost it more than printing
/// does, so a read that found little is followed by a pause.
struct Batched(PipeReader, bool);

impl Read for Batched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(pipe, found_little) = self;
        if *found_little {
            thread::sleep(Duration::from_millis(1));
        }
        let length = pipe.read(buffer)?;
        *found_little = length < PIPE_BYTES / 8;
        Ok(length)
    }
}
