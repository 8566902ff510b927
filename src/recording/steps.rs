//! The commands by which a run compiled, archived and linked, and the files that connect them.
//! Fields are only ever added.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::packed::Format;

pub const FORMAT: Format = Format { name: "steps", version: 1 };

/// A command that the build itself gave, with all that it started.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// These three are those of its process in the times.
    pub id: u64,
    pub name: String,
    pub cpu: u64,
    /// By the calendar, since an update may follow a restart.
    pub start: u64,
    /// Its command, as in a trace. Shared, since an update copies thousands of steps.
    pub facts: Arc<[(String, String)]>,
    /// The object code that it read. All paths are real ones.
    pub inputs: Vec<String>,
    pub outputs: Vec<Output>,
    /// The [`fact::PART_OF`](passdelta::engine::module_info::fact::PART_OF) of each of its traces.
    pub traces: Vec<String>,
    pub is_build_tool: bool,
    /// It may have optimized code, unobserved.
    pub was_skipped: bool,
    /// Its outputs have been written again behind passdelta's back, and its traces are gone.
    pub is_stale: bool,
    /// The fingerprint of the cargo unit that it is of. Each unit also has a step with no command,
    /// whose output is that file.
    pub unit: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub path: String,
    /// Another name under which the build gives it to the user.
    pub published: Option<String>,
    /// At the end of the run. `None` if it was gone by then.
    pub content: Option<Content>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Content {
    length: u64,
    checksum: u32,
    /// The inode and its time of change, which no program can set. While they stay, so does the rest.
    stamp: (u64, i64, i64),
}

impl Content {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(|file| file.is_file())?;
        let mut file = flate2::CrcReader::new(File::open(path).ok()?);
        let length =
            io::copy(&mut io::BufReader::with_capacity(1 << 17, &mut file), &mut io::sink())
                .ok()?;
        Some(Self { length, checksum: file.crc().sum(), stamp: stamp(&metadata) })
    }

    pub fn is_in(&self, path: &Path) -> bool {
        let is_same = |now: Self| now.checksum == self.checksum;
        path.metadata().is_ok_and(|file| {
            file.len() == self.length
                && (stamp(&file) == self.stamp || Self::of(path).is_some_and(is_same))
        })
    }
}

fn stamp(file: &std::fs::Metadata) -> (u64, i64, i64) {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

impl Output {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(&self.published)
    }

    pub fn is_unchanged(&self) -> bool {
        self.content
            .as_ref()
            .is_some_and(|content| self.names().all(|name| content.is_in(Path::new(name))))
    }
}
