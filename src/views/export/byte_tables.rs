//! The tables of bytes, for a workbook or a database.

use anyhow::Result;
use passdelta::engine::names::Demangled;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Cell;

use super::book::Kind::{Integer, Text};
use super::book::{Book, Column, integer, text};
use crate::artifacts::contents::{Bytes, Kind};
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::{Key, Row};
use crate::support::demangle;

const BYTES: [Column; 5] = [
    ("bytes", Integer),
    ("code", Integer),
    ("rodata", Integer),
    ("data", Integer),
    ("bss", Integer),
];
const DETAILS: [Column; 6] = [
    ("copies", Integer),
    ("blamed_pass", Text),
    ("blamed_net", Integer),
    ("compiled", Integer),
    ("symbol", Text),
    ("artifact", Text),
];

fn bytes(bytes: Bytes) -> impl Iterator<Item = Cell> {
    [bytes.total()].into_iter().chain(Kind::ALL.map(|kind| bytes.of(kind))).map(integer)
}

fn cells(programs: &Programs, row: &Row) -> Vec<Cell> {
    let is_known = programs.is_joined && row.copies(Kind::Code) > 0;
    let details = [
        integer(row.all_copies()),
        row.blamed_pass().map_or(Cell::Empty, text),
        row.blame.as_ref().map(|blame| blame.net).into(),
        is_known.then_some(i64::from(!row.is_foreign)).into(),
        row.symbol().map_or(Cell::Empty, |symbol| text(&symbol.name)),
        text(&row.program.artifact.label),
    ];
    [text(&row.name())].into_iter().chain(bytes(row.bytes)).chain(details).collect()
}

pub fn is_selected(symbol: &str, filter: &NameFilter) -> bool {
    let plain = || Demangled { full: symbol.to_owned(), short: symbol.to_owned() };
    filter.wanted().is_none()
        || filter.selects(symbol, &demangle::symbol(symbol).unwrap_or_else(plain))
}

pub fn add(book: &mut dyn Book, programs: &Programs, filter: &NameFilter) -> Result<()> {
    let table = book
        .add_table("artifacts", &[&[("artifact", Text)][..], &BYTES, &[("path", Text)]].concat())?;
    for program in &programs.all {
        let (artifact, sizes) = (program.artifact, bytes(program.contents.bytes()));
        let cells =
            [text(&artifact.label)].into_iter().chain(sizes).chain([text(&artifact.header.path)]);
        book.add_row(table, &cells.collect::<Vec<_>>())?;
    }
    let is_wanted = |row: &Row| is_selected(row.symbol().map_or("", |symbol| &symbol.name), filter);
    for key in [Key::Crate, Key::File, Key::Generic, Key::Section, Key::Symbol] {
        let columns = [&[("name", Text)][..], &BYTES, &DETAILS].concat();
        let table = book.add_table(&format!("bytes_by_{}", key.name()), &columns)?;
        for row in programs.rows(key).iter().filter(|row| key != Key::Symbol || is_wanted(row)) {
            book.add_row(table, &cells(programs, row))?;
        }
    }
    Ok(())
}
