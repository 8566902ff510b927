//! Gathers the files of one folder by body, in whatever order they come.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::body::Body;
use super::file_name::{self, LONGEST_ENDING, MAX_NAME_BYTES, Position};
use crate::support::message::printable;

const MAX_FILE_BYTES: u64 = 256 << 20;
const NAMES_SHOWN: usize = 5;

pub struct Dumps {
    folder: PathBuf,
    /// Whether a file is deleted once it is read.
    consumes: bool,
    pub(super) has_variables: bool,
    /// Whether only some bodies were dumped.
    pub(super) is_filtered: bool,
    /// The bodies, keyed by the start of their files' names.
    pub(super) bodies: BTreeMap<String, Body>,
    /// Bodies whose files rustc shares between several instances.
    overwritten: BTreeSet<String>,
    /// The files that could not be read, each with the reason.
    pub(super) damaged: BTreeMap<String, String>,
    files_read: u64,
    buffer: Vec<u8>,
}

impl Dumps {
    pub fn new(folder: PathBuf, consumes: bool, has_variables: bool) -> Self {
        let (bodies, overwritten, damaged, files_read, buffer) = Default::default();
        Self {
            folder,
            consumes,
            has_variables,
            is_filtered: false,
            bodies,
            overwritten,
            damaged,
            files_read,
            buffer,
        }
    }

    /// Takes every file that is there. A `/` in the type of drop glue makes rustc create folders.
    pub fn take_all(&mut self) -> Result<()> {
        let mut folders = vec![PathBuf::new()];
        while let Some(inner) = folders.pop() {
            let path = self.folder.join(&inner);
            let entries =
                fs::read_dir(&path).with_context(|| format!("cannot read {}", path.display()))?;
            for entry in entries {
                let entry = entry?;
                // Links to folders could loop, and opening a pipe would wait for ever.
                if entry.file_type()?.is_dir() {
                    let name = entry.file_name();
                    if inner != Path::new("")
                        || file_name::split_body(&name.to_string_lossy()).2.is_some()
                    {
                        folders.push(inner.join(name));
                    }
                } else if entry.path().is_file() {
                    self.take(&inner.join(entry.file_name()));
                }
            }
        }
        Ok(())
    }

    /// Takes a file that rustc has closed, by its path inside the folder.
    pub fn take(&mut self, file: &Path) {
        let (name, path) = (file.to_string_lossy(), self.folder.join(file));
        if let Some((body, position)) = file_name::parse(&name) {
            let is_glue = file_name::split_body(body).2.is_some();
            // Which instance of a shim is read would depend on how fast it is overwritten. Drop
            // glue has its type in the name, so it collides only where two types print alike.
            let is_repeated = self.damaged.remove(&*name).is_some()
                || self.bodies.get(body).is_some_and(|known| known.has(&position));
            if is_glue && (is_repeated || self.overwritten.contains(body)) {
                self.overwritten.insert(body.to_owned());
                self.bodies.remove(body);
            } else if !is_glue && position.is_of_shim() {
                self.overwritten.insert(body.to_owned());
            } else if !is_repeated && let Err(error) = self.read(body, position, &path) {
                self.damaged.insert(name.to_string(), format!("{error:#}"));
            }
        }
        if self.consumes {
            let _: io::Result<()> = fs::remove_file(path);
        }
    }

    fn read(&mut self, body: &str, position: Position, path: &Path) -> Result<()> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let limit = MAX_FILE_BYTES >> 20;
        ensure!(metadata.len() <= MAX_FILE_BYTES, "it is larger than the limit of {limit} MiB");
        self.buffer.clear();
        file.take(metadata.len()).read_to_end(&mut self.buffer)?;
        let text = str::from_utf8(&self.buffer).context("it is not a dump in UTF-8")?;
        self.files_read += 1;
        let arrival = (metadata.modified()?, self.files_read);
        self.bodies.entry(body.to_owned()).or_default().add(
            position,
            text,
            arrival,
            self.has_variables,
        )
    }

    /// Keeps the bodies whose path, as rustc's filter sees it, has one of these texts. rustc itself
    /// also dumps every body in a pass whose name has one of them.
    pub fn retain(&mut self, texts: &[String]) {
        let is_wanted = |path: &str| texts.iter().any(|text| path.contains(text));
        self.is_filtered = true;
        self.bodies.retain(|_, body| is_wanted(&body.path));
        self.overwritten.retain(|body| is_wanted(body));
    }

    /// Warnings about the dumps that rustc has overwritten, or may have left out.
    pub fn warnings(&self) -> Vec<String> {
        let file_part = |body: &str| body.rsplit('/').next().map_or(0, str::len);
        let is_long = |body: &&String| file_part(body) + LONGEST_ENDING.len() > MAX_NAME_BYTES;
        let overwritten = listing(self.overwritten.iter()).map(|shims| {
            format!(
                "rustc overwrites the MIR dumps of one instance of a shim with those of the next, \
                so these shims are left out: {shims}"
            )
        });
        let long = listing(self.bodies.keys().filter(is_long)).map(|bodies| {
            format!(
                "rustc drops MIR dumps whose file names are too long, so these bodies may lack \
                passes: {bodies}"
            )
        });
        overwritten.into_iter().chain(long).collect()
    }

    /// Describes the files that could not be read, if there are any.
    pub fn damage(&self) -> Option<String> {
        let (name, why) = self.damaged.first_key_value()?;
        let others = match self.damaged.len() - 1 {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        Some(format!("cannot read the MIR dump {}: {why}{others}", printable(name, 300)))
    }
}

/// The first few of these names, or `None` if there is none.
pub fn listing<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut shown: Vec<_> = names.map(|name| format!("`{}`", printable(name, 100))).collect();
    if shown.len() > NAMES_SHOWN {
        let more = shown.drain(NAMES_SHOWN..).count();
        shown.push(format!("and {more} more"));
    }
    (!shown.is_empty()).then(|| shown.join(", "))
}
