//! How each function of one build reached the optimizer, which functions it called then, and what
//! became of it.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::counter_kind::CounterKind;
use passdelta::engine::event::FunctionId;
use passdelta::engine::module_info::{LtoPhase, fact};
use passdelta::engine::tracker::FinishedPass;

use super::histories::{History, Run, Runs, State, shape};
use crate::model::bytes::rows::readable;
use crate::recording::{Module, Recording};
use crate::support::symbols;

/// The name under which a function is found in both builds. Its instances and clones share it.
pub fn stable_name(symbol: &str) -> String {
    symbols::without_clone_marks(&readable(symbol)).to_owned()
}

/// Must match `hashOf` in native/probe/containers.h, truncated as in native/probe/arrival.h.
fn symbol_hash(symbol: &str) -> i64 {
    let hash = symbol.as_bytes().chunks(8).fold(symbol.len() as u64, |hash, chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        let hash = (hash ^ u64::from_ne_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        hash ^ hash >> 29
    });
    (hash & i32::MAX as u64) as i64
}

/// The pipelines that a function may go through, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    First,
    Linking,
    Machine,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint {
    pub instructions: i64,
    pub attributes: i64,
}

/// One function in one module.
pub struct Copy<'a> {
    pub name: String,
    pub module: &'a Module,
    pub phase: Phase,
    /// The front end made this copy, and not a pass.
    pub has_arrived: bool,
    /// `None` unless a probe has taken one.
    pub fingerprint: Option<Fingerprint>,
    id: FunctionId,
    hash: i64,
    callee_hashes: Vec<i64>,
    pub states: Vec<State>,
}

#[derive(Default)]
pub struct Arrivals<'a> {
    by_name: HashMap<String, Vec<Copy<'a>>>,
    /// The pass runs of each module, by the module's position.
    runs: Vec<Runs>,
    /// The callees of each function as it arrived, by name. `callers` is the reverse.
    callees: HashMap<String, BTreeSet<String>>,
    callers: HashMap<String, BTreeSet<String>>,
}

fn phase_of(module: &Module) -> Phase {
    match module.info.lto_phase() {
        _ if module.info.get(fact::PART).is_some() => Phase::Machine,
        LtoPhase::Thin | LtoPhase::Full => Phase::Linking,
        LtoPhase::None | LtoPhase::PreLink => Phase::First,
    }
}

struct Reader<'a> {
    module: &'a Module,
    runs: Runs,
    /// Indexed by `FunctionId`.
    copies: Vec<Copy<'a>>,
}

impl<'a> Reader<'a> {
    fn copy(&mut self, id: FunctionId) -> &mut Copy<'a> {
        while self.copies.len() <= id.index() {
            self.copies.push(Copy {
                name: String::new(),
                module: self.module,
                phase: phase_of(self.module),
                has_arrived: false,
                fingerprint: None,
                id: FunctionId(self.copies.len() as u32),
                hash: 0,
                callee_hashes: Vec::new(),
                states: Vec::new(),
            });
        }
        &mut self.copies[id.index()]
    }

    fn read(&mut self, finished: &FinishedPass) {
        let run = self.runs.all.len() as u32;
        self.runs.all.push(Run { pass: finished.run.pass.0, function: finished.run.function });
        while self.runs.passes.len() <= finished.run.pass.index() {
            let next = passdelta::engine::event::PassId(self.runs.passes.len() as u32);
            self.runs.passes.push(finished.names.pass(next).into());
        }
        for change in finished.changes {
            let copy = self.copy(change.function);
            copy.has_arrived |= finished.is_baseline;
            if copy.states.is_empty() && !finished.is_baseline {
                copy.states.push(State { run: 0, shape: 0, instructions: 0 });
            }
            copy.states.push(State {
                run,
                shape: shape(&change.new, finished.names),
                instructions: change.new.instructions,
            });
        }
        for counter in finished.counters {
            match (finished.names.kind_of(counter), counter.function, &counter.values[..]) {
                (Some(CounterKind::Arrival), Some(id), &[instructions, attributes, ..]) => {
                    self.copy(id).fingerprint = Some(Fingerprint { instructions, attributes });
                }
                (Some(CounterKind::Callees), Some(id), hashes) => {
                    self.copy(id).callee_hashes.extend(hashes)
                }
                _ => {}
            }
        }
    }
}

impl<'a> Arrivals<'a> {
    pub fn read(recording: &'a Recording) -> Result<Self> {
        let read = |module: &'a Module| {
            let mut reader = Reader { module, runs: Runs::default(), copies: Vec::new() };
            let tracker = module.replay(|finished| reader.read(finished))?;
            reader.copies.retain(|copy| !copy.states.is_empty());
            for copy in &mut reader.copies {
                let symbol = tracker.names().symbol(copy.id);
                (copy.name, copy.hash) = (stable_name(symbol), symbol_hash(symbol));
            }
            Ok(reader)
        };
        let mut arrivals = Self::default();
        recording.for_each_module(read, |_, reader| {
            arrivals.runs.push(reader.runs);
            for copy in reader.copies {
                arrivals.by_name.entry(copy.name.clone()).or_default().push(copy);
            }
            Ok(())
        })?;
        let all = || arrivals.by_name.values().flatten();
        let names: HashMap<_, _> = all().map(|copy| (copy.hash, &copy.name)).collect();
        for copy in all() {
            for &callee in copy.callee_hashes.iter().filter_map(|hash| names.get(hash)) {
                arrivals.callees.entry(copy.name.clone()).or_default().insert(callee.clone());
                arrivals.callers.entry(callee.clone()).or_default().insert(copy.name.clone());
            }
        }
        Ok(arrivals)
    }

    pub fn copies(&self, name: &str) -> &[Copy<'a>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The copies that the front end made.
    pub fn arrived(&self, name: &str) -> impl Iterator<Item = &Copy<'a>> {
        self.copies(name).iter().filter(|copy| copy.has_arrived && copy.phase == Phase::First)
    }

    pub fn callees(&self, name: &str) -> impl Iterator<Item = &String> {
        self.callees.get(name).into_iter().flatten()
    }

    pub fn callers(&self, name: &str) -> impl Iterator<Item = &String> {
        self.callers.get(name).into_iter().flatten()
    }

    pub fn history<'h>(&'h self, copy: &'h Copy) -> History<'h> {
        History { runs: &self.runs[copy.module.position], function: copy.id, states: &copy.states }
    }
}
