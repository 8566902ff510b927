//! Turns the runs of one module into events.
//!
//! Sizes come from history rows alone. Every row also travels as a counter, for `--swift-compat`.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::event::{Counts, Event, FunctionId, INPUT, UNATTRIBUTED};
use passdelta::engine::rows::swift::{self, unwrapped};

use super::names::ReadableNames;
use super::row::Position;
use super::runs::{Entry, History, Run};
use crate::recording::TraceInProgress;

pub struct ModuleWriter<'a> {
    out: TraceInProgress,
    readable: &'a ReadableNames,
    is_filtered: bool,
    /// The size of each function, by id, to tell what a recount found.
    sizes: Vec<Counts>,
    /// Swift's running totals of created and deleted instructions.
    churn: BTreeMap<CounterKind, u64>,
    /// The place and stage of the last run.
    last: Option<(Position, String)>,
}

impl<'a> ModuleWriter<'a> {
    pub fn new(out: TraceInProgress, readable: &'a ReadableNames, is_filtered: bool) -> Self {
        Self { out, readable, is_filtered, sizes: Vec::new(), churn: BTreeMap::new(), last: None }
    }

    pub fn add(&mut self, run: &Run) -> io::Result<()> {
        let is_recount = run.is_recount();
        if self.last.is_none() {
            self.baseline(run)?;
        } else if is_recount && self.recount(run)? {
            // The change may come from this pass, or from anything between two pass managers.
            let unattributed = self.out.run(&run.stage, UNATTRIBUTED)?;
            self.out.emit(Event::PassEnd(unattributed))?;
        }
        let mut function = None;
        if !is_recount {
            function = self.subject(run)?;
            for history in run.histories() {
                self.snapshot(history)?;
            }
        }
        self.report_churn(run)?;
        self.carry_rows(run, is_recount)?;

        let mut ended = self.out.run(&run.stage, &run.transform)?;
        ended.number += self.silent_runs_before(run.position);
        // A subpass's time is part of its pass's.
        ended.duration = run.position.subpass.is_none().then(|| unwrapped(run.duration));
        ended.memory = memory(run);
        ended.function = function;
        self.last = Some((run.position, run.stage.clone()));
        self.out.emit(Event::PassEnd(ended))
    }

    /// The function that a pass ran on. Swift does not say, so this is the one function that the
    /// pass touched, if there is only one.
    fn subject(&mut self, run: &Run) -> io::Result<Option<FunctionId>> {
        let mut touched = BTreeSet::new();
        for history in run.histories() {
            let function = self.function(&history.symbol)?;
            touched.extend(self.sizes[function.index()].is_defined().then_some(function));
        }
        Ok(touched.pop_first().filter(|_| touched.is_empty()))
    }

    /// How many runs before `position` wrote nothing. Swift writes nothing for a run that changes
    /// nothing, and numbers runs from 0 in each pass manager.
    fn silent_runs_before(&self, position: Position) -> u64 {
        match self.last {
            Some((last, _)) if last.number <= position.number => {
                (position.number - last.number).saturating_sub(1)
            }
            _ => position.number,
        }
    }

    /// Swift first counts after its first pass, so that pass's changes are part of the input.
    fn baseline(&mut self, first: &Run) -> io::Result<()> {
        let keys: &[&str] = if self.is_filtered { &[swift::FILTERED] } else { &[] };
        self.out.counter(CounterKind::SwiftSource, None, keys, &[])?;
        let mut baseline = self.out.run(&first.stage, INPUT)?;
        if first.is_recount() {
            self.recount(first)?;
            self.report_churn(first)?;
            baseline.memory = memory(first);
        }
        self.out.emit(Event::PassEnd(baseline))
    }

    /// Takes a run that lists every function. Returns whether that differs from what was known.
    fn recount(&mut self, run: &Run) -> io::Result<bool> {
        let mut differs = false;
        let defined = (0..).zip(&self.sizes).filter(|(_, size)| size.is_defined());
        let mut unlisted: BTreeSet<_> = defined.map(|(id, _)| FunctionId(id)).collect();
        for history in run.histories() {
            unlisted.remove(&self.function(&history.symbol)?);
            differs |= self.snapshot(history)?;
        }
        for function in unlisted {
            self.sizes[function.index()] = Counts::default();
            self.out.emit(Event::Deleted(function))?;
            differs = true;
        }
        Ok(differs)
    }

    /// Emits a function's size if it has changed, and returns whether it has.
    fn snapshot(&mut self, history: &History) -> io::Result<bool> {
        let function = self.function(&history.symbol)?;
        let opcodes = history.opcodes().filter(|&(_, count)| count > 0);
        let opcodes = opcodes.map(|(name, count)| Ok((self.out.opcode(name)?, count)));
        let counts = Counts {
            blocks: history.blocks(),
            instructions: history.instructions(),
            opcodes: opcodes.collect::<io::Result<_>>()?,
        };
        if self.sizes[function.index()] == counts {
            return Ok(false);
        }
        self.sizes[function.index()].clone_from(&counts);
        self.out.snapshot(function, counts).map(|()| true)
    }

    fn function(&mut self, symbol: &str) -> io::Result<FunctionId> {
        let function = self.out.function(symbol)?;
        if function.index() == self.sizes.len() {
            self.sizes.push(Counts::default());
            if let Some(name) = self.readable.get(symbol) {
                self.out.emit(Event::ReadableName(function, name.clone()))?;
            }
        }
        Ok(function)
    }

    fn report_churn(&mut self, run: &Run) -> io::Result<()> {
        for kind in [CounterKind::CreatedInstructions, CounterKind::DeletedInstructions] {
            let Some((_, total)) = run.module_change(kind.name()) else { continue };
            let total = unwrapped(total);
            if let more @ 1.. = total.saturating_sub(self.churn.insert(kind, total).unwrap_or(0)) {
                self.out.counter(kind, None, &[], &[more as i64])?;
            }
        }
        Ok(())
    }

    fn carry_rows(&mut self, run: &Run, is_recount: bool) -> io::Result<()> {
        let mut values = vec![run.position.number as i64, run.duration];
        values.extend(run.position.subpass.map(|number| number as i64));
        let keys: &[&str] = if is_recount { &[swift::RECOUNT] } else { &[] };
        self.out.counter(CounterKind::SwiftRun, None, keys, &values)?;
        for entry in &run.entries {
            match entry {
                Entry::History(History { symbol, counts }) => {
                    let function = Some(self.function(symbol)?);
                    let counts = counts.iter().map(|(name, count)| (name.as_str(), *count));
                    let (keys, values): (Vec<_>, Vec<_>) = counts.unzip();
                    self.out.counter(CounterKind::SwiftHistory, function, &keys, &values)?;
                }
                Entry::Change { symbol, counter, old, new } => {
                    let function =
                        symbol.as_ref().map(|symbol| self.function(symbol)).transpose()?;
                    self.out.counter(
                        CounterKind::SwiftChange,
                        function,
                        &[counter],
                        &[*old, *new],
                    )?;
                }
                Entry::Variables { symbol, kind, count } => {
                    let function = Some(self.function(symbol)?);
                    self.out.counter(*kind, function, &[], &[*count])?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self, ending: Ending) -> io::Result<()> {
        match (ending, self.last.take()) {
            (Ending::Finished, _) => self.out.emit(Event::ModuleEnd)?,
            (Ending::Killed, Some((_, stage))) => {
                let unknown = self.out.run(&stage, UNATTRIBUTED)?;
                self.out.emit(Event::Interrupted(unknown))?;
            }
            _ => {}
        }
        self.out.finish()
    }
}

#[derive(Clone, Copy)]
pub enum Ending {
    Finished,
    /// The file stops early, for a reason that is not known.
    Torn,
    /// The compiler died. Swift does not say in which pass.
    Killed,
}

fn memory(run: &Run) -> Option<u64> {
    run.module_change("memory").map(|(_, new)| unwrapped(new))
}
