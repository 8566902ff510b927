//! Runs one task in an overlay of its own, which holds the edited sources and the new versions of its
//! inputs. Everything else is read from the user's files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::built::{Ran, TaskFailed};
use super::variation::Variation;
use super::{Rebuilder, in_temporary_folder};
use crate::compilers::arguments::Argument;
use crate::compilers::invocation::Invocation;
use crate::native::overlay_folder::{Accesses, Overlay};
use crate::recording::graph::OutputId;
use crate::rerun::runner::{Finished, Request};
use crate::rerun::task::TaskId;
use crate::session::variables;
use crate::support::message;
use crate::support::mutex::lock;

const ERROR_LINES: usize = 20;
const ERROR_LINE_CHARS: usize = 300;

impl Rebuilder<'_> {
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

    pub(super) fn run(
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
