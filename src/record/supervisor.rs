//! Starts the build, watches over it, and ends with a recording.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use passdelta::engine::capture::Capture;
use signal_hook::low_level::signal_name;

use super::collector::Collector;
use super::launch::{command_through_shim, join_session, lay_out};
use super::products::Products;
use super::progress::StatusLine;
use super::run_graph::RunGraph;
use super::server::Server;
use super::{gaps, out_of_reach, process_tree, timing};
use crate::compilers::registry::cargo::CargoBuild;
use crate::native::cache::Cache;
use crate::recording::{self, times::Times};
use crate::session::settings::Settings;
use crate::session::{layout, variables};
use crate::support::interrupt::{self, Caught};
use crate::support::scratch::Scratch;
use crate::support::{clock, programs, status};

/// How often the build is looked at, and so how exact the running time of a crashed pass is.
const TICK: Duration = Duration::from_millis(100);
/// Listing the traces is most of what the supervisor costs, so it waits so many ticks if it can.
const TICKS_IN_SWEEP: u32 = 10;
/// A build that is over sooner shows no status line.
const QUIET_START: Duration = Duration::from_millis(300);

pub struct Build<'a> {
    /// The executable, if it is not the one that the command's first word names.
    pub program: Option<&'a Path>,
    pub command: &'a [OsString],
    pub settings: &'a Settings,
    pub timeout: Option<Duration>,
    /// Sets the command's folder, environment or streams.
    pub adjust: &'a dyn Fn(&mut Command),
}

pub struct Recorded {
    /// Holds `folder`.
    pub scratch: Scratch,
    pub folder: PathBuf,
    pub modules: usize,
    /// The exit status that passdelta takes from the build.
    pub status: u8,
    /// Whether the build was stopped, or a compiler died in it.
    pub was_interrupted: bool,
    /// It failed only at links that overflowed.
    pub has_overflowed: bool,
    /// Why traces are missing, other than that the build failed.
    pub losses: Vec<String>,
    /// Why compiles ran unobserved.
    pub skipped: Vec<String>,
    /// Why compilers that were started ran no optimizer.
    pub idle: Vec<String>,
    /// Why some processes of the build could not have been observed, whatever they did.
    pub out_of_reach: Vec<String>,
    pub has_artifacts: bool,
    pub times: Times,
    /// None if a compile failed, or the build was stopped.
    pub cargo: Vec<CargoBuild>,
}

enum End {
    Exited(ExitStatus),
    Signal(i32),
    Timeout(Duration),
}

pub fn record(build: &Build) -> Result<Recorded> {
    let program = programs::find(build.program.map_or(&build.command[0], Path::as_os_str))?;
    let cache = Arc::new(Cache::open()?);
    let scratch = Scratch::new()?;
    let (folder, session) = (scratch.path().join("recording"), scratch.path().join("session"));
    lay_out(&folder, &session, build.settings).context("cannot prepare the temporary folder")?;
    let (server, _listening) = Server::start(&session, build.settings, Arc::clone(&cache))?;
    let mut command = command_through_shim(&program, build.command)?;
    let preloaded = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    join_session(&mut command, &preloaded, &session, build.settings, &cache)?;
    (build.adjust)(&mut command);

    process_tree::adopt_orphans();
    let (sender, ends) = mpsc::channel();
    let (signals, exits) = (sender.clone(), sender.clone());
    let _caught = Caught::by(move |signal| drop(signals.send(End::Signal(signal))));
    let (start, (cpu_before, _)) = (clock::now(), clock::usage_of_children());
    let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let pid = child.id();
    // Whichever of these two gets the command's status reports it.
    let waiter = thread::Builder::new()
        .spawn(move || child.wait().map(|exit| sender.send(End::Exited(exit))))?;
    let reap = || {
        server.unless_preparing(|| {
            if let Some(exit) = process_tree::reap(pid) {
                let _ = exits.send(End::Exited(exit));
            }
        });
    };

    let mut collector = Collector::new(&server, &session, &folder);
    let mut end = watch(&ends, build.timeout, &server, &mut collector, &reap);
    // Ctrl-C reaches the build too, whose exit may be the first to be heard of.
    if let (End::Exited(_), Some(signal)) = (&end, interrupt::received()) {
        end = End::Signal(signal);
    }
    let (status, mut failure) = judge(&end);
    let was_stopped = !matches!(&end, End::Exited(exit) if exit.signal().is_none());
    let wall = clock::now() - start;
    if matches!(end, End::Timeout(_)) {
        process_tree::ask_for_positions();
    }
    collector.sweep(false);
    // After an orderly end, what still runs is a daemon that the build meant to leave.
    if was_stopped || (failure.is_some() && !collector.interrupted.is_empty()) {
        process_tree::stop_all(|| collector.sweep(false));
    }
    let _ = waiter.join();
    reap();
    collector.finish();

    let mut reports = server.reports();
    if let Some(refusal) = &reports.refusal {
        bail!("{refusal}");
    }
    let mut times = Times {
        part_of: None,
        start,
        wall: wall.saturating_sub(reports.preparing.0),
        cpu: clock::usage_of_children().0.saturating_sub(cpu_before + reports.preparing.1),
        cores: thread::available_parallelism().ok().map(|cores| cores.get() as u64),
        is_nested: std::env::var_os(variables::SESSION).is_some(),
        processes: timing::processes(&reports, &session, &collector.interrupted, was_stopped),
    };
    let cargo: Vec<_> = reports.cargo.drain(..).filter_map(CargoBuild::read).collect();
    let files = std::mem::take(&mut *server.files());
    let mut graph =
        RunGraph::new(&reports, files, &collector.traces_by_job(), server.secret.as_ref());
    let has_overflowed = failure.is_some() && !was_stopped && graph.has_only_overflowed(&reports);
    if has_overflowed {
        failure = Some(recording::STOPPED_AT_OVERFLOW.to_owned());
    }
    let has_failed_compile =
        reports.ended.iter().any(|ended| ended.status != 0 && ended.job.is_some());
    if let Err(error) = collector.run.add_times(&mut times) {
        reports.lose(format!("its times could not be written: {error}"));
    }
    let has_stop = times.processes.iter().any(|process| process.stop.is_some());
    let nested = folder.join(layout::NESTED_FOLDER);
    let has_nested = fs::rename(session.join(layout::NESTED_FOLDER), &nested).is_ok();
    let nested_modules = if has_nested { recording::list(&nested)?.traces.len() } else { 0 };
    let products = Products { reports: &reports, session: &session };
    let kept = products.keep(&mut graph, &mut collector.run, was_stopped);
    let kept = kept.map_err(anyhow::Error::from);
    // A known cause says more than its effects.
    let is_explained =
        failure.is_some() || !reports.losses.is_empty() || !reports.skipped.is_empty();
    match kept
        .and_then(|all| gaps::find(if is_explained { &[] } else { &all }, &mut graph, &folder))
    {
        Ok(gap) => reports.skipped.extend(gap),
        Err(error) => {
            reports.lose(format!("the bytes of what was built could not be kept: {error}"))
        }
    }
    if let Err(error) = collector.run.add_graph(&graph.finish(&cargo, server.secret.as_ref())) {
        reports.lose(format!("its commands could not be written: {error}"));
    }
    if !reports.links.is_empty() {
        reports.idle.insert("objects that were already compiled were linked".to_owned());
    }
    if !reports.jobs.is_empty() && reports.idle.is_empty() {
        reports.idle.insert("the compiler had no code to generate".to_owned());
    }
    let skipped = Vec::from_iter(reports.skipped.iter().cloned());
    let gaps = [Vec::from_iter(failure), reports.losses.clone(), skipped.clone()].concat();
    let (modules, has_artifacts) = (collector.modules(), collector.run.has_artifacts());
    if let Err(error) = collector.run.finish(&gaps)
        && gaps.is_empty()
    {
        reports.lose(format!("its manifest could not be written: {error}"));
    }
    Ok(Recorded {
        modules: modules + nested_modules,
        status,
        was_interrupted: was_stopped || has_stop || !collector.interrupted.is_empty(),
        has_overflowed,
        losses: reports.losses.clone(),
        skipped,
        idle: reports.idle.iter().cloned().collect(),
        out_of_reach: out_of_reach::reasons(&session).into_iter().collect(),
        has_artifacts,
        times,
        cargo: if was_stopped || (status != 0 && has_failed_compile) { Vec::new() } else { cargo },
        folder: folder.clone(),
        scratch,
    })
}

fn watch(
    ends: &mpsc::Receiver<End>,
    timeout: Option<Duration>,
    server: &Server,
    collector: &mut Collector,
    reap: &dyn Fn(),
) -> End {
    let mut status_line = StatusLine::for_terminal();
    let (mut last_tick, mut build_time) = (Instant::now(), Duration::ZERO);
    // The status line needs the running passes, and lost variables need objects that may soon be gone.
    let is_urgent = status_line.is_some() || server.settings.wants(Capture::Variables);
    let (mut ticks, mut failures) = (0, 0);
    loop {
        if let Ok(end) = ends.recv_timeout(TICK) {
            return end;
        }
        let since_last = std::mem::replace(&mut last_tick, Instant::now()).elapsed();
        if !server.is_preparing() {
            build_time += since_last;
        }
        if let Some(limit) = timeout.filter(|&limit| build_time >= limit) {
            return End::Timeout(limit);
        }
        reap();
        ticks += 1;
        let earlier_failures = std::mem::replace(&mut failures, server.reports().failures);
        if is_urgent || failures > earlier_failures || ticks % TICKS_IN_SWEEP == 0 {
            collector.sweep(false);
        }
        if let Some(line) = status_line.as_mut().filter(|_| build_time > QUIET_START) {
            let done = collector.modules();
            let done = format!("passdelta: {done} module{} done", if done == 1 { "" } else { "s" });
            line.show(&[vec![done], collector.slow_passes()].concat().join("; "));
        }
    }
}

/// The exit status, and why the recording is incomplete if it is.
fn judge(end: &End) -> (u8, Option<String>) {
    let name = |signal: i32| signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
    match end {
        End::Timeout(limit) => {
            let seconds = limit.as_secs_f64();
            (status::TIMED_OUT, Some(format!("the command timed out after {seconds} s")))
        }
        End::Signal(signal) => {
            (status::of_signal(*signal), Some(format!("the run was stopped by {}", name(*signal))))
        }
        End::Exited(exit) => {
            let status = status::of_process(*exit);
            let failure = match exit.signal() {
                Some(signal) => Some(format!("the command was killed by {}", name(signal))),
                None => (status != 0).then(|| format!("the command failed with status {status}")),
            };
            (status, failure)
        }
    }
}
