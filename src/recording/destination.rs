//! Puts a recording into the folder that the user named.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};

use super::folder::{has_generated_name, list};
use super::{artifact, manifest, module};
use crate::support::output::{self, OverwritePolicy};
use crate::support::scratch::Scratch;

/// The folder given to `--record`.
pub struct Destination(PathBuf);

/// Whether `path` holds a recording. It is an error if it holds anything else.
pub(super) fn holds_recording(path: &Path) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    if !path.is_dir() {
        bail!("{} is a file", path.display());
    }
    let listing = list(path)?;
    let is_unsigned = |files: &[PathBuf], is_signed: &dyn Fn(&Path) -> bool| {
        files.iter().find(|file| !is_signed(file)).cloned()
    };
    let foreign = (listing.foreign_file.clone())
        .or_else(|| is_unsigned(&listing.artifacts, &|file| artifact::FORMAT.open(file).is_ok()))
        .or_else(|| is_unsigned(&listing.manifests, &|file| manifest::FORMAT.open(file).is_ok()))
        .or_else(|| is_unsigned(&listing.times, &has_generated_name))
        .or_else(|| is_unsigned(&listing.graphs, &has_generated_name))
        .or_else(|| is_unsigned(&listing.incomplete, &has_generated_name));
    if let Some(other) = foreign {
        bail!("it is not a recording: it holds {}", other.display());
    }
    for trace in &listing.traces {
        if !module::has_trace_signature(trace)? {
            bail!("it is not a recording: {} is not a passdelta trace", trace.display());
        }
    }
    let has_files = listing.files().next().is_some();
    let has_folders = fs::read_dir(path)?.flatten().any(|entry| entry.path().is_dir());
    ensure!(has_files || !has_folders, "it is not a recording");
    Ok(has_files)
}

fn remove_recording(path: &Path) -> Result<()> {
    if holds_recording(path)? {
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

/// Moves the files that file managers left in `from` into `into`, since they are not passdelta's to
/// delete.
pub(super) fn move_litter(from: &Path, into: &Path) -> Result<()> {
    for file in list(from)?.litter {
        let to = into.join(file.strip_prefix(from)?);
        fs::create_dir_all(output::parent(&to))?;
        fs::rename(file, to)?;
    }
    Ok(())
}

/// Copies files into a folder. A file whose name is taken gets a number in front.
pub fn copy_files(files: &[PathBuf], folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (index, file) in files.iter().enumerate() {
        let name = file.file_name().unwrap_or_default();
        let mut to = folder.join(name);
        if to.exists() {
            to = folder.join(format!("{index}-{}", name.display()));
        }
        fs::copy(file, to)?;
    }
    Ok(())
}

impl Destination {
    /// Checks that a recording can go to `path`. This creates missing parents, and nothing else.
    pub fn check(path: &Path) -> Result<Self> {
        let check = || -> Result<Self> {
            holds_recording(path)?;
            // Use the real path, since `.` and links cannot be replaced by renaming.
            let path = fs::canonicalize(path).unwrap_or(path.components().collect());
            fs::create_dir_all(output::parent(&path))?;
            tempfile::tempfile_in(output::parent(&path))?;
            Ok(Self(path))
        };
        check().with_context(|| {
            format!("cannot record into {}; name a new or empty folder", path.display())
        })
    }

    pub fn is_empty(&self) -> bool {
        holds_recording(&self.0).is_ok_and(|holds| !holds)
    }

    /// Copies a recording's files here. An earlier recording is untouched unless the copy is whole.
    pub fn keep(&self, files: &[PathBuf], policy: OverwritePolicy) -> Result<()> {
        self.try_keep(files, policy)
            .with_context(|| format!("cannot keep the recording in {}", self.0.display()))
    }

    fn try_keep(&self, files: &[PathBuf], policy: OverwritePolicy) -> Result<()> {
        let parent = output::parent(&self.0);
        fs::create_dir_all(parent)?;
        let scratch = Scratch::inside(parent)?;
        let copy = scratch.path().join("new");
        copy_files(files, &copy)?;
        let mut path = self.0.clone();
        if holds_recording(&path)? {
            path = policy.make_room(&path, remove_recording)?;
        }
        holds_recording(&path)?;
        if path.exists() {
            move_litter(&path, &copy)?;
            fs::rename(&path, scratch.path().join("old"))?;
        }
        Ok(fs::rename(copy, path)?)
    }
}
