//! A build's time by compile and phase. The phases add up to the compile, and the compiles and a
//! rest to the build.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::recording::Recording;
use crate::recording::times::{Phase, Process, Times};

pub const PHASES: [(&str, &str); 4] = [
    ("front_end", "front end"),
    ("optimizer", "optimizer"),
    ("code_generation", "code generation"),
    ("link", "link"),
];

/// Processes may be nested this deep. Only a damaged recording has more, in a circle.
const MOST_DEPTH: usize = 16;

/// A compiler or linker that the build started, with those that it started in turn. A command with
/// several sources is one of these for each source, and one more for the rest of its time.
pub struct Compile<'a> {
    pub name: String,
    pub cpu: u64,
    pub process: &'a Process,
    /// The process of the command that the build gave.
    pub command: u64,
    /// In the order of [`PHASES`]. `None` where it could not be told apart from the others.
    pub phases: [Option<u64>; 4],
    /// What the optimizer and code generation took inside a linker.
    pub in_linker: u64,
}

/// A phase, or one of the two rests that make the phases add up to the build.
pub struct Part {
    /// Its name in JSON.
    pub key: &'static str,
    pub title: &'static str,
    pub cpu: u64,
}

type Children<'a> = HashMap<u64, Vec<&'a Process>>;

pub struct BuildTime<'a> {
    pub cpu: u64,
    pub wall: u64,
    /// How many the build could use. Recordings before format 3 do not say.
    pub cores: Option<u64>,
    /// When the first run began.
    pub start: u64,
    /// The slowest first.
    pub compiles: Vec<Compile<'a>>,
}

/// Parts are cut to what is left of the whole, which a coarser clock has measured.
fn phases(process: &Process, children: &Children, depth: usize) -> [Option<u64>; 4] {
    let (mut left, mut sums) = (process.cpu, [Some(0); 4]);
    let mut take = |sum: &mut Option<u64>, part: Option<u64>| {
        let part = part.map(|part| part.min(left));
        left -= part.unwrap_or(0);
        *sum = sum.zip(part).map(|(sum, part)| sum + part);
    };
    for child in children.get(&process.id).into_iter().flatten().filter(|_| depth < MOST_DEPTH) {
        sums.iter_mut().zip(phases(child, children, depth + 1)).for_each(|(sum, at)| take(sum, at));
    }
    take(&mut sums[1], process.optimizer);
    take(&mut sums[2], process.code_generation);
    let is_split = sums.iter().all(Option::is_some);
    take(&mut sums[process.phase as usize], is_split.then_some(u64::MAX));
    sums
}

fn in_linker(process: &Process, children: &Children, depth: usize) -> u64 {
    if process.phase == Phase::Link {
        let [_, optimizer, code_generation, _] = phases(process, children, depth);
        return optimizer.unwrap_or(0) + code_generation.unwrap_or(0);
    }
    let below = children[&process.id].iter().filter(|_| depth < MOST_DEPTH);
    below.map(|child| in_linker(child, children, depth + 1)).sum()
}

fn compiles_of<'a>(command: &'a Process, children: &Children<'a>) -> Vec<Compile<'a>> {
    let whole = |process: &'a Process| Compile {
        name: process.name.clone(),
        cpu: process.cpu,
        process,
        command: command.id,
        phases: phases(process, children, 0),
        in_linker: in_linker(process, children, 0),
    };
    let below = &children[&command.id];
    let sources = below.iter().filter(|child| child.phase == Phase::FrontEnd).count();
    let only_drives =
        [command.optimizer, command.code_generation].iter().flatten().all(|&cpu| cpu == 0);
    if sources < 2 || !only_drives {
        return vec![whole(command)];
    }
    let mut compiles: Vec<_> = below.iter().copied().map(whole).collect();
    let cpu = compiles.iter().fold(command.cpu, |left, compile| left.saturating_sub(compile.cpu));
    let mut phases = [Some(0); 4];
    phases[command.phase as usize] = Some(cpu);
    let name = format!("{} (driver)", command.name);
    compiles.push(Compile { name, cpu, phases, in_linker: 0, ..whole(command) });
    compiles
}

impl<'a> BuildTime<'a> {
    /// `None` if no build was timed.
    pub fn read(recording: &'a Recording) -> Option<Self> {
        let all = recording.times();
        let end = |run: &Times| run.start.saturating_add(run.wall);
        let is_inside = |run: &&Times| {
            run.is_nested
                && all.iter().any(|outer| outer.start < run.start && end(run) <= end(outer))
        };
        let mut runs: Vec<_> = all.iter().filter(|run| !is_inside(run)).collect();
        runs.sort_by_key(|run| run.start);
        // The runs of a wrapper overlap.
        let (start, mut wall, mut reached) = (runs.first()?.start, 0_u64, 0);
        for run in &runs {
            wall = wall.saturating_add(end(run).saturating_sub(run.start.max(reached)));
            reached = reached.max(end(run));
        }
        let processes = || all.iter().flat_map(|run| &run.processes);
        let mut children: HashMap<_, _> =
            processes().map(|process| (process.id, Vec::new())).collect();
        let mut outermost = Vec::new();
        for process in processes() {
            process
                .parent
                .and_then(|id| children.get_mut(&id))
                .unwrap_or(&mut outermost)
                .push(process);
        }
        let compiles = outermost.into_iter().flat_map(|command| compiles_of(command, &children));
        let mut compiles: Vec<_> = compiles.collect();
        compiles.sort_by_key(|compile| (Reverse(compile.cpu), &compile.process.name));
        let sum = |times: &mut dyn Iterator<Item = u64>| times.fold(0, u64::saturating_add);
        let cpu = sum(&mut runs.iter().map(|run| run.cpu));
        let cpu = cpu.max(sum(&mut compiles.iter().map(|compile| compile.cpu)));
        let cores = runs.iter().filter_map(|run| run.cores).max();
        Some(Self { cpu, wall, cores, start, compiles })
    }

    pub fn sum(&self, part: impl Fn(&Compile) -> u64) -> u64 {
        self.compiles.iter().map(part).fold(0, u64::saturating_add)
    }

    pub fn phase(&self, index: usize) -> u64 {
        self.sum(|compile| compile.phases[index].unwrap_or(0))
    }

    /// In compilers whose phases were not measured.
    pub fn unsplit(&self) -> u64 {
        self.sum(|compile| compile.cpu - compile.phases.iter().flatten().sum::<u64>())
    }

    /// Outside compilers and linkers.
    pub fn rest(&self) -> u64 {
        self.cpu - self.sum(|compile| compile.cpu)
    }

    /// Every part of the whole.
    pub fn parts(&self) -> Vec<Part> {
        let phases = PHASES.iter().enumerate();
        let phases =
            phases.map(|(index, &(key, title))| Part { key, title, cpu: self.phase(index) });
        let unsplit = Part { key: "unsplit", title: "not split", cpu: self.unsplit() };
        phases
            .chain([unsplit, Part { key: "rest", title: "other programs", cpu: self.rest() }])
            .collect()
    }

    /// In percent of the build's CPU time.
    pub fn share(&self, cpu: u64) -> f64 {
        100.0 * cpu as f64 / self.cpu.max(1) as f64
    }

    /// How many cores the build left unused, on average.
    pub fn idle_cores(&self) -> Option<f64> {
        Some((self.cores? as f64 - self.cpu as f64 / self.wall.max(1) as f64).max(0.0))
    }
}
