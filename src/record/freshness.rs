//! Decides which commands of several runs, the oldest first, describe the build as it is now.
//!
//! A command goes when a later run has replaced its result, or when nothing needs it any more.
//! When in doubt it stays.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{copies, unlinked};
use crate::artifacts::file;
use crate::compilers::registry::cargo::{self, CargoBuild};
use crate::recording::graph::{
    BuildCommand, BuildGraph, CommandId, CommandKind, Edges, FileId, Input, Output, OutputId, Role,
};
use crate::recording::parts::Dropped;

/// What a trace says about its compile.
pub struct TraceFiles {
    /// The name of its module.
    pub name: String,
    /// That name as a path.
    pub source: PathBuf,
    pub object: PathBuf,
}

#[derive(Default)]
pub struct Current {
    pub graph: BuildGraph,
    pub dropped: Dropped,
    /// When each command of the earlier recording started, which tells it from all others.
    earlier_starts: HashSet<u64>,
    /// The outputs that some command read in the earlier recording.
    were_read: HashSet<FileId>,
}

/// The files that a run has left, or has written and removed again.
struct NewFiles<'g> {
    left: HashMap<&'g Path, Writer>,
    /// The paths of results that were made anew, and not by rewriting what was there.
    written: HashSet<&'g Path>,
}

#[derive(Clone, Copy)]
struct Writer {
    command: CommandId,
    file: FileId,
}

fn rewrites(graph: &BuildGraph, command: CommandId, path: &Path) -> bool {
    graph.writes(command, path) && graph[command].reads.iter().any(|&file| graph[file].path == path)
}

impl<'g> NewFiles<'g> {
    fn new(run: &'g BuildGraph) -> Self {
        let mut files = Self { left: HashMap::new(), written: HashSet::new() };
        for output in run.output_ids() {
            let command = output.command;
            for &file in &run[output].left {
                files.left.insert(&run[file].path, Writer { command, file });
            }
            let path = run.written_path(output);
            if run[output].role != Role::Side && !rewrites(run, command, path) {
                files.written.insert(path);
            }
        }
        files
    }
}

impl Current {
    /// `earlier` is the recording to update. It alone is checked against the disk.
    pub fn new(
        earlier: Option<&BuildGraph>,
        runs: &[&BuildGraph],
        traces: &HashMap<&str, TraceFiles>,
        cargo_builds: &[CargoBuild],
    ) -> Self {
        let mut current = Self::default();
        if let Some(earlier) = earlier {
            current.graph = earlier.clone();
            current.earlier_starts = earlier.commands.iter().map(|command| command.start).collect();
            let edges = Edges::new(earlier);
            let read = earlier.output_ids().filter(|&output| !edges.readers(output).is_empty());
            current.were_read = read.map(|output| earlier[output].file).collect();
        }
        for run in runs {
            current.remove_replaced(run, traces);
            current.graph.append(run);
            copies::fold(&mut current.graph);
        }
        if earlier.is_some() {
            current.shorten_archive_histories();
            current.remove_unused(traces, cargo_builds);
            current.mark_stale();
        }
        current
    }

    pub fn is_earlier(&self, command: CommandId) -> bool {
        self.earlier_starts.contains(&self.graph[command].start)
    }

    /// Whether a command of the earlier recording read this output.
    pub fn was_read(&self, output: OutputId) -> bool {
        self.were_read.contains(&self.graph[output].file)
    }

    fn remove(&mut self, commands: &BTreeSet<CommandId>) {
        for (id, command) in self.graph.command_ids().zip(std::mem::take(&mut self.graph.commands))
        {
            if commands.contains(&id) {
                self.dropped.add_command(&command);
            } else {
                self.graph.commands.push(command);
            }
        }
    }

    /// Takes from an output the names that the new run has given to something else. Returns whether
    /// that replaces the output. A rewrite in place, as by `strip` or `ar r`, builds on it instead.
    fn give_up_names(&mut self, id: OutputId, run: &BuildGraph, new: &NewFiles) -> bool {
        let (graph, output) = (&self.graph, &self.graph[id]);
        let takes_over = |file: FileId| {
            let writer = new.left.get(&*graph[file].path)?;
            let is_copy = run[writer.command].kind == CommandKind::Other
                && run[writer.file].has_same_content(&graph[file]);
            (!is_copy).then_some(writer.command)
        };
        let is_replaced = match output.left.first() {
            Some(&main) => {
                let path = &*graph[main].path;
                let is_made_anew =
                    |writer| !rewrites(run, writer, path) || new.written.contains(path);
                takes_over(main).map_or(new.written.contains(path) && !path.exists(), is_made_anew)
            }
            // An object that the build has removed goes with the last command that read it.
            None => {
                new.written.contains(graph.written_path(id))
                    && (output.artifact.is_some() || !self.was_read(id))
            }
        };
        let left = output.left.iter().copied().filter(|&file| takes_over(file).is_none()).collect();
        let published = output.published.filter(|&file| takes_over(file).is_none());
        self.graph[id] = Output { left, published, ..output.clone() };
        is_replaced
    }

    fn remove_replaced(&mut self, run: &BuildGraph, traces: &HashMap<&str, TraceFiles>) {
        let new = NewFiles::new(run);
        let mut removed = BTreeSet::new();
        for command in self.graph.command_ids() {
            let outputs = self.graph.outputs_of(command);
            let mut replaced: Vec<_> =
                outputs.filter(|&id| self.give_up_names(id, run, &new)).collect();
            replaced.retain(|&id| self.graph[id].role != Role::Side);
            let results =
                self.graph.outputs_of(command).filter(|&id| self.graph[id].role != Role::Side);
            let results: Vec<_> = results.collect();
            let is_object = |&id: &OutputId| self.graph[self.graph[id].file].has_ending("o");
            if replaced.len() < results.len() && results.iter().all(is_object) {
                self.remove_objects(&replaced, traces);
            } else if !replaced.is_empty() {
                removed.insert(command);
            }
        }
        self.remove(&removed);
    }

    /// For `cc -c a.c b.c`, of which only some have been compiled again.
    fn remove_objects(&mut self, objects: &[OutputId], traces: &HashMap<&str, TraceFiles>) {
        for &object in objects.iter().rev() {
            let path = self.graph.written_path(object).to_owned();
            let command = &mut self.graph[object.command];
            let is_its =
                |part: &mut String| traces.get(&**part).is_some_and(|trace| trace.object == path);
            self.dropped.parts.extend(command.traces.extract_if(.., is_its));
            self.dropped.parts.extend(command.outputs.remove(object.index).artifact);
        }
    }

    /// `ar r` builds on the archive that is there, so each update would add to its history. Of that
    /// history, only the commands that gave it a member which it still has from them are needed.
    fn shorten_archive_histories(&mut self) {
        let edges = Edges::new(&self.graph);
        let mut removed = BTreeSet::new();
        let is_archive = |&id: &OutputId| {
            !self.is_earlier(id.command)
                && self.graph[id].left.first().is_some_and(|&file| self.graph[file].has_ending("a"))
        };
        for archive in self.graph.output_ids().filter(is_archive).collect::<Vec<_>>() {
            let path = self.graph[self.graph[archive].left[0]].path.clone();
            let members = file::member_names(&path);
            let members: HashSet<_> =
                members.iter().filter_map(|name| Path::new(name).file_name()).collect();
            let (mut given, mut seen) = (HashSet::new(), HashSet::new());
            let mut next = Some(archive.command);
            while let Some(command) = next.filter(|&command| seen.insert(command)) {
                let inputs = edges.inputs(command).iter();
                let (base, added): (Vec<&Input>, Vec<&Input>) =
                    inputs.partition(|input| self.graph[input.file].path == path);
                let mut needless = HashSet::new();
                for input in &added {
                    let member = &self.graph[input.file].path;
                    let is_member = member.file_name().is_some_and(|name| members.contains(name));
                    if !given.insert(member.clone()) || !is_member {
                        needless.insert(input.file);
                    }
                }
                if self.is_earlier(command) && needless.len() == added.len() {
                    removed.insert(command);
                } else if self.is_earlier(command) {
                    let is_gone = |file: &FileId| {
                        needless.contains(file)
                            && !self.graph[*file]
                                .path
                                .file_name()
                                .is_some_and(|name| members.contains(name))
                    };
                    let reads =
                        self.graph[command].reads.iter().copied().filter(|file| !is_gone(file));
                    self.graph[command].reads = reads.collect();
                }
                next = base.first().map(|input| input.producer.command);
            }
        }
        self.remove(&removed);
    }

    /// Whether an earlier command made an end result that the build still has.
    fn has_end_result(&self, command: CommandId) -> bool {
        let graph = &self.graph;
        let is_last =
            !graph.outputs_of(command).any(|id| graph[id].role != Role::Side && self.was_read(id));
        graph.outputs_of(command).any(|id| {
            let output = &graph[id];
            let file = &graph[output.known_as()];
            let is_library = file.has_ending("a") || file.has_ending("rlib");
            match output.role {
                Role::Side => false,
                // The build itself removed it, so its absence tells nothing.
                _ if output.left.is_empty() => is_last,
                _ if output.left.iter().all(|&left| !graph[left].path.exists()) => false,
                Role::Linked => true,
                Role::Declared | Role::Derived => is_last || is_library,
            }
        })
    }

    fn remove_unused(&mut self, traces: &HashMap<&str, TraceFiles>, cargo_builds: &[CargoBuild]) {
        let has_source = |command: &BuildCommand| {
            let first = command.traces.first().and_then(|part| traces.get(&**part));
            first
                .filter(|trace| trace.name == command.name)
                .is_none_or(|trace| trace.source.exists())
        };
        let is_root = |&id: &CommandId| {
            let command = &self.graph[id];
            !self.is_earlier(id)
                || cargo::is_in_use(command, cargo_builds)
                    .unwrap_or_else(|| self.has_end_result(id) && has_source(command))
        };
        let needed = Edges::new(&self.graph).leading_to(self.graph.command_ids().filter(is_root));
        let mut unused: BTreeSet<_> = self.graph.command_ids().collect();
        for command in needed {
            unused.remove(&command);
        }
        self.remove(&unused);
    }

    /// An earlier command whose result has been written again unobserved loses its traces.
    fn mark_stale(&mut self) {
        for id in self.graph.command_ids() {
            let has_changed = |output: &Output| {
                let main = output.left.first().filter(|_| output.role != Role::Side);
                main.map(|&file| &self.graph[file])
                    .is_some_and(|file| !file.is_unchanged() && file.path.exists())
            };
            if self.is_earlier(id) && self.graph[id].outputs.iter().any(has_changed) {
                let command = &mut self.graph[id];
                self.dropped.add_command(command);
                command.is_stale = true;
                command.traces.clear();
                for output in &mut command.outputs {
                    output.artifact = None;
                }
            }
        }
    }

    /// Drops the bytes of each object or library that something has taken in since. Returns the
    /// earlier outputs that are results now and were not before, whose bytes are still missing.
    pub fn reconsider_results(&mut self) -> BTreeSet<OutputId> {
        let edges = Edges::new(&self.graph);
        for id in self.graph.output_ids().collect::<Vec<_>>() {
            let has_link =
                self.graph[id.command].outputs.iter().any(|output| output.role == Role::Linked);
            if self.graph[id].role == Role::Declared
                && !has_link
                && unlinked::is_taken_in(&self.graph, &edges, id)
            {
                self.dropped.parts.extend(self.graph[id].artifact.take());
            }
        }
        let graph = &self.graph;
        let earlier = graph.command_ids().filter(|&id| self.is_earlier(id) && !graph[id].is_stale);
        let results = earlier.flat_map(|id| unlinked::results_of(graph, &edges, id));
        let lacks_bytes = |&id: &OutputId| {
            graph[id].artifact.is_none() && self.was_read(id) && graph.find_on_disk(id).is_some()
        };
        results.filter(lacks_bytes).collect()
    }
}
