//! The passes, functions, generics and single runs that took the most CPU time.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use passdelta::engine::module_info::{LtoPhase, fact};

use crate::model::function::{Detail, FunctionSummary};
use crate::model::growth::PassGrowth;
use crate::model::module_reader::{Clock, ModuleReader, ModuleStats};
use crate::model::top::TopList;
use crate::recording::Recording;
use crate::recording::times::Samples;
use crate::support::{demangle, symbols};

/// Sampled time is given only from this many samples on.
pub const LEAST_SAMPLES: u64 = 10;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub measured: u64,
    sampled: u64,
    pub samples: u64,
}

impl Cost {
    /// `None` if there were too few samples.
    pub fn sampled(self) -> Option<u64> {
        (self.samples >= LEAST_SAMPLES).then_some(self.sampled)
    }

    pub fn cpu(self) -> u64 {
        self.measured.saturating_add(self.sampled().unwrap_or(0))
    }

    fn add(&mut self, other: Self) {
        self.measured = self.measured.saturating_add(other.measured);
        self.sampled = self.sampled.saturating_add(other.sampled);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

/// A function or generic, with all its instances in all modules.
#[derive(Clone, Default)]
pub struct Code {
    pub cost: Cost,
    /// As the front end handed them over, whether or not they survived.
    pub instances: u64,
    pub instructions: u64,
}

pub struct Run {
    pub pass: String,
    /// Several for a call-graph cycle, and none for a whole module.
    pub functions: Vec<String>,
    pub module: String,
    pub cost: Cost,
    /// Of its input, if that is known, and the pass that had grown it.
    pub instructions: Option<u64>,
    pub grown_by: Option<PassGrowth>,
}

/// Each list has its top few, the slowest first.
pub struct Rankings {
    pub passes: Vec<(String, Cost)>,
    pub functions: Vec<(String, Code)>,
    /// By the instructions that were handed over.
    pub generics: Vec<(String, Code)>,
    pub runs: Vec<Run>,
    pub samples: u64,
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

    fn add_function(&mut self, function: &FunctionSummary) {
        let info = &function.module.info;
        let is_handed_over = matches!(info.lto_phase(), LtoPhase::None | LtoPhase::PreLink)
            && info.get(fact::PART).is_none();
        let instructions = if is_handed_over { function.size.start } else { 0 };
        let cost = Cost { measured: function.time.unwrap_or(0), ..Cost::default() };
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

/// A machine pass's run on one function, before its input is known.
fn sampled_runs(recording: &Recording, sums: &mut Sums) -> HashMap<String, Vec<Run>> {
    let mut runs: HashMap<_, Vec<_>> = HashMap::new();
    let processes = recording.times().iter().flat_map(|run| &run.processes);
    for process in processes.filter(|process| !process.is_build_tool) {
        for &Samples(names, samples, sampled) in &process.samples {
            let [module, pass, symbol] = names.map(|name| process.name_at(name));
            let cost = Cost { measured: 0, sampled, samples };
            sums.passes.entry(pass.to_owned()).or_default().add(cost);
            let name = demangle::symbol(symbol);
            let generic = name.as_ref().and_then(|name| symbols::generic_name(symbol, &name.short));
            let functions = Vec::from_iter(
                (!symbol.is_empty()).then(|| name.map_or(symbol.to_owned(), |at| at.full)),
            );
            for name in &functions {
                sums.add_code(name, generic.as_deref(), &Code { cost, ..Code::default() });
            }
            if cost.sampled().is_some() {
                let (pass, module) = (pass.to_owned(), module.to_owned());
                let run = Run { pass, functions, module, cost, instructions: None, grown_by: None };
                runs.entry(symbol.to_owned()).or_default().push(run);
            }
        }
    }
    runs
}

impl Rankings {
    pub fn of(recording: &Recording, top: usize) -> Result<Self> {
        recording.require_every_change()?;
        let (mut sums, mut runs) = (Sums::default(), TopList::new(top));
        let mut machine_runs = sampled_runs(recording, &mut sums);
        let read = |module| {
            let mut reader =
                ModuleReader::new(module, Detail::EveryFunction, top, 0).with_clock(Clock::Cpu);
            let tracker = module.replay(|finished| reader.read(finished))?;
            Ok(reader.finish(&tracker))
        };
        recording.for_each_module(read, |module, stats: ModuleStats| {
            let measured = |time| Cost { measured: time, ..Cost::default() };
            for (pass, totals) in &stats.passes {
                sums.passes
                    .entry(pass.to_string())
                    .or_default()
                    .add(measured(totals.time.unwrap_or(0)));
            }
            for function in &stats.functions {
                sums.add_function(function);
                let is_final = function.size.end > 0 && module.info.get(fact::PART).is_none();
                let of_function = machine_runs.get_mut(&function.symbol).filter(|_| is_final);
                for run in of_function.into_iter().flatten() {
                    run.instructions = Some(function.size.end);
                    let grown_by =
                        function.growth_by_pass.most_added().filter(|_| function.size.growth() > 0);
                    run.grown_by = grown_by.cloned().or(run.grown_by.take());
                }
            }
            for run in stats.slowest {
                runs.offer(run.time, || Run {
                    pass: run.pass.to_string(),
                    functions: run.functions,
                    module: module.label.clone(),
                    cost: measured(run.time),
                    instructions: Some(run.instructions),
                    grown_by: run.grown_by,
                });
            }
            Ok(())
        })?;
        let mut machine_runs: Vec<_> = machine_runs.into_values().flatten().collect();
        machine_runs.sort_by(|a, b| {
            (&a.module, &a.functions, &a.pass).cmp(&(&b.module, &b.functions, &b.pass))
        });
        machine_runs.into_iter().for_each(|run| runs.offer(run.cost.cpu(), || run));
        Ok(Self {
            samples: sums.passes.values().map(|cost| cost.samples).fold(0, u64::saturating_add),
            passes: ranked(sums.passes, top, |cost| cost.cpu()),
            functions: ranked(sums.functions, top, |code| code.cost.cpu()),
            generics: ranked(sums.generics, top, |code| {
                if code.instances > 1 { code.instructions } else { 0 }
            }),
            runs: runs.finish(),
        })
    }
}
