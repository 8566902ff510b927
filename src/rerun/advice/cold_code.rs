//! Has the compiler optimize for size the functions in which the benchmark spends no time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::candidates::{Candidate, EditKind};
use super::edit_search::MOST_FRAME_GROWTH;
use super::findings::{AdvisedEdit, Refusal};
use super::lab::{Attempt, Lab, Manner, attempt};
use super::progress::{Progress, Stage};
use super::warnings;
use crate::artifacts::debug_calls::{Definition, Uses};
use crate::compilers::dialect::ColdMarking;
use crate::rerun::edits::sources::{Sources, Temperatures};
use crate::rerun::sizes::Sizes;
use crate::rerun::survey::Survey;
use crate::support::figures::difference;

/// Code of less than so many times the least saving cannot shrink by that much.
const LEAST_SIZE_FACTOR: u64 = 3;

/// These functions, and all that were inlined into them.
fn with_inlined<'s>(survey: &'s Survey, functions: &HashSet<&'s str>) -> HashSet<&'s str> {
    let mut all = functions.clone();
    loop {
        let is_inside = |(callee, callers): &(&String, &BTreeMap<String, Uses>)| {
            !all.contains(callee.as_str())
                && callers
                    .iter()
                    .any(|(caller, uses)| uses.copies > 0 && all.contains(caller.as_str()))
        };
        let more: Vec<_> = survey.graph.uses.iter().filter(is_inside).collect();
        if more.is_empty() {
            return all;
        }
        all.extend(more.into_iter().map(|(callee, _)| callee.as_str()));
    }
}

/// The edits that would mark all of the user's functions but the hot ones.
pub fn gather(
    survey: &Survey,
    hot: &HashSet<&str>,
    own_files: &BTreeSet<PathBuf>,
    marking: &ColdMarking,
    sources: &mut Sources,
) -> Vec<Candidate> {
    let hot = with_inlined(survey, hot);
    let is_hot = |symbols: &BTreeSet<String>| symbols.iter().any(|symbol| hot.contains(&**symbol));
    let definitions = survey.graph.definitions.iter();
    let hot_names = definitions.clone().filter(|(_, symbols)| is_hot(symbols));
    let hot_names: BTreeSet<_> = hot_names.map(|(definition, _)| &*definition.name).collect();
    let mut by_file: BTreeMap<&Path, Vec<(&Definition, &BTreeSet<String>)>> = BTreeMap::new();
    for (definition, symbols) in
        definitions.filter(|(definition, _)| own_files.contains(&definition.file))
    {
        by_file.entry(&definition.file).or_default().push((definition, symbols));
    }
    let mut all = Vec::new();
    for (file, functions) in by_file {
        let lines = |wants_hot: bool| -> BTreeSet<usize> {
            let wanted = functions.iter().filter(|(_, symbols)| is_hot(symbols) == wants_hot);
            wanted.map(|(definition, _)| definition.line).collect()
        };
        let hot_lines = lines(true);
        let cold_lines = &lines(false) - &hot_lines;
        let mut add = |edit, lines: RangeInclusive<usize>| {
            let inside =
                functions.iter().filter(|(definition, _)| lines.contains(&definition.line));
            let symbols = inside.flat_map(|(_, symbols)| symbols.iter().cloned()).collect();
            all.push(Candidate { edit, kind: EditKind::Cold, symbols, estimated_saving: 0 });
        };
        match marking {
            ColdMarking::Around(ends) => {
                let temperatures =
                    Temperatures { cold_lines, hot_lines, hot_names: hot_names.clone() };
                for run in sources.cold_runs(file, &temperatures, ends) {
                    add(run.edit, run.lines);
                }
            }
            ColdMarking::Attribute(attribute) => {
                // The instances of a template have one line.
                for instances in functions.chunk_by(|a, b| a.0.line == b.0.line) {
                    let definition = instances[0].0;
                    if cold_lines.contains(&definition.line)
                        && let Some(edit) = sources.plain_attribute(definition, attribute)
                    {
                        add(edit, definition.line..=definition.line);
                    }
                }
            }
        }
    }
    all
}

fn bytes_in(sizes: &Sizes, candidate: &Candidate) -> u64 {
    candidate.symbols.iter().filter_map(|symbol| sizes.functions.get(symbol)).sum()
}

fn judged(candidate: &Candidate, old: &Sizes, new: &Sizes) -> AdvisedEdit {
    let growth =
        |symbol: &String| Some(difference(*old.frames.get(symbol)?, *new.frames.get(symbol)?));
    AdvisedEdit {
        saving: difference(bytes_in(new, candidate), bytes_in(old, candidate)),
        frame_growth: candidate.symbols.iter().filter_map(growth).max().unwrap_or(0),
        candidate: candidate.clone(),
    }
}

/// Builds with all the candidates, and again without those that did not pay. The present stage must
/// have been built for edits.
pub fn build<'a>(
    lab: &Lab<'a>,
    progress: &Progress<'a>,
    mut candidates: Vec<Candidate>,
) -> Attempt<Stage<'a>> {
    let (from, least_saving) = (&progress.stage, lab.least_saving());
    let old = &from.trial.sizes;
    candidates
        .retain(|candidate| bytes_in(old, candidate) >= least_saving as u64 * LEAST_SIZE_FACTOR);
    let mut is_first_build = true;
    while !candidates.is_empty() {
        lab.show("building cold code for size");
        let texts = progress.sources.apply(candidates.iter().map(|candidate| &candidate.edit));
        let trial = match attempt(lab.build(&from.chosen(), texts, Manner::ForEdits))? {
            Ok(trial) => trial,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let changed_exports: BTreeSet<_> = old.exports.differences(&trial.sizes.exports).collect();
        let warned = warnings::first_added(&from.trial.built, &trial.built);
        let edits: Vec<_> =
            candidates.iter().map(|candidate| judged(candidate, old, &trial.sizes)).collect();
        let is_harmless = |edit: &&AdvisedEdit| {
            let readers = lab.rebuilder.readers(&edit.candidate.edit.file);
            edit.frame_growth <= MOST_FRAME_GROWTH
                && edit.candidate.symbols.iter().all(|symbol| !changed_exports.contains(symbol))
                && warned.as_ref().is_none_or(|warning| !readers.contains(&warning.task))
        };
        // Each build moves a little between neighbours, so the second one settles the savings.
        let pays =
            |edit: &&AdvisedEdit| edit.saving >= if is_first_build { least_saving } else { 1 };
        let kept = edits.iter().filter(is_harmless).filter(pays);
        candidates = kept.map(|edit| edit.candidate.clone()).collect();
        is_first_build = false;
        if candidates.len() == edits.len() {
            return Ok(match (changed_exports.first(), warned) {
                (Some(&symbol), _) => Err(Refusal::ChangesExports(symbol.clone())),
                (_, Some(warning)) => Err(Refusal::BuildFailed(warning.text)),
                _ if from.saving(&trial) < least_saving => Err(Refusal::NoSmaller),
                _ => Ok(from.with_edits(edits, trial)),
            });
        }
    }
    Ok(Err(Refusal::NoSmaller))
}
