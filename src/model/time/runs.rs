//! Single runs of passes and their CPU time. The optimizer's runs are timed, and LLVM's machine
//! passes are sampled.

use std::cmp::Reverse;

use foldhash::HashMap;
use passdelta::engine::module_info::fact;

use crate::model::function::FunctionSummary;
use crate::model::growth::{Name, PassGrowth};
use crate::recording::Recording;
use crate::recording::times::Samples;
use crate::support::demangle;

/// Sampled time is given only from this many samples on.
pub const LEAST_SAMPLES: u64 = 10;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub measured: u64,
    sampled: u64,
    pub samples: u64,
}

impl Cost {
    pub fn measured(cpu: u64) -> Self {
        Self { measured: cpu, ..Self::default() }
    }

    /// `None` if there were too few samples.
    pub fn sampled(self) -> Option<u64> {
        (self.samples >= LEAST_SAMPLES).then_some(self.sampled)
    }

    pub fn cpu(self) -> u64 {
        self.measured.saturating_add(self.sampled().unwrap_or(0))
    }

    pub fn add(&mut self, other: Self) {
        self.measured = self.measured.saturating_add(other.measured);
        self.sampled = self.sampled.saturating_add(other.sampled);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

/// A slow pass run, and what had made its input large.
#[derive(Clone)]
pub struct SlowRun {
    pub pass: Name,
    pub module: String,
    /// A sampled run has neither a number nor a wall time.
    pub number: Option<u64>,
    pub wall: Option<u64>,
    pub cost: Cost,
    /// Several for a call-graph cycle, and none for a whole module.
    pub functions: Vec<String>,
    /// The size of the functions or the module before the run, if that is known.
    pub instructions: Option<u64>,
    /// The pass that had added most by then, if the size was above that at the start.
    pub grown_by: Option<PassGrowth>,
}

/// The `top` runs with the most CPU time, the slowest first.
pub fn slowest(runs: impl IntoIterator<Item = SlowRun>, top: usize) -> Vec<SlowRun> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| Reverse(run.cost.cpu()));
    runs.truncate(top);
    runs
}

/// The samples that fell into one machine pass while it ran on one function.
pub struct SampledRun<'a> {
    pub module: &'a str,
    pub pass: &'a str,
    /// Empty for a pass on a whole module.
    pub symbol: &'a str,
    pub cost: Cost,
}

/// Leaves out the crates that only the build runs, as they have no traces either.
pub fn sampled(recording: &Recording) -> impl Iterator<Item = SampledRun<'_>> {
    let processes = recording.times().iter().flat_map(|run| &run.processes);
    processes.filter(|process| !process.is_build_tool).flat_map(|process| {
        process.samples.iter().map(|&Samples { module, pass, symbol, count, cpu }| {
            let [module, pass, symbol] = [module, pass, symbol].map(|name| process.name_at(name));
            SampledRun {
                module,
                pass,
                symbol,
                cost: Cost { measured: 0, sampled: cpu, samples: count },
            }
        })
    })
}

/// Each machine pass that has enough samples, the slowest first.
pub fn machine_passes(recording: &Recording) -> Vec<(&str, Cost)> {
    let mut sums: HashMap<&str, Cost> = HashMap::default();
    for run in sampled(recording) {
        sums.entry(run.pass).or_default().add(run.cost);
    }
    let mut passes: Vec<_> = sums.into_iter().filter(|(_, cost)| cost.cpu() > 0).collect();
    passes.sort_by_key(|&(name, cost)| (Reverse(cost.cpu()), name));
    passes
}

/// The sampled runs that have enough samples. They learn their inputs from the traces.
#[derive(Default)]
pub struct MachineRuns {
    by_symbol: HashMap<String, Vec<SlowRun>>,
}

impl MachineRuns {
    pub fn new(recording: &Recording) -> Self {
        let mut runs = Self::default();
        for run in sampled(recording).filter(|run| run.cost.sampled().is_some()) {
            let function = (!run.symbol.is_empty()).then(|| demangle::or_plain(run.symbol).full);
            runs.by_symbol.entry(run.symbol.to_owned()).or_default().push(SlowRun {
                pass: run.pass.into(),
                module: run.module.to_owned(),
                number: None,
                wall: None,
                cost: run.cost,
                functions: Vec::from_iter(function),
                instructions: None,
                grown_by: None,
            });
        }
        runs
    }

    /// The input of a machine pass is what the optimizer left of the function.
    pub fn learn_inputs(&mut self, functions: &[FunctionSummary]) {
        for function in functions {
            let is_final = function.size.end > 0 && function.module.info.get(fact::PART).is_none();
            let runs = self.by_symbol.get_mut(&function.symbol).filter(|_| is_final);
            for run in runs.into_iter().flatten() {
                run.instructions = Some(function.size.end);
                let grown_by =
                    function.growth_by_pass.most_added().filter(|_| function.size.growth() > 0);
                run.grown_by = grown_by.cloned().or(run.grown_by.take());
            }
        }
    }

    /// In a fixed order.
    pub fn finish(self) -> Vec<SlowRun> {
        let mut runs: Vec<_> = self.by_symbol.into_values().flatten().collect();
        runs.sort_by(|a, b| {
            (&a.module, &a.functions, &a.pass).cmp(&(&b.module, &b.functions, &b.pass))
        });
        runs
    }
}
