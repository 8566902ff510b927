//! The file that holds one run's build graph.
//!
//! It is zstd, and holds three lines: the format and its version, a [`Header`] as JSON, and the
//! [`BuildGraph`] as JSON. Version 1 has a list of commands in place of the last two.

use std::io::{self, BufRead};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::commands::BuildGraph;
use super::legacy;
use crate::recording::packed::{Format, compress};

pub const FORMAT: Format = Format { name: "steps", version: 2 };

#[derive(Serialize, Deserialize)]
struct Header {
    /// The file's run and its number in that run, as in a trace's header.
    part_of: String,
}

pub fn write(graph: &BuildGraph, part_of: String, file: &Path) -> io::Result<()> {
    let file = FORMAT.create(file, &Header { part_of })?;
    compress(&file, |out| Ok(serde_json::to_writer(out, graph)?))
}

/// Which part of its run the file is. Version 1 does not say. The inner error describes damage.
pub fn read_part(file: &Path) -> Result<Result<Option<String>, String>> {
    if FORMAT.open(file).is_ok_and(|(version, _)| version == 1) {
        return Ok(Ok(None));
    }
    Ok(FORMAT.read(file)?.map(|header: Header| Some(header.part_of)))
}

pub fn read(file: &Path) -> Result<BuildGraph> {
    let read = || {
        let (version, mut text) = FORMAT.open(file)?;
        if version == 1 {
            return Ok(legacy::parse(&io::read_to_string(text)?)?);
        }
        text.skip_until(b'\n')?;
        let mut graph: BuildGraph = serde_json::from_str(&io::read_to_string(text)?)?;
        ensure!(graph.is_consistent(), "it names a file that it does not list");
        Ok(graph)
    };
    read().with_context(|| format!("{} is damaged", file.display()))
}
