//! Spells rows so that spreadsheets and data tools all read the same values.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use super::options::RowOptions;
use super::row::Row;
use super::swift_syntax::SwiftSyntax;

/// The header.
pub const COLUMNS: [&str; 13] = [
    "kind",
    "counter",
    "stage",
    "transform",
    "pass_number",
    "delta",
    "old",
    "new",
    "duration",
    "symbol",
    "change",
    "module",
    "name",
];

/// The rows that a spreadsheet holds, its header included.
pub const SPREADSHEET_ROWS: u64 = 1 << 20;
/// The longest text that is written whole. A spreadsheet cell holds 32,767 UTF-16 units.
pub const MAX_TEXT_CHARS: usize = 32_000;

/// Cuts text that would overflow a cell, and ends it in a hash of the whole.
pub fn shortened(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT_CHARS || text.encode_utf16().count() <= MAX_TEXT_CHARS {
        return text.into();
    }
    // FNV-1a: the hash is part of the output, so it must not vary with the Rust version.
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    let ending = format!("...{hash:016x}");
    // One more is kept free for the guard.
    let mut room = MAX_TEXT_CHARS - ending.len() - 1;
    let fits = |c: &char| room.checked_sub(c.len_utf16()).map(|left| room = left).is_some();
    text.chars().take_while(fits).chain(ending.chars()).collect()
}

/// Text as it stands in a cell: cut to fit and, unless `raw`, guarded against being a formula.
pub fn cell_text(text: &str, raw: bool) -> Cow<'_, str> {
    let text = shortened(text);
    if !raw && text.starts_with(['=', '+', '-', '@', '\'', '\t', '\r']) {
        return format!("'{text}").into();
    }
    text
}

/// Writes CSV in which text is always quoted and numbers never are. Under
/// [`RowOptions::swift_compat`], [`header`](Self::header) and [`row`](Self::row) follow Swift.
pub struct CsvWriter<W: Write> {
    csv: csv::Writer<W>,
    raw_text: bool,
    swift: Option<SwiftSyntax>,
    field: String,
}

impl<W: Write> CsvWriter<W> {
    /// Writes nothing yet.
    pub fn new(out: W, options: &RowOptions) -> Self {
        // The crate would decide by content, and leave a function called `nan` or `inf` bare.
        let csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Never).from_writer(out);
        let swift = options.swift_compat.then(SwiftSyntax::default);
        Self { csv, raw_text: options.raw_text, swift, field: String::new() }
    }

    /// Writes [`COLUMNS`].
    pub fn header(&mut self) -> io::Result<()> {
        if self.swift.is_some() {
            return Ok(());
        }
        COLUMNS.iter().try_for_each(|column| self.text(column))?;
        self.end_record()
    }

    /// Writes one row of a module.
    pub fn row(&mut self, module: &str, row: &Row) -> io::Result<()> {
        if let Some(swift) = &mut self.swift {
            self.field.clear();
            swift.spell(row, &mut self.field);
            return self.csv.write_record([&self.field]).map_err(io_error);
        }
        for text in [row.kind.as_str(), row.counter, row.stage, row.transform] {
            self.text(text)?;
        }
        self.number(row.run.number)?;
        // A tiny decrease would print as -0.00.
        let delta = Some(row.delta()).filter(|delta| delta.abs() >= 0.005);
        self.number(format_args!("{:.2}", delta.unwrap_or(0.0)))?;
        self.number(row.old)?;
        self.number(row.new)?;
        match row.run.duration {
            Some(nanoseconds) => self.number(nanoseconds)?,
            None => self.number("")?,
        }
        self.text(row.symbol)?;
        self.number(row.change())?;
        self.text(module)?;
        self.text(row.name)?;
        self.end_record()
    }

    /// Writes a field of text.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        self.field.clear();
        for piece in cell_text(text, self.raw_text).split('"') {
            self.field.extend(["\"", piece, "\""]);
        }
        self.csv.write_field(&self.field).map_err(io_error)
    }

    /// Writes a field that holds a number, or nothing.
    pub fn number(&mut self, number: impl Display) -> io::Result<()> {
        self.field.clear();
        let _ = write!(self.field, "{number}");
        self.csv.write_field(&self.field).map_err(io_error)
    }

    /// Ends a line made of [`text`](Self::text) and [`number`](Self::number) fields.
    pub fn end_record(&mut self) -> io::Result<()> {
        self.csv.write_record(None::<&[u8]>).map_err(io_error)
    }

    /// Flushes the writer and gives it back.
    pub fn finish(self) -> io::Result<W> {
        self.csv.into_inner().map_err(|error| error.into_error())
    }
}

/// Keeps the error's kind, by which callers know a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
