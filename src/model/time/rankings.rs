//! The passes, functions, generics and single runs that took the most CPU time.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::{LtoPhase, fact};

use super::runs::{self, Cost, MachineRuns, SlowRun};
use crate::compilers::registry;
use crate::model::function::{Detail, FunctionSummary};
use crate::model::module_reader::{ModuleReader, ModuleStats};
use crate::model::top::TopList;
use crate::recording::Recording;
use crate::support::{demangle, symbols};

/// A function or generic, with all its instances in all modules.
#[derive(Clone, Default)]
pub struct Code {
    pub cost: Cost,
    /// As the front end handed them over, whether or not they survived.
    pub instances: u64,
    pub instructions: u64,
}

/// Each list has its top few, the slowest first.
pub struct Rankings {
    pub passes: Vec<(String, Cost)>,
    pub functions: Vec<(String, Code)>,
    /// By the instructions that were handed over.
    pub generics: Vec<(String, Code)>,
    pub runs: Vec<SlowRun>,
    pub samples: u64,
    /// The names of all passes that belong to code generation.
    pub machine_passes: HashSet<String>,
}

#[derive(Default)]
struct Sums {
    passes: HashMap<String, Cost>,
    functions: HashMap<String, Code>,
    generics: HashMap<String, Code>,
}

impl Sums {
    fn add_code(&mut self, name: &str, generic: Option<&str>, more: &Code) {
        let name = symbols::unnumbered(name);
        for (sums, name) in [(&mut self.functions, Some(name)), (&mut self.generics, generic)] {
            let Some(sum) = name.map(|name| sums.entry(name.to_owned()).or_default()) else {
                continue;
            };
            sum.cost.add(more.cost);
            sum.instances += more.instances;
            sum.instructions = sum.instructions.saturating_add(more.instructions);
        }
    }

    fn add_samples(&mut self, recording: &Recording) {
        for run in runs::sampled(recording) {
            self.passes.entry(run.pass.to_owned()).or_default().add(run.cost);
            if !run.symbol.is_empty() {
                let name = demangle::or_plain(run.symbol);
                let generic = symbols::generic_name(run.symbol, &name.short);
                let code = Code { cost: run.cost, ..Code::default() };
                self.add_code(&name.full, generic.as_deref(), &code);
            }
        }
    }

    fn add_function(&mut self, function: &FunctionSummary) {
        let info = &function.module.info;
        let is_handed_over = matches!(info.lto_phase(), LtoPhase::None | LtoPhase::PreLink)
            && info.get(fact::PART).is_none();
        let instructions = if is_handed_over { function.size.start } else { 0 };
        let cost = Cost::measured(function.cpu.unwrap_or(0));
        let code = Code { cost, instances: u64::from(instructions > 0), instructions };
        self.add_code(&function.name.full, function.generic.as_deref(), &code);
    }
}

fn ranked<T>(all: HashMap<String, T>, top: usize, score: impl Fn(&T) -> u64) -> Vec<(String, T)> {
    let mut all: Vec<_> = all.into_iter().filter(|(_, item)| score(item) > 0).collect();
    all.sort_unstable_by(|a, b| (Reverse(score(&a.1)), &a.0).cmp(&(Reverse(score(&b.1)), &b.0)));
    all.truncate(top);
    all
}

impl Rankings {
    pub fn read(recording: &Recording, top: usize) -> Result<Self> {
        recording.require_every_change()?;
        let (mut sums, mut timed_runs) = (Sums::default(), TopList::new(top));
        sums.add_samples(recording);
        let mut machine_passes: HashSet<_> = sums.passes.keys().cloned().collect();
        let mut machine_runs = MachineRuns::new(recording);
        let read = |module| {
            let mut reader = ModuleReader::new(module, Detail::EveryFunction, top, 0);
            let tracker = module.replay(|finished| reader.read(finished))?;
            Ok(reader.finish(&tracker))
        };
        recording.for_each_module(read, |module, stats: ModuleStats| {
            if registry::is_machine_code(module.info.ir_kind()) {
                machine_passes.extend(stats.passes.iter().map(|(pass, _)| pass.to_string()));
            }
            for (pass, totals) in &stats.passes {
                let cost = Cost::measured(totals.cpu.unwrap_or(0));
                sums.passes.entry(pass.to_string()).or_default().add(cost);
            }
            for function in &stats.functions {
                sums.add_function(function);
            }
            machine_runs.learn_inputs(&stats.functions);
            for run in stats.slowest {
                timed_runs.offer(run.cost.cpu(), || run);
            }
            Ok(())
        })?;
        Ok(Self {
            machine_passes,
            samples: sums.passes.values().map(|cost| cost.samples).fold(0, u64::saturating_add),
            passes: ranked(sums.passes, top, |cost| cost.cpu()),
            functions: ranked(sums.functions, top, |code| code.cost.cpu()),
            generics: ranked(sums.generics, top, |code| {
                if code.instances > 1 { code.instructions } else { 0 }
            }),
            runs: runs::slowest([timed_runs.finish(), machine_runs.finish()].concat(), top),
        })
    }
}
