//! Reads what a probe keeps in shared memory: the running pass, and the unwritten end of its
//! trace. `native/probe/trace_file.h` defines the layout.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use passdelta::engine::event::{FunctionId, PassId, PassRun, TextId};
use passdelta::engine::trace::{TraceReader, write_interruption};
use passdelta::engine::tracker::{Ending, Tracker};

use crate::support::clock;

pub const LIVE: &str = "live";
const HEADER_BYTES: usize = 40;
const BUFFER_BYTES: u64 = 32768;

pub struct LiveFile {
    file: File,
    length: u64,
    /// `pass` and `function` are ids plus one, or 0 for none.
    pass: u64,
    stage: u64,
    function: u64,
    since: u64,
}

impl LiveFile {
    /// Also tells whether the compiler is still running.
    pub fn open(path: &Path) -> io::Result<(Self, bool)> {
        let file = File::open(path)?;
        let is_alive = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, 0)?;
        let field = |index: usize| u64::from_ne_bytes(header.as_chunks().0[index]);
        let [length, pass, stage, function, since] = std::array::from_fn(field);
        Ok((Self { file, length, pass, stage, function, since }, is_alive))
    }

    /// Nanoseconds that the running pass has had, if one is running.
    pub fn running_time(&self) -> Option<u64> {
        (self.pass > 0).then(|| clock::now().saturating_sub(self.since))
    }

    /// Tells one run of a pass from the next.
    pub fn running_since(&self) -> u64 {
        self.since
    }

    /// The whole lines of the trace, and then one for the running pass.
    pub fn whole_trace(&self, part: &Path) -> io::Result<impl BufRead + use<>> {
        let part = File::open(part)?;
        let flushed = part.metadata()?.len().min(self.length);
        // Reading back over the last flushed lines lets a torn one be dropped.
        let kept = flushed.saturating_sub(BUFFER_BYTES);
        let mut tail = vec![0; (flushed - kept) as usize];
        part.read_exact_at(&mut tail, kept)?;
        let mut buffer = vec![0; BUFFER_BYTES as usize];
        self.file.read_exact_at(&mut buffer, HEADER_BYTES as u64)?;
        let unflushed = buffer.iter().skip((flushed % BUFFER_BYTES) as usize);
        tail.extend(unflushed.take((self.length - flushed) as usize));
        tail.truncate(memchr::memrchr(b'\n', &tail).map_or(0, |end| end + 1));
        if let Some(time) = self.running_time() {
            let function = self.function.checked_sub(1).map(|id| FunctionId(id as u32));
            let running = (PassId(self.pass as u32 - 1), TextId(self.stage as u32), function);
            write_interruption(&mut tail, running, time)?;
        }
        Ok(BufReader::new(part.take(kept).chain(Cursor::new(tail))))
    }

    /// The module's name and state, and the pass that is running in it.
    pub fn running_pass(&self, part: &Path) -> Option<(String, Tracker, PassRun)> {
        let (info, mut reader) = TraceReader::open(self.whole_trace(part).ok()?).ok()?;
        let mut tracker = Tracker::default();
        while let Some(event) = reader.next_event().ok()? {
            tracker.apply(event);
        }
        match tracker.ending() {
            Ending::Interrupted(run) => Some((info.name().to_owned(), tracker, run)),
            _ => None,
        }
    }
}
