//! Sizes, and what passes did to them.

use foldhash::HashMap;
use passdelta::engine::flow::Flow;

use super::growth::Name;
use crate::support::figures;

/// Instructions.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Size {
    pub start: u64,
    pub peak: u64,
    pub end: u64,
}

impl Size {
    pub fn growth(self) -> i64 {
        figures::difference(self.start, self.end)
    }

    pub fn add(&mut self, other: Self) {
        self.start = self.start.saturating_add(other.start);
        self.peak = self.peak.saturating_add(other.peak);
        self.end = self.end.saturating_add(other.end);
    }
}

/// Adds nanoseconds that may not have been measured.
#[inline]
pub fn add_time(sum: &mut Option<u64>, more: Option<u64>) {
    if let Some(more) = more {
        *sum = Some(sum.unwrap_or(0).saturating_add(more));
    }
}

/// What some pass runs did.
#[derive(Clone, Copy, Default)]
pub struct PassTotals {
    pub runs: u64,
    /// Runs that changed no count of blocks, instructions or opcodes.
    pub idle_runs: u64,
    pub flow: Flow,
    /// Wall time, which only the released fields called `duration` still give.
    pub wall: Option<u64>,
    pub cpu: Option<u64>,
    /// The scaffolding that they removed, less that of their own which others removed.
    pub undone: i64,
}

impl PassTotals {
    /// What a linker did between the end of one pipeline and the start of the next, if anything.
    pub fn of_linking(end: u64, start: u64) -> Option<Self> {
        let flow =
            Flow { added: start.saturating_sub(end), removed: end.saturating_sub(start), moved: 0 };
        (start != end).then(|| Self { flow, ..Self::default() })
    }

    pub fn net(&self) -> i64 {
        figures::difference(self.flow.removed, self.flow.added)
    }

    /// Rounded down, so that 100% means that no run changed anything.
    pub fn idle_percent(&self) -> Option<u64> {
        (100 * self.idle_runs).checked_div(self.runs)
    }

    pub fn lasting(&self) -> i64 {
        self.net().saturating_add(self.undone)
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.undone = self.undone.saturating_add(other.undone);
        self.runs += other.runs;
        self.idle_runs += other.idle_runs;
        self.flow.added = self.flow.added.saturating_add(other.flow.added);
        self.flow.removed = self.flow.removed.saturating_add(other.flow.removed);
        self.flow.moved = self.flow.moved.saturating_add(other.flow.moved);
        add_time(&mut self.wall, other.wall);
        add_time(&mut self.cpu, other.cpu);
    }
}

/// Totals by name, in the order of first appearance.
#[derive(Default)]
pub struct TotalsByName {
    positions: HashMap<Name, usize>,
    pub entries: Vec<(Name, PassTotals)>,
}

impl TotalsByName {
    pub fn add(&mut self, name: &Name, totals: &PassTotals) {
        let position = *self.positions.entry(name.clone()).or_insert(self.entries.len());
        if position == self.entries.len() {
            self.entries.push((name.clone(), PassTotals::default()));
        }
        self.entries[position].1.add(totals);
    }
}
