//! The shim's part in timing: it stays as the parent of a compiler or linker, and reports its end.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};

use crate::compilers::call::Call;
use crate::compilers::registry::cargo;
use crate::compilers::work::Work;
use crate::compilers::{child, provenance};
use crate::native::cache;
use crate::recording::times::Process;
use crate::session::client::Session;
use crate::session::protocol::{Ended, GivenCommand};
use crate::session::{layout, variables};
use crate::support::real_paths::RealPaths;
use crate::support::{clock, status};

pub struct Timed {
    work: Work,
    id: u64,
    parent: Option<u64>,
    /// `None` if it is a part of another command.
    command: Option<GivenCommand>,
    /// The length of the log of files before the program started.
    logged_bytes: u64,
}

fn logged_bytes() -> u64 {
    env::var_os(variables::FILES).and_then(|log| fs::metadata(log).ok()).map_or(0, |log| log.len())
}

/// The environment as the build gave it, without what only holds for this one run.
fn given_environment() -> Vec<u8> {
    let (mut text, alias) = (Vec::new(), cargo::folder_alias());
    for (name, mut value) in env::vars_os() {
        if name == "LD_PRELOAD" {
            value = env::join_paths(cache::without_interposer(&value)).unwrap_or_default();
        }
        if let (Some(alias), Some(old)) = (&alias, value.to_str()) {
            value = alias.apply(old).into();
        }
        if !variables::is_private(&name) && !variables::JOB_SERVERS.iter().any(|own| name == *own) {
            text.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
        }
    }
    text
}

fn given_command(call: &Call) -> GivenCommand {
    let expanded = call.expanded();
    let was_expanded =
        |word: &&OsString| word.as_bytes().starts_with(b"@") && !expanded.words.contains(word);
    let files = call.words.iter().filter(was_expanded);
    let files = files.flat_map(|word| fs::canonicalize(OsStr::from_bytes(&word.as_bytes()[1..])));
    GivenCommand {
        facts: provenance::command_facts(&expanded).facts,
        environment: given_environment(),
        response_files: files.map(Into::into).collect(),
        reads_standard_input: call
            .arguments
            .inputs()
            .any(|input| input == "-" || input == "/dev/stdin"),
        is_in_build_script: cargo::is_in_build_script(),
    }
}

fn real_paths(paths: &[PathBuf], is_wanted: impl Fn(&Path) -> bool) -> Vec<OsString> {
    let mut real = RealPaths::default();
    let wanted = paths.iter().filter(|path| is_wanted(path));
    wanted.filter_map(|path| real.get(path)).map(Into::into).collect()
}

impl Timed {
    pub fn new(call: &Call, work: Work, session: &Session) -> Self {
        let parent = env::var(variables::PARENT).ok().and_then(|id| id.parse().ok());
        let id = clock::now() << 16 | u64::from(process::id() & 0xffff);
        let is_command = parent.is_none() || session.is_wrapped_command();
        let command = is_command.then(|| given_command(call));
        // SAFETY: the shim has no other thread yet.
        unsafe { env::set_var(variables::PARENT, id.to_string()) };
        if is_command {
            let log = layout::file_log(session.folder(), Some(id));
            // If this fails, so does the interposer's first write, and it reports that.
            let _ = File::create(&log);
            // SAFETY: the shim has no other thread yet.
            unsafe { env::set_var(variables::FILES, log) };
        }
        Self { work, id, parent, command, logged_bytes: logged_bytes() }
    }

    /// Calls `finish`, whose time is passdelta's own, before it reports.
    pub fn end(self, exit: ExitStatus, session: &Session, finish: impl FnOnce()) {
        let Self { work, id, parent, command, .. } = self;
        let Work { name, phase, inputs, outputs } = work;
        let (now, (cpu, peak_memory)) = (clock::now(), clock::usage_of_children());
        let start = child::first_start().unwrap_or(now);
        let wall = now - start;
        finish();
        let is_new = |path: &Path| {
            let file = path.metadata().ok().filter(fs::Metadata::is_file);
            let times = file.and_then(|file| file.modified().ok()).zip(session.start_time().ok());
            times.is_some_and(|(modified, start)| modified >= start)
        };
        let was_observed = logged_bytes() > self.logged_bytes
            && layout::whole_logs_marker(session.folder()).exists();
        let process = Process {
            name,
            id,
            parent,
            phase,
            start,
            wall,
            cpu,
            peak_memory,
            ..Process::default()
        };
        session.ended(Ended {
            process,
            status: status::of_process(exit),
            job: session.job.get(),
            was_skipped: session.has_skipped.get(),
            outputs: real_paths(&outputs, is_new),
            unobserved_inputs: (!was_observed).then(|| real_paths(&inputs, |_| true)),
            alias: cargo::folder_alias(),
            overhead: clock::own_cpu(),
            command,
        });
    }
}
