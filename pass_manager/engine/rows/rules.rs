//! Decides which rows the tracker's changes give.

use std::collections::BTreeMap;

use super::options::{Opcodes, RowOptions};
use super::row::{Row, RowKind};
use super::selection::Selection;
use super::swift::{self, Source};
use super::thresholds::{Measure, Metric, OPCODE_PREFIX};
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::{FunctionId, OpcodeId};
use crate::engine::names::{Demangler, Names};
use crate::engine::stack::StackTracker;
use crate::engine::tracker::{FinishedPass, FunctionChange};

/// The options, and what one module has shown so far.
pub(super) struct Rules {
    pub(super) options: RowOptions,
    selection: Selection,
    pub(super) source: Source,
    /// By opcode: `inst_<opcode>` if it was chosen.
    opcode_counters: Vec<Option<String>>,
    stack: StackTracker,
    memory: Option<u64>,
    created: u64,
    deleted: u64,
}

impl Rules {
    pub(super) fn new(options: RowOptions, demangler: Demangler) -> Self {
        Self {
            selection: Selection::new(options.filter.clone(), demangler),
            options,
            source: Source::Other,
            opcode_counters: Vec::new(),
            stack: StackTracker::default(),
            memory: None,
            created: 0,
            deleted: 0,
        }
    }

    /// The rows of the functions, and then those of the module unless only Swift has them.
    pub(super) fn tracked_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        self.learn_opcodes(finished.names);
        let mut lost = self.lost_variables(finished);
        for change in finished.changes {
            self.function_rows(finished, change, write);
            // In Swift's syntax they are part of the function's group.
            if self.options.swift_compat {
                self.lost_variable_rows(finished, lost.remove_entry(&change.function), write);
            }
        }
        self.lost_variable_rows(finished, lost, write);
        if self.options.modules && self.source != Source::FilteredSwift {
            self.module_rows(finished, write);
        }
        if self.options.stack {
            self.stack_rows(finished, write);
        }
    }

    fn stack_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        let old_total = self.stack.total();
        for (function, change) in self.stack.apply(finished) {
            let measure = (Metric::Stack, change.old, change.new);
            if self.has_history(finished.names, function) {
                write(&self.row(finished, RowKind::FunctionHistory, Some(function), measure));
            }
            if !finished.is_baseline
                && self.options.exceeds_function_threshold(measure)
                && self.is_selected(finished.names, function)
            {
                write(&self.row(finished, RowKind::Function, Some(function), measure));
            }
        }
        let measure = (Metric::Stack, old_total, self.stack.total());
        if self.options.exceeds_module_threshold(measure) {
            write(&self.row(finished, RowKind::Module, None, measure));
        }
    }

    fn learn_opcodes(&mut self, names: &Names) {
        for opcode in &names.opcodes()[self.opcode_counters.len()..] {
            let chosen = self.options.opcodes.includes(opcode);
            self.opcode_counters.push(chosen.then(|| format!("{OPCODE_PREFIX}{opcode}")));
        }
    }

    pub(super) fn is_selected(&mut self, names: &Names, function: FunctionId) -> bool {
        // Swift looks for a substring in the symbol alone.
        let is_by_swift = self.options.swift_compat && self.source != Source::Other;
        let filter = &self.options.filter;
        let part = filter.substring.as_ref().filter(|_| is_by_swift && filter.exact.is_none());
        self.selection.look_up(names, function).1
            && part.is_none_or(|part| names.symbol(function).contains(part))
    }

    pub(super) fn has_history(&mut self, names: &Names, function: FunctionId) -> bool {
        let ignores_filter = self.options.swift_compat && self.options.dump_all;
        self.options.history && (self.is_selected(names, function) || ignores_filter)
    }

    pub(super) fn row<'a>(
        &'a self,
        finished: &FinishedPass<'a>,
        kind: RowKind,
        function: Option<FunctionId>,
        (metric, old, new): Measure<'a>,
    ) -> Row<'a> {
        Row {
            kind,
            counter: metric.name(),
            stage: finished.names.text(finished.run.stage),
            transform: finished.names.pass(finished.run.pass),
            run: finished.run,
            subpass: None,
            old,
            new,
            symbol: function.map_or("", |id| finished.names.symbol(id)),
            name: function.and_then(|id| self.selection.known_name(id)).unwrap_or_default(),
        }
    }

    /// The chosen opcodes of these functions, before and after, in order of their names.
    fn opcode_measures(&self, changes: &[FunctionChange]) -> BTreeMap<&str, (OpcodeId, u64, u64)> {
        let mut measures = BTreeMap::new();
        if self.options.opcodes == Opcodes::None {
            return measures;
        }
        for change in changes {
            let old = change.old.opcodes.iter().map(|&(id, count)| (id, count, 0));
            let new = change.new.opcodes.iter().map(|&(id, count)| (id, 0, count));
            for (opcode, old, new) in old.chain(new) {
                if let Some(counter) = &self.opcode_counters[opcode.index()] {
                    let sums = measures.entry(counter.as_str()).or_insert((opcode, 0, 0));
                    sums.1 += old;
                    sums.2 += new;
                }
            }
        }
        measures
    }

    fn function_rows(
        &mut self,
        finished: &FinishedPass,
        change: &FunctionChange,
        write: &mut dyn FnMut(&Row),
    ) {
        let blocks = (Metric::Blocks, change.old.blocks, change.new.blocks);
        let instructions = (Metric::Instructions, change.old.instructions, change.new.instructions);
        let function = Some(change.function);
        if self.has_history(finished.names, change.function) {
            let is_swift = self.options.swift_compat;
            let mut measures = vec![blocks, instructions];
            let opcodes = self.opcode_measures(std::slice::from_ref(change)).into_iter();
            let opcodes = opcodes.map(|(name, (_, old, new))| (Metric::Opcode(name), old, new));
            measures.extend(opcodes.filter(|&(_, _, new)| new > 0 || !is_swift));
            if is_swift || measures.iter().any(|(_, old, new)| old != new) {
                for measure in measures {
                    write(&self.row(finished, RowKind::FunctionHistory, function, measure));
                }
            }
        }
        for measure in [blocks, instructions] {
            if !finished.is_baseline
                && self.options.exceeds_function_threshold(measure)
                && self.is_selected(finished.names, change.function)
            {
                write(&self.row(finished, RowKind::Function, function, measure));
            }
        }
    }

    fn lost_variables(
        &self,
        finished: &FinishedPass,
    ) -> BTreeMap<FunctionId, Vec<Measure<'static>>> {
        let mut lost = BTreeMap::<_, Vec<_>>::new();
        for kind in CounterKind::VARIABLES.into_iter().filter(|_| self.options.lost_variables) {
            for (function, count) in sums_by_function(finished, kind) {
                if let Some(function) = function {
                    lost.entry(function).or_default().push((Metric::Other(kind.name()), 0, count));
                }
            }
        }
        lost
    }

    fn lost_variable_rows(
        &mut self,
        finished: &FinishedPass,
        lost: impl IntoIterator<Item = (FunctionId, Vec<Measure<'static>>)>,
        write: &mut dyn FnMut(&Row),
    ) {
        for (function, measures) in lost {
            if self.is_selected(finished.names, function) {
                for measure in measures {
                    write(&self.row(finished, RowKind::Function, Some(function), measure));
                }
            }
        }
    }

    fn module_rows(&mut self, finished: &FinishedPass, write: &mut dyn FnMut(&Row)) {
        let RowOptions { dump_all, swift_compat, .. } = self.options;
        let (old, new) = (finished.old, finished.new);
        let sizes = [
            (Metric::Blocks, old.blocks, new.blocks),
            (Metric::Instructions, old.instructions, new.instructions),
            (Metric::Functions, old.functions, new.functions),
        ];
        let memory = finished.run.memory.and_then(|new| {
            let sampled = self.memory.replace(new).or(finished.is_baseline.then_some(0));
            Some((Metric::Memory, swift::memory_before(finished).or(sampled)?, new))
        });
        let large = sizes
            .into_iter()
            .chain(memory)
            .filter(|&measure| self.options.exceeds_module_threshold(measure));
        let mut measures: Vec<Measure> = large.collect();
        if dump_all {
            for (kind, total) in [
                (CounterKind::CreatedInstructions, &mut self.created),
                (CounterKind::DeletedInstructions, &mut self.deleted),
            ] {
                if let Some(&more) = sums_by_function(finished, kind).get(&None) {
                    let old = std::mem::replace(total, total.saturating_add(more).min(MAX_SUM));
                    measures.push((Metric::Other(kind.name()), old, *total));
                }
            }
        }
        if dump_all || swift_compat || !finished.is_baseline {
            for (name, (opcode, before, after)) in self.opcode_measures(finished.changes) {
                if before != after {
                    let total = finished.tracker.opcode_total(opcode);
                    measures.push((Metric::Opcode(name), total + before - after, total));
                }
            }
        }
        for measure in measures {
            write(&self.row(finished, RowKind::Module, None, measure));
        }
    }
}

/// Keeps [`Row::change`] in range whatever a trace holds.
const MAX_SUM: u64 = i64::MAX as u64;

/// The positive first values of a pass run's counters of one kind, added up.
fn sums_by_function(
    finished: &FinishedPass,
    kind: CounterKind,
) -> BTreeMap<Option<FunctionId>, u64> {
    let mut sums = BTreeMap::new();
    for counter in finished.counters_of(kind) {
        if let Some(&value @ 1..) = counter.values.first() {
            let sum: &mut u64 = sums.entry(counter.function).or_default();
            *sum = (*sum + value as u64).min(MAX_SUM);
        }
    }
    sums
}
