//! Puts the bytes of what a build leaves into the recording: all that it linked, and the objects
//! and libraries that nothing else took in.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::build_time_jobs;
use super::server::ShimReports;
use crate::artifacts::contents::Origin;
use crate::artifacts::{file, measure};
use crate::recording::{Measurement, RunWriter};
use crate::session::protocol::{FileStamp, FolderAlias, Linked, Writes};
use crate::support::real_paths::RealPaths;

/// A file with one of these endings ought to be object code.
const OBJECT_ENDINGS: [&str; 4] = ["o", "obj", "a", "rlib"];

pub struct Products<'a> {
    pub reports: &'a ShimReports,
    pub session: &'a Path,
    pub build_start: SystemTime,
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().and_then(OsStr::to_str).is_some_and(|ending| endings.contains(&ending))
}

/// The crate of `libKEY.rlib`.
fn rlib_key(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.strip_prefix("lib")?.strip_suffix(".rlib")
}

impl Products<'_> {
    /// Files that a stopped build left may be half-written, so then only its links count.
    /// Returns the new objects of each.
    pub fn keep(&self, run: &mut RunWriter, was_stopped: bool) -> io::Result<Vec<Vec<Origin>>> {
        let mut objects = Vec::new();
        let mut keep = |mut measurement: Measurement, path: &Path, alias: &Option<FolderAlias>| {
            measurement.header.path =
                published_path(&unaliased(path, alias)).to_string_lossy().into_owned();
            objects.push(std::mem::take(&mut measurement.new_objects));
            run.add_artifact(measurement)
        };
        // A later link replaces an earlier one.
        let links: BTreeMap<_, _> =
            self.reports.links.iter().map(|link| (Path::new(&link.path), link)).collect();
        for (path, link) in &links {
            // autoconf also links its trials as `a.out`, and deletes that.
            let mut sources = link.measurement.new_objects.iter().flat_map(|at| &at.source);
            if !path.exists() && sources.any(|source| source.starts_with("conftest.")) {
                continue;
            }
            keep(self.as_it_is_now(link)?, path, &link.alias)?;
        }
        for (path, writes) in if was_stopped { BTreeMap::new() } else { self.unlinked(&links) } {
            let mut measurement = Measurement::of(&path, None, self.session)?;
            measurement.header.inputs =
                real_inputs(writes).map(|input| input.to_string_lossy().into_owned()).collect();
            keep(measurement, &path, &writes.alias)?;
        }
        Ok(objects)
    }

    /// The build may have changed a program since. If it only stripped it, the link knows more.
    fn as_it_is_now(&self, link: &Linked) -> io::Result<Measurement> {
        let (path, header) =
            (&unaliased(Path::new(&link.path), &link.alias), &link.measurement.header);
        let is_unchanged = FileStamp::of(path).map_or(true, |stamp| stamp == link.stamp);
        if is_unchanged || measure::code_hash(path).is_ok_and(|hash| hash == header.code_hash) {
            return Ok(link.measurement.clone());
        }
        let mut measurement = Measurement::of(path, None, self.session)?;
        measurement.header.inputs.clone_from(&header.inputs);
        Ok(measurement)
    }

    fn unlinked(&self, links: &BTreeMap<&Path, &Linked>) -> BTreeMap<PathBuf, &Writes> {
        let linked_inputs =
            self.reports.links.iter().flat_map(|link| &link.measurement.header.inputs);
        let linked: HashSet<_> = linked_inputs.map(OsStr::new).collect();
        // Most objects are linked, and then these thousands of paths need not be resolved.
        let taken_in: LazyCell<HashSet<_>, _> =
            LazyCell::new(|| self.reports.writes.iter().flat_map(real_inputs).collect());
        let is_new = |path: &PathBuf| {
            let file = path.metadata().ok().filter(fs::Metadata::is_file);
            file.and_then(|file| file.modified().ok()).is_some_and(|time| time >= self.build_start)
        };
        let mut found = BTreeMap::new();
        for writes in &self.reports.writes {
            let outputs = writes.outputs.iter().filter_map(|path| fs::canonicalize(path).ok());
            let mut outputs: Vec<_> = outputs.filter(is_new).collect();
            // One compile may give the same code as a library of each kind.
            if outputs.iter().any(|path| links.contains_key(&**path)) {
                continue;
            }
            if outputs.iter().any(|path| has_ending(path, &["a"])) {
                outputs.retain(|path| has_ending(path, &["a"]));
            }
            outputs.retain(|path| {
                !linked.contains(path.as_os_str())
                    && !taken_in.contains(path)
                    && (has_ending(path, &OBJECT_ENDINGS) || file::holds_object_code(path))
            });
            found.extend(outputs.into_iter().map(|path| (path, writes)));
        }
        let needless =
            self.crates_not_shipped(&found.keys().filter_map(|path| rlib_key(path)).collect());
        found.retain(|path, _| {
            let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
            !needless.contains(stem.strip_prefix("lib").unwrap_or(stem))
        });
        found
    }

    /// Those that only the build runs, and those that rustc takes in with no linker, as it does
    /// with LTO or for a static library.
    fn crates_not_shipped(&self, rlibs: &HashSet<&str>) -> HashSet<&str> {
        let (jobs, mut inside) = (&self.reports.jobs, HashSet::new());
        for (job, is_host_only) in jobs.iter().zip(build_time_jobs::host_only_jobs(jobs)).rev() {
            let Some(node) = &job.node else { continue };
            if is_host_only {
                inside.insert(&*node.key);
            } else if !rlibs.contains(&*node.key) || inside.contains(&*node.key) {
                inside.extend(node.dependencies.iter().map(String::as_str));
            }
        }
        inside
    }
}

fn unaliased(path: &Path, alias: &Option<FolderAlias>) -> PathBuf {
    alias.as_ref().map_or(path.to_owned(), |alias| alias.apply(&path.to_string_lossy()).into())
}

fn real_inputs(writes: &Writes) -> impl Iterator<Item = PathBuf> {
    let mut real = RealPaths::default();
    writes.inputs.iter().filter_map(move |path| real.get(Path::new(path)))
}

/// cargo builds `deps/tool-HASH`, and gives the user a hard link `tool` to it.
pub fn published_path(path: &Path) -> PathBuf {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let own = path.metadata().ok().filter(|file| file.nlink() > 1).map(identity);
    let folder = path.parent().filter(|_| own.is_some()).and_then(|folder| {
        match folder.file_name()?.to_str()? {
            "deps" => folder.parent(),
            "examples" => Some(folder),
            _ => None,
        }
    });
    let mut entries = folder.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let link =
        entries.find(|entry| entry.path() != path && entry.metadata().ok().map(identity) == own);
    link.map_or(path.to_owned(), |entry| entry.path())
}
