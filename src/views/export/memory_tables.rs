//! The tables of regions, RAM and stack frames, for a workbook or a database.

use anyhow::Result;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::Cell;

use super::book::Kind::{Integer, Text};
use super::book::{Book, Column, integer, text};
use super::byte_tables::is_selected;
use crate::artifacts::contents::Kind;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Key;
use crate::model::memory::regions::{self, ArtifactRegion};
use crate::views::stack_frames;

const REGIONS: [Column; 5] = [
    ("name", Text),
    ("used", Integer),
    ("length", Integer),
    ("excess", Integer),
    ("artifact", Text),
];
const RAM: [Column; 6] = [
    ("name", Text),
    ("ram", Integer),
    ("data", Integer),
    ("bss", Integer),
    ("symbol", Text),
    ("artifact", Text),
];
const FRAMES: [Column; 8] = [
    ("name", Text),
    ("frame", Integer),
    ("dynamic", Integer),
    ("depth", Integer),
    ("lower_bound_because", Text),
    ("deepest_callee", Text),
    ("symbol", Text),
    ("artifact", Text),
];

pub fn add(book: &mut dyn Book, programs: &Programs, filter: &NameFilter) -> Result<()> {
    let table = book.add_table("regions", &REGIONS)?;
    for ArtifactRegion { artifact, region } in regions::all(programs.recording) {
        let cells = [
            text(&region.name),
            integer(region.used),
            integer(region.limit),
            integer(region.excess()),
            text(artifact),
        ];
        book.add_row(table, &cells)?;
    }
    let table = book.add_table("ram", &RAM)?;
    for row in programs.ram_rows(Key::Symbol) {
        let cells = [
            text(&row.name()),
            integer(row.bytes.ram()),
            integer(row.bytes.of(Kind::Data)),
            integer(row.bytes.of(Kind::Bss)),
            row.symbol().map_or(Cell::Empty, |symbol| text(&symbol.name)),
            text(&row.program.artifact.label),
        ];
        book.add_row(table, &cells)?;
    }
    let (table, stacks) = (book.add_table("frames", &FRAMES)?, stack_frames::read(programs));
    for function in stack_frames::by_frame(&stacks) {
        if is_selected(&function.symbol().name, filter) {
            let cells = [
                text(&function.name()),
                integer(function.frame().bytes),
                integer(function.frame().is_dynamic.into()),
                integer(function.depth().bytes),
                if function.depth().is_lower_bound() {
                    text(&function.doubts())
                } else {
                    Cell::Empty
                },
                function.deepest_callee().map_or(Cell::Empty, |callee| text(&callee.name())),
                text(&function.symbol().name),
                text(&function.of.program.artifact.label),
            ];
            book.add_row(table, &cells)?;
        }
    }
    Ok(())
}
