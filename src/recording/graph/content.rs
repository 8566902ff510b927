//! Tells whether two files, or one file at two times, hold the same bytes.

use std::fs::{File, Metadata};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Identifies a version of a file. It stays the same when the file is renamed or linked, and
/// changes when the file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub length: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let modified = nanoseconds(file.mtime(), file.mtime_nsec());
        Self { inode: file.ino(), length: file.len(), modified }
    }
}

pub(super) fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(fraction)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Content {
    pub stamp: Stamp,
    /// `None` if the file was not read, as for a large library that the build only uses.
    pub checksum: Option<u32>,
    /// The inode's time of change when the checksum was taken. No program can set that time, so the
    /// file need not be read again as long as it is the same.
    pub(super) changed: i64,
}

impl From<Stamp> for Content {
    fn from(stamp: Stamp) -> Self {
        Self { stamp, checksum: None, changed: 0 }
    }
}

impl Content {
    /// Reads and checksums a file. Returns `None` unless a regular file is at `path`.
    pub fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        let mut file = flate2::CrcReader::new(File::open(path).ok()?);
        let capacity = metadata.len().clamp(1, 1 << 17) as usize;
        io::copy(&mut BufReader::with_capacity(capacity, &mut file), &mut io::sink()).ok()?;
        Some(Self {
            stamp: Stamp::from(&metadata),
            checksum: Some(file.crc().sum()),
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Whether the file at `path` has this content now. Without a checksum, its length and time
    /// decide.
    pub fn is_in(&self, path: &Path) -> bool {
        let Ok(file) = path.metadata() else { return false };
        let stamp = Stamp::from(&file);
        if self.checksum.is_none() {
            return stamp.length == self.stamp.length && stamp.modified == self.stamp.modified;
        }
        let is_untouched = stamp.inode == self.stamp.inode
            && nanoseconds(file.ctime(), file.ctime_nsec()) == self.changed;
        stamp.length == self.stamp.length
            && (is_untouched || Self::read(path).is_some_and(|now| now.checksum == self.checksum))
    }

    /// Whether both contents are known to be the same bytes.
    pub fn is_same(&self, other: &Self) -> bool {
        self.stamp == other.stamp
            || (self.stamp.length == other.stamp.length
                && self.checksum.is_some()
                && self.checksum == other.checksum)
    }

    /// Whether the two contents are known to differ.
    pub fn differs_from(&self, other: &Self) -> bool {
        let checksums = self.checksum.zip(other.checksum);
        self.stamp.length != other.stamp.length || checksums.is_some_and(|(own, its)| own != its)
    }
}
