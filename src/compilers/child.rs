//! Runs a program as the shim's child, so that whoever signals the shim reaches that program.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::SIGXFSZ;

use crate::support::{clock, interrupt};

/// The running child, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
static FIRST_START: OnceLock<u64> = OnceLock::new();

pub fn first_start() -> Option<u64> {
    FIRST_START.get().copied()
}

/// The child cannot outlive the shim.
pub fn spawn_tied(command: &mut Command) -> io::Result<Child> {
    FIRST_START.get_or_init(clock::now);
    // SAFETY: it installs no handler. A build that ignores this signal would hide the status.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    #[cfg(target_os = "linux")]
    {
        let tie = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?);
        // SAFETY: it makes one system call, and allocates nothing.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, tie) };
    }
    command.spawn()
}

/// From now on the shim passes signals on, and lives to finish the trace.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let child = spawn_tied(command)?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    for number in interrupt::stopping_signals().into_iter().chain([SIGXFSZ]) {
        let pass_on = move || {
            let child = Pid::from_raw(CHILD.load(Ordering::Relaxed)).filter(|_| number != SIGXFSZ);
            if let Some((child, signal)) = child.zip(Signal::from_named_raw(number)) {
                let _ = kill_process(child, signal);
            }
        };
        // SAFETY: it reads an atomic, and makes one system call.
        let _ = unsafe { signal_hook::low_level::register(number, pass_on) };
    }
    Ok(child)
}

/// The program has run, so there is no error that would make a caller run it again.
pub fn wait(mut child: Child) -> ExitStatus {
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    status.unwrap_or_else(|_| std::os::unix::process::ExitStatusExt::from_raw(1 << 8))
}

pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    spawn(command).map(wait)
}
