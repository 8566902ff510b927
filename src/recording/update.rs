//! Replaces a recording by a newer state of it, at one stroke, and one process at a time.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::destination::{holds_recording, move_litter};
use super::folder::list;
use crate::support::scratch::Scratch;
use crate::support::{message, output};

pub struct Update {
    folder: PathBuf,
    pub has_recording: bool,
    /// Where the new state is put together.
    pub staging: PathBuf,
    _scratch: Scratch,
    _lock: File,
}

/// Locks the folder itself. The update that held the lock before may have replaced the folder, so
/// this repeats until it has locked the current one.
fn lock(folder: &Path) -> Result<File> {
    loop {
        fs::create_dir_all(folder)?;
        let file = File::open(folder)?;
        if file.try_lock().is_err() {
            message::note(format_args!("waiting for another update of {}", folder.display()));
            file.lock()?;
        }
        let locked = file.metadata()?.ino();
        if folder.metadata().is_ok_and(|now| now.ino() == locked) {
            return Ok(file);
        }
    }
}

impl Update {
    pub fn begin(folder: &Path) -> Result<Self> {
        ensure!(!folder.is_file(), "it is a file");
        let _lock = lock(folder)?;
        let (folder, listing) = (folder.canonicalize()?, list(folder)?);
        // This is only a quick check. Reading the traces later will show any other problem.
        let is_plain = !listing.graphs.is_empty() && listing.foreign_file.is_none();
        let has_recording = is_plain || holds_recording(&folder)?;
        ensure!(
            is_plain || !has_recording,
            "it does not say which files its compiles wrote, as it is of format 1 or was not \
             made from a build; it stays as it is. Record into a new folder with --update"
        );
        let _scratch = Scratch::inside(output::parent(&folder))?;
        let staging = _scratch.path().join("new");
        fs::create_dir(&staging)?;
        Ok(Self { folder, has_recording, staging, _scratch, _lock })
    }

    /// A temporary folder for files of the earlier recording that are still needed once it is gone.
    pub fn aside(&self) -> Result<Scratch> {
        Scratch::inside(output::parent(&self.folder))
    }

    pub fn commit(&self) -> Result<()> {
        move_litter(&self.folder, &self.staging)?;
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, &self.staging, CWD, &self.folder, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        fs::rename(&self.folder, self.staging.with_file_name("old"))?;
        Ok(fs::rename(&self.staging, &self.folder)?)
    }
}

impl Drop for Update {
    /// Removes the folder if it is empty, as after a first recording that failed.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}
