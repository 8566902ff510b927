//! What a workbook and a database share: typed tables, and the rows as their cells.

use anyhow::Result;
use passdelta::engine::rows::{COLUMNS, Row, RowMaker, RowOptions};
use passdelta::engine::tables::Cell;
use passdelta::engine::tracker::FinishedPass;

use crate::recording::{Module, Recording};
use crate::support::demangle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Real,
}

pub type Column = (&'static str, Kind);

/// Takes the rows of several tables, in any order.
pub trait Book {
    /// Returns the number by which `add_row` knows the table.
    fn add_table(&mut self, name: &str, columns: &[Column]) -> Result<usize>;
    fn add_row(&mut self, table: usize, cells: &[Cell]) -> Result<()>;
}

pub fn text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

pub fn integer(number: u64) -> Cell {
    Cell::Integer(number.try_into().unwrap_or(i64::MAX))
}

pub fn measured(number: Option<u64>) -> Cell {
    number.map_or(Cell::Empty, integer)
}

/// The columns of the CSV.
pub fn row_columns() -> [Column; 13] {
    COLUMNS.map(|name| match name {
        "pass_number" | "old" | "new" | "duration" | "change" => (name, Kind::Integer),
        "delta" => (name, Kind::Real),
        _ => (name, Kind::Text),
    })
}

pub fn row_cells(module: &Module, row: &Row) -> [Cell; 13] {
    let hundredths = (row.delta() * 100.0).round_ties_even() as i64;
    [
        text(row.kind.as_str()),
        text(row.counter),
        text(row.stage),
        text(row.transform),
        integer(row.run.number),
        Cell::Thousandths(hundredths.saturating_mul(10)),
        integer(row.old),
        integer(row.new),
        measured(row.run.duration),
        text(row.symbol),
        Cell::Integer(row.change()),
        text(&module.label),
        text(row.name),
    ]
}

/// Every change, unless flags select rows. `on_pass` gets each pass run after its rows.
pub fn for_each_row<B>(
    recording: &Recording,
    options: &RowOptions,
    book: &mut B,
    on_row: impl Fn(&mut B, &Module, &Row) -> Result<()>,
    on_pass: impl Fn(&mut B, &Module, &FinishedPass) -> Result<()>,
) -> Result<()> {
    let mut options = options.clone();
    if !options.selects_rows() {
        options = options.with_every_change();
    }
    for module in recording.modules() {
        let mut maker = RowMaker::new(options.clone(), demangle::function);
        module.try_replay(|finished| {
            maker.rows(finished, |row| on_row(book, module, row))?;
            on_pass(book, module, finished)
        })?;
    }
    Ok(())
}
