//! Groups the rows of Swift's CSV by the pass run that wrote them.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::rows::RowKind;
use passdelta::engine::trace::{MAX_COUNT, bytes_as_text};

use super::row::{self, Position, Row};
use crate::support::message::printable;

const MAX_LINE_BYTES: u64 = 2 << 20;
const MAX_FILE_BYTES: u64 = 8 << 30;
/// The memory limit for one pass's rows, and also for all distinct names.
pub const MAX_HELD_BYTES: usize = 256 << 20;
/// What a text takes in memory beyond its characters, roughly.
pub const TEXT_BYTES: usize = 64;

/// A function's history rows: `block`, `inst`, then opcodes.
pub struct History {
    pub symbol: String,
    pub counts: Vec<(String, i64)>,
}

impl History {
    pub fn blocks(&self) -> u64 {
        self.counts[0].1 as u64
    }

    pub fn instructions(&self) -> u64 {
        self.counts[1].1 as u64
    }

    pub fn opcodes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counts[2..].iter().map(|(name, count)| (&name["inst_".len()..], *count as u64))
    }

    fn is_sound(&self) -> bool {
        let mut names: Vec<_> = self.counts.iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        names.len() >= 2
            && names.windows(2).all(|pair| pair[0] != pair[1])
            && self.opcodes().map(|(_, count)| count).sum::<u64>() <= self.instructions()
    }
}

pub enum Entry {
    History(History),
    /// The symbol is `None` for the module.
    Change {
        symbol: Option<String>,
        counter: String,
        old: i64,
        new: i64,
    },
    Variables {
        symbol: String,
        kind: CounterKind,
        count: i64,
    },
}

/// The rows of one pass run.
pub struct Run {
    pub line: u64,
    pub stage: String,
    pub transform: String,
    pub position: Position,
    pub duration: i64,
    pub entries: Vec<Entry>,
    held_bytes: usize,
}

impl Run {
    fn new(row: &Row, line: u64) -> Self {
        Self {
            line,
            stage: row.stage.to_owned(),
            transform: row.transform.to_owned(),
            position: row.position,
            duration: row.duration,
            entries: Vec::new(),
            held_bytes: 0,
        }
    }

    fn wrote(&self, row: &Row) -> bool {
        (self.position, self.duration, &*self.transform, &*self.stage)
            == (row.position, row.duration, row.transform, row.stage)
    }

    /// Adds a row. Returns false for a history row that cannot follow the rows before it.
    fn add(&mut self, row: &Row) -> bool {
        let counter = row.counter.to_owned();
        self.held_bytes += TEXT_BYTES + counter.len();
        if row.kind == RowKind::FunctionHistory && !(0..=MAX_COUNT as i64).contains(&row.new) {
            return false;
        }
        if row.kind == RowKind::FunctionHistory && counter != "block" {
            let Some(Entry::History(history)) = self.entries.last_mut() else { return false };
            let is_next = match history.counts.len() {
                1 => counter == "inst",
                _ => counter.starts_with("inst_"),
            };
            if !is_next || history.symbol != row.symbol {
                return false;
            }
            history.counts.push((counter, row.new));
            return true;
        }
        if !self.ends_soundly() {
            return false;
        }
        let symbol = row.symbol.to_owned();
        self.held_bytes += TEXT_BYTES + symbol.len();
        self.entries.push(match (row.kind, row.old) {
            (RowKind::FunctionHistory, _) => {
                Entry::History(History { symbol, counts: vec![(counter, row.new)] })
            }
            (_, None) => {
                let Some(kind) = CounterKind::named(&counter) else { return false };
                Entry::Variables { symbol, kind, count: row.new }
            }
            (kind, Some(old)) => {
                let symbol = (kind == RowKind::Function).then_some(symbol);
                Entry::Change { symbol, counter, old, new: row.new }
            }
        });
        true
    }

    fn ends_soundly(&self) -> bool {
        !matches!(self.entries.last(), Some(Entry::History(history)) if !history.is_sound())
    }

    pub fn histories(&self) -> impl Iterator<Item = &History> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::History(history) => Some(history),
            _ => None,
        })
    }

    /// The old and new value in a module row.
    pub fn module_change(&self, wanted: &str) -> Option<(i64, i64)> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Change { symbol: None, counter, old, new } if counter == wanted => {
                Some((*old, *new))
            }
            _ => None,
        })
    }

    /// Whether the run counts the module's totals from 0, as only `-sil-stats-dump-all` does.
    pub fn has_totals(&self) -> bool {
        ["functions", "memory"].iter().any(|name| matches!(self.module_change(name), Some((0, _))))
    }

    /// Whether this is a pass manager's first run, after which Swift lists every function.
    pub fn is_recount(&self) -> bool {
        self.position == Position::default() || self.has_totals()
    }
}

/// Reads runs, and skips a compiler's messages between them.
pub struct Runs<'a, R> {
    input: R,
    name: &'a str,
    line: Vec<u8>,
    line_number: u64,
    bytes_read: u64,
    current: Option<Run>,
    /// The file stops in the middle of a run, which was left out.
    pub is_torn: bool,
}

impl<'a, R: BufRead> Runs<'a, R> {
    pub fn new(input: R, name: &'a str) -> Self {
        let (line, current) = (Vec::new(), None);
        Self { input, name, line, line_number: 0, bytes_read: 0, current, is_torn: false }
    }

    pub fn line_number(&self) -> u64 {
        self.line_number
    }

    pub fn next(&mut self) -> Result<Option<Run>> {
        self.read_run().with_context(|| format!("{}, line {}", self.name, self.line_number))
    }

    fn read_run(&mut self) -> Result<Option<Run>> {
        while self.read_line()? {
            let is_last = !self.line.ends_with(b"\n");
            let escaped;
            let text = match str::from_utf8(&self.line) {
                Ok(text) => text,
                Err(_) => {
                    escaped = bytes_as_text(self.line.trim_ascii());
                    &escaped
                }
            };
            let text = text.trim_start_matches('\u{feff}').trim_ascii();
            let Some(row) = Row::parse(text) else {
                let starts_row = |kind: &&str| kind.starts_with(text) || text.starts_with(kind);
                let is_torn = is_last
                    && !text.is_empty()
                    && self.current.is_some()
                    && ["function_history,", "function,", "module,"].iter().any(starts_row);
                match row::fault(text) {
                    _ if is_torn => self.is_torn = true,
                    Some(fault) => bail!("found `{}`: {fault}", printable(text, 60)),
                    None => {}
                }
                continue;
            };
            let finished = self.current.take_if(|run| !run.wrote(&row));
            ensure!(finished.as_ref().is_none_or(Run::ends_soundly), disorder());
            let run = self.current.get_or_insert_with(|| Run::new(&row, self.line_number));
            if !run.add(&row) {
                ensure!(is_last, disorder());
                self.is_torn = true;
            }
            ensure!(
                run.held_bytes <= MAX_HELD_BYTES,
                "one pass's rows are over the limit of {} MiB",
                MAX_HELD_BYTES >> 20
            );
            if finished.is_some() {
                return Ok(finished);
            }
        }
        let last = self.current.take();
        self.is_torn |= last.as_ref().is_some_and(|run| !run.ends_soundly());
        Ok(last.filter(|_| !self.is_torn))
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        let mut bounded = self.input.by_ref().take(MAX_LINE_BYTES + 1);
        let length = bounded.read_until(b'\n', &mut self.line)? as u64;
        self.bytes_read += length;
        self.line_number += u64::from(length > 0);
        ensure!(length <= MAX_LINE_BYTES, "it is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
        ensure!(
            self.bytes_read <= MAX_FILE_BYTES,
            "the file is over the limit of {} GiB",
            MAX_FILE_BYTES >> 30
        );
        // A coloured message can leave its last escape sequence on the next line.
        if self.line.starts_with(b"\x1b") {
            self.line = strip_ansi_escapes::strip(&self.line);
        }
        Ok(length > 0)
    }
}

fn disorder() -> anyhow::Error {
    anyhow!(
        "a function's history rows must be `block`, `inst`, then opcodes that fit in `inst`. The \
         file was sorted or edited, or several frontends overwrote it; use it as Swift wrote it, or \
         record with `passdelta -- swiftc ...`"
    )
}
