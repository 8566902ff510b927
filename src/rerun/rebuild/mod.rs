//! Builds a plan again with a change. It runs the tasks that the change affects, and those whose
//! outputs are needed and gone.

mod built;
mod selection;
mod task_run;
mod variation;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;

pub use self::built::{Built, Ran, TaskFailed, first_error};
use self::selection::Selection;
pub use self::variation::Variation;
use crate::native::cache::{self, Cache};
use crate::record::bare_session::BareSession;
use crate::recording::graph::OutputId;
use crate::rerun::plan::Plan;
use crate::rerun::runner::{self, Runner};
use crate::rerun::schedule;
use crate::rerun::task::TaskId;
use crate::session::settings::Settings;
use crate::support::mutex::lock;

/// Without `--timeout`, a command gets this long, and some times what all of the plan once took.
/// A flag such as `-flto` moves the work of the whole build into one command.
const LEAST_TIME_LIMIT: Duration = Duration::from_secs(60);
const TIME_LIMIT_FACTOR: u32 = 10;

pub struct Rebuilder<'a> {
    pub plan: &'a Plan<'a>,
    pub session: Option<BareSession>,
    /// Without that, this one still puts the shim in front of each link that has memory regions.
    link_session: Option<BareSession>,
    pub time_limit: Duration,
    pub users_time_limit: Option<Duration>,
    main_dialect: &'static str,
    /// The runs that later builds may use again, by their keys.
    known: Mutex<HashMap<String, Arc<Ran>>>,
    /// The tasks that read each file, in the recorded build or in a run since.
    readers: Mutex<HashMap<PathBuf, BTreeSet<TaskId>>>,
    /// Every name of each output in the graph.
    outputs_by_path: HashMap<&'a Path, OutputId>,
    pub runner: Runner,
}

/// An error of passdelta's own writes in the temporary folder.
fn in_temporary_folder(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => runner::no_room(),
        _ => anyhow::Error::from(error).context("cannot prepare the temporary folder"),
    }
}

impl<'a> Rebuilder<'a> {
    /// `timeout` is the user's limit for each command.
    pub fn new(plan: &'a Plan<'a>, cache: &Cache, timeout: Option<Duration>) -> Result<Self> {
        let graph = &plan.graph;
        let mut readers: HashMap<PathBuf, BTreeSet<TaskId>> = HashMap::default();
        for task in plan.tasks_where(|_| true) {
            for &file in &graph[plan[task].command].reads {
                readers.entry(graph[file].path.clone()).or_default().insert(task);
            }
        }
        let mut outputs_by_path = HashMap::default();
        for output in graph.output_ids() {
            outputs_by_path
                .extend(graph[output].left.iter().map(|&file| (&*graph[file].path, output)));
        }
        let cpu = Duration::from_nanos(plan.tasks.iter().map(|task| graph[task.command].cpu).sum());
        let has_regions = plan.products.iter().any(|product| !product.regions.is_empty());
        Ok(Self {
            plan,
            session: None,
            link_session: has_regions
                .then(|| BareSession::start(Settings::default()))
                .transpose()?,
            time_limit: timeout.unwrap_or(LEAST_TIME_LIMIT + cpu * TIME_LIMIT_FACTOR),
            users_time_limit: timeout,
            main_dialect: plan.dialect().name,
            known: Mutex::default(),
            readers: readers.into(),
            outputs_by_path,
            runner: Runner::new(cache)?,
        })
    }

    pub fn readers(&self, file: &Path) -> BTreeSet<TaskId> {
        lock(&self.readers).get(file).cloned().unwrap_or_default()
    }

    /// The files that tasks are known to read and that are wanted, each with those tasks.
    pub fn files_read(
        &self,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> BTreeMap<PathBuf, BTreeSet<TaskId>> {
        let readers = lock(&self.readers);
        let wanted = readers.iter().filter(|(file, _)| is_wanted(file));
        wanted.map(|(file, tasks)| (file.clone(), tasks.clone())).collect()
    }

    pub fn build(&self, variation: &Variation) -> Result<Built<'a>> {
        let products: Vec<_> = self.plan.products.iter().map(|product| product.output).collect();
        self.build_outputs(variation, &products)
    }

    /// Afterwards the `wanted` outputs are there, on disk or in what has run.
    pub fn build_outputs(&self, variation: &Variation, wanted: &[OutputId]) -> Result<Built<'a>> {
        let plan = self.plan;
        let Selection { keys, changed, mut unfollowed } =
            selection::select(plan, variation, wanted, &|file| self.readers(file))?;
        let sources = self.store(&variation.sources).map_err(in_temporary_folder)?;
        let tasks = keys.keys().copied().collect();
        let ran = schedule::run_all(plan, &tasks, schedule::cores(), |task, needs| {
            if let Some(ran) = lock(&self.known).get(&keys[&task]) {
                return Ok(Arc::clone(ran));
            }
            let ran = Arc::new(self.run(task, variation, &sources, needs)?);
            // The last link differs in every trial, so keeping it would only fill the disk.
            let is_read = |output| !plan.edges.readers(output).is_empty();
            if plan.products.len() > 1 || plan.graph.outputs_of(plan[task].command).any(is_read) {
                lock(&self.known).insert(keys[&task].clone(), Arc::clone(&ran));
            }
            Ok(ran)
        })?;
        for (&task, run) in &ran {
            let is_affected = |output: &&OutputId| match plan.task_for(output.command) {
                Some(producer) => changed.contains(&producer),
                None => !changed.is_empty() && !plan.graph[output.command].is_in_build_script,
            };
            for &output in run.undeclared.iter().filter(is_affected) {
                let (name, path) = (&plan[task].name, plan.graph.written_path(output).display());
                unfollowed.insert(format!(
                    "{name} reads {path}, which the recording does not list as its input; record again"
                ));
            }
        }
        Ok(Built { plan, ran, unfollowed })
    }

    /// Runs one task, and none that use its outputs. `inputs` is a build that has what it reads.
    pub fn run_alone(&self, id: TaskId, variation: &Variation, inputs: &Built) -> Result<Ran> {
        self.run(id, variation, &BTreeMap::new(), &inputs.ran)
    }

    /// Makes the next build run all of its tasks, so that it can be timed.
    pub fn forget_runs(&self) {
        lock(&self.known).clear();
    }

    /// Writes each text once, since a precompiled header checks the time of its sources.
    fn store(
        &self,
        sources: &BTreeMap<PathBuf, Vec<u8>>,
    ) -> io::Result<BTreeMap<PathBuf, PathBuf>> {
        // No other build may find a file half-written.
        let _held = lock(&self.known);
        let mut stored = BTreeMap::new();
        for (path, text) in sources {
            let file = self.runner.folder().join(format!("source-{}", cache::key((path, text))));
            if !file.exists() {
                fs::write(&file, text)?;
            }
            stored.insert(path.clone(), file);
        }
        Ok(stored)
    }
}
