//! Turns absolute counts into changes and totals.
//!
//! Two things hold after every pass, because totals only ever move by the difference between a
//! function's cached counts and its new ones. Counts chain: a change's `old` is that function's
//! previous `new`. Counts sum: the totals equal the sum over all cached functions.
//!
//! Snapshots wait for their pass to end, so a trace that is cut off blames nothing by halves.

use std::mem;

use super::counter_kind::CounterKind;
use super::event::{Counter, Counts, Event, FunctionId, OpcodeId, PassRun};
use super::names::Names;

/// The size of a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Functions that have a body.
    pub functions: u64,
    /// Blocks in all of them.
    pub blocks: u64,
    /// Instructions in all of them.
    pub instructions: u64,
}

/// What one pass did to one function. The two sides differ, if only in their opcodes.
#[derive(Debug, PartialEq, Eq)]
pub struct FunctionChange {
    /// Which function.
    pub function: FunctionId,
    /// Before the pass.
    pub old: Counts,
    /// After it.
    pub new: Counts,
}

impl FunctionChange {
    /// Instructions added, less those removed.
    pub fn growth(&self) -> i64 {
        self.new.instructions as i64 - self.old.instructions as i64
    }
}

/// One finished pass run and all that it changed.
pub struct FinishedPass<'a> {
    /// The pass.
    pub run: PassRun,
    /// Whether this is the count taken before the first pass.
    pub is_baseline: bool,
    /// The module's size before the pass.
    pub old: Totals,
    /// The module's size after it.
    pub new: Totals,
    /// Each changed function once, in the producer's order.
    pub changes: &'a [FunctionChange],
    /// The pass's other measurements.
    pub counters: &'a [Counter],
    /// The module's texts.
    pub names: &'a Names,
    /// The module after the pass.
    pub tracker: &'a Tracker,
}

impl<'a> FinishedPass<'a> {
    /// The pass's counters of one kind.
    pub fn counters_of(&self, kind: CounterKind) -> impl Iterator<Item = &'a Counter> + use<'a> {
        let names = self.names;
        self.counters.iter().filter(move |counter| names.text(counter.name) == kind.name())
    }
}

/// How a module's events ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// They stopped without a word.
    #[default]
    CutOff,
    /// The compiler stopped inside this pass.
    Interrupted(PassRun),
    /// The pipeline finished.
    Finished,
}

#[derive(Debug, Default)]
struct CachedFunction {
    counts: Counts,
    /// Its position among the changes of the running pass.
    pending: Option<usize>,
}

/// The state of one module.
#[derive(Debug, Default)]
pub struct Tracker {
    names: Names,
    functions: Vec<CachedFunction>,
    totals: Totals,
    opcode_totals: Vec<u64>,
    changes: Vec<FunctionChange>,
    counters: Vec<Counter>,
    /// `changes` and `counters` still describe the last finished pass.
    holds_finished_pass: bool,
    has_baseline: bool,
    ending: Ending,
}

impl Tracker {
    /// Takes the next event, whose ids must be defined. At the end of a pass, says what it did.
    #[inline(always)]
    pub fn apply(&mut self, event: Event) -> Option<FinishedPass<'_>> {
        if mem::take(&mut self.holds_finished_pass) {
            self.changes.clear();
            self.counters.clear();
        }
        match event {
            Event::PassEnd(run) => return Some(self.finish_pass(run)),
            Event::Snapshot(function, counts) => self.stage(function, counts),
            Event::Deleted(function) => self.stage(function, Counts::default()),
            Event::Counter(counter) => self.counters.push(counter),
            Event::DefineFunction(symbol) => {
                self.names.symbols.push(symbol);
                self.functions.push(CachedFunction::default());
            }
            Event::DefineOpcode(name) => {
                self.names.opcodes.push(name);
                self.opcode_totals.push(0);
            }
            Event::DefinePass(name) => self.names.passes.push(name),
            Event::DefineText(text) => self.names.texts.push(text),
            Event::ReadableName(function, name) => {
                self.names.readable.insert(function, name);
            }
            Event::Interrupted(run) => self.ending = Ending::Interrupted(run),
            Event::ModuleEnd => self.ending = Ending::Finished,
        }
        None
    }

    fn stage(&mut self, function: FunctionId, mut new: Counts) {
        new.opcodes.sort_unstable();
        let pending = &mut self.functions[function.index()].pending;
        match *pending {
            Some(position) => self.changes[position].new = new,
            None => {
                *pending = Some(self.changes.len());
                let old = Counts::default();
                self.changes.push(FunctionChange { function, old, new });
            }
        }
    }

    #[inline(always)]
    fn finish_pass(&mut self, run: PassRun) -> FinishedPass<'_> {
        let old = self.totals;
        if !self.changes.is_empty() {
            self.commit_changes();
        }
        self.holds_finished_pass = true;
        FinishedPass {
            run,
            is_baseline: !mem::replace(&mut self.has_baseline, true),
            old,
            new: self.totals,
            changes: &self.changes,
            counters: &self.counters,
            names: &self.names,
            tracker: self,
        }
    }

    fn commit_changes(&mut self) {
        self.changes.retain_mut(|change| {
            let cached = &mut self.functions[change.function.index()];
            cached.pending = None;
            if cached.counts == change.new {
                return false;
            }
            change.old = mem::replace(&mut cached.counts, change.new.clone());
            let FunctionChange { old, new, .. } = &*change;
            let totals = &mut self.totals;
            totals.functions -= u64::from(old.is_defined());
            totals.functions += u64::from(new.is_defined());
            totals.blocks = totals.blocks - old.blocks + new.blocks;
            totals.instructions = totals.instructions - old.instructions + new.instructions;
            for &(opcode, count) in &old.opcodes {
                self.opcode_totals[opcode.index()] -= count;
            }
            for &(opcode, count) in &new.opcodes {
                self.opcode_totals[opcode.index()] += count;
            }
            true
        });
    }

    /// The module's texts.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The module's size after the last finished pass.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// A function's size after the last finished pass.
    pub fn counts(&self, function: FunctionId) -> &Counts {
        &self.functions[function.index()].counts
    }

    /// How many of the module's instructions have this opcode.
    pub fn opcode_total(&self, opcode: OpcodeId) -> u64 {
        self.opcode_totals[opcode.index()]
    }

    /// How the events ended.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// The counters that describe the finished module rather than a pass.
    pub fn closing_counters(&self) -> &[Counter] {
        if self.ending == Ending::Finished { self.pending_counters() } else { &[] }
    }

    /// The counters since the last finished pass.
    pub fn pending_counters(&self) -> &[Counter] {
        if self.holds_finished_pass { &[] } else { &self.counters }
    }
}
