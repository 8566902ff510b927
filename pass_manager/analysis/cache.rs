//! Each function's last counts, and the recounts that keep them true.
//!
//! After every pass, the cache has one entry for each function of the IR, and no two entries share
//! a symbol. Symbols are given up before any is claimed, so a function that is replaced under its
//! name, or two that swap theirs, need no suffix.

use std::io;

use hashbrown::{HashMap, HashSet};

use super::outputs::Outputs;
use crate::engine::capture::Capture;
use crate::engine::counter_kind::CounterKind;
use crate::engine::emitter::Emitter;
use crate::engine::event::{Counts, Event, FunctionId};
use crate::ir::{Census, Ir, Variables};
use crate::options::Options;
use crate::pass::trace_value;

type Out = Emitter<Outputs>;

struct Entry {
    /// The name that the IR gave.
    name: String,
    /// The same, or with a suffix if another function had it.
    symbol: FunctionId,
    counts: Counts,
    /// 0 unless it is captured.
    stack: u64,
    variables: Option<Box<Variables>>,
}

/// A function whose recount differs from the cache.
pub struct Difference<Id> {
    pub function: Id,
    pub name: String,
    pub symbol: FunctionId,
    pub mismatch: Mismatch,
}

/// What differs, as it was cached and as it was recounted.
type Mismatch = (&'static str, u64, u64);

pub struct Cache<I: Ir> {
    entries: HashMap<I::Id, Entry>,
    taken: HashSet<FunctionId>,
    /// The last suffix given to each name that is shared.
    suffixes: HashMap<FunctionId, u64>,
    census: Census,
    has_variables: bool,
    has_stack: bool,
}

impl<I: Ir> Cache<I> {
    pub fn new(options: &Options) -> Self {
        Self {
            entries: HashMap::new(),
            taken: HashSet::new(),
            suffixes: HashMap::new(),
            census: Census::new(),
            has_variables: options.captures(Capture::Variables),
            has_stack: options.captures(Capture::Stack),
        }
    }

    pub fn symbol(&self, function: &I::Id) -> Option<FunctionId> {
        self.entries.get(function).map(|entry| entry.symbol)
    }

    pub fn name(&self, function: &I::Id) -> Option<&str> {
        self.entries.get(function).map(|entry| &*entry.name)
    }

    /// Every function that the IR has or had, each with whether it exists now.
    pub fn everything(&self, ir: &I) -> Vec<(I::Id, bool)> {
        let present: Vec<_> = ir.functions().collect();
        let exists: HashSet<_> = present.iter().collect();
        let mut gone: Vec<_> =
            self.entries.iter().filter(|entry| !exists.contains(entry.0)).collect();
        gone.sort_by_key(|(_, entry)| entry.symbol);
        drop(exists);
        let gone = gone.into_iter().map(|(function, _)| (function.clone(), false));
        gone.chain(present.into_iter().map(|function| (function, true))).collect()
    }

    /// Recounts or forgets these functions, which are all different, and emits what has changed.
    pub fn update(
        &mut self,
        ir: &I,
        functions: Vec<(I::Id, bool)>,
        out: &mut Out,
    ) -> io::Result<Vec<Difference<I::Id>>> {
        let mut differences = Vec::new();
        let mut present = Vec::with_capacity(functions.len());
        for (function, exists) in functions {
            let name = exists.then(|| ir.name(&function).to_string());
            let was_renamed_or_deleted = |entry: &Entry| Some(&entry.name) != name.as_ref();
            if self.entries.get(&function).is_some_and(was_renamed_or_deleted)
                && let Some(Entry { name, symbol, counts, .. }) = self.entries.remove(&function)
            {
                self.taken.remove(&symbol);
                out.emit(Event::Deleted(symbol))?;
                let (function, mismatch) = (function.clone(), (SIZE, counts.instructions, 0));
                differences.push(Difference { function, name, symbol, mismatch });
            }
            present.extend(name.map(|name| (function, name)));
        }
        for (function, name) in present {
            differences.extend(self.recount(ir, function, name, out)?);
        }
        Ok(differences)
    }

    fn recount(
        &mut self,
        ir: &I,
        function: I::Id,
        name: String,
        out: &mut Out,
    ) -> io::Result<Option<Difference<I::Id>>> {
        let counts = self.count(ir, &function, out)?;
        let variables = self.has_variables.then(|| {
            let mut variables = Box::new(Variables::new());
            ir.variables(&function, &mut variables);
            variables
        });
        let old = self.entries.remove(&function);
        let symbol = match &old {
            Some(old) => old.symbol,
            None => self.claim(&name, out)?,
        };
        let mut difference = match &old {
            Some(old) => first_difference(&old.counts, &counts),
            None => Some((SIZE, 0, counts.instructions)),
        };
        if difference.is_some() {
            out.snapshot(symbol, counts.clone())?;
        }
        let stack = Some(self.census.take_stack()).filter(|_| self.has_stack).unwrap_or(0);
        let old_stack = old.as_ref().map(|old| old.stack);
        // A new function may have the symbol of one that was just deleted.
        if self.has_stack && old_stack != Some(stack) {
            out.counter(CounterKind::Stack, Some(symbol), &[], &[trace_value(stack)])?;
            difference.get_or_insert(("bytes of stack", old_stack.unwrap_or(0), stack));
        }
        if let (Some(old), Some(new)) = (old.and_then(|old| old.variables), &variables) {
            for lost in old.lost_in(new) {
                let keys = [&lost.name, &lost.place, "location removed"];
                out.counter(CounterKind::LostVariables, Some(symbol), &keys, &[1])?;
                difference.get_or_insert(("variables", old.len() as u64, new.len() as u64));
            }
        }
        let difference = difference.map(|mismatch| Difference {
            function: function.clone(),
            name: name.clone(),
            symbol,
            mismatch,
        });
        self.entries.insert(function, Entry { name, symbol, counts, stack, variables });
        Ok(difference)
    }

    fn count(&mut self, ir: &I, function: &I::Id, out: &mut Out) -> io::Result<Counts> {
        ir.count(function, &mut self.census);
        let (blocks, opcodes) = self.census.take();
        let mut counts = Counts { blocks, ..Counts::default() };
        for (opcode, count) in opcodes {
            counts.instructions += count;
            counts.opcodes.push((out.opcode(opcode)?, count));
        }
        counts.opcodes.sort_unstable();
        Ok(counts)
    }

    fn claim(&mut self, name: &str, out: &mut Out) -> io::Result<FunctionId> {
        let plain = out.function(name)?;
        let mut symbol = plain;
        while !self.taken.insert(symbol) {
            let suffix = self.suffixes.entry(plain).or_insert(1);
            *suffix += 1;
            symbol = out.function(&format!("{name} #{suffix}"))?;
        }
        Ok(symbol)
    }
}

const SIZE: &str = "instructions";

fn first_difference(old: &Counts, new: &Counts) -> Option<Mismatch> {
    if old.instructions != new.instructions {
        return Some((SIZE, old.instructions, new.instructions));
    }
    if old.blocks != new.blocks {
        return Some(("blocks", old.blocks, new.blocks));
    }
    let &(opcode, count) = old.opcodes.iter().find(|counted| new.opcode(counted.0) != counted.1)?;
    Some(("instructions of one opcode", count, new.opcode(opcode)))
}
