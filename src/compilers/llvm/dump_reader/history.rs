//! One module's pass runs, held until its end: a later dump can show what an earlier pass did.

use std::{io, mem};

use hashbrown::{HashMap, HashSet};
use passdelta::engine::event::{Counts, Event, INPUT, UNATTRIBUTED};
use passdelta::engine::trace::bytes_as_text;

use super::ir::Size;
use super::names::{Names, Symbol};
use super::passes::Role;
use crate::recording::TraceInProgress;

/// A position among a module's runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    index: usize,
    pub role: Role,
}

pub const BASELINE: RunId = RunId(0);

pub struct Run {
    pub pass: Pass,
    pub function: Option<Symbol>,
    /// Whether the log showed the run's unit just before the run.
    pub is_bracketed: bool,
    /// The new size of each function that the run changed. A size of zero is a deletion.
    changes: Vec<(Symbol, Size)>,
}

pub struct History {
    pub runs: Vec<Run>,
    pub unattributed: Pass,
    passes: Names,
    roles: Vec<Role>,
    change_bytes: usize,
}

impl History {
    pub fn new() -> Self {
        let mut passes = Names::default();
        let [input, unattributed] = [INPUT, UNATTRIBUTED]
            .map(|name| Pass { index: passes.intern(name.as_bytes()), role: Role::Ordinary });
        let roles = vec![Role::Ordinary; passes.count()];
        let mut history = Self { runs: Vec::new(), unattributed, passes, roles, change_bytes: 0 };
        history.add_run(input, None);
        history
    }

    pub fn pass(&mut self, name: &[u8]) -> Pass {
        let index = self.passes.intern(name);
        if index == self.roles.len() {
            self.roles.push(Role::of(name));
        }
        Pass { index, role: self.roles[index] }
    }

    pub fn has_seen(&self, pass: &str) -> bool {
        self.passes.find(pass.as_bytes()).is_some()
    }

    pub fn has_ended(&self, pass: &str) -> bool {
        let index = self.passes.find(pass.as_bytes());
        index.is_some_and(|index| self.runs.iter().any(|run| run.pass.index == index))
    }

    /// How many passes have been seen, without the two entries that stand for no real pass.
    pub fn distinct_passes(&self) -> usize {
        self.passes.count() - 2
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&*self.runs) + self.change_bytes + self.passes.held_bytes()
    }

    /// The id that the next run will get.
    pub fn next(&self) -> RunId {
        RunId(self.runs.len())
    }

    pub fn add_run(&mut self, pass: Pass, function: Option<Symbol>) -> RunId {
        self.runs.push(Run { pass, function, is_bracketed: false, changes: Vec::new() });
        RunId(self.runs.len() - 1)
    }

    pub fn pass_of(&self, run: RunId) -> Pass {
        self.runs[run.0].pass
    }

    pub fn add_change(&mut self, run: RunId, function: Symbol, size: Size) {
        let changes = &mut self.runs[run.0].changes;
        self.change_bytes += size_of::<(Symbol, Size)>() + size_of_val(&*size.opcodes);
        changes.reserve_exact(usize::from(changes.is_empty()));
        changes.push((function, size));
    }

    /// Marks the changes of each doubtful run since `from` as unattributed.
    pub fn mark_unattributed(&mut self, from: RunId, is_doubtful: impl Fn(&Run) -> bool) {
        for run in self.runs.iter_mut().skip(from.0.max(1)) {
            if !run.changes.is_empty() && is_doubtful(run) {
                run.pass = self.unattributed;
            }
        }
    }

    /// Marks each function's first change in the call-graph walk as unattributed, unless it plainly
    /// is inlining. This is for a log that hides the passes on a function's callees, which may have
    /// rewritten its calls.
    pub fn mark_first_changes_in_walk_unattributed(&mut self) {
        let mut calls = HashMap::new();
        let mut is_unseen = HashMap::new();
        for run in &mut self.runs {
            let is_inliner = run.pass.role == Role::Inliner;
            if let Some(function) = run.function.filter(|_| is_inliner) {
                is_unseen.entry(function).or_insert(true);
            }
            for (function, size) in &run.changes {
                let old_calls = calls.insert(*function, size.calls()).unwrap_or(0);
                let is_first = is_unseen.get_mut(function).is_some_and(mem::take);
                let has_inlined = is_inliner && old_calls != size.calls();
                if is_first && old_calls > 0 && !has_inlined && !run.is_bracketed {
                    run.pass = self.unattributed;
                }
            }
        }
    }

    pub fn keep_functions(&mut self, is_kept: impl Fn(Symbol) -> bool) {
        for run in &mut self.runs {
            run.changes.retain(|(function, _)| is_kept(*function));
            run.function = run.function.filter(|&function| is_kept(function));
        }
    }

    /// The functions of the baseline that a pass changed and left in place.
    pub fn resized_inputs(&self) -> impl Iterator<Item = Symbol> {
        let inputs: HashSet<_> = self.runs[0].changes.iter().map(|change| change.0).collect();
        let changes = self.runs[1..].iter().flat_map(|run| &run.changes);
        let resized = changes.filter(|(_, size)| size.blocks > 0).map(|change| change.0);
        resized.filter(move |function| inputs.contains(function))
    }

    pub fn has_unattributed(&self) -> bool {
        self.runs.iter().any(|run| run.pass == self.unattributed && !run.changes.is_empty())
    }

    pub fn pass_name(&self, pass: Pass) -> String {
        bytes_as_text(self.passes.get(pass.index))
    }

    /// Writes every finished run.
    pub fn write(
        &self,
        out: &mut TraceInProgress,
        symbols: &Names,
        opcodes: &Names,
    ) -> io::Result<()> {
        let mut function_ids = vec![None; symbols.count()];
        let mut function_id = |out: &mut TraceInProgress, symbol: Symbol| {
            let id = match function_ids[symbol.0] {
                Some(id) => id,
                None => out.function(&bytes_as_text(symbols.get(symbol.0)))?,
            };
            io::Result::Ok(*function_ids[symbol.0].insert(id))
        };
        let texts = |names: &Names| -> Vec<_> {
            (0..names.count()).map(|index| bytes_as_text(names.get(index))).collect()
        };
        let (passes, opcodes) = (texts(&self.passes), texts(opcodes));
        for run in &self.runs {
            // As with the probe, a container is a pass run only if it changed something itself.
            let is_notional = run.pass.role.is_container() || run.pass == self.unattributed;
            if is_notional && run.changes.is_empty() {
                continue;
            }
            for (symbol, size) in &run.changes {
                let function = function_id(out, *symbol)?;
                if size.blocks == 0 {
                    out.emit(Event::Deleted(function))?;
                    continue;
                }
                let by_opcode = size.opcodes.iter().map(|&(opcode, count)| {
                    Ok((out.opcode(&opcodes[usize::from(opcode)])?, count.into()))
                });
                let opcodes = by_opcode.collect::<io::Result<_>>()?;
                let (blocks, instructions) = (size.blocks.into(), size.instructions.into());
                out.snapshot(function, Counts { blocks, instructions, opcodes })?;
            }
            let mut ended = out.run("", &passes[run.pass.index])?;
            ended.function = run.function.map(|symbol| function_id(out, symbol)).transpose()?;
            out.emit(Event::PassEnd(ended))?;
        }
        Ok(())
    }
}
