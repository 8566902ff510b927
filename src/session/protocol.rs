//! What a shim asks the supervisor: one line of JSON each way, over a socket.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use passdelta::engine::module_info::ModuleInfo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::recording::Measurement;
use crate::recording::times::Process;

/// One start of a compiler.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// Added to each of its traces.
    pub facts: Vec<(String, String)>,
    pub node: Option<BuildNode>,
    /// Its probe reports each function in an `(input)` pass of its own.
    pub has_late_inputs: bool,
    /// A pipeline of only these passes just hands its module on to another, and is left out.
    pub idle_passes: Vec<String>,
}

impl From<ModuleInfo> for Job {
    fn from(info: ModuleInfo) -> Self {
        Self { facts: info.facts, ..Self::default() }
    }
}

/// A compile's place in the graph of a build's dependencies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildNode {
    /// What its dependents call it.
    pub key: String,
    pub dependencies: Vec<String>,
    /// What it compiles is a tool of the build, such as a build script.
    pub runs_at_build_time: bool,
}

/// A folder that stands in for another during the build, and will be gone after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FolderAlias {
    pub stand_in: String,
    pub real: String,
}

impl FolderAlias {
    pub fn apply(&self, text: &str) -> String {
        text.replace(&self.stand_in, &self.real)
    }
}

/// The object code that a program is about to write, if it writes any. Paths are absolute.
#[derive(Debug, Serialize, Deserialize)]
pub struct Writes {
    pub outputs: Vec<OsString>,
    /// What it takes into them.
    pub inputs: Vec<OsString>,
    pub alias: Option<FolderAlias>,
}

/// Changes when a file does.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp(u64, SystemTime);

impl FileStamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = path.metadata()?;
        Ok(Self(file.len(), file.modified()?))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Linked {
    pub path: OsString,
    pub stamp: FileStamp,
    pub measurement: Measurement,
    pub alias: Option<FolderAlias>,
}

/// A start of cargo, with all that it takes to repeat it. No recording holds this.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CargoCall {
    pub program: OsString,
    pub words: Vec<OsString>,
    pub directory: OsString,
    pub environment: Vec<(OsString, OsString)>,
    /// The file in which its units will be listed.
    pub list: OsString,
    pub alias: Option<FolderAlias>,
}

/// A compiler, linker or archiver that has run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub process: Process,
    /// As a shell would report it.
    pub status: u8,
    pub job: Option<usize>,
    /// It may have optimized code, unobserved.
    pub was_skipped: bool,
    /// The shim's own CPU time.
    pub overhead: u64,
    /// Object code, with links resolved.
    pub inputs: Vec<OsString>,
    pub outputs: Vec<OsString>,
    pub alias: Option<FolderAlias>,
    /// Its command, if the build itself gave that.
    pub facts: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// For the compiler at this path.
    Toolchain(OsString),
    Job(Job),
    Cargo(CargoCall),
    Writes(Writes),
    Linked(Linked),
    Ended(Box<Ended>),
    /// The sources of code that was compiled before the build.
    Prebuilt(Vec<String>),
    /// What a compiler was started for, other than to optimize.
    Idle(String),
    Note(String),
    Skipped(String),
    Lost(String),
    Refuse(String),
}

/// A socket's path may have only 107 bytes, so it goes by way of the open folder.
pub fn socket_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
