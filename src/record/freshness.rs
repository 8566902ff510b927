//! Decides which commands of several runs, the oldest first, describe the build as it is now.
//!
//! A command is dropped when a later run has replaced its result, or when nothing needs it any
//! more. In case of doubt, the command stays.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::{archive_history, copies, unlinked};
use crate::compilers::registry::cargo::{self, CargoBuild};
use crate::recording::Module;
use crate::recording::graph::{
    BuildCommand, BuildGraph, CommandId, CommandKind, Edges, FileId, Output, OutputId, Role,
};
use crate::recording::parts::Dropped;

/// Modules, by their names as parts of their runs.
pub type Traces<'m> = HashMap<&'m str, &'m Module>;

#[derive(Default)]
pub struct Current {
    pub graph: BuildGraph,
    pub edges: Edges,
    pub dropped: Dropped,
    is_update: bool,
    /// The start times of the earlier recording's commands, which tell them from all other
    /// commands.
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
        let mut files = Self { left: HashMap::default(), written: HashSet::default() };
        for output in run.output_ids() {
            let command = output.command;
            for &file in &run[output].left {
                files.left.insert(&run[file].path, Writer { command, file });
            }
            let path = run.written_path(output);
            if run[output].role != Role::Side && !rewrites(run, command, path) {
                files.written.extend(run[output].files().map(|file| &*run[file].path));
            }
        }
        files
    }
}

impl Current {
    /// Starts from the graph of the recording to update. Only its commands are checked against the
    /// disk.
    pub fn of_earlier(mut graph: BuildGraph) -> Self {
        let edges = Edges::new(&graph);
        let read = graph.output_ids().filter(|&output| !edges.readers(output).is_empty());
        let were_read = read.map(|output| graph[output].file).collect();
        let earlier_starts = graph.commands.iter().map(|command| command.start).collect();
        graph.index_files();
        Self { graph, edges, is_update: true, earlier_starts, were_read, ..Self::default() }
    }

    pub fn with_runs(
        mut self,
        runs: &[&BuildGraph],
        traces: &Traces,
        cargo_builds: &[CargoBuild],
    ) -> Self {
        for run in runs {
            self.remove_replaced(run, traces);
            self.graph.append(run);
            copies::fold(&mut self.graph);
        }
        if self.is_update {
            self.shorten_archive_histories();
        }
        self.edges = Edges::new(&self.graph);
        if self.is_update {
            self.remove_unused(traces, cargo_builds);
            self.mark_stale();
        }
        self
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

    /// Removes from an output the paths that the new run has given to something else. Returns
    /// whether that replaces the output. A rewrite in place, as by `strip` or `ar r`, builds on the
    /// output instead.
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
            // An object that the build has removed stays as long as a command that read it does.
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

    fn remove_replaced(&mut self, run: &BuildGraph, traces: &Traces) {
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

    /// Drops single objects and their traces from a command such as `cc -c a.c b.c`, when only some
    /// of its sources have been compiled again.
    fn remove_objects(&mut self, objects: &[OutputId], traces: &Traces) {
        for &object in objects.iter().rev() {
            let path = self.graph.written_path(object).to_owned();
            let command = &mut self.graph[object.command];
            let is_its =
                |part: &mut String| traces.get(&**part).is_some_and(|trace| trace.object() == path);
            self.dropped.parts.extend(command.traces.extract_if(.., is_its));
            self.dropped.parts.extend(command.outputs.remove(object.index).artifact);
        }
    }

    fn shorten_archive_histories(&mut self) {
        let is_earlier: Vec<_> = self.graph.command_ids().map(|id| self.is_earlier(id)).collect();
        let history = archive_history::shorten(&mut self.graph, |id| is_earlier[id.0]);
        // What the kept commands did to the archive still counts, but a fresh build would not spend
        // their time.
        self.dropped.processes.extend(history.kept.iter().map(|&id| self.graph[id].process));
        self.remove(&history.needless);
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
            let is_on_disk = || output.left.iter().any(|&left| graph[left].path.exists());
            match output.role {
                Role::Side => false,
                // The build itself removed the file, so its absence tells nothing.
                _ if output.left.is_empty() => is_last,
                Role::Linked => is_on_disk(),
                Role::Declared | Role::Derived => (is_last || is_library) && is_on_disk(),
            }
        })
    }

    fn remove_unused(&mut self, traces: &Traces, cargo_builds: &[CargoBuild]) {
        let has_source = |command: &BuildCommand| {
            let first = command.traces.first().and_then(|part| traces.get(&**part));
            first
                .filter(|trace| trace.info.name() == command.name)
                .is_none_or(|trace| trace.in_directory(&command.name).exists())
        };
        let is_root = |&id: &CommandId| {
            let command = &self.graph[id];
            !self.is_earlier(id)
                || cargo::is_in_use(command, cargo_builds)
                    .unwrap_or_else(|| self.has_end_result(id) && has_source(command))
        };
        let needed = self.edges.leading_to(self.graph.command_ids().filter(is_root));
        if needed.len() == self.graph.commands.len() {
            return;
        }
        let mut unused: BTreeSet<_> = self.graph.command_ids().collect();
        for command in needed {
            unused.remove(&command);
        }
        self.remove(&unused);
        self.edges = Edges::new(&self.graph);
    }

    /// Marks each earlier command whose result was written again unobserved, and drops its traces.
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
        let edges = &self.edges;
        for id in self.graph.output_ids().collect::<Vec<_>>() {
            let has_link =
                self.graph[id.command].outputs.iter().any(|output| output.role == Role::Linked);
            if self.graph[id].role == Role::Declared
                && !has_link
                && unlinked::is_taken_in(&self.graph, edges, id)
            {
                self.dropped.parts.extend(self.graph[id].artifact.take());
            }
        }
        let graph = &self.graph;
        let earlier = graph.command_ids().filter(|&id| self.is_earlier(id) && !graph[id].is_stale);
        let results = earlier.flat_map(|id| unlinked::results_of(graph, edges, id));
        let lacks_bytes = |&id: &OutputId| {
            graph[id].artifact.is_none() && self.was_read(id) && graph.find_on_disk(id).is_some()
        };
        results.filter(lacks_bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::graph::examples::Example;

    fn update(earlier: &BuildGraph, example: &mut Example) -> Current {
        Current::of_earlier(earlier.clone()).with_runs(
            &[&example.end_run()],
            &Traces::default(),
            &[],
        )
    }

    fn traces(current: &Current) -> String {
        let traces = current.graph.commands.iter().flat_map(|command| command.traces.clone());
        traces.collect::<Vec<_>>().join(" ")
    }

    fn two_objects_and_a_link() -> (Example, BuildGraph) {
        let mut example = Example::new();
        for line in ["a1: a.c > a.o", "b1: b.c > b.o", "link1: a.o b.o > app"] {
            example.run(line);
        }
        let graph = example.end_run();
        (example, graph)
    }

    #[test]
    fn what_is_built_again_replaces_its_earlier_command() {
        let (mut example, earlier) = two_objects_and_a_link();
        assert_eq!(traces(&update(&earlier, &mut example)), "a1 b1 link1");
        example.run("a2: a.c > a.o");
        let partial = update(&earlier, &mut example);
        assert_eq!(traces(&partial), "b1 link1 a2");
        example.run("link2: a.o b.o > app");
        let whole = update(&partial.graph, &mut example);
        assert_eq!(traces(&whole), "b1 a2 link2");
        assert_eq!(whole.dropped.parts, HashSet::from_iter(["link1".to_owned()]));
    }

    #[test]
    fn an_object_goes_when_nothing_links_it_and_a_library_stays() {
        let (mut example, earlier) = two_objects_and_a_link();
        example.run("c1: c.c > c.o");
        example.run("ar1: c.o > c.a");
        example.run("link2: a.o c.a > app");
        let second = update(&earlier, &mut example);
        assert_eq!(traces(&second), "a1 c1 ar1 link2");
        example.run("link3: a.o > app");
        let mut third = update(&second.graph, &mut example);
        assert_eq!(traces(&third), "a1 c1 ar1 link3");
        let unmeasured = third.reconsider_results().pop_first().unwrap();
        assert_eq!(third.graph.written_path(unmeasured), example.path("c.a"));
    }

    #[test]
    fn a_result_is_known_by_the_name_that_the_build_left_it_under() {
        let mut example = Example::new();
        for name in ["a", "b"] {
            example.run(&format!("{name}1: {name}.c > new.o"));
            example.rename("new.o", &format!("{name}.o"));
        }
        example.run("link1: a.o b.o > app");
        let earlier = example.end_run();
        example.run("b2: b.c > new.o");
        example.rename("new.o", "b.o");
        example.run("link2: a.o b.o > app");
        assert_eq!(traces(&update(&earlier, &mut example)), "a1 b2 link2");
    }

    #[test]
    fn a_program_stays_if_the_build_removed_it_and_goes_if_the_user_did() {
        let mut example = Example::new();
        for line in [
            "a1: a.c > a.o",
            "elf1: a.o > image",
            "bin1: image > image.bin",
            "test1: t.c > test",
            "tool1: u.c > tool",
        ] {
            example.run(line);
        }
        example.remove("image");
        example.remove("test");
        let earlier = example.end_run();
        example.remove("tool");
        let second = update(&earlier, &mut example);
        assert_eq!(traces(&second), "a1 elf1 bin1 test1");
        example.run("test2: t.c > test");
        example.remove("test");
        assert_eq!(traces(&update(&second.graph, &mut example)), "a1 elf1 bin1 test2");
    }

    #[test]
    fn a_rewrite_in_place_keeps_the_link() {
        let (mut example, earlier) = two_objects_and_a_link();
        example.run("strip1: app > app");
        let second = update(&earlier, &mut example);
        let third = update(&second.graph, &mut example);
        assert_eq!(traces(&third), "a1 b1 link1 strip1");
        assert!(third.graph.commands.iter().all(|command| !command.is_stale));
    }

    #[test]
    fn a_result_that_was_written_unobserved_makes_its_command_stale() {
        let (mut example, earlier) = two_objects_and_a_link();
        example.write("b.o");
        let second = update(&earlier, &mut example);
        assert_eq!(traces(&second), "a1 link1");
        assert!(second.graph.commands[1].is_stale);
        example.run("b2: b.c > b.o");
        let healed = update(&second.graph, &mut example);
        assert!(healed.graph.commands.iter().all(|command| !command.is_stale));
    }
}
