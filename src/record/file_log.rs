//! Reads the logs that native/interposer/files.c writes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::recording::graph::Stamp;

/// Four numbers of eight bytes, one of four, and two of two.
const HEADER_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The file is the executable of a process that has just started.
    Started,
    StandardInput,
    StandardOutput,
    Read,
    /// The file was opened for writing. What it already held is logged as read.
    Written,
    /// The file got this name by a rename or a link.
    Named,
}

#[derive(Clone, Copy)]
pub struct Event<'log> {
    pub action: Action,
    /// By the monotonic clock.
    pub time: u64,
    pub process: u32,
    /// With links resolved. It is empty for a pipe.
    pub path: &'log Path,
    pub stamp: Stamp,
}

impl Event<'_> {
    pub fn is_pipe(&self) -> bool {
        self.path.as_os_str().is_empty()
    }
}

fn take_event<'log>(log: &mut &'log [u8]) -> Option<Event<'log>> {
    let (header, rest) = log.split_first_chunk::<HEADER_BYTES>()?;
    let number = |offset: usize| Some(u64::from_ne_bytes(*header[offset..].first_chunk()?));
    let short = |offset: usize| Some(u16::from_ne_bytes(*header[offset..].first_chunk()?));
    let (path, rest) = rest.split_at_checked(short(36)?.into())?;
    *log = rest;
    let action = match u8::try_from(short(38)?).ok()? {
        b's' => Action::Started,
        b'i' => Action::StandardInput,
        b'o' => Action::StandardOutput,
        b'r' => Action::Read,
        b'w' => Action::Written,
        b'n' => Action::Named,
        _ => return None,
    };
    Some(Event {
        action,
        time: number(0)?,
        process: u32::from_ne_bytes(*header[32..].first_chunk()?),
        path: Path::new(OsStr::from_bytes(path)),
        stamp: Stamp { inode: number(8)?, length: number(16)?, modified: number(24)? as i64 },
    })
}

/// Stops at an event that was cut off, which the interposer has reported as a loss.
pub fn events(mut log: &[u8]) -> impl Iterator<Item = Event<'_>> + Clone {
    std::iter::from_fn(move || take_event(&mut log))
}
