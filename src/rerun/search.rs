//! A greedy search for the edits that make a program smaller.
//!
//! One build tries many edits, as long as no two can change the same function. The bytes of the
//! functions that each has changed then say whether it stays.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::candidates::Candidate;
use super::edits::Inlining;
use super::sizes::Sizes;
use super::survey::Survey;
use crate::support::figures::difference;

/// A smaller saving is not worth a line of a patch.
const LEAST_SAVING: i64 = 2;
/// An edit that costs less than this may save once its neighbours have changed.
const NEAR_MISS: i64 = 48;
const SMALL_BYTES: u64 = 400;
const FEW_CALLERS: usize = 3;

/// A candidate by its index, with the functions that it may change.
pub type Trial<'a> = (usize, BTreeSet<&'a str>);

pub struct Search<'a> {
    pub candidates: &'a [Candidate],
    survey: &'a Survey,
    callees: HashMap<&'a str, Vec<&'a str>>,
    /// Those that may not change.
    kept: HashSet<&'a str>,
    waiting: Vec<usize>,
    /// For a second try, each with its saving and how many had been accepted by then.
    near_misses: Vec<(usize, i64, usize)>,
    was_tried: HashSet<usize>,
    /// They were among the edits of a compile that failed.
    suspects: HashSet<usize>,
    /// Each with its saving.
    pub accepted: Vec<(usize, i64)>,
    inlining: HashMap<&'a str, Inlining>,
    /// With the accepted edits. Only its functions are kept up to date.
    sizes: Sizes,
    /// The accepted edit that changed each function last, counted from 1.
    changed_by: HashMap<String, usize>,
    /// The last size of each function that changed when no edit was expected to change it.
    surprises: HashMap<String, u64>,
}

impl<'a> Search<'a> {
    pub fn new(
        candidates: &'a [Candidate],
        survey: &'a Survey,
        kept: HashSet<&'a str>,
        sizes: Sizes,
    ) -> Self {
        let mut callees: HashMap<_, Vec<_>> = HashMap::new();
        for (callee, callers) in &survey.graph.uses {
            callers.keys().for_each(|caller| callees.entry(&**caller).or_default().push(&**callee));
        }
        let waiting = (0..candidates.len()).collect();
        let (near_misses, was_tried, suspects, accepted, inlining, changed_by) = Default::default();
        Self {
            candidates,
            survey,
            callees,
            kept,
            waiting,
            near_misses,
            was_tried,
            suspects,
            accepted,
            inlining,
            sizes,
            changed_by,
            surprises: HashMap::new(),
        }
    }

    pub fn tried(&self) -> usize {
        self.was_tried.len()
    }

    /// Its function, and all that may hold a copy of that.
    fn reach(&self, index: usize) -> BTreeSet<&'a str> {
        let candidate = &self.candidates[index];
        let mut reached: BTreeSet<&str> = candidate.symbols.iter().map(String::as_str).collect();
        let mut open: Vec<_> = reached
            .iter()
            .map(|&symbol| (symbol, candidate.inlining == Some(Inlining::Always)))
            .collect();
        while let Some((symbol, is_forced)) = open.pop() {
            let inlining = self.inlining.get(symbol);
            let has_no_calls = is_forced
                || inlining == Some(&Inlining::Always)
                || !self.sizes.functions.contains_key(symbol);
            for (caller, uses) in self.survey.graph.uses.get(symbol).into_iter().flatten() {
                if inlining != Some(&Inlining::Never)
                    && (uses.copies > 0 || has_no_calls)
                    && reached.insert(caller)
                {
                    open.push((caller, false));
                }
            }
        }
        // What shrinks may be inlined in turn.
        let is_small = |symbol: &&str| {
            self.sizes.functions.get(*symbol).is_some_and(|&bytes| bytes < SMALL_BYTES)
                && !self.inlining.contains_key(symbol)
        };
        let callers = reached
            .iter()
            .copied()
            .filter(is_small)
            .filter_map(|symbol| self.survey.graph.uses.get(symbol));
        let callers: Vec<_> =
            callers.filter(|all| all.len() <= FEW_CALLERS).flat_map(|all| all.keys()).collect();
        reached.extend(callers.into_iter().map(String::as_str));
        reached
    }

    /// The edits for one build. Empty if none is left.
    pub fn next_round(&mut self) -> Vec<Trial<'a>> {
        let (mut round, mut taken, mut files) = (Vec::new(), HashSet::new(), HashSet::new());
        self.near_misses.sort_by_key(|&(_, saving, _)| -saving);
        let is_stale = |&(index, _, accepted): &(usize, i64, usize)| {
            self.reach(index).iter().any(|at| self.changed_by.get(*at) > Some(&accepted))
        };
        let again = self.near_misses.iter().filter(|at| is_stale(at)).map(|&(index, ..)| index);
        for index in self.waiting.iter().copied().chain(again) {
            let (candidate, reach) = (&self.candidates[index], self.reach(index));
            let is_settled = candidate.inlining.is_some()
                && candidate.symbols.iter().any(|at| self.inlining.contains_key(&**at));
            let is_free =
                reach.iter().all(|symbol| !taken.contains(symbol) && !self.kept.contains(symbol));
            if is_free
                && !is_settled
                && (!self.suspects.contains(&index) || files.insert(&candidate.edit.file))
            {
                taken.extend(reach.iter().copied());
                round.push((index, reach));
            }
        }
        let chosen: HashSet<_> = round.iter().map(|(index, _)| *index).collect();
        self.waiting.retain(|index| !chosen.contains(index));
        self.near_misses.retain(|(index, ..)| !chosen.contains(index));
        round
    }

    fn put_back(&mut self, index: usize) {
        self.waiting.insert(self.waiting.partition_point(|&other| other < index), index);
    }

    /// For a round whose build failed. One that alone was in the failed compile is given up.
    pub fn fail(&mut self, round: &[Trial], is_suspect: impl Fn(&Candidate) -> bool) {
        let mut suspects: Vec<_> =
            round.iter().map(|at| at.0).filter(|&at| is_suspect(&self.candidates[at])).collect();
        if suspects.is_empty() {
            suspects.extend(round.iter().map(|at| at.0));
        }
        let known: Vec<_> =
            suspects.iter().copied().filter(|at| self.suspects.contains(at)).collect();
        let guilty = if suspects.len() == 1 { &suspects } else { &known };
        round
            .iter()
            .filter(|(index, _)| !guilty.contains(index))
            .for_each(|&(index, _)| self.put_back(index));
        self.was_tried.extend(guilty);
        self.suspects.extend(suspects);
    }

    /// The trial whose functions are nearest to one that none was expected to change.
    fn nearest(&self, symbol: &str, owners: &HashMap<&str, usize>) -> Option<usize> {
        let (mut seen, mut level) = (HashSet::from([symbol]), vec![symbol]);
        for _ in 0..4 {
            if let Some(owner) = level.iter().find_map(|symbol| owners.get(symbol)) {
                return Some(*owner);
            }
            let neighbours = |symbol: &&str| {
                let callers = self
                    .survey
                    .graph
                    .uses
                    .get(*symbol)
                    .into_iter()
                    .flat_map(|at| at.keys().map(String::as_str));
                callers
                    .chain(self.callees.get(*symbol).into_iter().flatten().copied())
                    .collect::<Vec<_>>()
            };
            // Functions that have not been compiled here connect everything.
            level = level
                .iter()
                .flat_map(neighbours)
                .filter(|&next| self.callees.contains_key(next) && seen.insert(next))
                .collect();
        }
        None
    }

    /// Takes the builds of rounds that all started from the present edits.
    pub fn judge(&mut self, rounds: Vec<(Vec<Trial>, Sizes)>) {
        let (start, accepted) = (self.sizes.clone(), self.accepted.len());
        let mut outcomes = Vec::new();
        for (round, sizes) in &rounds {
            let owners = round
                .iter()
                .enumerate()
                .flat_map(|(at, (_, reach))| reach.iter().map(move |&symbol| (symbol, at)));
            let (owners, mut changes): (HashMap<_, _>, _) =
                (owners.collect(), vec![Vec::new(); round.len()]);
            for change @ (symbol, _, new) in start.changes(sizes) {
                let is_surprise = !owners.contains_key(symbol);
                // The same surprise twice comes from an edit that was accepted before.
                if is_surprise && self.surprises.insert(symbol.to_owned(), new) == Some(new) {
                    self.resize(symbol, new);
                } else if let Some(owner) = self.nearest(symbol, &owners) {
                    changes[owner].push(change);
                }
            }
            let saving = |changes: &[(&str, u64, u64)]| {
                changes.iter().map(|&(_, old, new)| difference(new, old)).sum::<i64>()
            };
            outcomes.extend(
                round
                    .iter()
                    .zip(changes)
                    .map(|(trial, changes)| (trial, saving(&changes), changes)),
            );
        }
        outcomes.sort_by_key(|&(_, saving, _)| -saving);
        for (&(index, ref reach), saving, changes) in outcomes {
            let symbols = || reach.iter().copied().chain(changes.iter().map(|at| at.0));
            let is_first_try = self.was_tried.insert(index);
            if saving < LEAST_SAVING || changes.iter().any(|at| self.kept.contains(at.0)) {
                self.near_misses.extend(
                    (is_first_try && saving > -NEAR_MISS).then_some((index, saving, accepted)),
                );
            } else if symbols().any(|symbol| self.changed_by.get(symbol) > Some(&accepted)) {
                self.put_back(index);
            } else {
                self.accepted.push((index, saving));
                let candidate = &self.candidates[index];
                self.inlining.extend(
                    candidate.symbols.iter().filter_map(|at| Some((&**at, candidate.inlining?))),
                );
                self.changed_by
                    .extend(changes.iter().map(|at| (at.0.to_owned(), self.accepted.len())));
                changes.iter().for_each(|&(symbol, _, new)| self.resize(symbol, new));
            }
        }
    }

    fn resize(&mut self, symbol: &str, bytes: u64) {
        match bytes {
            0 => self.sizes.functions.remove(symbol),
            _ => self.sizes.functions.insert(symbol.to_owned(), bytes),
        };
    }
}
