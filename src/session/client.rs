//! A shim's end of the session.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;

use super::layout::{self, NESTED_FOLDER, SETTINGS_FILE, TRACES_FOLDER};
use super::protocol::{CargoCall, Ended, Job, Linked, Request, receive, send, socket_path};
use super::settings::Settings;
use super::toolchain::Toolchain;
use super::variables;
use crate::recording::TraceOutput;

pub struct Session {
    folder: PathBuf,
    pub settings: Settings,
    supervisor: i32,
    /// The number of the job that this shim has begun.
    pub job: Cell<Option<usize>>,
    pub has_skipped: Cell<bool>,
}

impl Session {
    /// Joins the session that the environment names. `None` outside a session, and after its end.
    pub fn join() -> Option<Self> {
        let folder = PathBuf::from(env::var_os(variables::SESSION)?);
        let saved = fs::read(folder.join(SETTINGS_FILE)).ok()?;
        let (settings, supervisor) = serde_json::from_slice(&saved).ok()?;
        Some(Self {
            folder,
            settings,
            supervisor,
            job: Cell::default(),
            has_skipped: Cell::default(),
        })
    }

    /// The session's folder, which is private and is removed when the build ends.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether this process is the command that the user gave, and not one that the command
    /// started.
    pub fn is_wrapped_command(&self) -> bool {
        std::os::unix::process::parent_id() as i32 == self.supervisor
            && !self.settings.is_one_command
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let exchange = || {
            let stream = UnixStream::connect(socket_path(&File::open(&self.folder)?))?;
            send(&stream, request)?;
            receive(&stream)
        };
        exchange().context("cannot reach the supervisor")
    }

    /// Asks how to observe a compiler that has a probe. Waits while the probe is built.
    pub fn toolchain(&self, program: &Path) -> Result<Toolchain> {
        let saved = fs::read(layout::toolchain_file(&self.folder, program)).unwrap_or_default();
        let known = serde_json::from_slice::<Result<_, String>>(&saved);
        known
            .or_else(|_| self.ask(&Request::Toolchain(program.into())))?
            .map_err(|error| anyhow!(error))
    }

    /// Announces a start of cargo. Returns the library that makes cargo list its units.
    pub fn watch_cargo(&self, call: CargoCall) -> Result<OsString> {
        self.ask::<Result<_, String>>(&Request::Cargo(call))?.map_err(|error| anyhow!(error))
    }

    /// Announces a compile, and returns where its traces go.
    pub fn begin_job(&self, job: Job) -> Result<TraceOutput> {
        let number: usize = self.ask(&Request::Job(job))?;
        self.job.set(Some(number));
        Ok(TraceOutput::new(self.folder.join(TRACES_FOLDER).join(number.to_string())))
    }

    pub fn start_time(&self) -> io::Result<SystemTime> {
        layout::start_time(&self.folder)
    }

    pub fn doubtful(&self, outputs: Vec<OsString>) {
        let _ = self.ask::<()>(&Request::Doubtful(outputs));
    }

    /// Lets the supervisor read these inputs while the linker runs, and not after it.
    pub fn linking(&self, old_inputs: Vec<String>) {
        let _ = self.ask::<()>(&Request::Linking(old_inputs));
    }

    pub fn linked(&self, link: Linked) {
        let _ = self.ask::<()>(&Request::Linked(link));
    }

    pub fn ended(&self, ended: Ended) {
        let _ = self.ask::<()>(&Request::Ended(ended.into()));
    }

    /// Says why a compiler runs no optimizer, which the user is told if no compiler runs one.
    pub fn idle(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Idle(reason.into()));
    }

    /// The folder for the recordings of passdelta processes that the build starts.
    pub fn nested_folder(&self) -> PathBuf {
        self.folder.join(NESTED_FOLDER)
    }

    /// Tells the user something, once however many compiles say it. A shim never writes to its own
    /// standard error, which build tools parse and cache.
    pub fn note(&self, text: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Note(text.into()));
    }

    /// Marks the recording as incomplete, because a compile runs unobserved for this reason.
    pub fn skipped(&self, reason: impl Into<String>) {
        self.has_skipped.set(true);
        let _ = self.ask::<()>(&Request::Skipped(reason.into()));
    }

    /// Like `skipped`, where recording itself has failed. This also fails the run.
    pub fn lost(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Lost(reason.into()));
    }

    /// Makes `reason` the run's only message, when the wrapped compiler will not be started.
    pub fn refuse(&self, reason: impl Into<String>) {
        let _ = self.ask::<()>(&Request::Refuse(reason.into()));
    }
}
