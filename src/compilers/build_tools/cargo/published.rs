//! cargo builds `deps/tool-HASH`, and gives the user a hard link or a copy called `tool`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// When this program copies an output, the copy is the file that the user knows.
pub const EXECUTABLE: &str = "cargo";

/// Looks on disk for the hard link that cargo has published for `path`. cargo does not make the
/// link again if the linker has reused the file.
pub fn find_published(path: &Path) -> Option<PathBuf> {
    let folder = path.parent()?;
    let folder = match folder.file_name()?.to_str()? {
        "deps" => folder.parent()?,
        "examples" => folder,
        _ => return None,
    };
    let own = path.metadata().ok().filter(|file| file.nlink() > 1)?;
    let is_same = |file: fs::Metadata| file.dev() == own.dev() && file.ino() == own.ino();
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    let link = entries.find(|entry| entry.path() != path && entry.metadata().is_ok_and(is_same));
    link.map(|entry| entry.path())
}
