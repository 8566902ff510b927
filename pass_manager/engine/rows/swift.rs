//! Swift's own rows, as a trace carries them beside its snapshots.
//!
//! Swift restarts its pass numbers, lists a function more than once in a pass, and counts a
//! re-added function twice. None of that can come out of the tracker, so `--swift-compat` picks
//! its rows from these counters instead. So does a file that lacks the rows to make totals from.

use super::thresholds::{Measure, Metric};
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::Counter;
use crate::engine::tracker::FinishedPass;

/// The key of [`CounterKind::SwiftSource`] if the snapshots do not add up to the module.
pub const FILTERED: &str = "filtered";
/// The key of [`CounterKind::SwiftRun`] for a pass manager's first pass, after which Swift counts
/// everything from 0.
pub const RECOUNT: &str = "recount";

/// A fact: Swift was told to count only some opcodes.
pub const SOME_OPCODES: &str = "swift_some_opcodes";
/// A fact: every history row is there, but a name filter dropped other function rows.
pub const SOME_FUNCTIONS: &str = "swift_some_functions";

/// Who counted a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Other,
    Swift,
    FilteredSwift,
}

impl Source {
    pub(super) fn of(baseline: &FinishedPass) -> Self {
        match baseline.counters_of(CounterKind::SwiftSource).next() {
            None => Self::Other,
            Some(source) if source.keys.is_empty() => Self::Swift,
            Some(_) => Self::FilteredSwift,
        }
    }
}

/// Figures that Swift wrapped to a negative number keep their bits.
pub(super) fn change<'a>(finished: &FinishedPass<'a>, counter: &Counter) -> Option<Measure<'a>> {
    let (&[name], &[old, new]) = (&counter.keys[..], &counter.values[..]) else { return None };
    Some((Metric::named(finished.names.text(name)), old as u64, new as u64))
}

/// The least that a figure can have been before Swift cut it to 32 signed bits.
pub fn unwrapped(figure: i64) -> u64 {
    u64::try_from(figure).unwrap_or(u64::from(figure as u32))
}

/// Swift samples memory after every pass, but writes only the larger changes.
pub(super) fn memory_before(finished: &FinishedPass) -> Option<u64> {
    let mut changes = finished
        .counters_of(CounterKind::SwiftChange)
        .filter_map(|counter| change(finished, counter));
    let (_, old, _) = changes.find(|&(metric, old, _)| metric == Metric::Memory && old != 0)?;
    Some(unwrapped(old as i64))
}
