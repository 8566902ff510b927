//! Which files of a folder belong to a recording.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;

use super::manifest::INCOMPLETE;
use super::{artifact, graph, manifest, times};

/// How deep recordings may be nested when they are merged by copying whole folders.
const MAX_DEPTH: usize = 16;
const MAX_REASON_BYTES: u64 = 1 << 16;

#[derive(Default)]
pub struct Listing {
    pub traces: Vec<PathBuf>,
    pub artifacts: Vec<PathBuf>,
    pub incomplete: Vec<PathBuf>,
    pub times: Vec<PathBuf>,
    pub graphs: Vec<PathBuf>,
    pub manifests: Vec<PathBuf>,
    /// The files that file managers leave in every folder that they show.
    pub litter: Vec<PathBuf>,
    /// Some other file that is no part of a recording, or a link to a folder.
    pub foreign_file: Option<PathBuf>,
    /// The folders seen so far, since links can lead to one folder twice, or in a circle.
    visited: HashSet<PathBuf>,
}

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

/// Whether a file manager left this file. macOS leaves a `._NAME` beside each file that it
/// archives.
fn is_litter(path: &Path) -> bool {
    let name = name_of(path);
    name.starts_with(b"._") || matches!(name, b".DS_Store" | b"Thumbs.db" | b"desktop.ini")
}

pub fn is_trace_file(path: &Path) -> bool {
    [&b".trace"[..], b".trace.zst"].iter().any(|end| name_of(path).ends_with(end))
        && !is_litter(path)
}

pub fn is_recording_file(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    let has_ending = [
        artifact::FORMAT.name,
        manifest::FORMAT.name,
        times::FORMAT.name,
        graph::FORMAT.name,
        INCOMPLETE,
    ]
    .map(|at| ending == at);
    is_trace_file(path) || (has_ending.contains(&true) && !is_litter(path))
}

/// Whether the file's name ends in an id, as the names that passdelta makes up do.
pub fn has_generated_name(path: &Path) -> bool {
    let stem = name_of(path).split(|&byte| byte == b'.').next().unwrap_or_default();
    let id = stem.rsplit(|&byte| byte == b'-').next().unwrap_or_default();
    id.len() == 16 && id.iter().all(u8::is_ascii_hexdigit)
}

pub fn list(path: &Path) -> Result<Listing> {
    let mut listing = Listing::default();
    match path.is_dir() {
        true => listing.add_folder(path, 0)?,
        false => listing.traces.push(path.to_owned()),
    }
    let Listing { traces, artifacts, incomplete, times, graphs, manifests, .. } = &mut listing;
    [traces, artifacts, incomplete, times, graphs, manifests]
        .into_iter()
        .for_each(|files| files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str())));
    Ok(listing)
}

impl Listing {
    /// All files of the recording, with the manifests last.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [
            &self.traces,
            &self.artifacts,
            &self.incomplete,
            &self.times,
            &self.graphs,
            &self.manifests,
        ]
        .into_iter()
        .flatten()
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            bail!("{} is nested deeper than the limit of {MAX_DEPTH} folders", folder.display());
        }
        let context = || format!("cannot read {}", folder.display());
        if !self.visited.insert(fs::canonicalize(folder).with_context(context)?) {
            return Ok(());
        }
        for entry in fs::read_dir(folder).with_context(context)? {
            let entry = entry?;
            let (path, mut kind) = (entry.path(), entry.file_type()?);
            let is_link = kind.is_symlink();
            if is_link {
                let gone = || format!("{} is a link to something that is gone", path.display());
                kind = path.metadata().ok().with_context(gone)?.file_type();
            }
            let has_ending = |wanted| path.extension().is_some_and(|ending| ending == wanted);
            if kind.is_dir() {
                self.add_folder(&path, depth + 1)?;
                self.foreign_file = is_link.then_some(path).or(self.foreign_file.take());
                continue;
            }
            match () {
                () if is_litter(&path) => self.litter.push(path),
                // Opening a pipe would wait for ever.
                () if !kind.is_file() || !is_recording_file(&path) => {
                    self.foreign_file = Some(path)
                }
                () if has_ending(artifact::FORMAT.name) => self.artifacts.push(path),
                () if has_ending(manifest::FORMAT.name) => self.manifests.push(path),
                () if has_ending(times::FORMAT.name) => self.times.push(path),
                () if has_ending(graph::FORMAT.name) => self.graphs.push(path),
                () if has_ending(INCOMPLETE) => self.incomplete.push(path),
                () => self.traces.push(path),
            }
        }
        Ok(())
    }
}

/// Reads why a run is incomplete. There is always a reason, even if a full disk left the file
/// empty.
pub fn read_reasons(marker: &Path) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    let read =
        File::open(marker).and_then(|file| file.take(MAX_REASON_BYTES).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", marker.display()))?;
    Ok(match String::from_utf8_lossy(&bytes).trim() {
        "" => vec!["the run did not finish".to_owned()],
        text => text.lines().map(str::to_owned).collect(),
    })
}
