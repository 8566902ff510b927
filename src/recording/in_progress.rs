//! Traces that are being written, and their way into a recording.
//!
//! A producer writes `PREFIX-PID-N.part` and renames it to `.done`, as the probes do.

use std::fs::{self, File};
use std::io::{self, BufRead, BufWriter, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use passdelta::engine::emitter::Emitter;
use passdelta::engine::module_info::ModuleInfo;
use passdelta::engine::trace::{TraceWriter, split_header, trace_file_name, write_header};

pub const PART: &str = "part";
pub const DONE: &str = "done";
/// On traces, this level is both faster and smaller than zstd's default.
const COMPRESSION_LEVEL: i32 = 1;

/// Where the traces of one compile or one imported file go.
pub struct TraceOutput {
    prefix: PathBuf,
    begun: AtomicU64,
}

/// One module's events on their way to a file.
pub struct TraceInProgress {
    emitter: Emitter<TraceWriter<BufWriter<File>>>,
    stem: PathBuf,
}

impl TraceOutput {
    pub fn new(prefix: PathBuf) -> Self {
        Self { prefix, begun: AtomicU64::new(0) }
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    pub fn begin(&self, info: &ModuleInfo) -> io::Result<TraceInProgress> {
        let mut stem = self.prefix.clone();
        let index = self.begun.fetch_add(1, Ordering::Relaxed);
        stem.as_mut_os_string().push(format!("-{}-{index}", process::id()));
        let file = BufWriter::with_capacity(1 << 16, File::create(stem.with_extension(PART))?);
        let emitter = Emitter::new(TraceWriter::new(file, info)?);
        Ok(TraceInProgress { emitter, stem })
    }
}

impl TraceInProgress {
    /// Emit `ModuleEnd` or `Interrupted` first, or the module reads as cut off.
    pub fn finish(self) -> io::Result<()> {
        self.emitter.into_sink().finish()?;
        fs::rename(self.stem.with_extension(PART), self.stem.with_extension(DONE))
    }
}

impl Deref for TraceInProgress {
    type Target = Emitter<TraceWriter<BufWriter<File>>>;

    fn deref(&self) -> &Self::Target {
        &self.emitter
    }
}

impl DerefMut for TraceInProgress {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.emitter
    }
}

/// Compresses a finished trace into a recording, with `more` facts after its own. Returns the new
/// file and the module's name, or `None` if the trace stops within its header.
pub(super) fn compress_trace(
    mut trace: impl BufRead,
    more: &ModuleInfo,
    folder: &Path,
) -> io::Result<Option<(PathBuf, String)>> {
    let Some((mut info, line)) = split_header(&mut trace)? else { return Ok(None) };
    info.facts.extend_from_slice(&more.facts);

    let path = folder.join(trace_file_name(info.name()) + ".zst");
    let mut compress = || {
        let mut out = zstd::Encoder::new(File::create(&path)?, COMPRESSION_LEVEL)?;
        out.include_checksum(true)?;
        write_header(&mut out, &info)?;
        out.write_all(&line)?;
        // This ends a block, so that the header can be read without decompressing the rest.
        out.flush()?;
        io::copy(&mut trace, &mut out)?;
        out.finish()
    };
    match compress() {
        Ok(_) => Ok(Some((path, info.name().to_owned()))),
        Err(error) => {
            let _ = fs::remove_file(&path);
            Err(error)
        }
    }
}
