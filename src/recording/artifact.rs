//! The bytes of one program, library or object, as a recording keeps them.
//!
//! The file is zstd, and holds four lines: the format and its version, and as JSON a [`Header`],
//! [`Contents`] and [`References`] or null. The last two are a frame of their own, which the linker's
//! shim writes. Version 1 has no references.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use passdelta::engine::trace::trace_file_name;
use serde::{Deserialize, Serialize};

use super::packed::{Format, compress};
use crate::artifacts::contents::{Contents, Origin};
use crate::artifacts::file_parts::{self, FilePart};
use crate::artifacts::measure::{self, Link, Thoroughness};
use crate::artifacts::references::References;
use crate::artifacts::regions::{self, Region};

pub const FORMAT: Format = Format { name: "bytes", version: 2 };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub path: String,
    pub is_linked: bool,
    /// The objects and libraries that went into the artifact.
    pub inputs: Vec<String>,
    /// A hash that tells whether a file on disk is still this artifact.
    pub code_hash: String,
    /// Some or all of the artifact has no machine code until it is linked.
    pub awaits_lto: bool,
    /// Why the artifact could not be measured.
    pub problem: Option<String>,
    /// The file's run and its number in that run, as in a trace's header.
    pub part_of: Option<String>,
    /// The regions of its linker script. If one is too small, the link failed and left no file.
    pub regions: Vec<Region>,
    /// What the bytes of the whole file are for. Older recordings have none.
    pub file_parts: Vec<FilePart>,
}

impl Header {
    pub fn overflows(&self) -> bool {
        regions::overflows(&self.regions)
    }
}

/// A header, and the file that holds the contents until they are in a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub header: Header,
    /// The objects that gave the artifact code, and were not there before the build.
    pub new_objects: Vec<Origin>,
    body: std::ffi::OsString,
}

impl Measurement {
    /// Measures the file at `path`. If it cannot be read, the header's `problem` says why. An error
    /// means that `scratch` could not be written.
    pub fn take(
        path: &Path,
        link: Option<&Link>,
        thoroughness: Thoroughness,
        scratch: &Path,
    ) -> io::Result<Self> {
        let (measured, problem) = match measure::file(path, link, thoroughness) {
            Ok(measured) => (measured, None),
            Err(error) => (Default::default(), Some(format!("{error:#}"))),
        };
        let (file, body) = tempfile::NamedTempFile::new_in(scratch)?.keep()?;
        compress(&file, |out| {
            serde_json::to_writer(&mut *out, &measured.contents)?;
            writeln!(out)?;
            Ok(serde_json::to_writer(out, &measured.references)?)
        })?;
        let header = Header {
            path: path.to_string_lossy().into_owned(),
            is_linked: measured.is_linked,
            inputs: Vec::new(),
            code_hash: measured.code_hash,
            awaits_lto: measured.awaits_lto,
            problem,
            part_of: None,
            regions: Vec::new(),
            file_parts: file_parts::read(path).unwrap_or_default(),
        };
        Ok(Self { header, new_objects: measured.contents.new_objects(), body: body.into() })
    }

    /// Moves the measurement into the recording's `folder`, and returns its file there.
    pub(super) fn keep(&self, folder: &Path) -> io::Result<PathBuf> {
        let path = folder.join(trace_file_name(&self.header.path)).with_extension(FORMAT.name);
        let write = || {
            let mut file = FORMAT.create(&path, &self.header)?;
            io::copy(&mut File::open(&self.body)?, &mut file)?;
            fs::remove_file(&self.body)
        };
        write().inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(path)
    }
}

pub struct Artifact {
    /// The file name, and as much of the path as makes the label unique in the recording.
    pub label: String,
    pub header: Header,
    /// The file on disk that the user named, if any.
    pub chosen_path: Option<PathBuf>,
    pub(super) file: PathBuf,
}

impl Artifact {
    /// Reads an artifact's header. The inner error describes damage.
    pub(super) fn open(file: &Path) -> Result<Result<Self, String>> {
        let (header, file) = (FORMAT.read(file)?, file.to_owned());
        Ok(header.map(|header| Self { label: String::new(), header, chosen_path: None, file }))
    }

    pub fn contents(&self) -> Result<Contents> {
        let read = || {
            let (_, mut text) = FORMAT.open(&self.file)?;
            text.skip_until(b'\n')?;
            // Reading the whole line first is faster than parsing from the stream.
            let mut line = String::new();
            text.read_line(&mut line)?;
            let contents: Contents = serde_json::from_str(&line)?;
            contents.unattributed().context("its parts do not add up")?;
            ensure!(contents.frames_fit(), "its stack frames belong to no function");
            anyhow::Ok(contents)
        };
        read().with_context(|| format!("{} is damaged", self.file.display()))
    }

    /// Whether the artifact was recorded by a release that kept no references.
    pub fn predates_references(&self) -> bool {
        FORMAT.open(&self.file).is_ok_and(|(version, _)| version < 2)
    }

    /// Reads the references, if the recording has any. `contents` must be this artifact's own.
    pub fn references(&self, contents: &Contents) -> Result<Option<References>> {
        let read = || {
            let (_, mut text) = FORMAT.open(&self.file)?;
            text.skip_until(b'\n')?;
            text.skip_until(b'\n')?;
            let line = io::read_to_string(text)?;
            let references: Option<References> =
                if line.is_empty() { None } else { serde_json::from_str(&line)? };
            ensure!(references.iter().all(|all| all.fits(contents)), "its references lead nowhere");
            Ok(references)
        };
        read().with_context(|| format!("{} is damaged", self.file.display()))
    }

    /// Where to find the artifact's file, which has its debug info.
    pub fn path_on_disk(&self) -> &Path {
        self.chosen_path.as_deref().unwrap_or(Path::new(&self.header.path))
    }
}

/// Leaves out an object that another part of a merged recording has linked. Returns the paths of
/// the objects and archives that nothing linked, and of their members.
pub(super) fn drop_linked_objects(artifacts: &mut Vec<Artifact>) -> HashSet<String> {
    let inputs = artifacts.iter().flat_map(|artifact| &artifact.header.inputs);
    let inputs: HashSet<_> = inputs.cloned().collect();
    artifacts
        .retain(|artifact| artifact.header.is_linked || !inputs.contains(&artifact.header.path));
    let mut unlinked = HashSet::default();
    for Artifact { header, .. } in artifacts {
        let inputs = std::mem::take(&mut header.inputs);
        if !header.is_linked {
            unlinked.extend(inputs.into_iter().chain([header.path.clone()]));
        }
    }
    unlinked
}

/// Sorts artifacts with the programs first, and gives each a unique label.
pub(super) fn sort_and_label(artifacts: &mut [Artifact]) {
    let order = |Artifact { header, .. }: &Artifact| {
        (!header.is_linked, header.path.clone(), header.code_hash.clone())
    };
    artifacts.sort_by_cached_key(order);
    let ending = |path: &str, parts: usize| {
        let start = path.rmatch_indices('/').nth(parts).map_or(0, |(at, _)| at + 1);
        path[start..].to_owned()
    };
    let mut unlabelled: Vec<_> = artifacts.iter_mut().collect();
    let mut taken: HashMap<String, usize> = HashMap::default();
    for folders in 0.. {
        let mut paths: HashMap<String, HashSet<String>> = HashMap::default();
        for Artifact { header, label, .. } in &mut unlabelled {
            *label = ending(&header.path, folders);
            paths.entry(label.clone()).or_default().insert(header.path.clone());
        }
        for artifact in unlabelled.extract_if(.., |artifact| paths[&artifact.label].len() == 1) {
            let copies = taken.entry(artifact.label.clone()).or_default();
            *copies += 1;
            artifact.label.extend((*copies > 1).then(|| format!(" #{copies}")));
        }
        if unlabelled.is_empty() {
            break;
        }
    }
}
