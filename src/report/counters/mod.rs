//! `counters`: the tables of passes, attributes, inlining, constants and variables.

mod availability;

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};

use anyhow::Result;
use passdelta::engine::rows::{CsvWriter, NameFilter, RowOptions};
pub use passdelta::engine::tables::Topic as Table;
use passdelta::engine::tables::{self, Collector, LtoRole, Tally, Topic};

use crate::recording::Recording;
use crate::report::misses;
use crate::report::summary::chains;
use crate::{demangle, message};

pub struct Options {
    pub table: Topic,
    pub csv: bool,
    pub filter: NameFilter,
    pub raw_text: bool,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    availability::check(recording, options.table, &options.filter)?;
    availability::warn_if_partial(recording, options.table);
    let tables = tally(recording, &options.filter)?.tables(options.table);
    if tables.iter().all(|table| table.rows.is_empty()) {
        misses::check(recording, &options.filter)?;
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
    captures: &[String],
    filter: &NameFilter,
    out: &mut dyn Write,
) -> Result<()> {
    // The flag for lost variables asks for rows instead.
    let mut topics = vec![Topic::Attributes, Topic::Inlining, Topic::Constants];
    topics.retain(|topic| captures.iter().any(|name| topic.capture() == Some(name)));
    topics.retain(|&topic| {
        availability::check(recording, topic, filter).map_err(message::warn).is_ok()
    });
    if topics.is_empty() {
        return Ok(());
    }
    let tally = tally(recording, filter)?;
    let mut out = BufWriter::new(out);
    for topic in topics {
        availability::warn_if_partial(recording, topic);
        tables::write_text(&tally.tables(topic), &mut out)?;
    }
    Ok(out.flush()?)
}

/// The tables of every topic that the recording can fill, some of them perhaps without rows.
pub fn captured_tables(recording: &Recording, filter: &NameFilter) -> Result<Vec<tables::Table>> {
    let tally = tally(recording, filter)?;
    let is_available = |topic: &Topic| availability::check(recording, *topic, filter).is_ok();
    Ok(Topic::ALL.into_iter().filter(is_available).flat_map(|topic| tally.tables(topic)).collect())
}

/// By the modules' labels.
fn lto_roles(recording: &Recording) -> Result<HashMap<&str, LtoRole>> {
    let links = chains::plan(recording.modules())?;
    let halves: HashSet<_> = links.iter().map(|link| (link.chain, link.continues)).collect();
    let roles = links.iter().map(|link| {
        let has_other_half = halves.contains(&(link.chain, !link.continues));
        LtoRole {
            continues_another: has_other_half && link.continues,
            is_continued: has_other_half && !link.continues,
        }
    });
    Ok(recording.modules().iter().map(|module| &*module.label).zip(roles).collect())
}

fn tally(recording: &Recording, filter: &NameFilter) -> Result<Tally> {
    let roles = lto_roles(recording)?;
    let mut total = Tally::default();
    recording.for_each_module(
        |module| {
            let (label, unit) = (&module.label, module.info.unit());
            let mut collector = Collector::new(label, unit, filter.clone(), demangle::function)
                .with_role(roles[&**label]);
            let tracker = module.replay(|step| collector.step(step))?;
            Ok(collector.finish(&tracker))
        },
        |_, tally| {
            total.merge(tally);
            Ok(())
        },
    )?;
    Ok(total)
}
