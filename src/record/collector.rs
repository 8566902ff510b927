//! Compresses traces into the recording as their compilers finish or die.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use passdelta::engine::module_info::{ModuleInfo, fact};
use passdelta::engine::trace::{gather_late_inputs, runs_only};

use super::live_file::{LIVE, LiveFile};
use super::server::Server;
use super::{lost_variables, samples};
use crate::artifacts::debug_variables::{self, Located};
use crate::compilers::registry::cargo;
use crate::recording::{DONE, FACTS_FOR_RERUNS, PART, RunWriter, WrittenTrace};
use crate::session::layout::{HEALTH_FILE, TRACES_FOLDER};
use crate::session::protocol::Job;
use crate::support::{clock, demangle, message};
use passdelta::engine::capture::Capture;

/// A pass that has run this long is shown in the progress line.
const SLOW_NANOSECONDS: u64 = 2_000_000_000;
/// What the interposer reports in place of a probe.
const ELIBACC: i32 = 79;
const LONG_COMMAND_BYTES: usize = 8 << 10;

pub struct Collector<'a> {
    server: &'a Server,
    session: &'a Path,
    pub run: RunWriter,
    /// By job: its facts, or a reference to them in the manifest.
    facts: HashMap<usize, ModuleInfo>,
    /// Each trace in the recording, with its job.
    collected: Vec<(usize, WrittenTrace)>,
    /// The jobs whose compilers died inside a pass.
    pub interrupted: Vec<usize>,
    /// The job whose outputs' DWARF was read last, and what that has.
    located: Option<(usize, Located)>,
    /// The files of running compilers' samples, as of the last sweep.
    sampled: Vec<PathBuf>,
    /// The traces of running compilers, as of the last sweep.
    running: Vec<PathBuf>,
    /// Naming a pass means reading its whole trace, so it is done once, by the pass's start time.
    slow_passes: HashMap<u64, String>,
}

impl<'a> Collector<'a> {
    pub fn new(server: &'a Server, session: &'a Path, recording: &Path) -> Self {
        Self {
            server,
            session,
            run: RunWriter::new(recording),
            facts: HashMap::default(),
            collected: Vec::new(),
            interrupted: Vec::new(),
            located: None,
            sampled: Vec::new(),
            running: Vec::new(),
            slow_passes: HashMap::default(),
        }
    }

    pub fn modules(&self) -> usize {
        self.collected.len()
    }

    pub fn traces_by_job(&self) -> HashMap<usize, Vec<String>> {
        let mut all: HashMap<_, Vec<_>> = HashMap::default();
        self.collected
            .iter()
            .for_each(|(job, at)| all.entry(*job).or_default().push(self.run.part_of(at)));
        all
    }

    /// Collects what has ended. With `is_last`, collects everything.
    pub fn sweep(&mut self, is_last: bool) {
        self.running.clear();
        self.sampled.clear();
        let files = match fs::read_dir(self.session.join(TRACES_FOLDER)) {
            Ok(files) => files,
            Err(error) => return self.lose(&error),
        };
        for file in files.flatten().map(|entry| entry.path()) {
            match self.collect(&file, is_last) {
                // Its compiler renamed it just now.
                Err(error) if error.kind() == io::ErrorKind::NotFound && !file.exists() => {}
                Err(error) => {
                    self.lose(&error);
                    let _ = fs::remove_file(file);
                }
                Ok(()) => {}
            }
        }
    }

    fn collect(&mut self, file: &Path, is_last: bool) -> io::Result<()> {
        let has_extension = |wanted| file.extension().is_some_and(|ending| ending == wanted);
        let live_path = file.with_extension(LIVE);
        if has_extension(PART) && live_path.exists() {
            let (live, is_alive) = match LiveFile::open(&live_path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                opened => opened?,
            };
            if is_alive && !is_last {
                self.running.push(file.to_owned());
                return Ok(());
            }
            let trace = live.whole_trace(file)?;
            self.interrupted.extend(job_of(file).filter(|_| live.running_time().is_some()));
            self.compress(file, trace)?;
        } else if has_extension(DONE) && self.server.settings.wants(Capture::Variables) {
            let Some(located) = self.located(file, is_last) else { return Ok(()) };
            let trace = lost_variables::add_pass(BufReader::new(File::open(file)?), located);
            match trace.map_err(io::Error::other)? {
                Some(trace) => self.compress(file, &trace[..])?,
                None => self.compress(file, BufReader::new(File::open(file)?))?,
            }
        } else if has_extension(DONE) || (has_extension(PART) && is_last) {
            self.compress(file, BufReader::new(File::open(file)?))?;
        } else {
            self.sampled.extend(has_extension(samples::PHASES).then(|| file.to_owned()));
            return Ok(());
        }
        // Only probes write one.
        let _ = fs::remove_file(live_path);
        Ok(())
    }

    /// The variables in the outputs of a trace's compile. `None` while that still runs.
    fn located(&mut self, trace: &Path, is_last: bool) -> Option<&Located> {
        let job = job_of(trace)?;
        if self.located.as_ref().is_none_or(|(known, _)| *known != job) {
            let reports = self.server.reports();
            let ended = reports.ended.iter().rfind(|ended| ended.job == Some(job));
            let outputs = ended.map(|at| at.outputs.clone()).or(is_last.then(Vec::new))?;
            drop(reports);
            let mut located = Located::default();
            // One that is gone or has no DWARF leaves the module marked as unchecked.
            outputs
                .iter()
                .for_each(|path| _ = debug_variables::read(Path::new(path), &mut located));
            self.located = Some((job, located));
        }
        self.located.as_ref().map(|(_, located)| located)
    }

    fn compress(&mut self, file: &Path, trace: impl BufRead) -> io::Result<()> {
        let job = job_of(file);
        let reports = self.server.reports();
        let known = job.and_then(|number| Some((number, reports.jobs.get(number)?)));
        let (job, known) =
            known.ok_or_else(|| io::Error::other("a trace belongs to no compile"))?;
        let facts = self.facts.entry(job).or_insert_with(|| share_if_long(known, &mut self.run));
        let (facts, has_late_inputs) = (facts.clone(), known.has_late_inputs);
        let idle_passes = known.idle_passes.clone();
        drop(reports);
        if !idle_passes.is_empty() && runs_only(BufReader::new(File::open(file)?), &idle_passes) {
            return fs::remove_file(file);
        }
        let compressed = match has_late_inputs {
            true => self.run.add_trace(gather_late_inputs(trace)?, facts)?,
            false => self.run.add_trace(trace, facts)?,
        };
        match compressed {
            Some(trace) => self.collected.push((job, trace)),
            None => self.server.reports().lose("a compiler stopped before its first pass".into()),
        }
        fs::remove_file(file)
    }

    fn lose(&self, error: &io::Error) {
        let reason = match error.kind() {
            io::ErrorKind::NotFound => "its temporary folder vanished during the build".to_owned(),
            io::ErrorKind::OutOfMemory => "a probe ran out of memory".to_owned(),
            _ if error.raw_os_error() == Some(ELIBACC) => "a probe could not be loaded".to_owned(),
            _ => format!("traces could not be written to the temporary folder: {error}"),
        };
        self.server.reports().lose(reason);
    }

    /// Collects the rest, and leaves out what was compiled only to run during the build.
    pub fn finish(&mut self) {
        self.sweep(true);
        match fs::read(self.session.join(HEALTH_FILE)) {
            Ok(bytes) => match bytes.try_into().map(i32::from_ne_bytes) {
                Ok(0) => {}
                errno => self.lose(&io::Error::from_raw_os_error(errno.unwrap_or_default())),
            },
            Err(error) => self.lose(&error),
        }
        let is_host_only = cargo::host_only_jobs(&self.server.reports().jobs);
        if is_host_only.contains(&true) {
            let reason = "the compiler built only build scripts and proc macros, which do not ship";
            self.server.reports().idle.insert(reason.to_owned());
        }
        self.collected
            .retain(|(job, at)| !(is_host_only[*job] && self.run.remove_trace(at).is_ok()));
        let collected = self.collected.len();
        self.collected.retain(|(_, trace)| trace.path.exists());
        if self.collected.len() < collected {
            self.lose(&io::ErrorKind::NotFound.into());
        }
    }

    /// Describes each pass that has been running for long, the longest first.
    pub fn slow_passes(&mut self) -> Vec<String> {
        let mut slow = Vec::new();
        for file in &self.running {
            let Ok((live, _)) = LiveFile::open(&file.with_extension(LIVE)) else { continue };
            let Some(time) = live.running_time().filter(|&time| time > SLOW_NANOSECONDS) else {
                continue;
            };
            let name = self.slow_passes.entry(live.running_since());
            let name = name.or_insert_with(|| describe(file, &live).unwrap_or("a pass".into()));
            slow.push((time, format!("{} s in {name}", time / 1_000_000_000)));
        }
        let now = clock::now();
        let is_new = |file: &&PathBuf| {
            file.metadata()
                .and_then(|at| at.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() == 0))
        };
        for sample in
            self.sampled.iter().filter(is_new).filter_map(|at| samples::longest_running(at, now))
        {
            let (time, name) = (sample.now - sample.since, demangle::short(&sample.symbol));
            let place = message::printable(&format!("{} on {name}", sample.pass), 160).into_owned();
            slow.extend(
                (time > SLOW_NANOSECONDS)
                    .then(|| (time, format!("{} s in {place}", time / 1_000_000_000))),
            );
        }
        slow.sort_by_key(|&(time, _)| std::cmp::Reverse(time));
        slow.into_iter().map(|(_, text)| text).collect()
    }
}

fn job_of(trace: &Path) -> Option<usize> {
    trace.file_name()?.to_str()?.split('-').next()?.parse().ok()
}

/// A link may have thousands of traces, and a command that names as many objects.
fn share_if_long(job: &Job, run: &mut RunWriter) -> ModuleInfo {
    if job.facts.iter().map(|(_, text)| text.len()).sum::<usize>() <= LONG_COMMAND_BYTES {
        return ModuleInfo { facts: job.facts.clone() };
    }
    let is_shared = |(key, _): &(String, String)| FACTS_FOR_RERUNS.contains(&&**key);
    let (shared, facts) = job.facts.iter().cloned().partition(is_shared);
    run.manifest.commands.push(shared);
    ModuleInfo { facts }.with(fact::COMMAND, (run.manifest.commands.len() - 1).to_string())
}

fn describe(file: &Path, live: &LiveFile) -> Option<String> {
    let (module, tracker, run) = live.running_pass(file)?;
    let names = tracker.names();
    let function = run.function.map(|id| format!(" on {}", demangle::function(names, id).short));
    let text = format!("{}{} ({module})", names.pass(run.pass), function.unwrap_or_default());
    Some(message::printable(&text, 160).into_owned())
}
