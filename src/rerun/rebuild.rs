//! Builds a plan again with a change. It runs the tasks that the change affects, and those whose
//! outputs are needed and gone.
//!
//! Each task runs in an overlay of its own, which holds the edited sources and the new versions of
//! its inputs. Everything else is read from the user's files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use foldhash::HashMap;
use tempfile::TempDir;

use super::plan::Plan;
use super::runner::{self, Finished, Request, Runner};
use super::schedule;
use super::task::TaskId;
use crate::artifacts::regions::Region;
use crate::compilers::arguments::Argument;
use crate::compilers::dialect::FlagChange;
use crate::compilers::invocation::Invocation;
use crate::native::cache::{self, Cache};
use crate::native::overlay_folder::{Accesses, Overlay};
use crate::record::bare_session::BareSession;
use crate::recording::graph::OutputId;
use crate::session::settings::Settings;
use crate::session::variables;
use crate::support::message;
use crate::support::mutex::lock;

/// Without `--timeout`, a command gets this long, and some times what all of the plan once took.
/// A flag such as `-flto` moves the work of the whole build into one command.
const LEAST_TIME_LIMIT: Duration = Duration::from_secs(60);
const TIME_LIMIT_FACTOR: u32 = 10;
const ERROR_LINES: usize = 20;
const ERROR_LINE_CHARS: usize = 300;

/// How a build differs from the recorded one.
#[derive(Clone, Default)]
pub struct Variation {
    /// By real path.
    pub sources: BTreeMap<PathBuf, Vec<u8>>,
    /// For the tasks of the plan's main dialect.
    pub flags: Vec<String>,
    /// For the probes.
    pub variables: Vec<(&'static str, OsString)>,
    pub is_survey: bool,
    /// The tasks that get the three changes above, and that run even if nothing differs.
    pub tasks: BTreeSet<TaskId>,
    /// A further change for each of some tasks, whether or not they are in `tasks`.
    pub own_flags: BTreeMap<TaskId, FlagChange>,
    /// No command goes on after this.
    pub deadline: Option<Instant>,
}

/// One run of a task.
pub struct Ran {
    pub cpu: u64,
    pub wall: u64,
    pub stderr: String,
    /// Those of its link, if it has any.
    pub regions: Vec<Region>,
    /// It has each output under that output's index.
    outputs: TempDir,
    /// The commands whose outputs it read from the user's files, although the graph has no such edge.
    undeclared: Vec<OutputId>,
}

impl Ran {
    fn output(&self, output: OutputId) -> PathBuf {
        self.outputs.path().join(output.index.to_string())
    }
}

#[derive(Clone)]
pub struct Built<'a> {
    pub plan: &'a Plan<'a>,
    pub ran: BTreeMap<TaskId, Arc<Ran>>,
    /// Says of each step that the change would have reached that it was not followed.
    pub unfollowed: BTreeSet<String>,
}

impl Built<'_> {
    /// Where this build has an output.
    pub fn file(&self, output: OutputId) -> PathBuf {
        match self.ran.get(&self.plan.task_of(output)) {
            Some(ran) => ran.output(output),
            None => {
                self.plan.on_disk(output).unwrap_or(self.plan.graph.written_path(output)).into()
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct TaskFailed {
    pub task: TaskId,
    pub message: String,
    /// The paths at which it found nothing.
    pub missing: BTreeSet<PathBuf>,
}

impl TaskFailed {
    pub fn new(task: TaskId, message: String) -> Self {
        Self { task, message, missing: BTreeSet::new() }
    }
}

/// The line of a failed command's messages that says most.
pub fn first_error(message: &str) -> String {
    let mut lines = message.lines().skip(1);
    let is_error = |line: &&str| line.contains("error") || line.contains("unrecognized");
    let line = lines.clone().find(is_error).or(lines.next());
    line.unwrap_or(message).trim().to_owned()
}

/// Which tasks run for one variation.
#[derive(Default)]
struct Selection {
    /// Each with a hash of all that decides its outputs.
    keys: BTreeMap<TaskId, String>,
    /// Those whose outputs may differ from the recorded ones.
    changed: BTreeSet<TaskId>,
    unfollowed: BTreeSet<String>,
}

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

    fn select(&self, variation: &Variation, wanted: &[OutputId]) -> Result<Selection> {
        let (plan, mut selection) = (self.plan, Selection::default());
        let mut edits: HashMap<TaskId, Vec<String>> = HashMap::default();
        for (path, text) in &variation.sources {
            let key = cache::key((path, text));
            for task in self.readers(path) {
                edits.entry(task).or_default().push(key.clone());
            }
        }
        let Variation { flags, variables, is_survey, .. } = variation;
        let has_change = *is_survey || !flags.is_empty() || !variables.is_empty();
        let (mut keys, mut running) = (Vec::<String>::new(), BTreeSet::new());
        for task in plan.task_ids() {
            let (needs, is_chosen) = (plan.needs(task), variation.tasks.contains(&task));
            let own_flags = variation.own_flags.get(&task);
            let is_changed = (is_chosen && has_change)
                || own_flags.is_some()
                || edits.contains_key(&task)
                || !needs.is_disjoint(&selection.changed);
            let change = (is_chosen && has_change).then_some((flags, variables, is_survey));
            let need_keys: Vec<_> = needs.iter().map(|need| &keys[need.0]).collect();
            keys.push(cache::key((task, edits.get(&task), change, own_flags, need_keys)));
            if let Some(obstacle) = &plan[task].obstacle {
                selection
                    .unfollowed
                    .extend(is_changed.then(|| format!("{} {obstacle}", plan[task].name)));
            } else if is_changed || is_chosen || !needs.is_disjoint(&running) {
                running.insert(task);
                selection.changed.extend(is_changed.then_some(task));
            }
        }
        // What is gone is made again, if something needs it.
        let mut needed = wanted.to_vec();
        needed.extend(
            running.iter().flat_map(|&task| &plan[task].inputs).map(|input| input.producer),
        );
        while let Some(output) = needed.pop() {
            let task = plan.task_of(output);
            if plan.on_disk(output).is_none() && running.insert(task) {
                if let Some(obstacle) = &plan[task].obstacle {
                    let path = plan.graph.written_path(output).display();
                    bail!("{path} has changed or is gone, and {} {obstacle}", plan[task].name);
                }
                needed.extend(plan[task].inputs.iter().map(|input| input.producer));
            }
        }
        selection.keys = running.into_iter().map(|task| (task, keys[task.0].clone())).collect();
        Ok(selection)
    }

    pub fn build(&self, variation: &Variation) -> Result<Built<'a>> {
        let products: Vec<_> = self.plan.products.iter().map(|product| product.output).collect();
        self.build_outputs(variation, &products)
    }

    /// Afterwards the `wanted` outputs are there, on disk or in what has run.
    pub fn build_outputs(&self, variation: &Variation, wanted: &[OutputId]) -> Result<Built<'a>> {
        let plan = self.plan;
        let Selection { keys, changed, mut unfollowed } = self.select(variation, wanted)?;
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

    /// An overlay in which a task finds its inputs, and finds none of its own earlier outputs.
    pub fn overlay_for(&self, id: TaskId, ran: &BTreeMap<TaskId, Arc<Ran>>) -> Result<Overlay> {
        let (graph, task) = (&self.plan.graph, &self.plan[id]);
        let prepare = || {
            let overlay = Overlay::new(self.runner.folder())?;
            let command = &graph[task.command];
            for output in graph.outputs_of(task.command).filter(|_| !command.is_guessed) {
                let path = graph.written_path(output);
                if command.reads.iter().all(|&file| graph[file].path != path) {
                    overlay.hide(path)?;
                }
            }
            for cache in (task.dialect.caches)(&task.arguments) {
                if let Ok(folder) = task.invocation.directory.join(cache).canonicalize() {
                    overlay.hide(&folder)?;
                }
            }
            for input in &task.inputs {
                let path = &graph[input.file].path;
                let new = ran.get(&self.plan.task_of(input.producer));
                match (new.map(|ran| ran.output(input.producer)), self.plan.on_disk(input.producer))
                {
                    (Some(file), _) if file.exists() => overlay.link(path, &file)?,
                    (Some(_), _) | (None, None) => overlay.hide(path)?,
                    (None, Some(users)) if users == path || graph[input.file].is_unchanged() => {}
                    (None, Some(users)) => overlay.copy(path, users)?,
                }
            }
            // The build tool has made the folders of the outputs.
            for output in graph.outputs_of(task.command) {
                let copy = overlay.copy_of(graph.written_path(output));
                let is_gone =
                    graph.written_path(output).parent().is_some_and(|folder| !folder.exists());
                if let Some(folder) = copy.parent().filter(|_| is_gone) {
                    fs::create_dir_all(folder)?;
                }
            }
            Ok(overlay)
        };
        prepare().map_err(in_temporary_folder)
    }

    fn invocation(&self, id: TaskId, variation: &Variation) -> Invocation {
        let task = &self.plan[id];
        let (mut invocation, dialect) = (task.invocation.clone(), task.dialect);
        let (own, is_chosen) = (variation.own_flags.get(&id), variation.tasks.contains(&id));
        let is_survey = is_chosen && variation.is_survey;
        let removed = [
            own.map_or("", |own| own.removed),
            if is_survey { dialect.against_survey } else { "" },
        ];
        if removed != [""; 2] {
            invocation.words.truncate(1);
            let is_kept = |argument: &Argument| !removed.iter().any(|list| argument.is(list));
            invocation.words.extend(task.arguments.words_where(is_kept));
        }
        let mut flags: Vec<_> = own.iter().flat_map(|own| &own.added).map(String::as_str).collect();
        if is_survey {
            flags.extend((dialect.survey)(&task.arguments).split_whitespace());
        }
        if is_chosen && dialect.name == self.main_dialect {
            flags.extend(variation.flags.iter().map(String::as_str));
        }
        if !flags.is_empty() {
            invocation.add_flags(dialect.tolerant_flag.into_iter().chain(flags));
        }
        invocation
    }

    /// Gives a task the files that were its standard streams.
    pub fn connect_streams(
        &self,
        id: TaskId,
        overlay: &Overlay,
        command: &mut Command,
    ) -> io::Result<()> {
        let graph = &self.plan.graph;
        let recorded = &graph[self.plan[id].command];
        if let Some(path) = recorded.standard_input.map(|file| &graph[file].path) {
            let file = File::open(overlay.copy_of(path)).or_else(|_| File::open(path));
            let describe =
                |error| io::Error::other(format!("cannot read {}: {error}", path.display()));
            command.stdin(file.map_err(describe)?);
        }
        if let Some(file) = recorded.standard_output {
            command.stdout(File::create(overlay.make_room(&graph[file].path)?)?);
        }
        Ok(())
    }

    fn run(
        &self,
        id: TaskId,
        variation: &Variation,
        sources: &BTreeMap<PathBuf, PathBuf>,
        needs: &BTreeMap<TaskId, Arc<Ran>>,
    ) -> Result<Ran> {
        let (graph, task) = (&self.plan.graph, &self.plan[id]);
        let overlay = self.overlay_for(id, needs)?;
        for (path, text) in sources {
            overlay.link(path, text).map_err(in_temporary_folder)?;
        }
        let time_left = variation.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let regions_file = overlay.folder().join("regions");
        let mut products = self.plan.products.iter().filter(|product| !product.regions.is_empty());
        let has_regions = products.any(|product| product.output.command == task.command);
        let finished = self.runner.run(Request {
            name: &task.name,
            invocation: &self.invocation(id, variation),
            overlay: &overlay,
            session: self.session.as_ref().or(self.link_session.as_ref().filter(|_| has_regions)),
            time_limit: time_left.map_or(self.time_limit, |left| left.min(self.time_limit)),
            adjust: &mut |command| {
                if variation.tasks.contains(&id) {
                    command.envs(variation.variables.iter().cloned());
                }
                command.env(variables::REGIONS, &regions_file);
                self.connect_streams(id, &overlay, command)
            },
        })?;
        let Accesses { originals, copies, missing } = overlay.accesses()?;
        let undeclared = self.undeclared_inputs(id, &originals);
        let mut readers = lock(&self.readers);
        for path in
            originals.into_iter().chain(copies).filter(|_| !graph[task.command].is_build_tool)
        {
            readers.entry(path).or_default().insert(id);
        }
        drop(readers);
        if !finished.status.success() {
            return Err(TaskFailed {
                task: id,
                message: self.describe_failure(id, &finished),
                missing,
            }
            .into());
        }
        let outputs = tempfile::tempdir_in(self.runner.folder()).map_err(in_temporary_folder)?;
        let regions =
            fs::read(regions_file).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let regions = regions.unwrap_or_default();
        let ran = Ran {
            cpu: finished.cpu,
            wall: finished.wall,
            stderr: finished.stderr,
            regions,
            outputs,
            undeclared,
        };
        for output in graph.outputs_of(task.command) {
            // With other flags, some may not be written.
            let _ = fs::rename(overlay.copy_of(graph.written_path(output)), ran.output(output));
        }
        Ok(ran)
    }

    /// The check behind the graph: no task may read another's output without an edge.
    fn undeclared_inputs(&self, id: TaskId, read: &BTreeSet<PathBuf>) -> Vec<OutputId> {
        let (graph, task) = (&self.plan.graph, &self.plan[id]);
        let declared: BTreeSet<_> = task.inputs.iter().map(|input| input.producer).collect();
        let read = read.iter().filter(|path| !graph.writes(task.command, path));
        let outputs = read.filter_map(|path| self.outputs_by_path.get(&**path).copied());
        outputs
            .filter(|output| !declared.contains(output) && !graph[output.command].is_build_tool)
            .collect()
    }

    fn describe_failure(&self, id: TaskId, finished: &Finished) -> String {
        let task = &self.plan[id];
        let messages = (task.dialect.readable_messages)(&finished.stderr);
        // Warnings may come first, and are not why it failed.
        let first_error = messages.lines().position(|line| line.contains("error"));
        let is_long = messages.lines().count() > ERROR_LINES;
        let lines =
            messages.lines().skip(first_error.filter(|_| is_long).unwrap_or(0)).take(ERROR_LINES);
        let lines: Vec<_> = lines.map(|line| message::printable(line, ERROR_LINE_CHARS)).collect();
        if lines.is_empty() {
            format!("{} failed with {}, and printed nothing", task.name, finished.status)
        } else {
            format!("{} failed:\n{}", task.name, lines.join("\n").trim_end())
        }
    }
}
