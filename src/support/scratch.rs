//! Temporary folders that are removed however passdelta ends, short of SIGKILL.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{panic, process};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// This is the status of any Rust program that panics.
const PANIC_STATUS: i32 = 101;

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that only this user can enter.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let parent = std::env::temp_dir();
        Self::inside(&parent).with_context(|| {
            format!("cannot create a folder in {}; set TMPDIR to another", parent.display())
        })
    }

    /// For files that will be renamed into `parent`, which works only within one file system.
    pub fn inside(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".passdelta-").permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(parent)?;
        FOLDERS.lock().expect("pushing does not panic").push(folder.path().to_owned());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

/// For a process that is about to exit without running destructors.
pub fn remove_all() {
    for folder in FOLDERS.lock().expect("pushing does not panic").iter() {
        let _ = fs::remove_dir_all(folder);
    }
}

/// Makes a panic in any thread end the process, with its temporary folders removed.
pub fn remove_all_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        remove_all();
        process::exit(PANIC_STATUS);
    }));
}
