//! Tables as the sheets of a workbook.

use std::fs::File;

use anyhow::Result;
use passdelta::engine::rows::shortened;
use passdelta::engine::tables::Cell;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, FormatAlign, Workbook};

use crate::views::export::book::Kind::{Integer, Real, Text};
use crate::views::export::book::{Book, Column};

/// The sheet that the chart is drawn from.
pub const SIZE_SHEET: &str = "size";

/// A table, which goes on in a further sheet when one is full.
struct SheetTable {
    name: String,
    columns: Vec<Column>,
    /// Each with the number of its last row.
    sheets: Vec<(usize, u32)>,
}

pub struct Sheets {
    pub workbook: Workbook,
    tables: Vec<SheetTable>,
    /// Of one sheet, with its header.
    most_rows: u64,
}

impl Sheets {
    pub fn new(most_rows: u64) -> Self {
        Self { workbook: Workbook::new(), tables: Vec::new(), most_rows }
    }

    fn add_sheet(&mut self, table: usize) -> Result<()> {
        let SheetTable { name, columns, sheets } = &mut self.tables[table];
        sheets.push((self.workbook.worksheets().len(), 0));
        // A chart keeps a copy of its data, which it can take only from a sheet in memory.
        let sheet = match name == SIZE_SHEET {
            true => self.workbook.add_worksheet(),
            false => self.workbook.add_worksheet_with_constant_memory()?,
        };
        sheet.set_name(if sheets.len() == 1 {
            name.clone()
        } else {
            format!("{name} {}", sheets.len())
        })?;
        sheet.set_freeze_panes(1, 0)?;
        let over_text = Format::new().set_bold().set_background_color("#E8ECF4");
        // The indent leaves room for the filter's button.
        let over_numbers = over_text.clone().set_align(FormatAlign::Right).set_indent(2);
        for (at, &(title, kind)) in (0..).zip(&*columns) {
            let (format, width) = match (kind, title) {
                (Text, "name" | "symbol" | "description") => ("@", 48),
                (Text, "kind" | "counter") => ("@", 16),
                (Text, _) => ("@", 28),
                (Integer, _) => ("#,##0", title.len().max(11) + 5),
                (Real, _) => ("#,##0.00#", 12),
            };
            sheet.set_column_format(at, &Format::new().set_num_format(format))?;
            sheet.set_column_width(at, width as f64)?;
            sheet.write_string_with_format(
                0,
                at,
                title,
                if kind == Text { &over_text } else { &over_numbers },
            )?;
        }
        Ok(())
    }

    pub fn save(mut self, out: &mut File) -> Result<()> {
        for table in &self.tables {
            for &(index, last_row) in &table.sheets {
                let last_column = table.columns.len() as u16 - 1;
                self.workbook.worksheet_from_index(index)?.autofilter(
                    0,
                    0,
                    last_row,
                    last_column,
                )?;
            }
        }
        // With a fixed date, the same recording gives the same bytes.
        let date = ExcelDateTime::from_ymd(2000, 1, 1)?;
        self.workbook.set_properties(&DocProperties::new().set_creation_datetime(&date));
        Ok(self.workbook.save_to_writer(out)?)
    }
}

impl Book for Sheets {
    fn add_table(&mut self, name: &str, columns: &[Column]) -> Result<usize> {
        self.tables.push(SheetTable {
            name: name.into(),
            columns: columns.into(),
            sheets: Vec::new(),
        });
        let table = self.tables.len() - 1;
        self.add_sheet(table).map(|()| table)
    }

    fn add_row(&mut self, table: usize, cells: &[Cell]) -> Result<()> {
        let has_room =
            |(_, last_row): &&mut (usize, u32)| u64::from(*last_row) + 1 < self.most_rows;
        let Some((index, row)) = self.tables[table].sheets.last_mut().filter(has_room) else {
            self.add_sheet(table)?;
            return self.add_row(table, cells);
        };
        *row += 1;
        let sheet = self.workbook.worksheet_from_index(*index)?;
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                Cell::Integer(number) => sheet.write_number(*row, column, *number as f64)?,
                Cell::Thousandths(number) => {
                    sheet.write_number(*row, column, *number as f64 / 1000.0)?
                }
                // A string cell is never a formula, so it needs no guard.
                Cell::Text(text) => sheet.write_string(*row, column, shortened(text))?,
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_sheet_goes_on_in_another() {
        let mut book = Sheets::new(3);
        let table = book.add_table("rows", &[("number", Integer)]).unwrap();
        (0..5).for_each(|number| {
            book.add_row(table, &[crate::views::export::book::integer(number)]).unwrap()
        });
        assert_eq!(book.tables[table].sheets, [(0, 2), (1, 2), (2, 1)]);
        let names: Vec<_> = book.workbook.worksheets().iter().map(|sheet| sheet.name()).collect();
        assert_eq!(names, ["rows", "rows 2", "rows 3"]);
        book.save(&mut tempfile::tempfile().unwrap()).unwrap();
    }
}
