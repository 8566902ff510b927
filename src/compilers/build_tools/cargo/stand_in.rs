//! Runs cargo a second time, in a temporary folder that stands in for its own.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, io};

use foldhash::HashSet;

use super::units::CargoBuild;
use crate::compilers::arguments::{Argument, Arguments, Syntax, is_listed};
use crate::session::protocol::FolderAlias;
use crate::session::variables;

const SYNTAX: Syntax =
    Syntax { separate: "--config --target-dir", passes_on: true, ..Syntax::PLAIN };

pub struct StandIn<'a> {
    pub build: &'a CargoBuild,
    /// The temporary folder, with links resolved.
    pub folder: &'a Path,
}

/// The alias of the stand-in folder, if this process runs under the second cargo. The stand-in will
/// be gone by the time of any rerun, so the process is recorded as if it had used the real folders.
pub fn folder_alias() -> Option<FolderAlias> {
    let read = |name| env::var(name).ok();
    Some(FolderAlias {
        stand_in: read(variables::STAND_IN)?,
        real: read(variables::STANDS_FOR)?,
        real_published: read(variables::PUBLISHES_FOR)?,
    })
}

/// Copies a file or folder. Files keep their times, since cargo judges freshness by them.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() && !from.is_symlink() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)?.flatten() {
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        }
        return Ok(());
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if let Ok(target) = fs::read_link(from) {
        return std::os::unix::fs::symlink(target, to);
    }
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

impl StandIn<'_> {
    /// Makes the units with these hashes fresh in the stand-in too.
    pub fn copy_units(&self, hashes: &HashSet<&str>) -> io::Result<()> {
        for entry in self.build.entries().iter().filter(|entry| hashes.contains(&*entry.hash)) {
            let below = entry.path.strip_prefix(&self.build.folder).map_err(io::Error::other)?;
            copy_tree(&entry.path, &self.folder.join(below))?;
        }
        Ok(())
    }

    /// cargo's command line, without what would take precedence over [`Self::set_up`].
    pub fn words(&self) -> Vec<OsString> {
        let moves_folder = |argument: &Argument| {
            let setting = argument.value.as_deref().filter(|_| argument.is("--config"));
            let key = setting.and_then(|setting| setting.split('=').next());
            argument.is("--target-dir")
                || key.is_some_and(|key| is_listed("build.target-dir build.build-dir", key.trim()))
        };
        let arguments = Arguments::parse(&self.build.call.words, &SYNTAX);
        [arguments.words_where(|argument| !moves_folder(argument)), arguments.passed_on].concat()
    }

    pub fn set_up(&self, command: &mut Command) {
        let CargoBuild { call, folder, published_folder, .. } = self.build;
        let is_builds = |name: &OsStr| !variables::is_private(name) && name != "LD_PRELOAD";
        for (name, _) in env::vars_os().filter(|(name, _)| is_builds(name)) {
            command.env_remove(name);
        }
        command.envs(call.environment.iter().filter(|(name, _)| is_builds(name)).cloned());
        for name in variables::JOB_SERVERS {
            command.env_remove(name);
        }
        command.env("CARGO_TARGET_DIR", self.folder).env("CARGO_BUILD_BUILD_DIR", self.folder);
        command.env(variables::STAND_IN, self.folder).env(variables::STANDS_FOR, folder);
        command.env(variables::PUBLISHES_FOR, published_folder);
        command.current_dir(&call.directory);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    }
}
