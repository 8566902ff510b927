//! The bytes of one program, library or object, as a recording keeps them.
//!
//! The file is zstd, and holds three lines: the format and its version, a [`Header`] as JSON, and
//! [`Contents`] as JSON. The last is a frame of its own, which the linker's shim writes.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use passdelta::engine::trace::trace_file_name;
use serde::{Deserialize, Serialize};

use super::module::max_decompressed_bytes;
use crate::artifacts::contents::Contents;
use crate::artifacts::measure::{self, Link};

pub const EXTENSION: &str = "bytes";
const FORMAT: &str = "passdelta-bytes ";
const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub path: String,
    pub is_linked: bool,
    /// The objects and libraries that went into it.
    pub inputs: Vec<String>,
    /// Tells whether a file on disk is still this one.
    pub code_hash: String,
    /// Some or all of it has no machine code until it is linked.
    pub awaits_lto: bool,
    /// Why it has no bytes.
    pub problem: Option<String>,
}

/// A header, and the file that holds the contents until they are in a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub header: Header,
    body: std::ffi::OsString,
}

fn compress(file: &File, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut encoder = zstd::Encoder::new(file, 1)?;
    encoder.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(1 << 16, encoder);
    write(&mut out)?;
    out.into_inner()?.finish().map(drop)
}

impl Measurement {
    /// A file that cannot be read gets a problem. An error is about `scratch`.
    pub fn of(path: &Path, link: Option<&Link>, scratch: &Path) -> io::Result<Self> {
        let (measured, problem) = match measure::file(path, link) {
            Ok(measured) => (measured, None),
            Err(error) => (Default::default(), Some(format!("{error:#}"))),
        };
        let (file, body) = tempfile::NamedTempFile::new_in(scratch)?.keep()?;
        compress(&file, |out| Ok(serde_json::to_writer(out, &measured.contents)?))?;
        let header = Header {
            path: path.to_string_lossy().into_owned(),
            is_linked: measured.is_linked,
            inputs: Vec::new(),
            code_hash: measured.code_hash,
            awaits_lto: measured.awaits_lto,
            problem,
        };
        Ok(Self { header, body: body.into() })
    }

    /// Returns its file in the recording's `folder`.
    pub fn keep(&self, folder: &Path) -> io::Result<PathBuf> {
        let path = folder.join(trace_file_name(&self.header.path)).with_extension(EXTENSION);
        let write = || {
            let mut file = File::create(&path)?;
            let header = serde_json::to_string(&self.header)?;
            compress(&file, |out| writeln!(out, "{FORMAT}{VERSION}\n{header}"))?;
            io::copy(&mut File::open(&self.body)?, &mut file)?;
            fs::remove_file(&self.body)
        };
        write().inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok(path)
    }
}

pub struct Artifact {
    /// Its file name, and as much of its path as makes that unique in the recording.
    pub label: String,
    pub header: Header,
    /// The file on disk that the user named, if any.
    pub chosen_path: Option<PathBuf>,
    pub(super) file: PathBuf,
}

/// The version, and the text after it.
fn open(file: &Path) -> Result<(u32, impl BufRead + use<>)> {
    let file = File::open(file)?;
    let limit = max_decompressed_bytes(file.metadata()?.len());
    let mut text = BufReader::new(zstd::Decoder::new(file)?.take(limit));
    let mut line = String::new();
    text.by_ref().take(64).read_line(&mut line)?;
    let version = line.strip_prefix(FORMAT).and_then(|version| version.trim().parse().ok());
    Ok((version.context("it does not start as passdelta writes it")?, text))
}

/// Whether a file starts as those of any version do.
pub(super) fn has_signature(file: &Path) -> bool {
    open(file).is_ok()
}

impl Artifact {
    /// The inner error describes damage.
    pub(super) fn open(file: &Path) -> Result<Result<Self, String>> {
        let damage = |error: anyhow::Error| format!("{} is damaged: {error:#}", file.display());
        let mut text = match open(file) {
            Ok((VERSION, text)) => text,
            Ok((version, _)) => bail!(
                "{} has version {version} of the format, and this passdelta reads {VERSION}; update it",
                file.display()
            ),
            Err(error) => return Ok(Err(damage(error))),
        };
        let mut line = String::new();
        let header = text.read_line(&mut line).map_err(anyhow::Error::from);
        let header = header.and_then(|_| Ok(serde_json::from_str(&line)?)).map_err(damage);
        let file = file.to_owned();
        Ok(header.map(|header| Self { label: String::new(), header, chosen_path: None, file }))
    }

    pub fn contents(&self) -> Result<Contents> {
        let read = || {
            let (_, mut text) = open(&self.file)?;
            text.skip_until(b'\n')?;
            let contents: Contents =
                serde_json::from_reader(BufReader::with_capacity(1 << 16, text))?;
            contents.unattributed().context("its parts do not add up")?;
            anyhow::Ok(contents)
        };
        read().with_context(|| format!("{} is damaged", self.file.display()))
    }

    /// Where its debug info is.
    pub fn path_on_disk(&self) -> &Path {
        self.chosen_path.as_deref().unwrap_or(Path::new(&self.header.path))
    }
}

/// Leaves out an object that another part of a merged recording has linked.
pub(super) fn drop_linked_objects(artifacts: &mut Vec<Artifact>) {
    let inputs =
        artifacts.iter_mut().flat_map(|artifact| std::mem::take(&mut artifact.header.inputs));
    let inputs: HashSet<_> = inputs.collect();
    artifacts
        .retain(|artifact| artifact.header.is_linked || !inputs.contains(&artifact.header.path));
}

/// Programs come first.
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
    let mut taken: HashMap<String, usize> = HashMap::new();
    for folders in 0.. {
        let mut paths: HashMap<String, HashSet<String>> = HashMap::new();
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
