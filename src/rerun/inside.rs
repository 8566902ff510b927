//! Runs the slowest compiles again with their compilers' own timers, and adds up what those say.
//!
//! The timers give wall time, of another run than the recorded one. So each figure is taken as a share
//! of its run, and applied to the CPU time that the compile has in the recording.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use passdelta::engine::module_info::fact;

use super::plan::Plan;
use super::rebuild::{Built, Rebuilder, TaskFailed, Variation, first_error};
use super::task::{Task, TaskId};
use super::{consent, schedule};
use crate::compilers::dialect::FlagChange;
use crate::compilers::registry;
use crate::compilers::timers::{Item, ItemKind, Report, Timers, Timings};
use crate::model::time::build::BuildTime;
use crate::native::cache::Cache;
use crate::recording::graph::{BuildGraph, CommandId, CommandKind};
use crate::recording::secret::Secret;
use crate::recording::times::Phase;
use crate::support::status::Failure;

/// At least so many compiles run again, and as many more as it takes to cover this much of the front end.
const LEAST_COMPILES: usize = 10;
const COVERED_SHARE: f64 = 0.9;

pub struct InsideOptions {
    /// For each command.
    pub timeout: Option<Duration>,
    pub has_agreed: bool,
}

/// An item's CPU time in all the compiles that ran again.
pub struct ItemSum {
    pub kind: ItemKind,
    pub name: String,
    pub phase: Option<&'static str>,
    pub cpu: u64,
    pub compiles: u64,
    /// For a header: the source and the headers that included it where it cost most.
    pub chain: Vec<String>,
    chain_cpu: u64,
    /// The command and the source that were added last.
    last_compile: Option<(TaskId, String)>,
}

pub struct FrontEndPhase {
    pub name: String,
    pub cpu: u64,
}

pub struct Inside {
    /// How many commands ran again, and how much of the front end's CPU time they have.
    pub commands: u64,
    pub covered: u64,
    /// Both lists have the largest first. The phases add up to no more than `covered`.
    pub phases: Vec<FrontEndPhase>,
    pub items: Vec<ItemSum>,
    /// Each compile that should have run again and could not, with the reason.
    pub failures: Vec<String>,
}

/// A command's CPU time in the recording.
#[derive(Clone, Copy, Default)]
struct Recorded {
    cpu: u64,
    front_end: u64,
}

struct Timed {
    timings: Timings,
    /// How long the run would have taken on one core, without writing its report.
    length: u64,
}

/// The inner error says why this compile has no timings.
type Outcome = Arc<Result<Timed, String>>;

fn has_timers(graph: &BuildGraph, id: CommandId) -> bool {
    let mut facts = graph[id].facts.iter();
    let program = facts.find(|(key, _)| key == fact::PROGRAM);
    let dialect = program.and_then(|(_, program)| registry::dialect_at(program.as_ref()));
    // A compiler that is gone has no dialect, and its run will say what is missing.
    graph[id].kind == CommandKind::Recorded
        && dialect.is_none_or(|dialect| dialect.timers.is_some())
}

fn slowest_commands(build: &BuildTime, graph: &BuildGraph) -> BTreeMap<CommandId, Recorded> {
    let mut by_process: HashMap<u64, Recorded> = HashMap::default();
    for compile in &build.compiles {
        let sum = by_process.entry(compile.command).or_default();
        sum.cpu += compile.cpu;
        // Where the phases were not split, any of the time may be the front end's.
        sum.front_end += compile.phases[Phase::FrontEnd as usize].unwrap_or(compile.cpu);
    }
    let timed =
        graph.command_ids().filter_map(|id| Some((id, *by_process.get(&graph[id].process)?)));
    let mut all: Vec<_> = timed.filter(|(_, recorded)| recorded.front_end > 0).collect();
    all.sort_by_key(|(_, recorded)| Reverse(recorded.front_end));
    let wanted =
        all.iter().map(|(_, recorded)| recorded.front_end as f64).sum::<f64>() * COVERED_SHARE;
    let (mut chosen, mut covered) = (BTreeMap::new(), 0.0);
    for (id, recorded) in all.into_iter().filter(|&(id, _)| has_timers(graph, id)) {
        if chosen.len() >= LEAST_COMPILES && covered >= wanted {
            break;
        }
        covered += recorded.front_end as f64;
        chosen.insert(id, recorded);
    }
    chosen
}

fn run_with_timers(
    rebuilder: &Rebuilder,
    id: TaskId,
    timers: &Timers,
    inputs: &Built,
) -> Result<Result<Timed, String>> {
    let folder = tempfile::tempdir_in(rebuilder.runner.folder())?;
    let added = (timers.flags)(&folder.path().to_string_lossy());
    let variation = Variation {
        own_flags: [(id, FlagChange { added, removed: "" })].into(),
        variables: timers.variables.iter().map(|&(name, value)| (name, value.into())).collect(),
        tasks: [id].into(),
        ..Variation::default()
    };
    let ran = match rebuilder.run_alone(id, &variation, inputs) {
        Ok(ran) => ran,
        Err(error) if error.is::<Failure>() => return Ok(Err("timed out".into())),
        Err(error) => {
            let failed: TaskFailed = error.downcast()?;
            return Ok(Err(format!("failed with its timers on: {}", first_error(&failed.message))));
        }
    };
    let directory = &rebuilder.plan[id].invocation.directory;
    let timings = (timers.read)(&Report { folder: folder.path(), directory, stderr: &ran.stderr });
    Ok(timings.map_err(|error| format!("has no timings: {error:#}")).map(|timings| Timed {
        length: ran.wall.max(ran.cpu).saturating_sub(timings.overhead),
        timings,
    }))
}

fn run_all(rebuilder: &Rebuilder, tasks: &BTreeSet<TaskId>) -> Result<BTreeMap<TaskId, Outcome>> {
    let plan = rebuilder.plan;
    let runnable = tasks.iter().map(|&id| &plan[id]).filter(|task| task.obstacle.is_none());
    let wanted: Vec<_> =
        runnable.flat_map(|task| &task.inputs).map(|input| input.producer).collect();
    let inputs = rebuilder.build_outputs(&Variation::default(), &wanted)?;
    let is_threaded =
        |id: &TaskId| plan[*id].dialect.timers.is_some_and(|timers| timers.is_threaded);
    let cores = if tasks.iter().any(is_threaded) { 1 } else { schedule::cores() };
    schedule::run_all(plan, tasks, cores, |id, _| {
        let task = &plan[id];
        Ok(Arc::new(match (&task.obstacle, task.dialect.timers) {
            (Some(obstacle), _) => Err(obstacle.clone()),
            (None, Some(timers)) => run_with_timers(rebuilder, id, timers, &inputs)?,
            (None, None) => Err(format!(
                "was compiled by {}, whose timers are not known",
                task.invocation.program.display()
            )),
        }))
    })
}

/// clang names a report after its source, and adds a random part if the object is temporary.
fn source_of(task: &Task, report: &str) -> String {
    let fits = |input: &&Path| {
        let rest = input.file_stem().and_then(|stem| report.strip_prefix(stem.to_str()?));
        rest.is_some_and(|rest| rest.starts_with(['.', '-']))
    };
    let longest = task
        .arguments
        .inputs()
        .filter(fits)
        .max_by_key(|input| input.file_stem().map(|stem| stem.len()));
    longest.map_or(task.name.clone(), |input| input.display().to_string())
}

#[derive(Default)]
struct Sums {
    phases: BTreeMap<String, u64>,
    items: BTreeMap<(ItemKind, String, Option<&'static str>), ItemSum>,
}

impl Sums {
    fn add(&mut self, id: TaskId, task: &Task, timed: &Timed, recorded: Recorded) {
        let Timings { phases, items, .. } = &timed.timings;
        // The phases may not outgrow the front end that the recording has.
        let most = recorded.front_end as f64 / phases.values().sum::<u64>().max(1) as f64;
        let factor = (recorded.cpu as f64 / timed.length.max(1) as f64).min(most);
        let scaled = |wall: u64| (wall as f64 * factor) as u64;
        for (name, &wall) in phases {
            *self.phases.entry(name.clone()).or_default() += scaled(wall);
        }
        for Item { kind, name, phase, wall, source, chain } in items {
            let source = source_of(task, source);
            let sum = self.items.entry((*kind, name.clone(), *phase)).or_insert_with(|| ItemSum {
                kind: *kind,
                name: name.clone(),
                phase: *phase,
                cpu: 0,
                compiles: 0,
                chain: Vec::new(),
                chain_cpu: 0,
                last_compile: None,
            });
            let cpu = scaled(*wall);
            sum.cpu += cpu;
            let compile = Some((id, source.clone()));
            sum.compiles += u64::from(sum.last_compile != compile);
            sum.last_compile = compile;
            if *kind == ItemKind::Header && cpu > sum.chain_cpu {
                sum.chain_cpu = cpu;
                sum.chain = [source].into_iter().chain(chain.iter().cloned()).collect();
            }
        }
    }
}

pub fn measure(build: &BuildTime, graph: BuildGraph, options: &InsideOptions) -> Result<Inside> {
    let chosen = slowest_commands(build, &graph);
    ensure!(
        !chosen.is_empty(),
        "--inside needs a recorded compile by clang, rustc or GCC, and this input has none"
    );
    let cache = Cache::open()?;
    let secret = Secret::load(cache.folder())?;
    let plan = Plan::leading_to(graph, &Vec::from_iter(chosen.keys().copied()), &secret)?;
    consent::obtain_for_all(&plan.tasks, &secret, options.has_agreed)?;
    let rebuilder = Rebuilder::new(&plan, &cache, options.timeout)?;
    let tasks = chosen.keys().filter_map(|&command| plan.task_for(command)).collect();

    let mut sums = Sums::default();
    let mut inside = Inside {
        commands: 0,
        covered: 0,
        phases: Vec::new(),
        items: Vec::new(),
        failures: Vec::new(),
    };
    for (id, outcome) in run_all(&rebuilder, &tasks)? {
        let (name, recorded) = (&plan[id].name, chosen[&plan[id].command]);
        match &*outcome {
            Ok(timed) => {
                sums.add(id, &plan[id], timed, recorded);
                inside.commands += 1;
                inside.covered += recorded.front_end;
            }
            Err(reason) => inside.failures.push(format!("{name} {reason}")),
        }
    }
    ensure!(inside.commands > 0, "no compile could run again: {}", inside.failures[0]);
    inside.phases =
        sums.phases.into_iter().map(|(name, cpu)| FrontEndPhase { name, cpu }).collect();
    inside.phases.sort_by_key(|phase| Reverse(phase.cpu));
    inside.items = sums.items.into_values().filter(|item| item.cpu > 0).collect();
    inside.items.sort_by_key(|item| Reverse(item.cpu));
    Ok(inside)
}
