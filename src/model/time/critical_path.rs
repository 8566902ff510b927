//! The longest chain of commands that had to wait for one another. No number of cores makes a build
//! shorter than that.

use foldhash::HashMap;

use crate::compilers::registry::cargo;
use crate::recording::graph::{BuildGraph, CommandId, CommandKind, Edges, OutputId};
use crate::recording::times::{Process, Times};

pub struct PathStep {
    pub name: String,
    /// How long the next step waits for this one.
    pub wall: u64,
}

pub struct CriticalPath {
    pub wall: u64,
    /// In the order in which they run.
    pub steps: Vec<PathStep>,
}

/// When a command would start if it had a core as soon as its inputs are there.
#[derive(Clone, Copy, Default)]
struct Start {
    time: u64,
    after: Option<CommandId>,
}

/// A command that waited for a core takes only its CPU time here, so a busy machine changes little.
fn length(process: &Process) -> u64 {
    process.wall.min(process.cpu)
}

/// How long after its start a command has this output ready for others.
fn ready_after(graph: &BuildGraph, output: OutputId, process: &Process) -> u64 {
    let file = &graph[graph[output].file];
    let Some(stamp) = file.stamp().filter(|_| cargo::is_used_at_once(&file.path)) else {
        return length(process);
    };
    let written = stamp.modified.unsigned_abs().saturating_sub(graph[output.command].start);
    let share = (written as f64 / process.wall.max(1) as f64).min(1.0);
    (length(process) as f64 * share) as u64
}

impl CriticalPath {
    /// `None` if the graph has no timed command.
    pub fn find(graph: &BuildGraph, times: &[Times]) -> Option<Self> {
        let processes = times.iter().flat_map(|run| &run.processes);
        let processes: HashMap<_, _> = processes.map(|process| (process.id, process)).collect();
        let process_of = |id: CommandId| {
            let command = Some(&graph[id]).filter(|command| command.kind == CommandKind::Recorded);
            processes.get(&command?.process).copied()
        };
        let length_of = |id: CommandId| process_of(id).map_or(0, length);
        let (edges, build_scripts) = (Edges::new(graph), cargo::waits_for_build_scripts(graph));
        let mut by_start: Vec<_> = graph.command_ids().collect();
        by_start.sort_by_key(|&id| graph[id].start);

        let mut starts: HashMap<CommandId, Start> = HashMap::default();
        for id in edges.leading_to(by_start.iter().copied()) {
            let mut start = Start::default();
            let mut wait_for = |need: CommandId, delay: u64| {
                // A need without a start closes a circle, and is left out.
                let ready = starts.get(&need).map(|start| start.time.saturating_add(delay));
                if let Some(time) = ready.filter(|&time| time > start.time) {
                    start = Start { time, after: Some(need) };
                }
            };
            for input in edges.inputs(id) {
                let need = input.producer.command;
                let delay =
                    process_of(need).map(|process| ready_after(graph, input.producer, process));
                wait_for(need, delay.unwrap_or(0));
            }
            for &need in build_scripts.get(&id).into_iter().flatten() {
                wait_for(need, length_of(need));
            }
            starts.insert(id, start);
        }

        let end_of = |id: CommandId| starts[&id].time.saturating_add(length_of(id));
        let last =
            by_start.into_iter().filter(|&id| length_of(id) > 0).max_by_key(|&id| end_of(id))?;
        let (mut steps, mut until) = (Vec::new(), end_of(last));
        for id in std::iter::successors(Some(last), |id| starts[id].after) {
            let wall = until - starts[&id].time;
            steps.extend(
                process_of(id).map(|process| PathStep { name: process.name.clone(), wall }),
            );
            until = starts[&id].time;
        }
        steps.reverse();
        Some(Self { wall: end_of(last), steps })
    }

    /// The least time in which so many cores could do `cpu` of work.
    pub fn best_wall(&self, cpu: u64, cores: u64) -> u64 {
        self.wall.max(cpu / cores)
    }

    /// From this many cores on, the path is the limit.
    pub fn useful_cores(&self, cpu: u64) -> u64 {
        cpu.div_ceil(self.wall.max(1)).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::graph::examples::Example;

    #[test]
    fn it_is_the_longest_chain_and_not_the_longest_command() {
        let mut example = Example::new();
        example.run("header: all.h > all.pch");
        example.run("a: a.c all.pch > a.o");
        example.run("b: b.c > b.o");
        example.run("archive: a.o > a.a");
        example.run("link: a.a b.o > app");
        let mut graph = example.end_run();
        let mut times = Times::default();
        // `b` waited for a core, and has ten times its CPU time on the clock.
        let walls_and_cpus = [(3, 3), (4, 4), (60, 6), (1, 1), (2, 8)];
        for ((id, command), (wall, cpu)) in (1..).zip(&mut graph.commands).zip(walls_and_cpus) {
            command.process = id;
            let name = command.name.clone();
            times.processes.push(Process { id, name, wall, cpu, ..Process::default() });
        }
        let path = CriticalPath::find(&graph, &[times]).unwrap();
        let steps: Vec<_> = path.steps.iter().map(|step| (&*step.name, step.wall)).collect();
        assert_eq!(steps, [("header", 3), ("a", 4), ("archive", 1), ("link", 2)]);
        assert_eq!([path.wall, path.best_wall(22, 2), path.useful_cores(22)], [10, 11, 3]);
    }
}
