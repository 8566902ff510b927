//! The units that one run of cargo built or found fresh, as watch.c has listed them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::compilers::arguments::{as_text, is_listed};
use crate::session::protocol::CargoCall;

/// How many levels below a profile's folder to look for names with the hashes of units.
const MAX_DEPTH: usize = 3;

/// A crate that is compiled in one way, or a run of a build script.
#[derive(Clone)]
pub struct CargoUnit {
    /// The file by which cargo knows that the unit is fresh. Its path identifies the unit.
    pub fingerprint: String,
    /// The hash in the names of the unit's files, except where a platform allows none.
    pub hash: String,
    pub was_built: bool,
    profile: PathBuf,
}

impl CargoUnit {
    /// Takes a path of the form `PROFILE/.fingerprint/PACKAGE-HASH/FILE` or
    /// `PROFILE/build/PACKAGE/HASH/fingerprint/FILE`.
    fn from_fingerprint(path: &Path, was_built: bool) -> Option<Self> {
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

    /// Whether an output is named after this unit's target. This matches outputs that have no hash.
    pub fn is_named_after(&self, path: &Path) -> bool {
        let stem = path.file_stem().map(as_text).unwrap_or_default().replace('-', "_");
        let target = self.fingerprint.rsplit('/').next().and_then(|file| file.split_once('-'));
        let is_named = target.is_some_and(|(_, name)| {
            [Some(&*stem), stem.strip_prefix("lib")].contains(&Some(&name.replace('-', "_")))
        });
        path.starts_with(&self.profile) && is_named
    }
}

/// What one run of cargo has done.
pub struct CargoBuild {
    pub call: CargoCall,
    pub units: Vec<CargoUnit>,
    /// The folder that holds the profiles' folders.
    pub folder: PathBuf,
    /// The folder for the files that the user gets. It differs from `folder` only with
    /// `build.build-dir`.
    pub published_folder: PathBuf,
}

/// A file or folder whose name has the hash of a unit.
pub struct HashedEntry {
    pub hash: String,
    pub path: PathBuf,
}

fn hashed_entries(folder: &Path, depth: usize, found: &mut Vec<HashedEntry>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = as_text(&entry.file_name());
        let is_hash =
            |part: &&str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        match name.split(['-', '.']).find(is_hash) {
            Some(hash) => found.push(HashedEntry { hash: hash.to_owned(), path: entry.path() }),
            None if depth < MAX_DEPTH && name != "incremental" => {
                hashed_entries(&entry.path(), depth + 1, found)
            }
            None => {}
        }
    }
}

impl CargoBuild {
    /// Reads the list of a call's units. Returns `None` if cargo had nothing to compile or to find
    /// fresh.
    pub fn read(call: CargoCall) -> Option<Self> {
        let mut was_written: BTreeMap<PathBuf, bool> = BTreeMap::new();
        let mut locked = BTreeSet::new();
        let mut folders = BTreeMap::new();
        for line in fs::read(&call.list).ok()?.split(|&byte| byte == 0) {
            let Some((&mode, path)) = line.split_first() else { continue };
            let path = Path::new(&call.directory).join(OsStr::from_bytes(path));
            let (folder, name) = (path.parent()?.to_owned(), path.file_name()?);
            let real = folders.entry(folder).or_insert_with_key(|folder| {
                let real = folder.canonicalize().unwrap_or(folder.clone());
                call.alias.as_ref().map_or(real.clone(), |alias| alias.apply_to_path(&real))
            });
            if name.as_bytes().starts_with(b".cargo-") {
                locked.insert(real.clone());
            } else {
                *was_written.entry(real.join(name)).or_default() |= mode == b'w';
            }
        }
        let fingerprints = was_written.iter();
        let units: Vec<_> = fingerprints
            .filter_map(|(path, &was_built)| CargoUnit::from_fingerprint(path, was_built))
            .collect();
        // With --target, the profile's folder is one level down.
        let profile = &units.first()?.profile;
        let of_host = profile.ancestors().nth(2)?.join(profile.file_name()?);
        let folder =
            profile.ancestors().nth(if locked.contains(&of_host) { 2 } else { 1 })?.to_owned();
        // cargo also locks the profile's folder in which it publishes.
        let others = locked.iter().filter(|path| !path.starts_with(&folder));
        let profiles = others.filter(|path| path.file_name() == profile.file_name());
        let shortest =
            profiles.filter_map(|path| path.parent()).min_by_key(|path| path.iter().count());
        let published_folder = shortest.unwrap_or(&folder).to_owned();
        Some(Self { call, units, folder, published_folder })
    }

    pub fn entries(&self) -> Vec<HashedEntry> {
        let profiles: HashSet<_> = self.units.iter().map(|unit| &unit.profile).collect();
        let mut found = Vec::new();
        for profile in profiles {
            hashed_entries(profile, 0, &mut found);
        }
        found
    }

    /// False for `check`, `clippy` and `doc`, which compile only what the build itself runs.
    pub fn generates_code(&self) -> bool {
        let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for HashedEntry { hash, path } in self.entries() {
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
            path.extension().is_some_and(|ending| is_listed(endings, &as_text(ending)))
        };
        let is_only_checked = |all: &Vec<PathBuf>| {
            all.iter().any(|path| ends(path, "rmeta"))
                && all.iter().all(|path| ends(path, "rmeta d"))
        };
        !self.units.iter().any(|unit| {
            unit.fingerprint.rsplit('/').next().is_some_and(|file| file.starts_with("doc-"))
                || files.get(&unit.hash).is_some_and(is_only_checked)
        })
    }
}
