//! `counters`: the tables of passes, attributes, inlining, constants and variables.

use std::io::{BufWriter, Write};

use anyhow::Result;
use passdelta::engine::capture::{Capture, Flag};
use passdelta::engine::module_info::Route;
use passdelta::engine::rows::{CsvWriter, NameFilter, RowOptions};
use passdelta::engine::tables::{self, Topic};

use super::{availability, inlined_bytes};
use crate::model::read;
use crate::recording::{Module, Recording};
use crate::support::message;

pub struct Options {
    pub table: Topic,
    pub csv: bool,
    pub filter: NameFilter,
    pub raw_text: bool,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    availability::check(recording, options.table, &options.filter)?;
    availability::warn_if_partial(recording, options.table);
    let counters = read::counters(recording, &options.filter)?;
    let mut tables = counters.tally.tables(options.table);
    inlined_bytes::add_to_tables(&mut tables, recording, &options.filter, !options.csv)?;
    if tables.iter().all(|table| table.rows.is_empty()) {
        counters.matches.warning(&options.filter).into_iter().for_each(message::warn);
    }
    let mut out = BufWriter::new(out);
    if options.csv {
        let format = RowOptions { raw_text: options.raw_text, ..RowOptions::default() };
        let mut csv = CsvWriter::new(&mut out, &format);
        tables::write_csv(&tables, &mut csv)?;
        csv.finish()?;
    } else {
        tables::write_text(&tables, &mut out)?;
    }
    Ok(out.flush()?)
}

/// Fails, or warns, if `lostvars` rows were asked of a recording that cannot have them.
pub fn require_variables(recording: &Recording) -> Result<()> {
    // Swift's file does not say whether none was lost, or none was looked for.
    let is_swifts = |module: &Module| module.info.route() == Some(Route::Counters);
    if !recording.captured(Capture::Variables) && recording.modules().iter().any(is_swifts) {
        message::warn(
            "this input has no lostvars rows: no variable was lost, or Swift was not given \
             -Xllvm -sil-stats-lost-variables",
        );
        return Ok(());
    }
    availability::require_capture(recording, Topic::Variables)?;
    // The build itself was recorded as asked, so its other rows are still written.
    match availability::require_debug_variables(recording) {
        Ok(()) => availability::warn_if_partial(recording, Topic::Variables),
        Err(why) => message::warn(why),
    }
    Ok(())
}

/// Prints the tables of these captures, after a run that asked for them by their flags.
pub fn print_captured(
    recording: &Recording,
    captures: &[Capture],
    filter: &NameFilter,
    out: &mut dyn Write,
) -> Result<()> {
    // A flag with other effects, such as that for lost variables, asks for rows instead.
    let is_asked_for = |capture: Capture| {
        captures.contains(&capture) && matches!(capture.flag(), Flag::Generated { .. })
    };
    let mut topics = Topic::ALL.to_vec();
    topics.retain(|topic| topic.capture().is_some_and(is_asked_for));
    topics.retain(|&topic| {
        availability::check(recording, topic, filter).map_err(message::warn).is_ok()
    });
    if topics.is_empty() {
        return Ok(());
    }
    let tally = read::counters(recording, filter)?.tally;
    let mut out = BufWriter::new(out);
    for topic in topics {
        availability::warn_if_partial(recording, topic);
        let mut tables = tally.tables(topic);
        inlined_bytes::add_to_tables(&mut tables, recording, filter, true)?;
        tables::write_text(&tables, &mut out)?;
    }
    Ok(out.flush()?)
}
