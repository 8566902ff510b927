//! Ctrl-C and its kin: a running build gets to stop in order; anything else ends at once.

use std::sync::Mutex;
use std::{fs, process, thread};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{scratch, status};

type Handler = Box<dyn Fn(i32) + Send>;

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);

pub fn install() -> Result<()> {
    // With SIGXFSZ caught, a write past the file size limit fails like any other.
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hang_up))?;
    thread::Builder::new().spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            match HANDLER.lock().as_deref() {
                Ok(Some(handler)) => handler(signal),
                _ => {
                    scratch::remove_all();
                    process::exit(status::of_signal(signal).into());
                }
            }
        }
    })?;
    Ok(())
}

/// Catching a signal that `nohup` has set to be ignored would undo that for the build too.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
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
