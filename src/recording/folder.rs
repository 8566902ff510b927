//! Which files of a folder belong to a recording.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use passdelta::engine::trace::trace_file_name;

use super::artifact;

/// How deep recordings may be nested when they are merged by copying whole folders.
const MAX_DEPTH: usize = 16;
/// The extension of a file whose lines say why modules may be missing.
const INCOMPLETE: &str = "incomplete";
const MAX_REASON_BYTES: u64 = 1 << 16;

#[derive(Default)]
pub struct Listing {
    pub traces: Vec<PathBuf>,
    pub artifacts: Vec<PathBuf>,
    pub incomplete: Vec<PathBuf>,
    /// Something that is no part of a recording.
    pub foreign_file: Option<PathBuf>,
}

pub fn is_trace_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    // macOS leaves a `._NAME` beside each file that it archives.
    (name.ends_with(b".trace") || name.ends_with(b".trace.zst")) && !name.starts_with(b"._")
}

fn is_artifact_file(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == artifact::EXTENSION)
        && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"._")
}

pub fn list(path: &Path) -> Result<Listing> {
    let mut listing = Listing::default();
    match path.is_dir() {
        true => listing.add_folder(path, 0)?,
        false => listing.traces.push(path.to_owned()),
    }
    listing.traces.sort();
    listing.artifacts.sort();
    listing.incomplete.sort();
    Ok(listing)
}

impl Listing {
    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            bail!("{} is nested deeper than the limit of {MAX_DEPTH} folders", folder.display());
        }
        let entries = fs::read_dir(folder);
        for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let path = entry.path();
            // Links to folders could loop, and opening a pipe would wait for ever.
            if entry.file_type()?.is_dir() {
                self.add_folder(&path, depth + 1)?;
            } else if path.is_file() && is_trace_file(&path) {
                self.traces.push(path);
            } else if path.is_file() && is_artifact_file(&path) {
                self.artifacts.push(path);
            } else if path.is_file() && path.extension().is_some_and(|ending| ending == INCOMPLETE)
            {
                self.incomplete.push(path);
            } else {
                self.foreign_file = Some(path);
            }
        }
        Ok(())
    }
}

/// Notes in a recording that modules may be missing from it.
pub fn mark_incomplete(folder: &Path, reasons: &[String]) -> io::Result<()> {
    let path = folder.join(trace_file_name("run")).with_extension(INCOMPLETE);
    let lines: String = reasons.iter().map(|reason| reason.replace('\n', " ") + "\n").collect();
    fs::write(path, lines)
}

/// At least one, since a full disk can leave the file empty.
pub fn read_reasons(marker: &Path) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    let read =
        File::open(marker).and_then(|file| file.take(MAX_REASON_BYTES).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", marker.display()))?;
    Ok(match String::from_utf8_lossy(&bytes).trim() {
        "" => vec!["the run did not finish".to_owned()],
        text => text.lines().map(str::to_owned).collect(),
    })
}
