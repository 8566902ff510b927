//! Builds and benchmarks one choice of settings and edits, and keeps the time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::findings::{Budget, Refusal};
use super::options::AdviceOptions;
use crate::compilers::dialect::FlagChange;
use crate::record::progress::StatusLine;
use crate::rerun::benchmark::command::{Benchmark, RunFailed};
use crate::rerun::benchmark::speed::Slowdown;
use crate::rerun::edits::sources::Texts;
use crate::rerun::rebuild::{Built, Rebuilder, TaskFailed, Variation, first_error};
use crate::rerun::settings::{self, Chosen};
use crate::rerun::sizes::{self, Sizes};
use crate::rerun::task::TaskId;
use crate::support::interrupt;
use crate::support::mutex::lock;
use crate::support::status::{Failure, Interrupted};

/// The default budget is this long, or as long as so many builds, and then so many benchmark runs.
const LEAST_BUDGET: Duration = Duration::from_secs(60);
const BUILDS_IN_BUDGET: u32 = 30;
const RUNS_IN_BUDGET: u32 = 200;
/// A trial is given up once it has taken this long, and some times as long as the build.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const LEAST_PATIENCE_WITH_STD: Duration = Duration::from_secs(60);
const PATIENCE_FACTOR: u32 = 4;
/// The share of the budget that one comparison of speed may take.
const COMPARISON_SHARE: f64 = 0.04;
/// When the runs do not settle it, a change passes if its estimate is within the limit, and its
/// interval ends no more than so many points above that.
const MOST_DOUBT: f64 = 2.0;
/// A saving below this share of the program is a trifle, within these bounds in bytes.
const TRIFLE_DIVISOR: u64 = 8000;
const LEAST_TRIFLE: u64 = 8;
const MOST_TRIFLE: u64 = 128;

/// A build, and its bytes.
#[derive(Clone)]
pub struct Trial<'a> {
    pub built: Built<'a>,
    pub sizes: Sizes,
}

/// The outer error ends `advise`. The inner one only rules out a change.
pub type Attempt<T> = Result<Result<T, Refusal>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// As the user would build it.
    Real,
    /// With symbols, and with the warnings that no edit may add. The bytes are the same.
    ForEdits,
}

/// What a change should do to speed, which decides a comparison that the runs do not settle.
#[derive(Clone, Copy, PartialEq)]
pub enum Expectation {
    /// It passes unless it is shown to be too slow.
    SameSpeed,
    /// It must be shown to be fast enough, or very nearly.
    Slower,
}

pub struct Lab<'a> {
    pub rebuilder: &'a Rebuilder<'a>,
    pub options: &'a AdviceOptions,
    pub unchanged: Trial<'a>,
    pub benchmark: Option<Benchmark<'a>>,
    pub budget: Duration,
    start: Instant,
    /// The longest that a build has taken lately.
    build_time: Mutex<Duration>,
    /// The longest that any build has taken, or would on one core.
    longest: Mutex<Duration>,
    status: Mutex<Option<StatusLine>>,
    pub unfollowed: Mutex<BTreeSet<String>>,
}

/// An error that says something about a change becomes a refusal of it.
pub fn refusal_for(error: Error) -> Result<Refusal> {
    if let Some(failed) = error.downcast_ref::<TaskFailed>() {
        Ok(Refusal::BuildFailed(first_error(&failed.message)))
    } else if let Some(RunFailed(how)) = error.downcast_ref() {
        Ok(Refusal::RunFailed(how.clone()))
    } else if error.is::<Interrupted>() {
        Ok(Refusal::Interrupted)
    } else if error.is::<Failure>() {
        Ok(Refusal::TimedOut)
    } else {
        Err(error)
    }
}

pub fn attempt<T>(result: Result<T>) -> Attempt<T> {
    result.map(Ok).or_else(|error| refusal_for(error).map(Err))
}

impl<'a> Lab<'a> {
    /// Checks the unchanged build, and the benchmark.
    pub fn open(rebuilder: &'a Rebuilder<'a>, options: &'a AdviceOptions) -> Result<Self> {
        let (plan, start, mut status) =
            (rebuilder.plan, Instant::now(), StatusLine::for_terminal());
        if let Some(line) = &mut status {
            line.show("passdelta: checking the unchanged build");
        }
        let (built, sizes) = sizes::baseline(rebuilder, plan.tasks_where(|_| true))?;
        let build_time = start.elapsed();
        // LTO moves the work of all cores to one.
        let cpu = Duration::from_nanos(built.ran.values().map(|ran| ran.cpu).sum());
        let bench = options.bench.as_deref();
        let benchmark = bench.map(|line| Benchmark::check(rebuilder, line, &built)).transpose()?;
        let runs = benchmark.as_ref().map(|benchmark| benchmark.duration * RUNS_IN_BUDGET);
        let usual = LEAST_BUDGET.max(build_time * BUILDS_IN_BUDGET) + runs.unwrap_or_default();
        Ok(Self {
            rebuilder,
            options,
            unchanged: Trial { built, sizes },
            benchmark,
            budget: options.budget.unwrap_or(usual),
            start,
            build_time: build_time.into(),
            longest: build_time.max(cpu).into(),
            status: status.into(),
            unfollowed: plan.describe_objects_from_before().into(),
        })
    }

    pub fn show(&self, text: &str) {
        let left = self.budget.saturating_sub(self.start.elapsed()).as_secs();
        if let Some(line) = &mut *lock(&self.status) {
            line.show(&format!("passdelta: {text}; {left} s left"));
        }
    }

    pub fn used_budget(&self) -> Budget {
        Budget { given: self.budget, spent: self.start.elapsed() }
    }

    /// When this share of the budget is spent.
    pub fn moment(&self, share: f64) -> Instant {
        self.start + self.budget.mul_f64(share)
    }

    pub fn build_time(&self) -> Duration {
        *lock(&self.build_time)
    }

    /// Whether one more build may start, if work is to end at `until`.
    pub fn check_time(&self, until: Instant) -> Result<(), Refusal> {
        if interrupt::received().is_some() {
            Err(Refusal::Interrupted)
        } else if Instant::now() + self.build_time() / 2 > until {
            Err(Refusal::OutOfTime)
        } else {
            Ok(())
        }
    }

    /// The least saving that is worth a line of a patch, or a flag.
    pub fn least_saving(&self) -> i64 {
        (self.unchanged.sizes.bytes.total() / TRIFLE_DIVISOR).clamp(LEAST_TRIFLE, MOST_TRIFLE)
            as i64
    }

    /// How many bytes a build is over the goal and its regions. `None` if there is no goal.
    pub fn excess(&self, sizes: &Sizes) -> Option<u64> {
        let overflow =
            |sizes: &Sizes| sizes.regions.iter().flatten().map(|region| region.excess()).max();
        let over_goal = self.options.goal.map(|goal| sizes.bytes.total().saturating_sub(goal));
        let has_overflowed = overflow(&self.unchanged.sizes) > Some(0);
        over_goal.max(overflow(sizes).filter(|_| has_overflowed))
    }

    pub fn fits(&self, sizes: &Sizes) -> bool {
        self.excess(sizes) == Some(0)
    }

    pub fn flags(&self, settings: &[Chosen], manner: Manner) -> BTreeMap<TaskId, FlagChange> {
        let plan = self.rebuilder.plan;
        let mut changes = settings::flags_by_task(plan, settings);
        for id in plan.tasks_where(|_| manner == Manner::ForEdits) {
            let (task, change) = (&plan[id], changes.entry(id).or_default());
            let FlagChange { added, removed } = (task.dialect.keep_symbols)(&task.arguments);
            change.removed = removed;
            change.added.extend(added);
            change.added.extend(task.dialect.warnings.split_whitespace().map(str::to_owned));
        }
        changes.retain(|_, change| *change != FlagChange::default());
        changes
    }

    /// One that hangs is given up, so that it cannot hold up the rest.
    pub fn build(&self, settings: &[Chosen], sources: Texts, manner: Manner) -> Result<Trial<'a>> {
        let (start, own_flags) = (Instant::now(), self.flags(settings, manner));
        // LTO in Rust also optimizes the standard library, however small the program is.
        let has_lto = settings.iter().any(|chosen| chosen.setting.flags.contains("-Clto"));
        let least = if has_lto { LEAST_PATIENCE_WITH_STD } else { LEAST_PATIENCE };
        let deadline = Some(start + least + *lock(&self.longest) * PATIENCE_FACTOR);
        let built = self.rebuilder.build(&Variation {
            sources,
            own_flags,
            deadline,
            ..Variation::default()
        })?;
        lock(&self.unfollowed).extend(built.unfollowed.iter().cloned());
        let sizes = Sizes::measure(&built, self.rebuilder.plan)?;
        let mut longest = lock(&self.longest);
        *longest = start.elapsed().max(*longest);
        let mut build_time = lock(&self.build_time);
        *build_time = start.elapsed().max(*build_time * 3 / 4);
        Ok(Trial { built, sizes })
    }

    /// A real build that is still the same library.
    pub fn try_build(&self, settings: &[Chosen], sources: Texts) -> Attempt<Trial<'a>> {
        let built = attempt(self.build(settings, sources, Manner::Real))?;
        Ok(built.and_then(|trial| self.check_same_library(&trial).map(|()| trial)))
    }

    pub fn check_same_library(&self, trial: &Trial) -> Result<(), Refusal> {
        let exports = &self.unchanged.sizes.exports.strong;
        match exports.symmetric_difference(&trial.sizes.exports.strong).next() {
            _ if trial.sizes.awaits_lto => Err(Refusal::NoCode),
            Some(symbol) => Err(Refusal::ChangesExports(symbol.clone())),
            None => Ok(()),
        }
    }

    /// Against the unchanged build. `None` without a benchmark.
    pub fn check_speed(
        &self,
        trial: &Trial,
        expectation: Expectation,
    ) -> Attempt<Option<Slowdown>> {
        let Some(benchmark) = &self.benchmark else { return Ok(Ok(None)) };
        self.show("comparing speeds");
        let limit = self.options.max_slowdown;
        let until = Instant::now() + self.budget.mul_f64(COMPARISON_SHARE);
        let compared = benchmark.compare(&self.unchanged.built, &trial.built, limit, until);
        Ok(attempt(compared)?.and_then(|slowdown| {
            let passes = match expectation {
                Expectation::SameSpeed => slowdown.low <= limit,
                Expectation::Slower => {
                    slowdown.estimate <= limit && slowdown.high <= limit + MOST_DOUBT
                }
            };
            if passes { Ok(Some(slowdown)) } else { Err(Refusal::TooSlow(slowdown)) }
        }))
    }
}
