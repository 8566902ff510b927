//! The folder in which one command's writes land. native/overlay/places.h describes it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

pub struct Overlay(TempDir);

/// The real paths that a command has asked for.
#[derive(Default)]
pub struct Accesses {
    /// It read the user's own file.
    pub originals: BTreeSet<PathBuf>,
    /// It read a file in the overlay.
    pub copies: BTreeSet<PathBuf>,
    pub missing: BTreeSet<PathBuf>,
}

/// The 64-bit FNV-1a hash.
fn marker_name(path: &Path) -> String {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", path.as_os_str().as_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix))
}

/// [`Overlay::copy_of`], for a process that runs in the overlay with this folder.
pub fn copy_in(folder: &Path, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    folder.join("files").components().chain(names).collect()
}

/// The same for [`Overlay::make_room`].
pub fn make_room_in(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    let copy = copy_in(folder, path);
    fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
    let _ = fs::remove_file(&copy);
    Ok(copy)
}

impl Overlay {
    /// `parent` has its links resolved.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir_in(parent)?;
        for name in ["files", "hidden", "tmp"] {
            fs::create_dir(folder.path().join(name))?;
        }
        File::create(folder.path().join("log"))?;
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// For the command's `TMPDIR`.
    pub fn temporary_folder(&self) -> PathBuf {
        self.folder().join("tmp")
    }

    /// Where the file that the command knows by this path is kept. No path leads out of the overlay.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        copy_in(self.folder(), path)
    }

    /// As [`Self::copy_of`], with its folders made and nothing there.
    pub fn make_room(&self, path: &Path) -> io::Result<PathBuf> {
        make_room_in(self.folder(), path)
    }

    /// Has the command find one of passdelta's own temporary files at this path.
    pub fn link(&self, path: &Path, temporary: &Path) -> io::Result<()> {
        fs::hard_link(temporary, self.make_room(path)?)
    }

    /// The same for one of the user's files, which even a new link would change.
    pub fn copy(&self, path: &Path, users: &Path) -> io::Result<()> {
        let copy = self.make_room(path)?;
        fs::copy(users, &copy)?;
        File::open(copy)?.set_modified(users.metadata()?.modified()?)
    }

    /// Has the command find nothing at this path.
    pub fn hide(&self, path: &Path) -> io::Result<()> {
        self.make_room(path)?;
        File::create(self.folder().join("hidden").join(marker_name(path))).map(drop)
    }

    pub fn accesses(&self) -> io::Result<Accesses> {
        let mut accesses = Accesses::default();
        for line in fs::read(self.folder().join("log"))?.split(|&byte| byte == 0) {
            let (paths, path) = match line.split_first() {
                Some((b'o', path)) => (&mut accesses.originals, path),
                Some((b'c', path)) => (&mut accesses.copies, path),
                Some((_, path)) => (&mut accesses.missing, path),
                None => continue,
            };
            paths.insert(OsStr::from_bytes(path).into());
        }
        Ok(accesses)
    }
}
