//! Replays a recording once, on all cores, for all that a view needs of it.

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::event::FunctionId;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::{Collector, Tally};

use super::bytes::program::Programs;
use super::filter_matches::FilterMatches;
use super::function::{Detail, Fate, FunctionSummary};
use super::lto;
use super::module_reader::ModuleReader;
use super::summary::{Summary, SummaryBuilder};
use crate::recording::{Module, Recording};
use crate::support::demangle;

/// How many points the curves of all modules have together, and each at most and at least.
const CURVE_POINTS: (usize, usize, usize) = (60_000, 1500, 12);

/// Functions and pass runs can outgrow memory, so a view says how many of them to keep.
pub struct SummaryQuery<'q, 'a> {
    pub detail: Detail,
    /// For the rankings of functions and slow runs.
    pub top: usize,
    /// Gets every function that `detail` asks for, in a fixed order.
    pub on_function: &'q mut dyn FnMut(FunctionSummary<'a>) -> Result<()>,
}

/// The counter tables of the functions that a filter selects.
#[derive(Default)]
pub struct Counters {
    pub tally: Tally,
    pub matches: FilterMatches,
}

pub fn summary<'a>(recording: &'a Recording, query: SummaryQuery<'_, 'a>) -> Result<Summary<'a>> {
    let (summary, _) = model(recording, Some(query), None)?;
    Ok(summary.expect("it was asked for"))
}

/// It is an error if there are none.
pub fn joined_programs(recording: &Recording) -> Result<Programs<'_>> {
    if recording.artifacts().is_empty() || recording.require_every_change().is_err() {
        return Programs::require(recording);
    }
    let query = SummaryQuery { detail: Detail::Survivors, top: 0, on_function: &mut |_| Ok(()) };
    summary(recording, query)?.programs.map_or_else(|| Programs::require(recording), Ok)
}

/// What became of one function in each of these modules. It is told where the function first was.
pub fn fates(recording: &Recording, places: &[(&Module, FunctionId)]) -> Result<Vec<Option<Fate>>> {
    if recording.artifacts().is_empty() {
        return Ok(vec![None; places.len()]);
    }
    let mut fates: HashMap<_, _> =
        places.iter().map(|&(module, id)| ((module.position, id), None)).collect();
    let on_function = &mut |summary: FunctionSummary| {
        fates.entry((summary.module.position, summary.id)).and_modify(|fate| *fate = summary.fate);
        Ok(())
    };
    summary(recording, SummaryQuery { detail: Detail::EveryFunction, top: 0, on_function })?;
    Ok(places.iter().map(|&(module, id)| fates[&(module.position, id)]).collect())
}

pub fn counters(recording: &Recording, filter: &NameFilter) -> Result<Counters> {
    Ok(model(recording, None, Some(filter))?.1)
}

/// The summary if there is a query, and the counters if there is a filter.
pub fn model<'a>(
    recording: &'a Recording,
    mut query: Option<SummaryQuery<'_, 'a>>,
    filter: Option<&NameFilter>,
) -> Result<(Option<Summary<'a>>, Counters)> {
    if query.is_some() {
        recording.require_every_change()?;
    }
    let links = lto::plan(recording.modules())?;
    let roles = lto::roles(&links);
    let (all_points, most, least) = CURVE_POINTS;
    let points = (all_points / links.len().max(1)).clamp(least, most);
    let wanted = query.as_ref().map(|query| (query.detail, query.top));
    let programs = if query.is_some() { Programs::read(recording)? } else { None };
    let mut builder =
        SummaryBuilder::new(recording, &links, wanted.map_or(0, |(_, top)| top), programs);
    let mut counters = Counters::default();
    recording.for_each_module(
        |module| {
            let mut reader =
                wanted.map(|(detail, top)| ModuleReader::new(module, detail, top, points));
            let mut collector = filter.map(|filter| {
                Collector::new(
                    &module.label,
                    module.info.ir_kind(),
                    filter.clone(),
                    demangle::function,
                )
                .with_role(roles[module.position])
            });
            let tracker = module.replay(|finished| {
                reader.iter_mut().for_each(|reader| reader.read(finished));
                collector.iter_mut().for_each(|collector| collector.add_pass(finished));
            })?;
            let counters = collector.zip(filter).map(|(collector, filter)| Counters {
                tally: collector.finish(&tracker),
                matches: FilterMatches::in_module(tracker.names(), filter),
            });
            Ok((reader.map(|reader| reader.finish(&tracker)), counters))
        },
        |module, (stats, more)| {
            if let Some(Counters { tally, matches }) = more {
                counters.tally.merge(tally);
                counters.matches.add(matches);
            }
            let Some((stats, query)) = stats.zip(query.as_mut()) else { return Ok(()) };
            builder
                .add(stats, links[module.position])
                .into_iter()
                .try_for_each(&mut *query.on_function)
        },
    )?;
    let is_complete = recording.is_complete()?;
    Ok((query.map(|_| builder.finish(is_complete)), counters))
}
