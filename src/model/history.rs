//! Every change to one function in one module.

use anyhow::Result;
use passdelta::engine::event::{FunctionId, PassRun};
use passdelta::engine::flow::Flow;
use passdelta::engine::stack::{StackChange, StackTracker};
use passdelta::engine::tracker::{FinishedPass, FunctionChange, Tracker};

use super::callee::Callee;
use super::growth::GrowthByPass;
use super::module_reader::ModuleReader;
use super::run_details;
use super::totals::Size;
use crate::recording::Module;
use crate::support::figures;

pub struct History {
    pub size: Size,
    pub growth_by_pass: GrowthByPass,
    pub entries: Vec<Entry>,
    /// Empty unless stack objects were captured.
    pub stack: Vec<StackEntry>,
    /// The module as it ended.
    pub tracker: Tracker,
}

/// A pass run that changed the function.
pub struct Entry {
    pub run: PassRun,
    pub is_baseline: bool,
    pub instructions: u64,
    pub growth: i64,
    pub blocks: u64,
    pub cpu: Option<u64>,
    pub opcodes: String,
    pub moved: Option<Move>,
    /// The inlined callees that added most.
    pub callees: Vec<Callee>,
}

/// A pass run that changed the bytes of its stack objects.
pub struct StackEntry {
    pub run: PassRun,
    pub is_baseline: bool,
    pub change: StackChange,
}

/// Code that one run only moved between this function and others.
pub struct Move {
    /// Negative if it left this function.
    pub moved_in: i64,
    /// The function that lost, or gained, the most in return.
    pub partner: FunctionId,
    pub other_partners: u64,
    pub module_growth: i64,
}

impl History {
    pub fn read(module: &Module, function: FunctionId) -> Result<Self> {
        let (mut reader, mut entries) = (ModuleReader::for_growth(module), Vec::new());
        let (mut stacks, mut stack) = (StackTracker::default(), Vec::new());
        let tracker = module.replay(|finished| {
            reader.read(finished);
            let (run, is_baseline) = (finished.run, finished.is_baseline);
            stack.extend(stacks.apply(finished).remove(&function).map(|change| StackEntry {
                run,
                is_baseline,
                change,
            }));
            let change = finished.changes.iter().find(|change| change.function == function);
            entries.extend(change.map(|change| Entry {
                run: finished.run,
                is_baseline: finished.is_baseline,
                instructions: change.new.instructions,
                growth: change.growth(),
                blocks: change.new.blocks,
                cpu: run_details::cpu_time(finished),
                opcodes: run_details::opcode_changes(finished, change),
                moved: Move::of(finished, change),
                callees: run_details::callees_in(finished, function),
            }));
        })?;
        let (size, growth_by_pass) = reader.function(function);
        Ok(Self { size, growth_by_pass, entries, stack, tracker })
    }
}

impl Move {
    fn of(finished: &FinishedPass, change: &FunctionChange) -> Option<Self> {
        let moved_in =
            Some(Flow::of(finished.changes).moved_in(change)).filter(|&moved| moved != 0)?;
        let others =
            finished.changes.iter().filter(|other| other.growth().signum() == -moved_in.signum());
        Some(Self {
            moved_in,
            partner: others.clone().min_by_key(|other| -other.growth().abs())?.function,
            other_partners: others.count() as u64 - 1,
            module_growth: figures::difference(
                finished.old.instructions,
                finished.new.instructions,
            ),
        })
    }
}
