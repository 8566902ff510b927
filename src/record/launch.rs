//! Prepares a session's folder, and the environment in which a build is observed.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::Result;

use crate::compilers::registry;
use crate::native::cache::Cache;
use crate::session::layout::{self, SHIM_FLAG};
use crate::session::settings::Settings;
use crate::session::variables;

pub fn lay_out(recording: &Path, session: &Path, settings: &Settings) -> Result<()> {
    fs::create_dir(recording)?;
    fs::create_dir_all(session.join(layout::TRACES_FOLDER))?;
    fs::write(session.join(layout::HEALTH_FILE), [0; 4])?;
    fs::create_dir(session.join(layout::FILES_FOLDER))?;
    fs::write(layout::file_log(session, None), [])?;
    fs::write(layout::whole_logs_marker(session), [])?;
    fs::write(session.join(layout::OUT_OF_REACH_FILE), [])?;
    let saved = serde_json::to_vec(&(settings, std::process::id()))?;
    Ok(fs::write(session.join(layout::SETTINGS_FILE), saved)?)
}

/// The command, started by way of the shim as the interposer would start it.
pub fn command_through_shim(program: &Path, words: &[OsString]) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(SHIM_FLAG).arg(program).args(words);
    Ok(command)
}

/// Gives such a command the session's variables. `preloaded` is its `LD_PRELOAD` so far.
pub fn join_session(
    command: &mut Command,
    preloaded: &OsStr,
    session: &Path,
    settings: &Settings,
    cache: &Cache,
) -> Result<()> {
    command.env(variables::SHIM, env::current_exe()?).env(variables::SESSION, session);
    command.env(variables::EXECUTABLES, registry::interposed_names(&settings.compilers));
    if !settings.is_rerun {
        command.env(variables::FILES, layout::file_log(session, None));
    }
    cache.preload_after(preloaded, command)?;
    // A cache hit runs no optimizer. This leaves the cache's content alone.
    command.env("CCACHE_DISABLE", "1").env_remove("CCACHE_NODISABLE");
    Ok(())
}
