//! The CSV of `size`.

use std::io::{BufWriter, Write};

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::rows::{CsvWriter, RowOptions};

use crate::artifacts::contents::{Bytes, Kind};
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Row;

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

/// The columns that the CSV of every figure starts with.
const FIRST_COLUMNS: usize = 5;

pub type Csv<'o> = CsvWriter<BufWriter<&'o mut dyn Write>>;

/// Writes the first columns and then these.
pub fn start<'o>(more: &[&str], out: &'o mut dyn Write) -> Result<Csv<'o>> {
    let mut csv = CsvWriter::new(BufWriter::new(out), &RowOptions::default());
    for column in COLUMNS[..FIRST_COLUMNS].iter().chain(more) {
        csv.text(column)?;
    }
    csv.end_record()?;
    Ok(csv)
}

/// What `--top` leaves out is summed, so that the rows still add up.
pub fn write_rows(
    programs: &Programs,
    listed: &[Row],
    rest: &[Row],
    out: &mut dyn Write,
) -> Result<()> {
    let mut csv = start(&COLUMNS[FIRST_COLUMNS..], out)?;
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
    let mut others: HashMap<&str, [Bytes; 2]> = HashMap::default();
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
