//! What the supervisor, the shims and the probes of one build agree on.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use passdelta::engine::module_info::ModuleInfo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::tool::Tool;
use super::toolchain::Toolchain;
use crate::recording::Draft;

/// The session's folder.
pub const FOLDER_VARIABLE: &str = "PASSDELTA_SESSION";
/// This executable. Without it the interposer leaves every process alone.
pub const SHIM_VARIABLE: &str = "PASSDELTA_SHIM";
/// The executable that the shim started last, and so the only one that may load the probe.
pub const HOST_VARIABLE: &str = "PASSDELTA_HOST";
/// The library that the interposer loads.
pub const PROBE_VARIABLE: &str = "PASSDELTA_PROBE";
/// The start of the paths of a probe's drafts.
pub const TRACE_VARIABLE: &str = "PASSDELTA_TRACE";
/// [`Settings::switches`], with commas between them.
pub const SWITCHES_VARIABLE: &str = "PASSDELTA_SWITCHES";

pub(super) const SETTINGS_FILE: &str = "settings.json";
/// Four bytes that a probe overwrites with the errno that stopped it.
pub(super) const HEALTH_FILE: &str = "health";
pub(super) const DRAFTS_FOLDER: &str = "drafts";

/// A crate's place in a cargo build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crate {
    /// The stem of its output files, without `lib`.
    pub key: String,
    pub dependencies: Vec<String>,
    /// A build script or a proc macro.
    pub runs_at_build_time: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Toolchain(Tool, OsString),
    Job(Vec<(String, String)>, Option<Crate>),
    Note(String),
    Skipped(String),
    Lost(String),
    Refuse(String),
}

/// A socket's path may have only 107 bytes, so it goes by way of the open folder.
pub(super) fn socket_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

pub(super) fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub(super) fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

/// A shim's end of the session.
pub struct Session {
    folder: PathBuf,
    pub settings: Settings,
    supervisor: i32,
}

impl Session {
    /// `None` outside a session, and after its end.
    pub fn join() -> Option<Self> {
        let folder = PathBuf::from(env::var_os(FOLDER_VARIABLE)?);
        let saved = fs::read(folder.join(SETTINGS_FILE)).ok()?;
        let (settings, supervisor) = serde_json::from_slice(&saved).ok()?;
        Some(Self { folder, settings, supervisor })
    }

    /// Private, and removed when the build ends.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether this process is the command that the user gave, not one that it started.
    pub fn is_wrapped_command(&self) -> bool {
        std::os::unix::process::parent_id() as i32 == self.supervisor
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let exchange = || {
            let stream = UnixStream::connect(socket_path(&File::open(&self.folder)?))?;
            send(&stream, request)?;
            receive(&stream)
        };
        exchange().context("cannot reach the supervisor")
    }

    /// For clang, opt, lld, rustc and GCC. Waits while a probe is built.
    pub fn toolchain(&self, tool: Tool, program: &Path) -> Result<Toolchain> {
        let request = Request::Toolchain(tool, program.into());
        self.ask::<Result<_, String>>(&request)?.map_err(|error| anyhow!(error))
    }

    /// Announces a compile. `facts` are added to each of its traces.
    pub fn begin_job(&self, facts: ModuleInfo, own_crate: Option<Crate>) -> Result<Draft> {
        let job: usize = self.ask(&Request::Job(facts.facts, own_crate))?;
        Ok(Draft::new(self.folder.join(DRAFTS_FOLDER).join(job.to_string())))
    }

    /// Tells the user something, once however many compiles say it. A shim never writes to its own
    /// standard error, which build tools parse and cache.
    pub fn note(&self, text: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Note(text.into()));
    }

    /// Warns that one compiler of the build is left out, for this reason.
    pub fn skipped(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Skipped(reason.into()));
    }

    /// Marks the recording as incomplete, for this reason.
    pub fn lost(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Lost(reason.into()));
    }

    /// Makes this the run's only message. For a wrapped compiler that will not be started.
    pub fn refuse(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Refuse(reason.into()));
    }
}
