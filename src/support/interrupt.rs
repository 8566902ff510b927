//! Ctrl-C and its kin: a running build gets to stop in order; anything else ends at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::{process, thread};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{scratch, status};

type Handler = Box<dyn Fn(i32) + Send>;

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub fn install() -> Result<()> {
    let stopping = stopping_signals();
    // Set in the handler itself: the build may die of the signal before the thread below wakes.
    for &signal in &stopping {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    // With SIGXFSZ caught, a write past the file size limit fails like any other.
    let mut signals = Signals::new(stopping.into_iter().chain([SIGXFSZ]))?;
    thread::Builder::new().spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            match HANDLER.lock().as_deref() {
                Ok(Some(handler)) => handler(signal),
                _ => {
                    scratch::remove_all();
                    die_of(signal);
                }
            }
        }
    })?;
    Ok(())
}

/// Without those that are ignored, as under `nohup`: catching one would undo that for the build.
pub fn stopping_signals() -> Vec<i32> {
    let is_heeded = |&signal: &i32| {
        // SAFETY: the struct is only numbers and pointers, and the call only fills it.
        unsafe {
            let mut action = std::mem::zeroed::<libc::sigaction>();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    };
    [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(is_heeded).collect()
}

/// The signal that has stopped a build, if any.
pub fn received() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
}

/// A shell stops its script only if the command died of the signal. Leaves no core file.
pub fn die_of(signal: i32) -> ! {
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    process::exit(status::of_signal(signal).into())
}

/// While this lives, signals go to a handler and do not end the process.
pub struct Caught(());

impl Caught {
    pub fn by(handler: impl Fn(i32) + Send + 'static) -> Self {
        *HANDLER.lock().expect("handlers do not panic") = Some(Box::new(handler));
        Self(())
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        *HANDLER.lock().expect("handlers do not panic") = None;
    }
}
