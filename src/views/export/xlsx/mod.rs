//! A workbook with the summary, a chart of module size, and the rows.

mod chart;
mod sheets;

use std::fs::File;

use anyhow::Result;
use passdelta::engine::rows::{RowOptions, SPREADSHEET_ROWS};
use sheets::Sheets;

use super::book::{self, Book};
use super::summary_tables::add_summaries;
use crate::model::function::Detail;
use crate::recording::Recording;

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    let mut book = Sheets::new(SPREADSHEET_ROWS);
    if let Some(summary) = add_summaries(&mut book, recording, &options.filter, Detail::Timelines)?
    {
        book.add_chart(&summary)?;
    }
    let rows = book.add_table("rows", &book::row_columns())?;
    book::for_each_row(
        recording,
        options,
        &mut book,
        |book, module, row| book.add_row(rows, &book::row_cells(module, row)),
        |_, _, _| Ok(()),
    )?;
    book.save(out)
}
