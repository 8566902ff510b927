//! What each pass did, with the counters that its author named.

use std::collections::BTreeMap;

use super::sums::Sums;
use super::table::{Cell, Layout};
use crate::engine::event::{FunctionId, PassId};
use crate::engine::flow::Flow;
use crate::engine::names::Names;
use crate::engine::tracker::FinishedPass;

pub(super) const LAYOUT: Layout = Layout {
    name: "passes",
    title: "Passes",
    columns: &["count", "pass", "description", "unit"],
    columns_in_text: 3,
    limit_in_text: None,
};

const SUMS: [&str; 4] = [
    "Number of runs",
    "Number of runs that changed something",
    "Number of instructions added",
    "Number of instructions removed",
];
const LARGEST: &str = "Instructions in the largest function seen";

/// A pass, the line's place among those of the pass, and its description.
type Line = (String, usize, String);
/// The place of all named counters, which follow the built-in lines.
const NAMED: usize = SUMS.len() + 1;

#[derive(Debug, Default)]
pub(super) struct Passes {
    sums: Sums<Line, 1>,
    maxima: BTreeMap<Line, i64>,
}

impl Passes {
    pub(super) fn add_to_sum(&mut self, pass: String, description: String, value: i64) {
        self.sums.add((pass, NAMED, description), &[value]);
    }

    pub(super) fn raise_maximum(&mut self, pass: String, description: String, value: i64) {
        self.raise((pass, NAMED, description), value);
    }

    fn raise(&mut self, line: Line, value: i64) {
        self.maxima.entry(line).and_modify(|known| *known = value.max(*known)).or_insert(value);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.sums.merge(other.sums);
        other.maxima.into_iter().for_each(|(line, value)| self.raise(line, value));
    }

    pub(super) fn rows(&self) -> Vec<Vec<Cell>> {
        let maxima = self.maxima.iter().map(|(line, &value)| (line, [Some(value)]));
        let mut lines: Vec<_> = self.sums.iter().chain(maxima).collect();
        lines.sort();
        let row = |((pass, _, description), [count]): (&Line, [Option<i64>; 1])| {
            vec![count.into(), pass.into(), description.into()]
        };
        lines.into_iter().map(row).collect()
    }
}

#[derive(Clone, Default)]
struct Figures {
    /// In the order of [`SUMS`].
    sums: [i64; 4],
    largest: u64,
}

/// Measures the passes of one module by their ids.
#[derive(Default)]
pub(super) struct PassMeter {
    by_pass: Vec<Figures>,
    /// How many selected functions have each size, so that a module pass finds the largest at once.
    sizes: BTreeMap<u64, usize>,
}

impl PassMeter {
    pub(super) fn add_pass(
        &mut self,
        finished: &FinishedPass,
        mut selects: impl FnMut(FunctionId) -> bool,
    ) {
        let mut largest = None;
        let selected = finished.changes.iter().filter(|change| selects(change.function));
        let flow = Flow::of(selected.inspect(|change| {
            let (old, new) = (change.old.instructions, change.new.instructions);
            self.resize(old, new);
            largest = largest.max(Some(old.max(new)));
        }));
        let (has_changed, added, removed) =
            (largest.is_some(), flow.added as i64, flow.removed as i64);
        let seen = match finished.run.function {
            Some(function) => {
                selects(function).then(|| finished.tracker.counts(function).instructions)
            }
            None => self.sizes.keys().next_back().copied(),
        };
        // A pass that saw no selected function does not count.
        let Some(largest) = largest.max(seen).filter(|_| !finished.is_baseline) else { return };
        let pass = finished.run.pass.index();
        if self.by_pass.len() <= pass {
            self.by_pass.resize(pass + 1, Figures::default());
        }
        let figures = &mut self.by_pass[pass];
        figures.largest = figures.largest.max(largest);
        for (sum, more) in figures.sums.iter_mut().zip([1, has_changed.into(), added, removed]) {
            *sum = sum.saturating_add(more);
        }
    }

    fn resize(&mut self, old: u64, new: u64) {
        match self.sizes.get_mut(&old) {
            Some(1) => drop(self.sizes.remove(&old)),
            Some(functions) => *functions -= 1,
            None => {}
        }
        if new > 0 {
            *self.sizes.entry(new).or_default() += 1;
        }
    }

    /// Lines whose count is zero are left out.
    pub(super) fn finish(self, names: &Names, passes: &mut Passes) {
        for (index, Figures { sums, largest }) in self.by_pass.into_iter().enumerate() {
            let pass = names.pass(PassId(index as u32));
            for (place, sum) in sums.into_iter().enumerate().filter(|&(_, sum)| sum > 0) {
                passes.sums.add((pass.to_owned(), place, SUMS[place].to_owned()), &[sum]);
            }
            if largest > 0 {
                passes.raise((pass.to_owned(), SUMS.len(), LARGEST.to_owned()), largest as i64);
            }
        }
    }
}
