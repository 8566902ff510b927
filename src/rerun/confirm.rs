//! `diff --confirm`: checks the largest causes by compiling both sides again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail};
use foldhash::HashMap;
use passdelta::engine::event::FunctionId;

use super::ablation::{self, Skipped};
use super::changed_files::ChangedFiles;
use super::plan::Plan;
use super::rebuild::Rebuilder;
use super::task::TaskId;
use super::{consent, remarks};
use crate::compilers::remarks::MachineSize;
use crate::model::causes::cause::{Cause, CauseKind};
use crate::model::causes::histories::{History, Run, Runs, State, parting_pass};
use crate::model::causes::inputs::InputChanges;
use crate::model::causes::optimizations::{self, OptimizationChange};
use crate::model::causes::{Causes, SymbolChange, stable_name};
use crate::native::cache::Cache;
use crate::recording::Recording;
use crate::recording::secret::Secret;
use crate::support::figures;

const SIDES: [&str; 2] = ["old", "new"];
/// Each costs up to one build of each side.
const MOST_PASSES: usize = 2;

#[derive(Clone, Copy)]
pub struct ConfirmOptions {
    pub timeout: Option<Duration>,
    pub has_agreed: bool,
}

/// What came of skipping a pass on both sides.
pub enum Verdict {
    /// That takes away this much of the difference between the two.
    Measured {
        explained: i64,
        is_confirmed: bool,
    },
    NotTried(&'static str),
}

#[derive(Default)]
pub struct Confirmation {
    /// By pass.
    pub verdicts: BTreeMap<String, Verdict>,
    pub optimizations: Vec<OptimizationChange>,
    /// Why nothing could be checked.
    pub obstacle: Option<String>,
}

struct Side<'a> {
    rebuilder: Rebuilder<'a>,
    position: usize,
}

impl Side<'_> {
    /// The compiles of these symbols, and all that follows from them.
    fn tasks<'s>(&self, symbols: impl Iterator<Item = &'s SymbolChange>) -> BTreeSet<TaskId> {
        let modules: BTreeSet<_> =
            symbols.flat_map(|symbol| &symbol.modules[self.position]).collect();
        let plan = self.rebuilder.plan;
        plan.downstream(plan.tasks_where(|task| {
            task.modules.iter().any(|module| modules.contains(&module.position))
        }))
    }

    fn require_unchanged_sources(&self, tasks: &BTreeSet<TaskId>) -> Result<()> {
        let (plan, mut changed) = (self.rebuilder.plan, ChangedFiles::default());
        for &task in tasks {
            changed.add_task(plan, task, &[], None);
        }
        match changed.text() {
            Some(text) => bail!("the {} build cannot run again: {text}", SIDES[self.position]),
            None => Ok(()),
        }
    }
}

/// It gives each symbol of `causes` its machine pass. If the builds cannot run, the causes stay as
/// they are.
pub fn run(
    recordings: [&Recording; 2],
    causes: &mut Causes,
    inputs: &InputChanges,
    options: ConfirmOptions,
) -> Confirmation {
    try_to_run(recordings, causes, inputs, options).unwrap_or_else(|error| Confirmation {
        obstacle: Some(format!("{error:#}")),
        ..Confirmation::default()
    })
}

fn try_to_run(
    recordings: [&Recording; 2],
    causes: &mut Causes,
    inputs: &InputChanges,
    options: ConfirmOptions,
) -> Result<Confirmation> {
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plans =
        [Plan::for_build(recordings[0], &secret)?, Plan::for_build(recordings[1], &secret)?];
    let side = |position: usize| {
        anyhow::Ok(Side {
            rebuilder: Rebuilder::new(&plans[position], &cache, options.timeout)?,
            position,
        })
    };
    let mut sides = [side(0)?, side(1)?];
    let mut heard = Vec::new();
    for side in &sides {
        side.require_unchanged_sources(&side.tasks(causes.by_symbol.values()))?;
    }
    consent::obtain_for_all(
        plans.iter().flat_map(|plan| &plan.tasks),
        &secret,
        options.has_agreed,
    )?;
    for side in &sides {
        heard.push(remarks::of_tasks(&side.rebuilder, &side.tasks(causes.by_symbol.values()))?);
    }
    let [old, new] = [0, 1].map(|side| {
        heard[side].iter().map(|placed| (&*placed.file, &placed.remark)).collect::<Vec<_>>()
    });
    let mut confirmation = Confirmation {
        optimizations: optimizations::compare([&old, &new]),
        ..Confirmation::default()
    };
    name_machine_passes(&sides, causes)?;

    for side in &mut sides {
        ablation::prepare(&mut side.rebuilder)?;
    }
    let totals = causes.totals(inputs);
    for total in totals.iter().filter(|total| total.cause.kind == CauseKind::Pass).take(MOST_PASSES)
    {
        let symbols = total.symbols.iter().map(|&name| &causes.by_symbol[name]);
        let verdict = skip_on_both(&sides, &total.cause.subject, symbols, total.change)?;
        confirmation.verdicts.insert(total.cause.subject.clone(), verdict);
    }
    Ok(confirmation)
}

fn skip_on_both<'s>(
    sides: &[Side; 2],
    pass: &str,
    symbols: impl Iterator<Item = &'s SymbolChange> + Clone,
    change: i64,
) -> Result<Verdict> {
    // What the pass adds to each side. A side that lacks it loses nothing.
    let mut costs = [None; 2];
    for side in sides {
        let recorded =
            side.rebuilder.plan.products.iter().map(|product| product.recorded_bytes).sum();
        costs[side.position] =
            match ablation::without(&side.rebuilder, pass, &side.tasks(symbols.clone()))? {
                Skipped::Bytes(bytes) => Some(figures::difference(bytes, recorded)),
                Skipped::Required => None,
                Skipped::BuildFails => return Ok(Verdict::NotTried("the build fails without it")),
            };
    }
    if costs == [None; 2] {
        return Ok(Verdict::NotTried("it cannot be skipped"));
    }
    let explained = costs[1].unwrap_or(0) - costs[0].unwrap_or(0);
    Ok(Verdict::Measured {
        explained,
        is_confirmed: explained.signum() == change.signum() && 2 * explained.abs() >= change.abs(),
    })
}

/// The counts of one function after each machine pass that changed them.
#[derive(Default)]
struct MachineHistory {
    runs: Runs,
    states: Vec<State>,
}

fn machine_histories(sizes: Vec<MachineSize>) -> HashMap<String, MachineHistory> {
    let mut histories: HashMap<String, MachineHistory> = HashMap::default();
    for MachineSize { pass, symbol, instructions } in sizes {
        let MachineHistory { runs, states } = histories.entry(stable_name(&symbol)).or_default();
        if states.is_empty() {
            states.push(State { run: 0, shape: 0, instructions: 0 });
        }
        let run = runs.all.len() as u32;
        runs.passes.push(pass.into());
        runs.all.push(Run { pass: run, function: None });
        states.push(State { run, shape: instructions, instructions });
    }
    histories
}

fn name_machine_passes(sides: &[Side; 2], causes: &mut Causes) -> Result<()> {
    let is_open = |symbol: &SymbolChange| symbol.cause.kind == CauseKind::CodeGeneration;
    let mut histories = Vec::new();
    for side in sides {
        let tasks = side.tasks(causes.by_symbol.values().filter(|symbol| is_open(symbol)));
        histories.push(machine_histories(remarks::machine_sizes(&side.rebuilder, &tasks)?));
    }
    for (name, symbol) in causes.by_symbol.iter_mut().filter(|(_, symbol)| is_open(symbol)) {
        let [old, new] = [0, 1].map(|side| {
            let MachineHistory { runs, states } = histories[side].get(name)?;
            Some(History { runs, function: FunctionId(0), states })
        });
        if let Some(pass) = old.zip(new).and_then(|(old, new)| parting_pass(old, new)) {
            symbol.cause = Cause::new(CauseKind::MachinePass, &**pass);
        }
    }
    Ok(())
}
