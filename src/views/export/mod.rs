//! `export`: a recording as HTML, a workbook, a database or a Perfetto trace.

mod book;
mod byte_tables;
mod contents;
pub mod html;
mod memory_tables;
mod perfetto;
mod sqlite;
mod summary_tables;
mod time_tables;
mod xlsx;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passdelta::engine::rows::RowOptions;

use crate::recording::Recording;
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::status::WrongUsage;

pub struct Options {
    /// What the user called the recording.
    pub input: PathBuf,
    pub file: PathBuf,
    /// The rows that the `--stats-*` flags select, which may be none.
    pub rows: RowOptions,
}

type Writer = fn(&Recording, &Options, &mut File) -> Result<()>;

fn writer(file: &Path) -> Result<Writer> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    Ok(match extension.to_str() {
        Some("html" | "htm") => {
            |recording, options, out| html::write(recording, &options.rows, &options.input, out)
        }
        Some("xlsx") => |recording, options, out| xlsx::write(recording, &options.rows, out),
        Some("sqlite" | "sqlite3" | "db") => {
            |recording, options, out| sqlite::write(recording, &options.rows, out)
        }
        Some("json") => |recording, options, out| perfetto::write(recording, &options.rows, out),
        _ => bail!(WrongUsage(format!(
            "cannot tell a format from {}; end its name in .html, .xlsx, .sqlite or .json. For CSV, \
             run `passdelta --stats-output-file FILE INPUT`",
            file.display()
        ))),
    })
}

/// Refuses an unknown extension or an unwritable file, before any long work.
pub fn check(options: &Options) -> Result<()> {
    writer(&options.file)?;
    if options.rows.swift_compat {
        bail!(WrongUsage("--swift-compat describes a CSV file, so export does not take it".into()));
    }
    OutputFile::check(&options.file).map(drop)
}

pub fn write(recording: &Recording, options: &Options) -> Result<()> {
    let write = writer(&options.file)?;
    super::rows::check_captures(recording, &options.rows)?;
    OutputFile::check(&options.file)?
        .write(OverwritePolicy::Replace, |out| write(recording, options, out))
}
