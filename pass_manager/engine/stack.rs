//! Turns the counters of stack objects into changes and a total, as the tracker does for sizes.

use std::collections::BTreeMap;

use super::counter_kind::CounterKind;
use super::event::{FunctionId, TextId};
use super::trace::MAX_COUNT;
use super::tracker::FinishedPass;

/// What one pass did to the bytes of one function's stack objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackChange {
    /// Before the pass.
    pub old: u64,
    /// After it.
    pub new: u64,
    /// The symbol of the inlined callee that brought most of them, if that is known.
    pub callee: Option<TextId>,
}

/// The stack objects of one module.
#[derive(Debug, Default)]
pub struct StackTracker {
    by_function: Vec<u64>,
    total: u64,
}

impl StackTracker {
    /// Takes each pass run in turn, and returns what it changed.
    pub fn apply(&mut self, finished: &FinishedPass) -> BTreeMap<FunctionId, StackChange> {
        let mut changes = BTreeMap::new();
        for counter in finished.counters_of(CounterKind::Stack) {
            if let (Some(function), Some(&bytes)) = (counter.function, counter.values.first()) {
                let new = (bytes.max(0) as u64).min(MAX_COUNT);
                let change = StackChange { old: self.bytes(function), new, callee: None };
                let change = changes.entry(function).or_insert(change);
                (change.new, change.callee) =
                    (new, change.callee.or(counter.keys.first().copied()));
            }
        }
        for gone in finished.changes.iter().filter(|change| !change.new.is_defined()) {
            let old = self.bytes(gone.function);
            changes.insert(gone.function, StackChange { old, new: 0, callee: None });
        }
        changes.retain(|_, change| change.old != change.new);
        for (function, change) in &changes {
            if self.by_function.len() <= function.index() {
                self.by_function.resize(function.index() + 1, 0);
            }
            self.by_function[function.index()] = change.new;
            self.total = self.total - change.old + change.new;
        }
        changes
    }

    /// A function's, after the last pass.
    pub fn bytes(&self, function: FunctionId) -> u64 {
        self.by_function.get(function.index()).copied().unwrap_or(0)
    }

    /// The sum over all functions.
    pub fn total(&self) -> u64 {
        self.total
    }
}
