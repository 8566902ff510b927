//! Puts a recording into the folder that the user named.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::folder::list;
use super::{artifact, module};
use crate::support::output::{self, OverwritePolicy};
use crate::support::scratch::Scratch;

/// The folder given to `--record`.
pub struct Destination(PathBuf);

/// Whether `path` holds a recording. It is an error if it holds anything else.
fn holds_recording(path: &Path) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    if !path.is_dir() {
        bail!("{} is a file", path.display());
    }
    let listing = list(path)?;
    let is_empty = fs::read_dir(path)?.next().is_none();
    match listing.foreign_file {
        Some(other) => bail!("it is not a recording: it holds {}", other.display()),
        None if listing.traces.is_empty() && listing.artifacts.is_empty() && !is_empty => {
            bail!("it is not a recording")
        }
        None => {}
    }
    for trace in &listing.traces {
        if !module::has_trace_signature(trace)? {
            bail!("it is not a recording: {} is not a passdelta trace", trace.display());
        }
    }
    if let Some(other) = listing.artifacts.iter().find(|file| !artifact::has_signature(file)) {
        bail!("it is not a recording: passdelta did not write {}", other.display());
    }
    Ok(!is_empty)
}

fn remove_recording(path: &Path) -> Result<()> {
    if holds_recording(path)? {
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

impl Destination {
    /// Creates missing parents, and nothing else.
    pub fn check(path: &Path) -> Result<Self> {
        let check = || -> Result<Self> {
            holds_recording(path)?;
            // The real path, since `.` and links cannot be replaced by renaming.
            let path = fs::canonicalize(path).unwrap_or(path.components().collect());
            fs::create_dir_all(output::parent(&path))?;
            tempfile::tempfile_in(output::parent(&path))?;
            Ok(Self(path))
        };
        check().with_context(|| {
            format!("cannot record into {}; name a new or empty folder", path.display())
        })
    }

    /// Copies a recording's files here. An earlier one is untouched unless the copy is whole.
    pub fn keep(&self, files: &[PathBuf], policy: OverwritePolicy) -> Result<()> {
        self.try_keep(files, policy)
            .with_context(|| format!("cannot keep the recording in {}", self.0.display()))
    }

    fn try_keep(&self, files: &[PathBuf], policy: OverwritePolicy) -> Result<()> {
        let parent = output::parent(&self.0);
        fs::create_dir_all(parent)?;
        let scratch = Scratch::inside(parent)?;
        let copy = scratch.path().join("new");
        fs::create_dir(&copy)?;
        for (index, file) in files.iter().enumerate() {
            let name = file.file_name().unwrap_or_default();
            let mut to = copy.join(name);
            if to.exists() {
                to = copy.join(format!("{index}-{}", name.display()));
            }
            fs::copy(file, to)?;
        }
        let mut path = self.0.clone();
        if holds_recording(&path)? {
            path = policy.make_room(&path, remove_recording)?;
        }
        if holds_recording(&path)? {
            fs::rename(&path, scratch.path().join("old"))?;
        }
        Ok(fs::rename(copy, path)?)
    }
}
