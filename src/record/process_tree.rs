//! Stops everything that a build has started.
//!
//! The build shares passdelta's process group, so that it keeps the terminal. Its processes are
//! therefore found by descent, and orphans stay descendants because passdelta adopts them.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{fs, thread};

use foldhash::HashMap;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::session::variables;

/// How long processes get to remove their temporary files.
const GRACE: Duration = Duration::from_secs(2);
/// A process in uninterruptible sleep cannot be waited for without end.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

fn living_descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::default();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        // The line is `PID (NAME) STATE PARENT ...`, and the name may hold anything.
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
        if let (Some(state), Some(Ok(parent))) = (fields.next(), fields.next().map(str::parse))
            && state != "Z"
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&(std::process::id() as i32)).unwrap_or_default();
    let mut next = 0;
    while let Some(more) = found.get(next).map(|parent| children.remove(parent)) {
        found.extend(more.into_iter().flatten());
        next += 1;
    }
    found.into_iter().filter_map(Pid::from_raw).collect()
}

/// Has each compiler that samples say where it is. compilers/llvm/sampler.c answers.
pub fn ask_for_positions() {
    #[cfg(target_os = "linux")]
    for pid in living_descendants().into_iter().map(Pid::as_raw_pid) {
        let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let (signal, status) = (libc::SIGRTMAX() - 5, read("status"));
        let status = String::from_utf8_lossy(&status);
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
        let caught = caught.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        if caught.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
            && memchr::memmem::find(&read("environ"), variables::SAMPLES.as_bytes()).is_some()
        {
            // SAFETY: it takes only numbers.
            unsafe { libc::kill(pid, signal) };
        }
    }
    thread::sleep(Duration::from_millis(100));
}

/// Asks with SIGTERM, then kills. Calls `meanwhile` until all are gone.
pub fn stop_all(mut meanwhile: impl FnMut()) {
    let start = Instant::now();
    let mut signal = Some(Signal::TERM);
    loop {
        let living = living_descendants();
        if living.is_empty() || start.elapsed() > PATIENCE {
            return;
        }
        if let Some(signal) = signal.take().or((start.elapsed() > GRACE).then_some(Signal::KILL)) {
            for pid in living {
                let _ = process::kill_process(pid, signal);
            }
        }
        thread::sleep(Duration::from_millis(10));
        meanwhile();
    }
}

/// Collects the statuses of children that have ended, as a build may wait for an orphan to be gone.
/// Returns that of `command`, if it is among them.
pub fn reap(command: u32) -> Option<ExitStatus> {
    let mut found = None;
    while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
        if pid.as_raw_pid() == command as i32 {
            found = Some(ExitStatus::from_raw(status.as_raw()));
        }
    }
    found
}
