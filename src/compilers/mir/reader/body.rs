//! The dumps of one body, and the pass runs that they show.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::SystemTime;

use anyhow::Result;
use foldhash::HashMap;
use hashbrown::DefaultHashBuilder;
use passdelta::engine::event::UNATTRIBUTED;

use super::file_name::{Phase, Position};
use super::text::{self, Size};
use super::variables::{Scopes, Variable};

/// The body at one moment.
#[derive(PartialEq, Eq)]
pub struct Snapshot {
    pub size: Size,
    /// Sorted positions in [`Body::variables`].
    located: Vec<usize>,
    scopes_with_code: Option<Vec<u32>>,
}

/// When a file was written, and how many were read before it.
pub type Arrival = (SystemTime, u64);

#[derive(Default)]
pub struct Body {
    /// The item's path as rustc prints it, without its crate.
    pub path: String,
    pub signature: Option<String>,
    dumps: BTreeMap<Position, (usize, Arrival)>,
    snapshots: Vec<Snapshot>,
    /// The index in `snapshots` of each text, by hash and length. Most passes change nothing, so
    /// most texts have been counted before.
    by_text: HashMap<(u64, usize), usize>,
    hasher: DefaultHashBuilder,
    variables: Vec<Variable>,
    variable_positions: HashMap<Variable, usize>,
}

/// One run of a pass, or a change between two runs.
pub struct Run<'a> {
    pub phase: Phase,
    pub pass: &'a str,
    pub old: &'a Snapshot,
    pub new: &'a Snapshot,
}

pub struct History<'a> {
    pub first: &'a Snapshot,
    pub runs: Vec<Run<'a>>,
    /// The last pass that began and did not end.
    pub unfinished: Option<(Arrival, &'a Position)>,
}

impl Body {
    pub fn has(&self, position: &Position) -> bool {
        self.dumps.contains_key(position)
    }

    pub fn add(
        &mut self,
        position: Position,
        dump: &str,
        arrival: Arrival,
        has_variables: bool,
    ) -> Result<()> {
        let (path, body) = text::split_header(dump)?;
        let key = (self.hasher.hash_one(body), body.len());
        if !self.by_text.contains_key(&key) {
            let snapshot = self.count(body, has_variables)?;
            if self.snapshots.is_empty() {
                (self.path, self.signature) =
                    (path.to_owned(), text::signature(body).map(str::to_owned));
            }
            self.by_text.insert(key, self.snapshots.len());
            self.snapshots.push(snapshot);
        }
        // A `const fn` forks here. This pass runs on the copy that is never compiled to code.
        if position.pass != "CtfeLimit" || self.signature.is_none() {
            self.dumps.insert(position, (self.by_text[&key], arrival));
        }
        Ok(())
    }

    fn count(&mut self, body: &str, has_variables: bool) -> Result<Snapshot> {
        let mut scopes = Scopes::default();
        let size = text::count(body, has_variables.then_some(&mut scopes))?;
        let (located, scopes_with_code) = scopes.finish();
        let position = |variable: Variable| {
            *self.variable_positions.entry(variable).or_insert_with_key(|variable| {
                self.variables.push(variable.clone());
                self.variables.len() - 1
            })
        };
        let mut located: Vec<_> = located.map(position).collect();
        located.sort_unstable();
        located.dedup();
        Ok(Snapshot { size, located, scopes_with_code })
    }

    /// The variables that a run left without a location, other than those whose scope is gone.
    pub fn lost_variables(&self, Run { old, new, .. }: &Run) -> Vec<&Variable> {
        let gone =
            old.located.iter().filter(|variable| new.located.binary_search(variable).is_err());
        let has_code = |variable: &&Variable| {
            new.scopes_with_code
                .as_ref()
                .is_none_or(|all| all.binary_search(&variable.scope).is_ok())
        };
        let mut lost: Vec<_> =
            gone.map(|&variable| &self.variables[variable]).filter(has_code).collect();
        lost.sort();
        lost
    }

    /// Pairs the dump before each pass with the dump after it. Returns `None` if there is no dump.
    ///
    /// StateTransform runs other passes on the body and on copies of it, under its own number, and
    /// ends under a later number. Those passes count as a part of StateTransform.
    pub fn history(&self) -> Option<History<'_>> {
        let mut ends: HashMap<(Phase, &str), Vec<(&Position, usize)>> = HashMap::default();
        for (end, &(snapshot, _)) in self.dumps.iter().filter(|(position, _)| position.is_after) {
            ends.entry((end.phase, &end.pass)).or_default().push((end, snapshot));
        }
        let end_of = |start: &Position| {
            let ends = ends.get(&(start.phase, &*start.pass))?;
            let end = ends.get(ends.partition_point(|(end, _)| *end < start))?;
            // An end that has a start of its own belongs to a later run of the pass.
            let own_start = Position { is_after: false, ..end.0.clone() };
            (own_start == *start || !self.has(&own_start)).then_some(*end)
        };
        let mut dumps: Vec<_> = self
            .dumps
            .iter()
            .map(|(position, &(snapshot, arrival))| {
                let end = if position.is_after { None } else { end_of(position) };
                (position, &self.snapshots[snapshot], arrival, end)
            })
            .collect();
        // Of passes that start under one number, the outer one ends last.
        dumps.sort_by_key(|&(position, _, _, end)| {
            (
                position.phase,
                position.number,
                position.is_after,
                std::cmp::Reverse(end.map(|end| end.0.number)),
            )
        });

        let first = dumps.first()?.1;
        let mut history = History { first, runs: Vec::new(), unfinished: None };
        let (mut current, mut last_end) = (first, None);
        for (position, snapshot, arrival, end) in dumps {
            if last_end.is_some_and(|last: &Position| {
                (position.phase, position.number) <= (last.phase, last.number)
            }) {
                continue;
            }
            let phase = position.phase;
            if (&snapshot.size, &snapshot.located) != (&current.size, &current.located) {
                history.runs.push(Run { phase, pass: UNATTRIBUTED, old: current, new: snapshot });
            }
            current = snapshot;
            if let Some((end, after)) = end {
                (current, last_end) = (&self.snapshots[after], Some(end));
                history.runs.push(Run { phase, pass: &position.pass, old: snapshot, new: current });
            } else if !position.is_after {
                history.unfinished = history.unfinished.max(Some((arrival, position)));
            }
        }
        Some(history)
    }
}
