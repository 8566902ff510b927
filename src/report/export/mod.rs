//! `export`: a recording as HTML, a workbook, a database or a Perfetto trace.

mod book;
mod html;
mod perfetto;
mod sqlite;
mod summary_tables;
mod xlsx;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use passdelta::engine::rows::{NameFilter, RowOptions};
use passdelta::engine::tables::Cell;
use serde_json::{Value, json};

use super::counters;
use crate::output::{Earlier, OutputFile};
use crate::recording::Recording;
use crate::status::WrongUsage;

pub struct Options {
    pub file: PathBuf,
    /// The rows that the `--stats-*` flags select, which may be none.
    pub rows: RowOptions,
}

type Writer = fn(&Recording, &RowOptions, &mut File) -> Result<()>;

fn writer(file: &Path) -> Result<Writer> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    Ok(match extension.to_str() {
        Some("html" | "htm") => html::write,
        Some("xlsx") => xlsx::write,
        Some("sqlite" | "sqlite3" | "db") => sqlite::write,
        Some("json") => perfetto::write,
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
    crate::opcodes::check(&options.rows.opcodes, Some(recording))?;
    super::rows::check_captures(recording, &options.rows)?;
    super::misses::check(recording, &options.rows.filter)?;
    OutputFile::check(&options.file)?
        .write(Earlier::Replaced, |out| write(recording, &options.rows, out))
}

/// The counter tables that have rows, each cut to `most_rows`.
fn captured_as_json(recording: &Recording, filter: &NameFilter, most_rows: usize) -> Result<Value> {
    let cell = |cell: &Cell| match cell {
        Cell::Empty => Value::Null,
        Cell::Integer(number) => json!(number),
        Cell::Thousandths(number) => json!(*number as f64 / 1000.0),
        Cell::Text(text) => json!(text),
    };
    let tables = counters::captured_tables(recording, filter)?;
    let filled = tables.iter().filter(|table| !table.rows.is_empty()).map(|table| {
        let rows = table.rows.iter().take(most_rows);
        json!({
            "name": table.layout.name,
            "title": table.layout.title,
            "columns": table.layout.columns,
            "rows": rows.map(|row| row.iter().map(cell).collect::<Value>()).collect::<Value>(),
            "all_rows": table.rows.len(),
        })
    });
    Ok(filled.collect())
}
