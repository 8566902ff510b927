//! Reads a trace back as events, trusting nothing in it.

use std::io::{BufRead, Read};

use memchr::memrchr;

use super::error::TraceError;
use super::fields::{Expected, Fields};
use super::limits::{FORMAT_VERSION, MAGIC, MAX_HELD_BYTES, MAX_LINE_BYTES, MAX_TRACE_BYTES};
use super::parser::Parser;
use crate::engine::event::Event;
use crate::engine::module_info::ModuleInfo;

/// Limits are checked once for this many bytes of lines, at most.
const BATCH_BYTES: usize = 1 << 16;

/// Reads one trace. Every id in the events that it gives has been defined.
pub struct TraceReader<R> {
    input: R,
    /// Whole lines, which have been read up to `position`.
    batch: Vec<u8>,
    position: usize,
    /// Of the line at `position`.
    line_number: u64,
    bytes_read: u64,
    max_bytes: u64,
    parser: Parser,
}

impl<R: BufRead> TraceReader<R> {
    /// Reads the header.
    pub fn open(input: R) -> Result<(ModuleInfo, Self), TraceError> {
        Self::open_with_limit(input, MAX_TRACE_BYTES)
    }

    /// The same, for a trace that may have at most `max_bytes`.
    pub fn open_with_limit(input: R, max_bytes: u64) -> Result<(ModuleInfo, Self), TraceError> {
        let mut reader = Self {
            input,
            batch: Vec::new(),
            position: 0,
            line_number: 1,
            bytes_read: 0,
            max_bytes: max_bytes.min(MAX_TRACE_BYTES),
            parser: Parser::default(),
        };
        let found = reader.parse_line(|_, fields| {
            fields.skip("\u{feff}".as_bytes());
            let version = fields.skip(MAGIC.as_bytes()).then(|| fields.number().ok()).flatten();
            let is_whole = |&version: &u64| version > FORMAT_VERSION || fields.end_line().is_ok();
            version
                .filter(|&number| number > 0)
                .filter(is_whole)
                .ok_or("`passdelta-trace` and a version")
        })?;
        if found > FORMAT_VERSION {
            return Err(TraceError::NewerFormat { found });
        }
        let mut info = ModuleInfo::default();
        while reader.lines()?.starts_with(b"h ") {
            info.facts.push(reader.parse_line(|parser, fields| {
                fields.tag();
                let fact = parser.kept_text(fields)?;
                let (key, text) = fact.split_once(' ').ok_or("a key and text")?;
                fields.end_line().map(|()| (key.to_owned(), text.to_owned()))
            })?);
        }
        Ok((info, reader))
    }

    /// The next event, or `None` after the module's last.
    #[inline(always)]
    pub fn next_event(&mut self) -> Result<Option<Event>, TraceError> {
        while !self.parser.has_ended {
            if let Some(event) = self.parse_line(
                #[inline(always)]
                |parser, fields| parser.line(fields),
            )? {
                return Ok(Some(event));
            }
        }
        self.expect_end_of_file().map(|()| None)
    }

    #[inline(always)]
    fn parse_line<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser, &mut Fields) -> Result<T, Expected>,
    ) -> Result<T, TraceError> {
        self.lines()?;
        let mut fields = Fields(&self.batch[self.position..]);
        match parse(&mut self.parser, &mut fields) {
            Ok(parsed) => {
                self.position = self.batch.len() - fields.0.len();
                self.line_number += 1;
                Ok(parsed)
            }
            Err(expected) => Err(self.damaged(expected)),
        }
    }

    /// The next whole lines, of which there is at least one.
    #[inline(always)]
    fn lines(&mut self) -> Result<&[u8], TraceError> {
        if self.position == self.batch.len() {
            self.read_batch()?;
            if !self.batch.ends_with(b"\n") {
                let (line, found) = (self.line_number, "the end of the file".to_owned());
                return Err(TraceError::Damaged { line, expected: "a whole line", found });
            }
        }
        Ok(&self.batch[self.position..])
    }

    /// Takes the whole lines that the input has buffered, or else one line, or what there is of it.
    #[cold]
    fn read_batch(&mut self) -> Result<(), TraceError> {
        let line = self.line_number;
        let unreadable = |cause| TraceError::Unreadable { line, cause };
        self.batch.clear();
        self.position = 0;
        let buffered = self.input.fill_buf().map_err(unreadable)?;
        if let Some(end) = memrchr(b'\n', &buffered[..buffered.len().min(BATCH_BYTES)]) {
            self.batch.extend_from_slice(&buffered[..=end]);
            self.input.consume(end + 1);
        } else {
            let mut bounded = self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            bounded.read_until(b'\n', &mut self.batch).map_err(unreadable)?;
        }
        self.bytes_read += self.batch.len() as u64;
        let limits = [
            (self.batch.len() as u64, MAX_LINE_BYTES as u64, "this line"),
            (self.bytes_read, self.max_bytes, "the decompressed trace"),
            (self.parser.held_bytes(), MAX_HELD_BYTES, "the memory for its names and one pass"),
        ];
        match limits.into_iter().find(|(bytes, limit, _)| bytes > limit) {
            Some((_, limit, what)) => Err(TraceError::OverLimit { line, what, limit }),
            None => Ok(()),
        }
    }

    /// Also makes a decompressor check its checksum.
    #[cold]
    fn expect_end_of_file(&mut self) -> Result<(), TraceError> {
        while self.batch[self.position..].trim_ascii().is_empty() {
            self.read_batch()?;
            if self.batch.is_empty() {
                return Ok(());
            }
        }
        Err(self.damaged("the end of the file"))
    }

    #[cold]
    fn damaged(&self, expected: Expected) -> TraceError {
        let rest = &self.batch[self.position..];
        let start = rest[..rest.len().min(40)].split(|&byte| byte == b'\n').next().unwrap_or(rest);
        let found = format!("`{}`", start.escape_ascii());
        TraceError::Damaged { line: self.line_number, expected, found }
    }
}
