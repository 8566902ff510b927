//! Each function's history in the optimizer, and the pass at which two histories part for good.

use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;
use passdelta::engine::event::{Counts, FunctionId};
use passdelta::engine::names::Names;

use crate::model::growth::Name;

/// A hash of a function's counts of blocks and of each opcode. It is comparable across compilers.
pub fn shape(counts: &Counts, names: &Names) -> u64 {
    let hash = |part: (&str, u64)| {
        let mut hasher = DefaultHasher::new();
        part.hash(&mut hasher);
        hasher.finish()
    };
    let opcodes = counts.opcodes.iter().map(|&(opcode, count)| (names.opcode(opcode), count));
    let parts = opcodes.chain([("blocks", counts.blocks), ("instructions", counts.instructions)]);
    if counts.is_defined() { parts.map(hash).fold(0, u64::wrapping_add) } else { 0 }
}

/// The pass runs of one module.
#[derive(Default)]
pub struct Runs {
    pub passes: Vec<Name>,
    pub all: Vec<Run>,
}

#[derive(Clone, Copy)]
pub struct Run {
    /// An index into `Runs::passes`.
    pub pass: u32,
    pub function: Option<FunctionId>,
}

/// A function after a run that changed it.
#[derive(Clone, Copy)]
pub struct State {
    /// An index into `Runs::all`.
    pub run: u32,
    pub shape: u64,
    pub instructions: u64,
}

#[derive(Clone, Copy)]
pub struct History<'h> {
    pub runs: &'h Runs,
    pub function: FunctionId,
    /// Never empty. The first state is the one that the function starts in.
    pub states: &'h [State],
}

/// The first run that changed a function after some state.
struct NextChange<'h> {
    pass: &'h Name,
    amount: u64,
    /// The passes that ran on the function before this change, and changed nothing.
    idle: Vec<&'h Name>,
}

impl<'h> History<'h> {
    pub fn end(&self) -> u64 {
        self.states.last().map_or(0, |state| state.shape)
    }

    /// The pass that first changed the function, or that made it.
    pub fn first_pass(&self) -> Option<&'h Name> {
        self.next_change(0).map(|change| change.pass)
    }

    fn pass(&self, run: &Run) -> &'h Name {
        &self.runs.passes[run.pass as usize]
    }

    fn next_change(&self, position: usize) -> Option<NextChange<'h>> {
        let (state, next) = (self.states[position], self.states.get(position + 1)?);
        let between =
            self.runs.all.get(state.run as usize + 1..next.run as usize).unwrap_or_default();
        let own = between.iter().filter(|run| run.function.is_none_or(|id| id == self.function));
        Some(NextChange {
            pass: self.pass(&self.runs.all[next.run as usize]),
            amount: state.instructions.abs_diff(next.instructions),
            idle: own.map(|run| self.pass(run)).collect(),
        })
    }
}

/// The pass after which the two histories never have the same state again. `None` if they end the
/// same, or if they never had the same state.
pub fn parting_pass<'h>(old: History<'h>, new: History<'h>) -> Option<&'h Name> {
    let positions: HashMap<u64, usize> =
        new.states.iter().enumerate().map(|(position, state)| (state.shape, position)).collect();
    let common = old
        .states
        .iter()
        .enumerate()
        .rev()
        .find_map(|(position, state)| Some((position, *positions.get(&state.shape)?)));
    let (in_old, in_new) = common.filter(|_| old.end() != new.end())?;
    let (before, after) = match (old.next_change(in_old), new.next_change(in_new)) {
        (Some(before), Some(after)) => (before, after),
        (before, after) => return before.or(after).map(|only| only.pass),
    };
    // Of the two next changes, the earlier is by a pass that the other build lacks, or that ran
    // there to no effect.
    let earliness = |own: &NextChange, other: &NextChange, others: &Runs| {
        (!others.passes.contains(own.pass), other.idle.contains(&own.pass), own.amount)
    };
    let is_old_first = earliness(&before, &after, new.runs) > earliness(&after, &before, old.runs);
    Some(if is_old_first { before.pass } else { after.pass })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word of a history is a pass, with the state after it if it changed the function.
    fn parting(old: &str, new: &str) -> Option<String> {
        let sides = [old, new].map(|text| {
            let (mut runs, mut states) = (Runs::default(), Vec::new());
            for (run, word) in (0..).zip(text.split(' ')) {
                let (pass, state) = word.split_once('=').unzip();
                runs.passes.push(pass.unwrap_or(word).into());
                runs.all.push(Run { pass: run, function: None });
                let shape = state.map(|state| state.parse().unwrap());
                states.extend(shape.map(|shape| State { run, shape, instructions: shape }));
            }
            (runs, states)
        });
        let [old, new] = [0, 1].map(|side| History {
            runs: &sides[side].0,
            function: FunctionId(0),
            states: &sides[side].1,
        });
        parting_pass(old, new).map(ToString::to_string)
    }

    #[test]
    fn the_pass_is_the_one_after_the_last_common_state() {
        for (old, new, expected) in [
            ("in=9 a=5 b=90 c=50", "in=9 a=5 b c=4", Some("b")),
            ("in=9 a b c=400", "in=9 a b=10 c=11", Some("b")),
            ("in=9 a=900 b=7 c=8", "in=9 a=3 b=7 c=6", Some("c")),
            ("in=9 b=10 c=12", "in=9 c=400", Some("b")),
            ("in=9 a=5 b=7", "in=9 a b=7", None),
            ("in=9 a=5", "in=8 a=4", None),
        ] {
            assert_eq!(parting(old, new).as_deref(), expected, "{old} and {new}");
            assert_eq!(parting(new, old).as_deref(), expected, "{new} and {old}");
        }
    }
}
