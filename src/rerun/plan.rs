//! The commands of a recorded build that lead to its programs, ready to run again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::fact;

use super::task::{PLAIN, Task, TaskId};
use crate::artifacts::regions::Region;
use crate::compilers::dialect::Dialect;
use crate::recording::graph::{BuildCommand, BuildGraph, CommandId, Edges, Input, OutputId, Role};
use crate::recording::secret::Secret;
use crate::recording::{Recording, STOPPED_AT_OVERFLOW};

/// An artifact of the recording.
pub struct Product {
    pub label: String,
    pub output: OutputId,
    pub recorded_bytes: u64,
    pub regions: Vec<Region>,
}

pub struct Plan<'a> {
    pub graph: BuildGraph,
    pub edges: Edges,
    /// Each comes after the tasks that write its inputs.
    pub tasks: Vec<Task<'a>>,
    pub products: Vec<Product>,
    task_ids: HashMap<CommandId, TaskId>,
}

impl<'a> Plan<'a> {
    /// For all the artifacts of a recording.
    pub fn for_build(recording: &'a Recording, secret: &Secret) -> Result<Self> {
        Self::for_build_and(recording, secret, |_| false)
    }

    /// The same with further commands, which no artifact may need.
    pub fn for_build_and(
        recording: &'a Recording,
        secret: &Secret,
        is_wanted: fn(&BuildCommand) -> bool,
    ) -> Result<Self> {
        let graph = recording.graph()?;
        ensure!(
            !graph.commands.is_empty(),
            "this input has no build to run again; record one with `passdelta --record DIR -- COMMAND`"
        );
        ensure!(
            recording.gaps().iter().all(|gap| gap == STOPPED_AT_OVERFLOW),
            "the recording is incomplete, so its build cannot be run again"
        );
        let outputs = graph.output_ids().filter_map(|id| Some((graph[id].artifact.as_ref()?, id)));
        let outputs: HashMap<_, _> = outputs.collect();
        let mut products = Vec::new();
        for artifact in recording.artifacts() {
            let header = &artifact.header;
            if let Some(&output) = header.part_of.as_ref().and_then(|part| outputs.get(part))
                && header.problem.is_none()
                && !header.awaits_lto
            {
                let recorded_bytes = artifact.contents()?.bytes().total();
                products.push(Product {
                    label: artifact.label.clone(),
                    output,
                    recorded_bytes,
                    regions: header.regions.clone(),
                });
            }
        }
        ensure!(
            !products.is_empty(),
            "no recorded command made a program, library or object that has bytes"
        );
        let mut roots: Vec<_> = products.iter().map(|product| product.output.command).collect();
        roots.extend(graph.command_ids().filter(|&command| is_wanted(&graph[command])));
        let mut plan = Self { products, ..Self::leading_to(graph, &roots, secret)? };
        let modules = recording.modules().iter();
        let modules: HashMap<_, _> =
            modules.filter_map(|module| Some((module.info.get(fact::PART_OF)?, module))).collect();
        for task in &mut plan.tasks {
            let traces = plan.graph[task.command].traces.iter();
            task.modules = traces.filter_map(|part| modules.get(&**part).copied()).collect();
        }
        Ok(plan)
    }

    /// For these commands and all that they need. It has no products.
    pub fn leading_to(graph: BuildGraph, roots: &[CommandId], secret: &Secret) -> Result<Self> {
        let edges = Edges::new(&graph);
        let order = edges.leading_to(roots.iter().copied());
        let mut plan = Self {
            graph,
            edges,
            tasks: Vec::new(),
            products: Vec::new(),
            task_ids: HashMap::default(),
        };
        for command in order {
            let mut task = Task::new(&plan.graph, command, secret)?;
            task.inputs = plan.inputs_of(command);
            task.obstacle = task.obstacle.take().or_else(|| plan.lost_input(&task));
            plan.task_ids.insert(command, TaskId(plan.tasks.len()));
            plan.tasks.push(task);
        }
        Ok(plan)
    }

    /// Those that tasks so far in the plan write.
    fn inputs_of(&self, command: CommandId) -> Vec<Input> {
        let mut inputs = self.edges.inputs(command).to_vec();
        inputs.retain(|input| self.task_ids.contains_key(&input.producer.command));
        if self.graph[command].is_guessed {
            // A command line names neither the crates that its crates need, nor their metadata.
            let needs = inputs.iter().map(|input| &self[self.task_of(input.producer)]);
            let further = needs.flat_map(|need| &need.inputs).map(|input| input.producer.command);
            let commands: BTreeSet<_> =
                inputs.iter().map(|input| input.producer.command).chain(further).collect();
            let is_crate = |output: &OutputId| {
                let file = &self.graph[self.graph[*output].file];
                (file.has_ending("rlib") || file.has_ending("rmeta"))
                    && inputs.iter().all(|input| input.producer != *output)
            };
            let crates = commands.into_iter().flat_map(|command| self.graph.outputs_of(command));
            let crates: Vec<_> = crates.filter(is_crate).collect();
            inputs.extend(
                crates
                    .into_iter()
                    .map(|producer| Input { file: self.graph[producer].file, producer }),
            );
        }
        inputs
    }

    /// Says which of a task's inputs is neither on disk nor can be made again.
    fn lost_input(&self, task: &Task) -> Option<String> {
        let mut lost = task.inputs.iter().filter(|input| self.on_disk(input.producer).is_none());
        lost.find_map(|input| {
            let producer = &self[self.task_of(input.producer)];
            let (path, obstacle) =
                (self.graph[input.file].path.display(), producer.obstacle.as_ref()?);
            Some(format!(
                "needs {path}, which has changed or is gone, and {} {obstacle}",
                producer.name
            ))
        })
    }

    pub fn task_ids(&self) -> impl DoubleEndedIterator<Item = TaskId> + use<> {
        (0..self.tasks.len()).map(TaskId)
    }

    pub fn task_for(&self, command: CommandId) -> Option<TaskId> {
        self.task_ids.get(&command).copied()
    }

    /// The task that writes an input of a task, or a product.
    pub fn task_of(&self, output: OutputId) -> TaskId {
        self.task_ids[&output.command]
    }

    pub fn on_disk(&self, output: OutputId) -> Option<&Path> {
        self[self.task_of(output)].on_disk[output.index].as_deref()
    }

    /// What the linker wrote, if later commands such as `strip` have made this output from it.
    pub fn as_linked(&self, output: OutputId) -> OutputId {
        let mut earlier = output;
        while self.graph[earlier].role != Role::Linked {
            match self[self.task_of(earlier)].inputs[..] {
                [Input { producer, .. }] => earlier = producer,
                _ => return output,
            }
        }
        earlier
    }

    pub fn links(&self, task: &Task) -> bool {
        self.graph.outputs_of(task.command).any(|output| self.graph[output].role == Role::Linked)
    }

    /// The tasks that write this one's inputs.
    pub fn needs(&self, task: TaskId) -> BTreeSet<TaskId> {
        self[task].inputs.iter().map(|input| self.task_of(input.producer)).collect()
    }

    /// The dialect of the compiler that made most modules. What build scripts compile is only a
    /// part of their crates, and does not count.
    pub fn dialect(&self) -> &'static Dialect {
        let mut modules: BTreeMap<&str, usize> = BTreeMap::new();
        for task in self.tasks.iter().filter(|task| !self.graph[task.command].is_in_build_script) {
            *modules.entry(task.dialect.name).or_default() += task.modules.len();
        }
        let weight = |task: &&Task| (modules.get(task.dialect.name).copied(), task.dialect.name);
        self.tasks.iter().max_by_key(weight).map_or(&PLAIN, |task| task.dialect)
    }

    /// The tasks that are wanted, without those whose results only the build runs.
    pub fn tasks_where(&self, is_wanted: impl Fn(&Task) -> bool) -> BTreeSet<TaskId> {
        let ships = |task: &Task| !self.graph[task.command].is_build_tool;
        self.task_ids().filter(|&id| ships(&self[id]) && is_wanted(&self[id])).collect()
    }

    /// These tasks, and all that use what they write.
    pub fn downstream(&self, mut tasks: BTreeSet<TaskId>) -> BTreeSet<TaskId> {
        for id in self.task_ids() {
            if self[id].inputs.iter().any(|input| tasks.contains(&self.task_of(input.producer))) {
                tasks.insert(id);
            }
        }
        tasks
    }

    /// Names each object that a task takes in, that lies among the build's outputs, and that no
    /// recorded command made. It is from an earlier build, so no change reaches it.
    pub fn describe_objects_from_before(&self) -> BTreeSet<String> {
        let Self { graph, edges, .. } = self;
        let results = graph.output_ids().filter(|&output| graph[output].role != Role::Side);
        let folders: HashSet<_> =
            results.filter_map(|output| graph.written_path(output).parent()).collect();
        let sources = self.tasks.iter().flat_map(|task| edges.sources(graph, task.command));
        let objects = sources.map(|file| &graph[file]).filter(|file| file.has_ending("o"));
        let paths = objects.map(|file| &file.path);
        let is_beside =
            |path: &&PathBuf| path.parent().is_some_and(|folder| folders.contains(folder));
        let describe =
            |path: &PathBuf| format!("{} was made by no recorded command", path.display());
        paths.filter(is_beside).map(describe).collect()
    }
}

impl<'a> Index<TaskId> for Plan<'a> {
    type Output = Task<'a>;

    fn index(&self, id: TaskId) -> &Task<'a> {
        &self.tasks[id.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::graph::examples::Example;

    /// For the example's last command.
    fn plan_of(example: &mut Example) -> Plan<'static> {
        let (graph, folder) = (example.end_run(), tempfile::tempdir().unwrap());
        let roots = Vec::from_iter(graph.command_ids().next_back());
        Plan::leading_to(graph, &roots, &Secret::load(folder.path()).unwrap()).unwrap()
    }

    fn names(plan: &Plan, tasks: impl IntoIterator<Item = TaskId>) -> String {
        tasks.into_iter().map(|task| &*plan[task].name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn it_has_what_the_root_needs_through_renames_and_reused_names() {
        let mut example = Example::new();
        example.run("header: all.h > all.pch");
        example.run("a: a.c all.pch > new.o");
        example.rename("new.o", "a.o");
        example.run("unused: c.c > new.o");
        example.run("b: b.c > new.o");
        example.run("link: a.o new.o > app");
        let plan = plan_of(&mut example);
        assert_eq!(names(&plan, plan.task_ids()), "header a b link");
        assert_eq!(names(&plan, plan.downstream([TaskId(0)].into())), "header a link");
        assert_eq!(plan.on_disk(plan.tasks[3].inputs[0].producer), Some(&*example.path("a.o")));
        assert!(plan.describe_objects_from_before().is_empty());
    }

    #[test]
    fn a_step_that_cannot_run_blocks_only_what_has_lost_its_input() {
        for is_removed in [false, true] {
            let mut example = Example::new();
            example.run("compile: a.c > a.s");
            example.run_other("sed: a.s > b.s");
            example.run("assemble: b.s > a.o");
            if is_removed {
                example.remove("b.s");
            }
            example.run("link: a.o > app");
            let plan = plan_of(&mut example);
            let blocked: Vec<_> = plan.tasks.iter().map(|task| task.obstacle.is_some()).collect();
            assert_eq!(blocked, [false, true, is_removed, false]);
            assert!(plan.tasks[1].obstacle.as_ref().unwrap().contains("made by sed"));
        }
    }

    #[test]
    fn an_object_of_an_earlier_build_is_named() {
        let mut example = Example::new();
        example.run("a: a.c > a.o");
        example.run("link: a.o old.o > app");
        let named = plan_of(&mut example).describe_objects_from_before();
        assert!(named.len() == 1 && named.first().unwrap().contains("old.o"));
    }
}
