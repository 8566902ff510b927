//! Chooses the change to explain, and finds it again in the rerun.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use passdelta::engine::event::FunctionId;
use passdelta::engine::tracker::FinishedPass;

use super::lookup;
use crate::compilers::rerun::WantedChange;
use crate::recording::Module;
use crate::support::demangle;

/// One pass run, as it concerns one function.
#[derive(Clone, PartialEq, Eq)]
pub struct Change {
    pub number: u64,
    pub pass: String,
    pub stage: String,
    pub old: u64,
    pub new: u64,
}

impl Change {
    fn of(finished: &FinishedPass, function: FunctionId) -> Self {
        let is_known = finished.names.functions().len() > function.index();
        let new = if is_known { finished.tracker.counts(function).instructions } else { 0 };
        let changed = finished.changes.iter().find(|change| change.function == function);
        Self {
            number: finished.run.number,
            pass: finished.names.pass(finished.run.pass).to_owned(),
            stage: finished.names.text(finished.run.stage).to_owned(),
            old: changed.map_or(new, |change| change.old.instructions),
            new,
        }
    }

    /// Growth first, then shrinking.
    fn interest(&self) -> (bool, u64) {
        (self.new > self.old, self.new.abs_diff(self.old))
    }
}

pub struct Chosen<'a> {
    pub module: &'a Module,
    pub wanted: WantedChange,
    pub name: String,
    pub change: Change,
}

/// The pass of this name, if it ran in a module of the function and changed the function in none.
pub fn idle_pass(found: &[(&Module, FunctionId)], name: &str) -> Result<Option<String>> {
    let (mut all, mut active) = (BTreeSet::new(), BTreeSet::new());
    for &(module, function) in found {
        module.replay(|finished| {
            let pass = finished.names.pass(finished.run.pass);
            all.extend((!all.contains(pass)).then(|| pass.to_owned()));
            active.extend(
                finished
                    .changes
                    .iter()
                    .any(|change| change.function == function)
                    .then(|| pass.to_owned()),
            );
        })?;
    }
    let pass = lookup::pass(name, all.iter().map(String::as_str), "ran")?;
    Ok((!active.contains(pass)).then(|| pass.to_owned()))
}

pub fn choose<'a>(
    found: &[(&'a Module, FunctionId)],
    number: Option<u64>,
    pass: Option<&str>,
) -> Result<Chosen<'a>> {
    let mut passes = BTreeSet::new();
    for &(module, function) in found.iter().filter(|_| pass.is_some()) {
        module.replay(|finished| {
            if !finished.is_baseline
                && finished.changes.iter().any(|change| change.function == function)
            {
                passes.insert(finished.names.pass(finished.run.pass).to_owned());
            }
        })?;
    }
    let pass = pass
        .map(|name| lookup::pass(name, passes.iter().map(String::as_str), "changed this function"))
        .transpose()?;
    let mut best: Option<Chosen> = None;
    for &(module, function) in found {
        let mut largest: Option<Change> = None;
        let tracker = module.replay(|finished| {
            let is_wanted = match number {
                Some(number) => finished.run.number == number,
                None => finished.changes.iter().any(|change| change.function == function),
            };
            if is_wanted
                && !finished.is_baseline
                && pass.is_none_or(|name| name == finished.names.pass(finished.run.pass))
            {
                let change = Change::of(finished, function);
                if largest.as_ref().is_none_or(|largest| change.interest() > largest.interest()) {
                    largest = Some(change);
                }
            }
        })?;
        let is_better = |candidate: &Change| {
            best.as_ref().is_none_or(|best| candidate.interest() > best.change.interest())
        };
        if let Some(change) = largest.filter(is_better) {
            let symbol = tracker.names().symbol(function).to_owned();
            let name = demangle::function(tracker.names(), function).full;
            let wanted =
                WantedChange { symbol, pass: change.pass.clone(), sizes: (change.old, change.new) };
            best = Some(Chosen { module, wanted, name, change });
        }
    }
    best.with_context(|| match number {
        Some(number) => format!("no pass has number {number}; `passdelta show` lists the changes"),
        None => "no pass changed this function's counts; name a pass with --pass-number".to_owned(),
    })
}

impl Chosen<'_> {
    /// The same change in a module of the rerun, whose numbers differ if the routes or sources do.
    pub fn find_in(&self, rerun: &Module) -> Result<Option<Change>> {
        let tracker = rerun.replay(|_| {})?;
        let names = tracker.names();
        let Some(function) = names.functions().find(|&id| names.symbol(id) == self.wanted.symbol)
        else {
            return Ok(None);
        };
        let recorded = &self.change;
        let distance = |candidate: &Change| {
            (
                self.wanted.distance((candidate.old, candidate.new)),
                candidate.number.abs_diff(recorded.number),
            )
        };
        let mut nearest: Option<Change> = None;
        rerun.replay(|finished| {
            let is_relevant = finished.run.number == recorded.number
                || finished.changes.iter().any(|change| change.function == function);
            if is_relevant
                && self.wanted.may_be_by(finished.names.pass(finished.run.pass))
                && !finished.is_baseline
            {
                let candidate = Change::of(finished, function);
                if nearest.as_ref().is_none_or(|nearest| distance(&candidate) < distance(nearest)) {
                    nearest = Some(candidate);
                }
            }
        })?;
        Ok(nearest)
    }
}
