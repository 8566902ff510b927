//! Prepares a session's folder, and the environment in which a build is observed.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::compilers::registry;
use crate::native::cache::Cache;
use crate::session::environment::{self, SHIM_FLAG};
use crate::session::settings::Settings;

pub fn lay_out(recording: &Path, session: &Path, settings: &Settings) -> Result<()> {
    fs::create_dir(recording)?;
    fs::create_dir_all(session.join(environment::TRACES_FOLDER))?;
    fs::write(session.join(environment::HEALTH_FILE), [0; 4])?;
    let saved = serde_json::to_vec(&(settings, std::process::id()))?;
    Ok(fs::write(session.join(environment::SETTINGS_FILE), saved)?)
}

/// The command, started by way of the shim as the interposer would start it.
pub fn observed_command(
    program: &Path,
    words: &[OsString],
    session: &Path,
    settings: &Settings,
    cache: &Cache,
) -> Result<Command> {
    let shim = env::current_exe()?;
    let mut command = Command::new(&shim);
    command.arg(SHIM_FLAG).arg(program).args(words);
    command.env(environment::SHIM_VARIABLE, &shim).env(environment::FOLDER_VARIABLE, session);
    command.env(environment::EXECUTABLES_VARIABLE, registry::interposed_names(&settings.compilers));
    cache.preload_into(&mut command)?;
    // A cache hit runs no optimizer. This leaves the cache's content alone.
    command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
    Ok(command)
}
