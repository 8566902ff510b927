//! Starts the build, watches over it, and ends with a recording.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, bail};
use signal_hook::low_level::signal_name;

use super::collector::Collector;
use super::launch::{lay_out, observed_command};
use super::process_tree;
use super::products::Products;
use super::progress::StatusLine;
use super::server::Server;
use crate::native::cache::Cache;
use crate::recording;
use crate::session::environment;
use crate::session::settings::Settings;
use crate::support::interrupt::Caught;
use crate::support::scratch::Scratch;
use crate::support::{programs, status};

/// How often traces are collected, and so how exact the running time of a crashed pass is.
const TICK: Duration = Duration::from_millis(100);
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
    /// Why traces are missing, other than that the build failed.
    pub losses: Vec<String>,
    /// How many compiles were announced, whether or not they ran an optimizer.
    pub compiles: usize,
    /// Whether a compiler ran that could not be observed, as the user has been warned.
    pub skipped_compiler: bool,
}

enum End {
    Exited(io::Result<ExitStatus>),
    Signal(i32),
    Timeout(Duration),
}

pub fn record(build: &Build) -> Result<Recorded> {
    let program = programs::find(build.program.map_or(&build.command[0], Path::as_os_str))?;
    let cache = Arc::new(Cache::open()?);
    let scratch = Scratch::new()?;
    let (folder, session) = (scratch.path().join("recording"), scratch.path().join("session"));
    lay_out(&folder, &session, build.settings).context("cannot prepare the temporary folder")?;
    let build_start = environment::start_time(&session)?;
    let (server, _listening) = Server::start(&session, build.settings, Arc::clone(&cache))?;
    let mut command = observed_command(&program, build.command, &session, build.settings, &cache)?;
    (build.adjust)(&mut command);

    process_tree::adopt_orphans();
    let (sender, ends) = mpsc::channel();
    let signals = sender.clone();
    let _caught = Caught::by(move |signal| drop(signals.send(End::Signal(signal))));
    let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let waiter = thread::Builder::new().spawn(move || sender.send(End::Exited(child.wait())))?;

    let mut collector = Collector::new(&server, &session, &folder);
    let mut end = watch(&ends, build.timeout, &server, &mut collector);
    // Ctrl-C reaches the build too, whose exit may be the first to be heard of.
    if let (End::Exited(_), Ok(signal @ End::Signal(_))) = (&end, ends.try_recv()) {
        end = signal;
    }
    let (status, failure) = judge(&end)?;
    let was_stopped = !matches!(&end, End::Exited(Ok(exit)) if exit.signal().is_none());
    collector.sweep(false);
    // After an orderly end, what still runs is a daemon that the build meant to leave.
    if was_stopped || (failure.is_some() && collector.saw_interruption) {
        process_tree::stop_all(|| collector.sweep(false));
    }
    let _ = waiter.join();
    process_tree::reap();
    collector.finish();

    let mut reports = server.reports();
    let products =
        Products { reports: &reports, session: &session, recording: &folder, build_start };
    if let Err(error) = products.keep(was_stopped) {
        reports.lose(format!("the bytes of what was built could not be kept: {error}"));
    }
    if let Some(refusal) = &reports.refusal {
        bail!("{refusal}");
    }
    let reasons: Vec<_> = failure.into_iter().chain(reports.losses.iter().cloned()).collect();
    if !reasons.is_empty() {
        // If even this fails, `losses` or `status` still tells the caller.
        let _ = recording::mark_incomplete(&folder, &reasons);
    }
    Ok(Recorded {
        modules: collector.modules(),
        status,
        was_interrupted: was_stopped || collector.saw_interruption,
        losses: reports.losses.clone(),
        compiles: reports.jobs.len(),
        skipped_compiler: reports.skipped_compiler,
        folder: folder.clone(),
        scratch,
    })
}

fn watch(
    ends: &mpsc::Receiver<End>,
    timeout: Option<Duration>,
    server: &Server,
    collector: &mut Collector,
) -> End {
    let mut status_line = StatusLine::for_terminal();
    let (mut last_tick, mut build_time) = (Instant::now(), Duration::ZERO);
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
        collector.sweep(false);
        if let Some(line) = status_line.as_mut().filter(|_| build_time > QUIET_START) {
            let done = collector.modules();
            let done = format!("passdelta: {done} module{} done", if done == 1 { "" } else { "s" });
            line.show(&[vec![done], collector.slow_passes()].concat().join("; "));
        }
    }
}

/// The exit status, and why the recording is incomplete if it is.
fn judge(end: &End) -> Result<(u8, Option<String>)> {
    let name = |signal: i32| signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
    Ok(match end {
        End::Timeout(limit) => {
            let seconds = limit.as_secs_f64();
            (status::TIMED_OUT, Some(format!("the command timed out after {seconds} s")))
        }
        End::Signal(signal) => {
            (status::of_signal(*signal), Some(format!("the run was stopped by {}", name(*signal))))
        }
        End::Exited(Err(error)) => bail!("cannot wait for the command: {error}"),
        End::Exited(Ok(exit)) => {
            let status = status::of_process(*exit);
            let failure = match exit.signal() {
                Some(signal) => Some(format!("the command was killed by {}", name(signal))),
                None => (status != 0).then(|| format!("the command failed with status {status}")),
            };
            (status, failure)
        }
    })
}
