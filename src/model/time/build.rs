//! A build's time by compile and phase. The phases add up to the compile, and the compiles and a
//! rest to the build.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::recording::Recording;
use crate::recording::times::{Process, Times};

pub const PHASES: [(&str, &str); 4] = [
    ("front_end", "front end"),
    ("optimizer", "optimizer"),
    ("code_generation", "code generation"),
    ("link", "link"),
];

/// A compiler or linker that the build started, with those that it started in turn.
pub struct Compile<'a> {
    pub process: &'a Process,
    /// In the order of [`PHASES`]. `None` where it could not be told apart from the others.
    pub phases: [Option<u64>; 4],
}

pub struct BuildTime<'a> {
    pub cpu: u64,
    pub wall: u64,
    /// When the first run began.
    pub start: u64,
    /// The slowest first.
    pub compiles: Vec<Compile<'a>>,
}

/// Parts are cut to what is left of the whole, which a coarser clock has measured.
fn phases(
    process: &Process,
    children: &HashMap<u64, Vec<&Process>>,
    depth: usize,
) -> [Option<u64>; 4] {
    let (mut left, mut sums) = (process.cpu, [Some(0); 4]);
    let mut take = |sum: &mut Option<u64>, part: Option<u64>| {
        let part = part.map(|part| part.min(left));
        left -= part.unwrap_or(0);
        *sum = sum.zip(part).map(|(sum, part)| sum + part);
    };
    for child in children.get(&process.id).into_iter().flatten().filter(|_| depth < 16) {
        sums.iter_mut().zip(phases(child, children, depth + 1)).for_each(|(sum, at)| take(sum, at));
    }
    take(&mut sums[1], process.optimizer);
    take(&mut sums[2], process.code_generation);
    let is_split = sums.iter().all(Option::is_some);
    take(&mut sums[process.phase as usize], is_split.then_some(u64::MAX));
    sums
}

impl<'a> BuildTime<'a> {
    /// `None` if no build was timed.
    pub fn of(recording: &'a Recording) -> Option<Self> {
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
        let compile = |process| Compile { process, phases: phases(process, &children, 0) };
        let mut compiles: Vec<_> = outermost.into_iter().map(compile).collect();
        compiles.sort_by_key(|compile| (Reverse(compile.process.cpu), &compile.process.name));
        let sum = |times: &mut dyn Iterator<Item = u64>| times.fold(0, u64::saturating_add);
        let cpu = sum(&mut runs.iter().map(|run| run.cpu));
        let cpu = cpu.max(sum(&mut compiles.iter().map(|compile| compile.process.cpu)));
        Some(Self { cpu, wall, start, compiles })
    }

    fn sum(&self, part: impl Fn(&Compile) -> u64) -> u64 {
        self.compiles.iter().map(part).fold(0, u64::saturating_add)
    }

    pub fn phase(&self, index: usize) -> u64 {
        self.sum(|compile| compile.phases[index].unwrap_or(0))
    }

    /// In compilers whose phases were not measured.
    pub fn unsplit(&self) -> u64 {
        self.sum(|compile| compile.process.cpu - compile.phases.iter().flatten().sum::<u64>())
    }

    /// Outside compilers and linkers.
    pub fn rest(&self) -> u64 {
        self.cpu - self.sum(|compile| compile.process.cpu)
    }

    /// Every part of the whole, with its name in JSON and in text.
    pub fn parts(&self) -> Vec<(&'static str, &'static str, u64)> {
        let phases =
            PHASES.iter().enumerate().map(|(at, &(key, title))| (key, title, self.phase(at)));
        let others =
            [("unsplit", "not split", self.unsplit()), ("rest", "other programs", self.rest())];
        phases.chain(others).collect()
    }
}

/// CPU time differs by a fifth from run to run, and more for a short compile.
pub fn is_beyond_noise(old: u64, new: u64) -> bool {
    old.abs_diff(new) > (old.min(new) / 3).max(250_000_000)
}

#[derive(serde::Serialize)]
pub struct TimeChange {
    pub name: String,
    pub old: u64,
    pub new: u64,
}

#[derive(serde::Serialize)]
pub struct TimeComparison {
    pub total: TimeChange,
    /// Only those beyond noise, the largest change first.
    pub phases: Vec<TimeChange>,
    pub compiles: Vec<TimeChange>,
}

impl TimeComparison {
    pub fn of(sides: [&BuildTime; 2]) -> Self {
        let changes = |times: &dyn Fn(&BuildTime) -> Vec<(String, u64)>| {
            let mut sums: HashMap<String, [u64; 2]> = HashMap::new();
            for (side, build) in sides.iter().enumerate() {
                times(build)
                    .into_iter()
                    .for_each(|(name, cpu)| sums.entry(name).or_default()[side] += cpu);
            }
            let all = sums.into_iter().map(|(name, [old, new])| TimeChange { name, old, new });
            let mut changes: Vec<_> = all.filter(|at| is_beyond_noise(at.old, at.new)).collect();
            changes.sort_by_key(|at| (Reverse(at.old.abs_diff(at.new)), at.name.clone()));
            changes
        };
        // The two builds may have been in different folders.
        let file_name = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        Self {
            total: TimeChange {
                name: "the build".to_owned(),
                old: sides[0].cpu,
                new: sides[1].cpu,
            },
            phases: changes(&|build| {
                build.parts().iter().map(|&(_, title, cpu)| (title.to_owned(), cpu)).collect()
            }),
            compiles: changes(&|build| {
                build
                    .compiles
                    .iter()
                    .map(|at| (file_name(&at.process.name), at.process.cpu))
                    .collect()
            }),
        }
    }
}
