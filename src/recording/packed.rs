//! The format of a recording's files other than traces. Each is compressed with zstd, and has its
//! format and version on the first line, and then lines of JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use passdelta::engine::trace::MAX_TRACE_BYTES;

pub struct Format {
    /// The format's name, which is also the extension of its files.
    pub name: &'static str,
    pub version: u32,
}

/// Appends one zstd frame to `file`, with whatever `write` writes.
pub fn compress<'f>(
    file: &'f File,
    write: impl FnOnce(&mut BufWriter<zstd::Encoder<'static, &'f File>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(file, 1)?;
    encoder.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(1 << 16, encoder);
    write(&mut out)?;
    out.into_inner()?.finish().map(drop)
}

impl Format {
    pub fn create(&self, path: &Path, first: &impl serde::Serialize) -> io::Result<File> {
        let file = File::create(path)?;
        compress(&file, |out| {
            writeln!(out, "passdelta-{} {}", self.name, self.version)?;
            serde_json::to_writer(&mut *out, first)?;
            writeln!(out)
        })?;
        Ok(file)
    }

    /// Returns the file's version, and the text after its first line.
    pub fn open(&self, file: &Path) -> Result<(u32, impl BufRead + use<>)> {
        let file = File::open(file)?;
        let limit = max_decompressed_bytes(file.metadata()?.len());
        let mut text = BufReader::new(zstd::Decoder::new(file)?.take(limit));
        let mut line = String::new();
        text.by_ref().take(64).read_line(&mut line)?;
        let version = line.strip_prefix(&format!("passdelta-{} ", self.name));
        let version = version.and_then(|version| version.trim().parse().ok());
        Ok((version.context("it does not start as passdelta writes it")?, text))
    }

    /// Parses the first line of JSON. The inner error describes damage, and the outer error says
    /// that the format is too new.
    pub fn read<T: serde::de::DeserializeOwned>(&self, file: &Path) -> Result<Result<T, String>> {
        let read = match self.open(file) {
            Ok((version, _)) if version > self.version => bail!(
                "{} has version {version} of the format, and this passdelta reads {}; update it",
                file.display(),
                self.version
            ),
            opened => opened.and_then(|(_, mut text)| {
                let mut line = String::new();
                text.read_line(&mut line)?;
                Ok(serde_json::from_str(&line)?)
            }),
        };
        Ok(read.map_err(|error| format!("{} is damaged: {error:#}", file.display())))
    }
}

/// How far a file of this size may unpack. Real traces shrink about tenfold, so this stops a small
/// file that would unpack without end.
pub(super) fn max_decompressed_bytes(compressed: u64) -> u64 {
    compressed.saturating_mul(1000).clamp(32 << 20, MAX_TRACE_BYTES)
}
