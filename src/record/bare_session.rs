//! Gets the probes into the compilers of commands that its owner runs. It keeps only their traces.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use super::collector::Collector;
use super::launch::{command_through_shim, join_session, lay_out};
use super::server::{Listening, Server};
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::session::settings::Settings;
use crate::support::scratch::Scratch;

pub struct BareSession {
    server: Arc<Server>,
    cache: Arc<Cache>,
    scratch: Scratch,
    _listening: Listening,
}

const SESSION_FOLDER: &str = "session";
const RECORDING_FOLDER: &str = "recording";

impl BareSession {
    pub fn start(settings: Settings) -> Result<Self> {
        let settings = Settings { is_rerun: true, ..settings };
        let (cache, scratch) = (Arc::new(Cache::open()?), Scratch::new()?);
        let folder = scratch.path().join(SESSION_FOLDER);
        lay_out(&scratch.path().join(RECORDING_FOLDER), &folder, &settings)?;
        let (server, _listening) = Server::start(&folder, &settings, Arc::clone(&cache))?;
        Ok(Self { server, cache, scratch, _listening })
    }

    /// Its compilers write here.
    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join(SESSION_FOLDER)
    }

    pub fn command(&self, program: &Path, words: &[OsString]) -> Result<Command> {
        Ok(command_through_shim(program, words)?)
    }

    /// For such a command, once it has its own environment. `preloaded` is its `LD_PRELOAD`.
    pub fn join(&self, command: &mut Command, preloaded: &OsStr) -> Result<()> {
        join_session(command, preloaded, &self.folder(), &self.server.settings, &self.cache)
    }

    /// The traces of all that has run. `None` if no optimizer did.
    pub fn into_recording(self) -> Result<Option<Recording>> {
        let (session, folder) = (self.folder(), self.scratch.path().join(RECORDING_FOLDER));
        let mut collector = Collector::new(&self.server, &session, &folder);
        collector.finish();
        if collector.modules() == 0 {
            return Ok(None);
        }
        collector.run.finish(&[])?;
        Recording::open(&[folder], vec![self.scratch]).map(Some)
    }

    /// Why a compiler ran without its probe, if one did.
    pub fn gap(&self) -> Option<String> {
        let reports = self.server.reports();
        reports.refusal.as_ref().or(reports.skipped.first()).cloned()
    }
}
