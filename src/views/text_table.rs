//! A table for a terminal or for Markdown, whose cells may hold any text.

use std::collections::BTreeMap;

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};

use crate::support::figures::count;
use crate::support::message::printable;
use crate::support::shorten::{fitted, fitted_apart};

/// The most characters of a name in a sentence, and the most in a cell.
pub const NAME_CHARS: usize = 80;
/// Long cells are cut until a line fits this width, but no shorter than `LEAST_CHARS`.
const WIDTH: usize = 110;
const LEAST_CHARS: usize = 28;
const GAP: usize = 2;
/// A detail is left out if its name would be cut to less than this.
const LEAST_DETAIL_CHARS: usize = 12;

/// The end of a cell: some words that are never cut, and a name that may be.
pub struct Detail {
    pub column: usize,
    pub words: &'static str,
    pub name: String,
}

impl Detail {
    /// Fits a cell that ends with this detail.
    fn fit(&self, cell: &str, most: usize) -> String {
        let start = &cell[..cell.len() - self.words.len() - self.name.len()];
        let room = most.saturating_sub(start.chars().count() + self.words.len());
        if room < LEAST_DETAIL_CHARS.min(self.name.chars().count()) {
            return fitted(start, most);
        }
        format!("{}{}{}", fitted(start, most), self.words, fitted(&self.name, room))
    }
}

pub struct TextTable {
    /// Each with whether it holds numbers.
    columns: Vec<(String, bool)>,
    rows: Vec<Vec<String>>,
    /// Lines that span all columns, each with how many rows come before it.
    notes: Vec<(usize, String)>,
    /// By row.
    details: BTreeMap<usize, Detail>,
    least_chars: usize,
}

impl TextTable {
    /// A `>` before a title marks a column of numbers.
    pub fn new(titles: &[&str]) -> Self {
        let column =
            |title: &&str| (title.trim_start_matches('>').to_owned(), title.starts_with('>'));
        Self {
            columns: titles.iter().map(column).collect(),
            rows: Vec::new(),
            notes: Vec::new(),
            details: BTreeMap::new(),
            least_chars: LEAST_CHARS,
        }
    }

    /// Lets lines grow past the width, rather than cut cells of a usual length.
    pub fn uncut(self) -> Self {
        Self { least_chars: NAME_CHARS, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// Adds to a cell of the last row.
    pub fn detail(&mut self, detail: Detail) {
        let row = self.rows.len() - 1;
        self.rows[row][detail.column].extend([detail.words, &detail.name]);
        self.details.insert(row, detail);
    }

    pub fn note(&mut self, line: String) {
        self.notes.push((self.rows.len(), line));
    }

    /// `all` counts the rows that were left out too.
    pub fn note_if_cut(&mut self, all: usize) {
        if let more @ 1.. = all.saturating_sub(self.rows.len()) {
            self.note(format!("and {} more", count(more as u64)));
        }
    }

    /// A column without any value was not measured, or has nothing to say.
    fn used_columns(&self) -> Vec<usize> {
        let is_used = |&column: &usize| self.rows.iter().any(|row| !row[column].is_empty());
        (0..self.columns.len()).filter(is_used).collect()
    }

    fn longest_cell(&self, columns: &[usize]) -> usize {
        let width = |&column: &usize| {
            let cells = self.rows.iter().map(|row| &row[column]).chain([&self.columns[column].0]);
            cells.map(|cell| printable(cell, NAME_CHARS).chars().count()).max().unwrap_or(0)
        };
        let widths: Vec<_> = columns.iter().map(width).collect();
        let fits = |most: &usize| {
            widths.iter().map(|width| width.min(most) + GAP).sum::<usize>() <= WIDTH + GAP
        };
        (self.least_chars..=NAME_CHARS).rev().find(fits).unwrap_or(self.least_chars)
    }

    /// Empty if there are no rows.
    pub fn text(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let columns = self.used_columns();
        let most = self.longest_cell(&columns);
        let mut table = Table::new();
        table.load_style(NOTHING).set_header(columns.iter().map(|&at| &self.columns[at].0));
        let fit = |&at: &usize| {
            let whole: Vec<_> = self.rows.iter().map(|row| &*row[at]).collect();
            let mut cells = fitted_apart(&whole, most);
            for (&row, detail) in self.details.iter().filter(|(_, detail)| detail.column == at) {
                cells[row] = detail.fit(whole[row], most);
            }
            cells
        };
        let cells: Vec<_> = columns.iter().map(fit).collect();
        (0..self.rows.len())
            .for_each(|row| _ = table.add_row(cells.iter().map(|column| &column[row])));
        for (column, &at) in table.column_iter_mut().zip(&columns) {
            column.set_padding((0, GAP as u16));
            if self.columns[at].1 {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        let mut notes = self.notes.iter().peekable();
        let mut text = String::new();
        for (rows_written, line) in table.lines().enumerate() {
            text.extend([line.trim_end(), "\n"]);
            while let Some((_, note)) = notes.next_if(|(after, _)| *after == rows_written) {
                text.extend([&printable(note, 3 * WIDTH), "\n"]);
            }
        }
        text
    }

    /// Without the notes, and empty if there are no rows.
    pub fn markdown(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let columns = self.used_columns();
        let line = |cell: &dyn Fn(usize) -> String| {
            format!("| {} |\n", columns.iter().map(|&at| cell(at)).collect::<Vec<_>>().join(" | "))
        };
        let is_number = |at: usize| self.columns[at].1;
        let mut text = line(&|at| self.columns[at].0.clone());
        text += &line(&|at| if is_number(at) { "--:" } else { "---" }.to_owned());
        for row in &self.rows {
            text += &line(&|at| match is_number(at) || row[at].is_empty() {
                true => row[at].clone(),
                false => code_span(&row[at]).replace('|', "\\|"),
            });
        }
        text
    }
}

/// In a code span, text is neither markup nor a mention of someone.
pub fn code_span(text: &str) -> String {
    let text = printable(text, 2 * NAME_CHARS);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_detail_loses_part_of_its_name_or_goes_whole() {
        let detail = Detail { column: 0, words: ", most from ", name: "a".repeat(30) };
        let cell = format!("Pass +1{}{}", detail.words, detail.name);
        assert_eq!(detail.fit(&cell, 80), cell);
        let cut = detail.fit(&cell, 35);
        assert!(cut.starts_with("Pass +1, most from a") && cut.chars().count() <= 35, "{cut}");
        assert_eq!(detail.fit(&cell, 28), "Pass +1");
    }
}
