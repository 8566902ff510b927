//! Builds the rounds of the search for inlining and loop edits, and checks what it has accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;

use super::candidates::{Candidate, EditKind};
use super::edit_search::{Search, Tried};
use super::findings::{AdvisedEdit, EditCounts, Refusal};
use super::lab::{Attempt, Lab, Manner, Trial, attempt, refusal_for};
use super::progress::{Progress, Stage};
use super::warnings;
use crate::rerun::rebuild::{TaskFailed, first_error};
use crate::rerun::schedule;
use crate::rerun::survey::Survey;
use crate::support::figures::{count, counted};

const FIRST_ROUNDS: usize = 3;
/// The checks of single edits take no longer than this many builds, or than this time.
const MOST_CHECKS: u32 = 4;
const CHECKING_TIME: Duration = Duration::from_secs(10);

/// A build in which no edit has added a warning.
fn build<'a, 'c>(
    lab: &Lab<'a>,
    progress: &Progress<'a>,
    added: impl Iterator<Item = &'c Candidate>,
) -> Result<Trial<'a>> {
    let from = &progress.stage;
    let mut edits: Vec<_> = from.edits.iter().map(|edit| &edit.candidate.edit).collect();
    for candidate in added {
        edits.push(&candidate.edit);
    }
    let trial = lab.build(&from.chosen(), progress.sources.apply(edits), Manner::ForEdits)?;
    match warnings::first_added(&from.trial.built, &trial.built) {
        Some(warning) => Err(TaskFailed::new(warning.task, warning.text).into()),
        None => Ok(trial),
    }
}

/// The candidates of a round at whose lines the compiler has put an error or a warning, each with
/// that message. The build also had the `accepted` ones.
fn named_in(
    failed: &TaskFailed,
    progress: &Progress,
    candidates: &[Candidate],
    accepted: &[usize],
    round: &[Tried],
) -> BTreeMap<usize, String> {
    let tried = round.iter().map(|tried| tried.candidate);
    let added = accepted.iter().copied().chain(tried.clone()).map(|index| &candidates[index]);
    let earlier = progress.stage.edits.iter().map(|edit| &edit.candidate);
    let all: Vec<_> = earlier.chain(added).map(|candidate| &candidate.edit).collect();
    let message_for = |index: usize| {
        let edit = &candidates[index].edit;
        let lines = progress.sources.lines_after(edit, &all);
        let is_at_edit = |message: &&str| {
            warnings::place_of(message).is_some_and(|(file, line)| {
                file.file_name() == edit.file.file_name() && lines.contains(&line)
            })
        };
        Some((index, failed.message.lines().find(is_at_edit)?.trim().to_owned()))
    };
    tried.filter_map(message_for).collect()
}

/// Where a round has fewer compiles than there are cores, several run at once.
fn next_rounds<'s>(lab: &Lab, search: &mut Search<'s>, has_lto: bool) -> Vec<Vec<Tried<'s>>> {
    let (mut rounds, mut compiles) = (Vec::new(), 0);
    while compiles < schedule::cores()
        && let round = search.next_round()
        && !round.is_empty()
    {
        let files = round.iter().map(|tried| &search.candidates[tried.candidate].edit.file);
        let readers: BTreeSet<_> = files.flat_map(|file| lab.rebuilder.readers(file)).collect();
        // With LTO, most of the work is in the one link.
        compiles += if has_lto { 1 } else { readers.len().max(1) };
        rounds.push(round);
    }
    rounds
}

fn run_rounds(
    lab: &Lab,
    progress: &Progress,
    search: &mut Search,
    until: Instant,
) -> Result<EditCounts> {
    let (mut counts, candidates) = (EditCounts::default(), search.candidates);
    let ran = &progress.stage.trial.built.ran;
    let longest = ran.values().map(|ran| ran.cpu).max().unwrap_or(0);
    let has_lto = longest * 2 > ran.values().map(|ran| ran.cpu).sum();
    let mut builds_so_far = 0;
    loop {
        let rounds = next_rounds(lab, search, has_lto);
        if rounds.is_empty() {
            return Ok(counts);
        }
        // The survey has been paid for, and the first rounds save most. They may use the time that
        // was kept back for later.
        let end = if builds_so_far < FIRST_ROUNDS { lab.moment(1.0) } else { until };
        builds_so_far += 1;
        if let Err(refusal) = lab.check_time(end) {
            counts.stopped_by = Some(refusal);
            return Ok(counts);
        }
        let saved = search.accepted.iter().map(|edit| edit.saving.unsigned_abs()).sum();
        let all = counted(candidates.len() as u64, "edit");
        lab.show(&format!("{} of {all} tried, {} bytes saved", search.tried(), count(saved)));
        let accepted: Vec<_> = search.accepted.iter().map(|edit| edit.candidate).collect();
        let build_round = |round: &[Tried]| {
            let indices = accepted.iter().copied().chain(round.iter().map(|tried| tried.candidate));
            build(lab, progress, indices.map(|index| &candidates[index])).map(|trial| trial.sizes)
        };
        let results: Vec<_> = thread::scope(|scope| {
            let builds: Vec<_> =
                rounds.iter().map(|round| scope.spawn(|| build_round(round))).collect();
            builds.into_iter().map(|build| build.join().expect("building does not panic")).collect()
        });
        let mut measured = Vec::new();
        for (round, result) in rounds.into_iter().zip(results) {
            let given_up = match result.map_err(anyhow::Error::downcast::<TaskFailed>) {
                Ok(sizes) => {
                    measured.push((round, sizes));
                    continue;
                }
                Err(Ok(failed)) => {
                    let mut named = named_in(&failed, progress, candidates, &accepted, &round);
                    let is_in_it = |candidate: &Candidate| {
                        lab.rebuilder.readers(&candidate.edit.file).contains(&failed.task)
                    };
                    if named.is_empty() {
                        let guilty = search.fail(&round, is_in_it).into_iter();
                        named.extend(guilty.map(|index| (index, first_error(&failed.message))));
                    } else {
                        search.give_up(&round, &Vec::from_iter(named.keys().copied()));
                    }
                    named
                }
                Err(Err(error)) => match refusal_for(error)? {
                    Refusal::Interrupted => {
                        counts.stopped_by = Some(Refusal::Interrupted);
                        continue;
                    }
                    _ => {
                        let guilty = search.fail(&round, |_| true).into_iter();
                        guilty.map(|index| (index, "its build timed out".to_owned())).collect()
                    }
                },
            };
            for (index, reason) in given_up {
                counts.failed.push(format!("{}: {reason}", candidates[index].function()));
            }
        }
        search.judge(measured);
    }
}

/// A function's bytes leave out its constants and jump tables. So while there is time, each edit is
/// left out once, the smallest first, and is kept only if the total then grows.
fn check_each<'a>(
    lab: &Lab<'a>,
    progress: &Progress<'a>,
    mut stage: Stage<'a>,
    until: Instant,
) -> Result<Stage<'a>> {
    let is_own = |edit: &&AdvisedEdit| edit.candidate.kind != EditKind::Cold;
    let mut waiting: Vec<_> = stage.edits.iter().filter(is_own).cloned().collect();
    waiting.sort_by_key(|edit| edit.saving);
    // Time may not last for many, and their figures must all be of one kind.
    let is_priced_anew = waiting.len() <= MOST_CHECKS as usize;
    for AdvisedEdit { candidate, .. } in waiting {
        let is_it = |edit: &AdvisedEdit| edit.candidate.edit == candidate.edit;
        let others: Vec<_> = stage.edits.iter().filter(|edit| !is_it(edit)).cloned().collect();
        if lab.check_time(until).is_err() {
            break;
        }
        lab.show("checking each edit");
        let added = others.iter().filter(is_own).map(|edit| &edit.candidate);
        let Ok(without) = attempt(build(lab, progress, added))? else { continue };
        let saving = -stage.saving(&without);
        if saving < lab.least_saving() {
            stage = stage.with_edits(others, without);
        } else if is_priced_anew && let Some(edit) = stage.edits.iter_mut().find(|edit| is_it(edit))
        {
            edit.saving = saving;
        }
    }
    Ok(stage)
}

pub struct EditSearch<'s> {
    pub candidates: &'s [Candidate],
    pub survey: &'s Survey,
    /// The functions that may not change.
    pub kept: HashSet<&'s str>,
    pub until: Instant,
}

impl EditSearch<'_> {
    /// The present stage must have been built for edits.
    pub fn run<'a>(
        self,
        lab: &Lab<'a>,
        progress: &Progress<'a>,
    ) -> Result<(EditCounts, Result<Stage<'a>, Refusal>)> {
        let (from, candidates) = (&progress.stage, self.candidates);
        let mut search = Search::new(
            candidates,
            self.survey,
            self.kept,
            from.trial.sizes.clone(),
            lab.least_saving(),
        );
        // The build with all that was accepted has to fit in too.
        let until = self.until.checked_sub(lab.build_time()).unwrap_or(self.until);
        let counts = run_rounds(lab, progress, &mut search, until)?;
        let counts = EditCounts {
            candidates: candidates.len(),
            tried: search.tried(),
            held_back: search.held_back(),
            too_deep: search.too_deep.len(),
            change_exports: search.change_exports.len(),
            ..counts
        };
        let edits = search.accepted.iter().map(|edit| AdvisedEdit {
            candidate: candidates[edit.candidate].clone(),
            saving: edit.saving,
            frame_growth: edit.frame_growth,
        });
        Ok((counts, with_accepted(lab, progress, edits.collect(), self.until)?))
    }
}

fn with_accepted<'a>(
    lab: &Lab<'a>,
    progress: &Progress<'a>,
    edits: Vec<AdvisedEdit>,
    until: Instant,
) -> Attempt<Stage<'a>> {
    let from = &progress.stage;
    if edits.is_empty() {
        return Ok(Err(Refusal::NoSmaller));
    }
    // Ctrl-C ends the search, and what it has found is still worth checking.
    lab.rebuilder.runner.resume();
    lab.show("building with the patch");
    let trial = match attempt(build(lab, progress, edits.iter().map(|edit| &edit.candidate)))? {
        Ok(trial) => trial,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let stage = from.with_edits([from.edits.clone(), edits].concat(), trial);
    let until = until.min(Instant::now() + CHECKING_TIME.max(lab.build_time() * MOST_CHECKS));
    let stage = check_each(lab, progress, stage, until)?;
    let changed_export =
        from.trial.sizes.exports.differences(&stage.trial.sizes.exports).next().cloned();
    Ok(match changed_export {
        Some(symbol) => Err(Refusal::ChangesExports(symbol)),
        None if from.saving(&stage.trial) < lab.least_saving() => Err(Refusal::NoSmaller),
        None => Ok(stage),
    })
}
