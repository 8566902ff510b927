//! What a finished compilation has to show.

use std::fmt::{self, Display};

use crate::engine::tables::{self, Cell, Tally, Topic};
use crate::pass::Counter;

/// What [`Analysis::finish`](crate::Analysis::finish) returns.
///
/// It displays as the tables that the [`Options`](crate::Options) asked for, and then any warnings.
/// With statistics off that is nothing, so a compiler can always end in `eprint!("{report}")`.
#[derive(Debug)]
pub struct Report {
    pub(crate) rows: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) tally: Tally,
    pub(crate) topics: Vec<Topic>,
}

impl Report {
    pub(crate) fn empty() -> Self {
        let (rows, warnings, tally, topics) = Default::default();
        Self { rows, warnings, tally, topics }
    }

    /// The CSV under [`Options::keep_rows`](crate::Options::keep_rows); otherwise empty.
    pub fn rows(&self) -> &str {
        &self.rows
    }

    /// A counter's value over all passes: 0 if it was never counted, or statistics were off. Under a
    /// name filter, only runs on the selected functions count.
    pub fn value(&self, counter: &Counter) -> u64 {
        let lines = self.tally.tables(Topic::Passes).into_iter().flat_map(|table| table.rows);
        let values = lines.filter_map(|line| match &line[..] {
            [Cell::Integer(value), _, Cell::Text(text), ..] if text == counter.description => {
                Some(value.unsigned_abs())
            }
            _ => None,
        });
        values.fold(0, if counter.keeps_maximum { u64::max } else { u64::saturating_add })
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.topics.iter().try_for_each(|&topic| write_topic(&self.tally, topic, out))?;
        self.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))
    }
}

pub(crate) fn write_topic(tally: &Tally, topic: Topic, out: &mut fmt::Formatter) -> fmt::Result {
    let mut text = Vec::new();
    tables::write_text(&tally.tables(topic), &mut text).or(Err(fmt::Error))?;
    out.write_str(&String::from_utf8_lossy(&text))
}
