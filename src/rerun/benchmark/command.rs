//! The command of `--bench`. It runs in an overlay that has one build's programs at their usual paths.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::samples::Samples;
use super::speed::{Meter, Slowdown};
use super::{instructions, one_core};
use crate::compilers::invocation::Invocation;
use crate::native::overlay_folder::Overlay;
use crate::recording::graph::OutputId;
use crate::rerun::rebuild::{Built, Rebuilder};
use crate::rerun::runner::Request;
use crate::session::variables;
use crate::support::message::printable;

/// Without `--timeout`, the first run gets this long.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(3600);
/// A later run is given up after this time plus `PATIENCE_FACTOR` times that of the first run.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_FACTOR: u32 = 10;
const LEAST_COUNTED_PAIRS: usize = 3;
const LEAST_TIMED_PAIRS: usize = 6;
const MOST_PAIRS: usize = 200;
/// With this many samples, the functions that have none take about 1% of the time together.
const ENOUGH_SAMPLES: usize = 1500;
const MOST_SAMPLED_RUNS: usize = 200;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RunFailed(pub String);

struct Run {
    cpu: u64,
    instructions: Option<u64>,
}

pub struct Benchmark<'a> {
    rebuilder: &'a Rebuilder<'a>,
    invocation: Invocation,
    time_limit: Duration,
    /// Two runs at once do not disturb each other, as they would with a fixed port.
    can_overlap: bool,
    /// How long the first run took.
    pub duration: Duration,
}

pub struct HotCode {
    pub functions: BTreeSet<String>,
    pub samples: usize,
}

impl<'a> Benchmark<'a> {
    /// Runs the command `line` against the unchanged build. The command must succeed, and must use
    /// something that the build made.
    pub fn check(rebuilder: &'a Rebuilder<'a>, line: &str, unchanged: &Built) -> Result<Self> {
        let invocation = Invocation {
            program: "/bin/sh".into(),
            directory: std::env::current_dir()?,
            words: ["sh", "-c", line].map(Into::into).into(),
            ..Invocation::default()
        };
        let time_limit = rebuilder.users_time_limit.unwrap_or(FIRST_TIME_LIMIT);
        let mut benchmark =
            Self { rebuilder, invocation, time_limit, can_overlap: true, duration: Duration::ZERO };
        let (start, overlay) = (Instant::now(), benchmark.overlay(unchanged)?);
        benchmark.run_in(&overlay, None).context("--bench fails with the unchanged build")?;
        benchmark.duration = start.elapsed();
        benchmark.time_limit =
            time_limit.min(LEAST_PATIENCE + benchmark.duration * PATIENCE_FACTOR);
        let used = overlay.accesses()?.copies;
        let mut products = rebuilder.plan.products.iter();
        ensure!(
            products.any(|product| benchmark
                .paths(product.output)
                .iter()
                .any(|path| used.contains(*path))),
            "the command of --bench uses nothing that the recorded build made, such as {}, so it cannot judge a change",
            benchmark.paths(rebuilder.plan.products[0].output)[0].display()
        );
        benchmark.can_overlap = benchmark.run_both(unchanged, unchanged).is_ok();
        Ok(benchmark)
    }

    /// Every path that the build gave an output, the best known first.
    fn paths(&self, output: OutputId) -> Vec<&'a Path> {
        let graph = &self.rebuilder.plan.graph;
        let files =
            [graph[output].known_as()].into_iter().chain(graph[output].left.iter().copied());
        files.map(|file| &*graph[file].path).collect()
    }

    fn overlay(&self, built: &Built) -> Result<Overlay> {
        let overlay = Overlay::new(self.rebuilder.runner.folder())?;
        for product in &self.rebuilder.plan.products {
            let file = built.file(product.output);
            for path in self.paths(product.output) {
                if file.starts_with(self.rebuilder.runner.folder()) {
                    overlay.link(path, &file)?;
                } else {
                    overlay.copy(path, &file)?;
                }
            }
        }
        Ok(overlay)
    }

    fn run_in(&self, overlay: &Overlay, profile: Option<&PathBuf>) -> Result<Run> {
        let Rebuilder { runner, plan, .. } = self.rebuilder;
        let is_library = |path: &&Path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))
        };
        let has_libraries =
            plan.products.iter().any(|product| self.paths(product.output).iter().any(is_library));
        let (finished, instructions) = instructions::counting(|| {
            runner.run(Request {
                name: "the benchmark",
                invocation: &self.invocation,
                overlay,
                session: None,
                time_limit: self.time_limit,
                adjust: &mut |command| {
                    command.envs(has_libraries.then_some(("LD_AUDIT", runner.library())));
                    command.envs(profile.map(|file| (variables::PROFILE, file)));
                    Ok(())
                },
            })
        });
        let finished = finished?;
        let last_line = finished.stderr.lines().rfind(|line| !line.trim().is_empty());
        let said = last_line.map(|line| format!(": {}", printable(line, 300))).unwrap_or_default();
        ensure!(
            finished.status.success(),
            RunFailed(format!("it ended with {}{said}", finished.status))
        );
        Ok(Run { cpu: finished.cpu, instructions })
    }

    fn run(&self, built: &Built) -> Result<Run> {
        self.run_in(&self.overlay(built)?, None)
    }

    fn run_both(&self, first: &Built, second: &Built) -> Result<[Run; 2]> {
        if self.can_overlap
            && let [Ok(first), Ok(second)] =
                one_core::side_by_side(|| self.run(first), || self.run(second))
        {
            return Ok([first, second]);
        }
        // A failure counts only if it also happens in a run alone.
        Ok([self.run(first)?, self.run(second)?])
    }

    pub fn check_passes(&self, built: &Built) -> Result<()> {
        self.run(built).map(drop)
    }

    /// Runs both builds in pairs, until the result is clearly on one side of `limit` or the time
    /// `until` has come.
    pub fn compare(
        &self,
        old: &Built,
        new: &Built,
        limit: f64,
        until: Instant,
    ) -> Result<Slowdown> {
        let (mut times, mut counts) = (Vec::new(), Vec::new());
        loop {
            // Take turns to start, since the second run finds the machine in another state.
            let (old_run, new_run) = if times.len() % 2 == 0 {
                self.run_both(old, new).map(|[old, new]| (old, new))?
            } else {
                self.run_both(new, old).map(|[new, old]| (old, new))?
            };
            times.push(new_run.cpu.max(1) as f64 / old_run.cpu.max(1) as f64);
            let both = new_run.instructions.zip(old_run.instructions);
            counts.extend(both.map(|(new, old)| new as f64 / old as f64));
            let slowdown = match times.len() {
                pairs if pairs == counts.len() && pairs >= LEAST_COUNTED_PAIRS => {
                    Slowdown::from_ratios(&counts, Meter::Instructions)
                }
                LEAST_TIMED_PAIRS.. => Slowdown::from_ratios(&times, Meter::CpuTime),
                _ => continue,
            };
            if slowdown.is_clear_of(limit) || times.len() >= MOST_PAIRS || Instant::now() >= until {
                return Ok(slowdown);
            }
        }
    }

    /// Finds the hot functions by sampling runs of a build that has its symbols.
    pub fn hot_code(&self, built: &Built, until: Instant) -> Result<HotCode> {
        let (plan, mut samples) = (self.rebuilder.plan, Samples::default());
        for _ in 0..MOST_SAMPLED_RUNS {
            let overlay = self.overlay(built)?;
            let file = overlay.folder().join("profile");
            fs::write(&file, "")?;
            self.run_in(&overlay, Some(&file))?;
            samples.add(&fs::read(file)?);
            if samples.count() >= ENOUGH_SAMPLES || Instant::now() >= until {
                break;
            }
        }
        let mut functions = BTreeSet::new();
        for product in &plan.products {
            for path in self.paths(product.output) {
                functions
                    .extend(samples.functions(path, &built.file(plan.as_linked(product.output)))?);
            }
        }
        Ok(HotCode { functions, samples: samples.count() })
    }
}
