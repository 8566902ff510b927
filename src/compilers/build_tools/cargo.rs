//! Keeps a warm target folder from hiding crates.
//!
//! cargo runs once as it was given, and cargo_watch.c lists its units. Those that were fresh, and
//! have no trace, are compiled afterwards by the same command in a folder that stands in for the
//! target folder. That cargo is stopped before it runs anything.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, io};

use anyhow::Result;

use crate::compilers::arguments::{Argument, Arguments, Syntax, as_text, is_listed};
use crate::compilers::call::Call;
use crate::compilers::decision::Decision;
use crate::compilers::provenance;
use crate::session::client::Session;
use crate::session::protocol::CargoCall;

const SYNTAX: Syntax =
    Syntax { separate: "--config --target-dir", passes_on: true, ..Syntax::PLAIN };
/// How far below a profile's folder the names have the hashes of units.
const MAX_DEPTH: usize = 3;

/// What a build script of cargo's compiles or links ships only inside its crate, if at all.
pub fn is_in_build_script() -> bool {
    env::var_os("CARGO_CFG_TARGET_OS").is_some()
}

pub fn observe(call: &Call, session: &Session) -> Result<Decision> {
    let mut command = call.command();
    // A build script's own cargo is part of the build that ran the script.
    if !is_in_build_script() {
        let list = session.folder().join(format!("units-{}", process::id()));
        let watcher = session.watch_cargo(CargoCall {
            program: call.program.clone().into(),
            words: [vec![call.name.clone()], call.words.clone()].concat(),
            directory: env::current_dir()?.into(),
            environment: env::vars_os().collect(),
            list: list.clone().into(),
            alias: provenance::folder_alias(),
        })?;
        let preloaded = [watcher, env::var_os("LD_PRELOAD").unwrap_or_default()];
        command.env("LD_PRELOAD", preloaded.join(OsStr::new(":"))).env("PASSDELTA_UNITS", list);
    }
    Ok(Decision::exec(command))
}

/// A crate that is compiled in one way, or a run of a build script.
#[derive(Clone)]
pub struct CargoUnit {
    /// The file by which cargo knows that it is fresh. It names the unit.
    pub fingerprint: String,
    /// It is in the names of the unit's files, except where a platform allows none.
    pub hash: String,
    pub was_built: bool,
    profile: PathBuf,
}

impl CargoUnit {
    /// `PROFILE/.fingerprint/PACKAGE-HASH/FILE`, or `PROFILE/build/PACKAGE/HASH/fingerprint/FILE`.
    fn at(path: &Path, was_built: bool) -> Option<Self> {
        let (file, folder) = (as_text(path.file_name()?), path.parent()?);
        let (named, profile) = match folder.ends_with("fingerprint") {
            true => (folder.parent()?, folder.ancestors().nth(4)?),
            false => (folder, folder.ancestors().nth(2)?),
        };
        let hash = as_text(named.file_name()?).rsplit('-').next()?.to_owned();
        let fingerprint = path.to_string_lossy().into_owned();
        (!file.contains('.') && !is_listed("dep-* output-* root-*", &file)).then(|| Self {
            fingerprint,
            hash,
            was_built,
            profile: profile.into(),
        })
    }

    /// For an output whose name has no hash.
    pub fn is_named_after(&self, path: &Path) -> bool {
        let stem = path.file_stem().map(as_text).unwrap_or_default().replace('-', "_");
        let target = self.fingerprint.rsplit('/').next().and_then(|file| file.split_once('-'));
        let is_named = target.is_some_and(|(_, name)| {
            [Some(&*stem), stem.strip_prefix("lib")].contains(&Some(&name.replace('-', "_")))
        });
        path.starts_with(&self.profile) && is_named
    }
}

/// What one cargo has done.
pub struct CargoBuild {
    pub call: CargoCall,
    pub units: Vec<CargoUnit>,
    /// Holds the profiles' folders.
    pub folder: PathBuf,
}

/// The files and folders below `folder` whose names have a hash, each with that.
fn hashed_entries(folder: &Path, depth: usize, found: &mut Vec<(String, PathBuf)>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = as_text(&entry.file_name());
        let is_hash =
            |part: &&str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        match name.split(['-', '.']).find(is_hash) {
            Some(hash) => found.push((hash.to_owned(), entry.path())),
            None if depth < MAX_DEPTH && name != "incremental" => {
                hashed_entries(&entry.path(), depth + 1, found)
            }
            None => {}
        }
    }
}

/// cargo goes by times, so they are copied too.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() && !from.is_symlink() {
        fs::create_dir_all(to)?;
        return fs::read_dir(from)?
            .flatten()
            .try_for_each(|at| copy_tree(&at.path(), &to.join(at.file_name())));
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if let Ok(target) = fs::read_link(from) {
        return std::os::unix::fs::symlink(target, to);
    }
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

impl CargoBuild {
    /// `None` if it had nothing to compile or to find fresh.
    pub fn read(call: CargoCall) -> Option<Self> {
        let (mut files, mut locked) = (BTreeMap::<PathBuf, bool>::new(), HashSet::new());
        let mut folders = BTreeMap::new();
        for line in fs::read(&call.list).ok()?.split(|&byte| byte == 0) {
            let Some((&mode, path)) = line.split_first() else { continue };
            let path = Path::new(&call.directory).join(OsStr::from_bytes(path));
            let (folder, name) = (path.parent()?.to_owned(), path.file_name()?);
            let real = folders.entry(folder).or_insert_with_key(|folder| {
                let real = folder.canonicalize().unwrap_or(folder.clone());
                call.alias
                    .as_ref()
                    .map_or(real.clone(), |alias| alias.apply(&real.to_string_lossy()).into())
            });
            match name.as_bytes().starts_with(b".cargo-") {
                true => _ = locked.insert(real.clone()),
                false => *files.entry(real.join(name)).or_default() |= mode == b'w',
            }
        }
        let units: Vec<_> =
            files.iter().filter_map(|(path, &was_built)| CargoUnit::at(path, was_built)).collect();
        // With --target, the profile's folder is one level down.
        let profile = &units.first()?.profile;
        let of_host = profile.ancestors().nth(2)?.join(profile.file_name()?);
        let folder =
            profile.ancestors().nth(if locked.contains(&of_host) { 2 } else { 1 })?.to_owned();
        Some(Self { call, units, folder })
    }

    fn entries(&self) -> Vec<(String, PathBuf)> {
        let (profiles, mut found): (HashSet<_>, _) =
            (self.units.iter().map(|unit| &unit.profile).collect(), Vec::new());
        profiles.into_iter().for_each(|profile| hashed_entries(profile, 0, &mut found));
        found
    }

    /// False for `check`, `clippy` and `doc`, which compile only what the build itself runs.
    pub fn generates_code(&self) -> bool {
        let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for (hash, path) in self.entries() {
            let inside = fs::read_dir(path.join("out"))
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            files
                .entry(hash)
                .or_default()
                .extend(inside.chain([path]).filter(|path| path.is_file()));
        }
        let ends = |path: &PathBuf, endings| {
            path.extension().is_some_and(|at| is_listed(endings, &as_text(at)))
        };
        let is_only_checked = |all: &Vec<PathBuf>| {
            all.iter().any(|at| ends(at, "rmeta")) && all.iter().all(|at| ends(at, "rmeta d"))
        };
        !self.units.iter().any(|unit| {
            unit.fingerprint.rsplit('/').next().is_some_and(|file| file.starts_with("doc-"))
                || files.get(&unit.hash).is_some_and(is_only_checked)
        })
    }

    /// Makes these units fresh in the stand-in too.
    pub fn copy_units(&self, hashes: &HashSet<&str>, stand_in: &Path) -> io::Result<()> {
        let mut entries = self.entries().into_iter().filter(|(hash, _)| hashes.contains(&**hash));
        entries.try_for_each(|(_, path)| {
            copy_tree(
                &path,
                &stand_in.join(path.strip_prefix(&self.folder).map_err(io::Error::other)?),
            )
        })
    }

    /// Without what would take precedence over [`Self::set_up_again`].
    pub fn words_again(&self) -> Vec<OsString> {
        let moves_folder = |argument: &Argument| {
            let key = argument
                .value
                .as_deref()
                .filter(|_| argument.is("--config"))
                .and_then(|at| at.split('=').next());
            argument.is("--target-dir")
                || key.is_some_and(|key| is_listed("build.target-dir build.build-dir", key.trim()))
        };
        let arguments = Arguments::parse(&self.call.words, &SYNTAX);
        [arguments.words_where(|argument| !moves_folder(argument)), arguments.passed_on].concat()
    }

    pub fn set_up_again(&self, command: &mut Command, stand_in: &Path) {
        let is_own = |name: &OsStr| !is_listed("PASSDELTA_* LD_PRELOAD", &as_text(name));
        env::vars_os()
            .filter(|(name, _)| is_own(name))
            .for_each(|(name, _)| _ = command.env_remove(name));
        command.envs(self.call.environment.iter().filter(|(name, _)| is_own(name)).cloned());
        // Their job servers are gone.
        command.env_remove("MAKEFLAGS").env_remove("MFLAGS").env_remove("CARGO_MAKEFLAGS");
        command.env("CARGO_TARGET_DIR", stand_in).env("CARGO_BUILD_BUILD_DIR", stand_in);
        provenance::alias_folder(command, stand_in, &self.folder);
        command
            .current_dir(&self.call.directory)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
    }
}
