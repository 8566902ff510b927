//! What a shim asks the supervisor: one line of JSON each way, over a socket.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use passdelta::engine::module_info::ModuleInfo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::recording::Measurement;
use crate::recording::graph::Stamp;
use crate::recording::times::Process;

/// One start of a compiler.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Job {
    /// Facts to add to each of the job's traces.
    pub facts: Vec<(String, String)>,
    pub node: Option<BuildNode>,
    /// The job's probe reports each function in an `(input)` pass of its own.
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
    /// The name by which its dependents refer to this compile.
    pub key: String,
    pub dependencies: Vec<String>,
    /// The compile makes a tool of the build, such as a build script.
    pub runs_at_build_time: bool,
}

/// A folder that stands in for another during the build, and will be gone after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FolderAlias {
    pub stand_in: String,
    pub real: String,
    /// The real folder for the files that the build tool publishes for the user.
    pub real_published: String,
}

impl FolderAlias {
    pub fn apply(&self, text: &str) -> String {
        text.replace(&self.stand_in, &self.real)
    }

    pub fn apply_to_path(&self, path: &Path) -> PathBuf {
        self.move_to(&self.real, path)
    }

    pub fn apply_to_published(&self, path: &Path) -> PathBuf {
        self.move_to(&self.real_published, path)
    }

    fn move_to(&self, folder: &str, path: &Path) -> PathBuf {
        let below = path.strip_prefix(&self.stand_in);
        below.map_or_else(|_| path.to_owned(), |below| Path::new(folder).join(below))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Linked {
    pub path: OsString,
    /// The id of the linker's timed process.
    pub process: Option<u64>,
    /// The stamp of the file as it was measured.
    pub stamp: Stamp,
    pub measurement: Measurement,
}

/// A start of cargo, with all that it takes to repeat it. A recording holds it only under seal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CargoCall {
    pub program: OsString,
    pub words: Vec<OsString>,
    pub directory: OsString,
    pub environment: Vec<(OsString, OsString)>,
    /// The file in which cargo's units will be listed.
    pub list: OsString,
    pub alias: Option<FolderAlias>,
}

/// A compiler, linker or archiver that has run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub process: Process,
    /// The exit status, as a shell would report it.
    pub status: u8,
    pub job: Option<usize>,
    /// The process may have optimized code without being observed.
    pub was_skipped: bool,
    /// The shim's own CPU time.
    pub overhead: u64,
    /// The files that the process was told to write and has written, with links resolved.
    pub outputs: Vec<OsString>,
    /// The object code that the command line names, if the interposer could not log the process's
    /// files.
    pub unobserved_inputs: Option<Vec<OsString>>,
    pub alias: Option<FolderAlias>,
    /// `None` if the process is a part of another command.
    pub command: Option<GivenCommand>,
}

/// A command that the build itself started.
#[derive(Debug, Serialize, Deserialize)]
pub struct GivenCommand {
    pub facts: Vec<(String, String)>,
    /// Each `NAME=value`, followed by a zero byte.
    #[serde(with = "hex")]
    pub environment: Vec<u8>,
    /// The words of these files are among the facts, so the command can be rerun without them.
    pub response_files: Vec<OsString>,
    pub reads_standard_input: bool,
    pub is_in_build_script: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Asks how to observe the compiler at this path.
    Toolchain(OsString),
    Job(Job),
    Cargo(CargoCall),
    /// The outputs of a compile that seems to be a trial of the compiler.
    Doubtful(Vec<OsString>),
    /// A linker has started with these inputs, which are older than the build.
    Linking(Vec<String>),
    Linked(Linked),
    Ended(Box<Ended>),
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
