//! `size`: what the bytes of a program are.

use std::collections::HashMap;
use std::io::{BufWriter, Write};

use anyhow::Result;
use passdelta::engine::rows::{CsvWriter, RowOptions};

use super::{byte_tables, retained, why};
use crate::artifacts::contents::{Bytes, Kind};
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, Row};
use crate::model::bytes::{debug_rows, source_rows};
use crate::model::read;
use crate::recording::Recording;
use crate::rerun::relink::RelinkOptions;
use crate::support::figures::count;
use crate::support::message;

/// How many lines the text has by default. CSV has all.
const TOP: usize = 20;
const COLUMNS: [&str; 10] = [
    "artifact",
    "name",
    "symbol",
    "kind",
    "bytes",
    "copies",
    "blamed_pass",
    "blamed_net",
    "compiled",
    "aliases",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Recorded(Key),
    Source,
    InlinedFunction,
    Line,
    Retained,
}

pub struct Options {
    pub by: By,
    pub top: Option<usize>,
    pub csv: bool,
    /// Only the bytes whose name, crate or file has this text.
    pub only: Option<String>,
    pub relink: RelinkOptions,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let mut programs = match options.by {
        By::Recorded(Key::Section) | By::InlinedFunction | By::Line if options.only.is_none() => {
            Programs::require(recording)?
        }
        By::Retained => why::programs_with_files(recording)?,
        _ => read::joined_programs(recording)?,
    };
    if options.by == By::Recorded(Key::File) {
        source_rows::find_compiled_files(&mut programs);
    }
    if let Some(text) = &options.only {
        programs.narrow(text);
    }
    let (title, rows) = match options.by {
        By::Retained => {
            return retained::print_tree(&programs, options.top, options.csv, options.relink, out);
        }
        By::Recorded(key) => (byte_tables::title(key), programs.rows(key)),
        By::Source => ("Source file", source_rows::by_source(&programs)?),
        By::InlinedFunction => ("Innermost function", debug_rows::by_inlined_function(&programs)?),
        By::Line => ("Line", debug_rows::by_line(&programs)?),
    };
    let top = options.top.unwrap_or(if options.csv { usize::MAX } else { TOP });
    let (listed, rest) = rows.split_at(top.min(rows.len()));
    if let Some(text) = options.only.as_ref().filter(|_| rows.is_empty()) {
        message::warn(format_args!(
            "no name, crate or file has `{}`",
            message::printable(text, 300)
        ));
    }
    if options.csv {
        return write_csv(&programs, listed, rest, out);
    }
    let mut text = byte_tables::headline(&programs, top);
    if let Some(only) = &options.only {
        let bytes = rows.iter().map(|row| row.bytes.total()).sum();
        text += &format!("  {} of them match `{}`\n", count(bytes), message::printable(only, 300));
    }
    text += &format!("\n{}", byte_tables::table(&programs, title, listed.iter()));
    if !rest.is_empty() {
        let bytes = rest.iter().map(|row| row.bytes.total()).sum();
        text += &format!(
            "and {} more with {} bytes; --top N or --csv lists them\n",
            count(rest.len() as u64),
            count(bytes)
        );
    }
    Ok(out.write_all(text.as_bytes())?)
}

/// What `--top` leaves out is summed, so that the rows still add up.
fn write_csv(programs: &Programs, listed: &[Row], rest: &[Row], out: &mut dyn Write) -> Result<()> {
    let mut csv = CsvWriter::new(BufWriter::new(out), &RowOptions::default());
    COLUMNS.iter().try_for_each(|column| csv.text(column))?;
    csv.end_record()?;
    let mut line = |artifact: &str, row: Option<&Row>, kind: Kind, bytes: u64, copies: u64| {
        let symbol = row.and_then(Row::symbol);
        let name = row.map_or("(others)".into(), Row::name);
        for text in [artifact, &name, symbol.map_or("", |symbol| &symbol.name), kind.name()] {
            csv.text(text)?;
        }
        csv.number(bytes)?;
        csv.number(copies)?;
        let of_code =
            row.filter(|row| kind == Kind::Code && row.copies(kind) > 0 && programs.is_joined);
        let blame = of_code.and_then(|row| row.blame.as_ref());
        csv.text(of_code.and_then(Row::blamed_pass).unwrap_or_default())?;
        csv.number(blame.map(|blame| blame.net.to_string()).unwrap_or_default())?;
        csv.number(of_code.map_or("", |row| if row.is_foreign { "0" } else { "1" }))?;
        csv.text(&symbol.map(|symbol| symbol.aliases.join(" ")).unwrap_or_default())?;
        csv.end_record()
    };
    for row in listed {
        for kind in Kind::ALL.into_iter().filter(|&kind| row.bytes.of(kind) > 0) {
            line(
                &row.program.artifact.label,
                Some(row),
                kind,
                row.bytes.of(kind),
                row.copies(kind),
            )?;
        }
    }
    let mut others: HashMap<&str, [Bytes; 2]> = HashMap::new();
    for (row, kind) in rest.iter().flat_map(|row| Kind::ALL.map(|kind| (row, kind))) {
        let [bytes, copies] = others.entry(&row.program.artifact.label).or_default();
        bytes.add(kind, row.bytes.of(kind));
        copies.add(kind, row.copies(kind));
    }
    for label in programs.all.iter().map(|program| &*program.artifact.label) {
        let [bytes, copies] = others.remove(label).unwrap_or_default();
        for kind in Kind::ALL.into_iter().filter(|&kind| bytes.of(kind) > 0) {
            line(label, None, kind, bytes.of(kind), copies.of(kind))?;
        }
    }
    Ok(csv.finish()?.flush()?)
}
