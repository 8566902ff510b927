//! What one pass run did to one function, beyond its size.

use std::collections::BTreeMap;

use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::event::{Counter, FunctionId, PassRun, TextId};
use passdelta::engine::names::Names;
use passdelta::engine::tracker::{FinishedPass, FunctionChange};

use super::callee::Callee;
use crate::support::figures;

const OPCODES_NAMED: usize = 3;

/// Such as `call +23, add +22, br -2`: the opcodes that changed most. The baseline changes none.
pub fn opcode_changes(finished: &FinishedPass, change: &FunctionChange) -> String {
    if finished.is_baseline {
        return String::new();
    }
    let mut changes: BTreeMap<&str, i64> = BTreeMap::new();
    for (counts, sign) in [(&change.old, -1), (&change.new, 1)] {
        for &(opcode, count) in &counts.opcodes {
            *changes.entry(finished.names.opcode(opcode)).or_default() += sign * count as i64;
        }
    }
    let mut changes: Vec<_> = changes.into_iter().filter(|&(_, amount)| amount != 0).collect();
    changes.sort_by_key(|&(_, amount)| -amount.abs());
    let describe = |&(name, amount): &(&str, i64)| format!("{name} {}", figures::change(amount));
    changes.iter().take(OPCODES_NAMED).map(describe).collect::<Vec<_>>().join(", ")
}

/// Each caller, the symbol of a callee that was inlined into it, and the instructions that added.
pub fn inlined_callees(finished: &FinishedPass) -> impl Iterator<Item = (FunctionId, TextId, i64)> {
    let callees = finished.counters_of(CounterKind::InlinedCallee);
    callees.filter_map(|counter| {
        Some((counter.function?, *counter.keys.first()?, *counter.values.get(1)?))
    })
}

/// What a run was on: one function, all those of a call-graph cycle, or none for a whole module.
pub fn functions_of(run: &PassRun, counters: &[Counter], names: &Names) -> Vec<FunctionId> {
    let cycle = counters.iter().filter(|at| names.kind_of(at) == Some(CounterKind::Cycle));
    let ids = cycle.flat_map(|counter| &counter.values).filter_map(|&id| u32::try_from(id).ok());
    let ids: Vec<_> =
        ids.map(FunctionId).filter(|id| id.index() < names.functions().len()).collect();
    if ids.is_empty() { run.function.into_iter().collect() } else { ids }
}

#[inline]
pub fn cpu_time(finished: &FinishedPass) -> Option<u64> {
    let waits = finished.counters_of(CounterKind::Waited).filter_map(|at| at.values.first());
    Some(waits.fold(finished.run.duration?, |left, wait| left.saturating_sub(wait.unsigned_abs())))
}

pub fn callees_in(finished: &FinishedPass, function: FunctionId) -> Vec<Callee> {
    let mut sums: BTreeMap<TextId, i64> = BTreeMap::new();
    let inlined = inlined_callees(finished).filter(|&(caller, ..)| caller == function);
    for (_, callee, added) in inlined {
        let sum = sums.entry(callee).or_default();
        *sum = sum.saturating_add(added);
    }
    Callee::named(sums, finished.names)
}
