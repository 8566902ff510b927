//! Tables of typed cells, as text and as CSV.

use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::engine::rows::CsvWriter;

/// One long name must not push every other line of its table to the right.
const MAX_PADDED_CHARS: usize = 60;

/// One value. A column's cells are all of one kind, or empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell {
    /// Not measured, which is not zero.
    Empty,
    /// A whole number.
    Integer(i64),
    /// A number with three decimals, times 1000.
    Thousandths(i64),
    /// Text from a compiler, as it is.
    Text(String),
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<Option<i64>> for Cell {
    fn from(number: Option<i64>) -> Self {
        number.map_or(Self::Empty, Self::Integer)
    }
}

impl Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Integer(number) => write!(out, "{number}"),
            Self::Thousandths(number) => {
                let (sign, size) = (if *number < 0 { "-" } else { "" }, number.unsigned_abs());
                write!(out, "{sign}{}.{:03}", size / 1000, size % 1000)
            }
            Self::Text(text) => out.write_str(text),
        }
    }
}

/// What a table looks like, whatever is in it.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    /// An identifier, fit to name a sheet or an SQL table.
    pub name: &'static str,
    /// The heading in text.
    pub title: &'static str,
    /// Identifiers. The last is always `unit`.
    pub columns: &'static [&'static str],
    /// How many of the first columns are in the text form.
    pub(super) columns_in_text: usize,
    /// In text, only this many of the neighbouring rows that agree in these columns.
    pub(super) limit_in_text: Option<(usize, &'static [usize])>,
}

/// Rows of cells, one for each column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    /// Its name and columns.
    pub layout: &'static Layout,
    /// Rows of one unit are next to each other.
    pub rows: Vec<Vec<Cell>>,
}

/// Writes one topic's tables for a terminal, each followed by an empty line.
pub fn write_text(tables: &[Table], out: &mut dyn Write) -> io::Result<()> {
    if let Some(first) = tables.first()
        && tables.iter().all(|table| table.rows.is_empty())
    {
        return writeln!(out, "{}: none\n", first.layout.title);
    }
    for Table { layout, rows } in tables {
        for of_unit in rows.chunk_by(|a, b| a.last() == b.last()) {
            match of_unit[0].last().filter(|_| of_unit.len() < rows.len()) {
                Some(unit) => writeln!(out, "{} ({})", layout.title, one_line(unit))?,
                None => writeln!(out, "{}", layout.title)?,
            }
            let shown = rows_in_text(layout, of_unit);
            write_aligned(&layout.columns[..layout.columns_in_text], &shown, out)?;
            if shown.len() < of_unit.len() {
                writeln!(out, "({} more in the CSV form)", of_unit.len() - shown.len())?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

fn rows_in_text<'a>(layout: &Layout, rows: &'a [Vec<Cell>]) -> Vec<&'a Vec<Cell>> {
    let (limit, columns) = layout.limit_in_text.unwrap_or((usize::MAX, &[]));
    let groups = rows.chunk_by(|a, b| columns.iter().all(|&column| a[column] == b[column]));
    groups.flat_map(|group| group.iter().take(limit)).collect()
}

fn one_line(cell: &Cell) -> String {
    let mut line = String::new();
    for c in cell.to_string().chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// Numbers go to the right and text to the left. Columns with nothing in them are left out.
fn write_aligned(headers: &[&str], rows: &[&Vec<Cell>], out: &mut dyn Write) -> io::Result<()> {
    let mut lines = vec![String::new(); rows.len() + 1];
    for (column, header) in headers.iter().enumerate() {
        let cells = rows.iter().map(|row| one_line(&row[column]));
        let texts: Vec<_> = [header.replace('_', " ")].into_iter().chain(cells).collect();
        if texts[1..].iter().all(String::is_empty) {
            continue;
        }
        let lengths = texts.iter().map(|text| text.chars().count());
        let width = lengths.filter(|&length| length <= MAX_PADDED_CHARS).max().unwrap_or(0);
        let is_text = rows.iter().any(|row| matches!(row[column], Cell::Text(_)));
        for (line, text) in lines.iter_mut().zip(texts) {
            *line +=
                &if is_text { format!("{text:<width$}  ") } else { format!("{text:>width$}  ") };
        }
    }
    lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Writes one topic's tables under one header. If there are several, a first column `table` tells
/// them apart, and a row is empty in the columns of the others.
pub fn write_csv<W: Write>(tables: &[Table], csv: &mut CsvWriter<W>) -> io::Result<()> {
    let mut columns = Vec::new();
    for &column in tables.iter().flat_map(|table| table.layout.columns) {
        if column != "unit" && !columns.contains(&column) {
            columns.push(column);
        }
    }
    // Columns that were added after a release follow those that it had.
    let end = columns.iter().position(|&column| column == "lasting").unwrap_or(columns.len());
    columns.insert(end, "unit");
    let has_several = tables.len() > 1;
    let mut header = has_several.then_some(&"table").into_iter().chain(&columns);
    header.try_for_each(|column| csv.text(column))?;
    csv.end_record()?;
    for Table { layout, rows } in tables {
        let position = |column| layout.columns.iter().position(|title| title == column);
        let positions: Vec<_> = columns.iter().map(position).collect();
        for row in rows {
            if has_several {
                csv.text(layout.name)?;
            }
            for position in &positions {
                match position.map_or(&Cell::Empty, |position| &row[position]) {
                    Cell::Text(text) => csv.text(text)?,
                    number => csv.number(number)?,
                }
            }
            csv.end_record()?;
        }
    }
    Ok(())
}
