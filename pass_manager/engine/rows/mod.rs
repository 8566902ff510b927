//! From steps to CSV: which rows a pass gets, and how they are spelled.

mod csv_format;
mod name_filter;
mod options;
mod row;
mod row_maker;
mod rules;
mod selection;
#[doc(hidden)]
pub mod swift;
mod swift_rules;
mod swift_syntax;
mod thresholds;

pub use csv_format::{COLUMNS, CsvWriter, MAX_TEXT_CHARS, SPREADSHEET_ROWS, cell_text, shortened};
pub use name_filter::NameFilter;
pub use options::{Opcodes, RowOptions, Thresholds};
pub use row::{Row, RowKind};
pub use row_maker::RowMaker;
pub use selection::Selection;
