//! Gets the probes into the compilers of commands that its owner runs, and records nothing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use super::launch::{lay_out, observed_command};
use super::server::{Listening, Server};
use crate::native::cache::Cache;
use crate::session::settings::Settings;

pub struct BareSession {
    server: Arc<Server>,
    cache: Arc<Cache>,
    folder: PathBuf,
    _listening: Listening,
}

impl BareSession {
    pub fn start(settings: &Settings) -> Result<Self> {
        let cache = Arc::new(Cache::open()?);
        let folder = cache.scratch().join("session");
        lay_out(&cache.scratch().join("recording"), &folder, settings)?;
        let (server, _listening) = Server::start(&folder, settings, Arc::clone(&cache))?;
        Ok(Self { server, cache, folder, _listening })
    }

    pub fn command(&self, program: &Path, words: &[OsString]) -> Result<Command> {
        observed_command(program, words, &self.folder, &self.server.settings, &self.cache)
    }

    /// Why a compiler ran without its probe, if one did.
    pub fn gap(&self) -> Option<String> {
        self.server.reports().skipped.first().cloned()
    }
}
