//! Times each change, picks those that can be taken, and times them together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use anyhow::{Context, Result};

use super::changes::{self, Change, Means};
use super::stopwatch::{Difference, Lap, Verdict};
use crate::compilers::setting::Risk;
use crate::recording::secret::Secret;
use crate::rerun::advice::build_tool::BuildTool;
use crate::rerun::advice::findings::{Budget, Refusal};
use crate::rerun::advice::lab::{Attempt, Expectation, Lab, Trial, attempt};
use crate::rerun::advice::options::AdviceOptions;
use crate::rerun::benchmark::speed::Slowdown;
use crate::rerun::cargo_run::{self, CargoChange};
use crate::rerun::edits::macros::Macros;
use crate::rerun::edits::sources::{self, Sources};
use crate::rerun::rebuild::{Built, Rebuilder, Variation};
use crate::rerun::sizes::Sizes;
use crate::rerun::task::TaskId;

const MOST_ROUNDS: usize = 4;
/// The share of the budget after which single changes are no longer timed.
const SINGLES_END: f64 = 0.8;

/// What a change, or several together, did to the commands that it affects.
#[derive(Clone, Copy)]
pub struct Effect {
    pub cpu: Difference,
    pub wall: Difference,
    /// The part of the recorded commands' CPU time that those commands have, from 0 to 1.
    pub affected_share: f64,
    pub rounds: usize,
    pub bytes: u64,
    pub slowdown: Option<Slowdown>,
}

pub struct Finding {
    pub change: Change,
    /// `None` if it was not measured, and then `refusal` says why.
    pub effect: Option<Effect>,
    pub refusal: Option<Refusal>,
    pub is_taken: bool,
}

pub struct TimeAdvice {
    pub old_bytes: u64,
    /// The fastest first.
    pub findings: Vec<Finding>,
    /// That of the changes that are taken, together.
    pub effect: Option<Effect>,
    /// Why those that were taken have been dropped again.
    pub plan_refusal: Option<Refusal>,
    pub patch: Vec<u8>,
    /// The settings that are taken and are not in the patch.
    pub flags: Vec<String>,
    /// Why no function was tried.
    pub functions_refusal: Option<Refusal>,
    pub unfollowed: BTreeSet<String>,
    pub budget: Budget,
}

impl Effect {
    /// One clock must show it, and the wall clock may not say the opposite.
    pub fn is_faster(&self) -> bool {
        self.wall.verdict == Verdict::Faster
            || (self.cpu.verdict == Verdict::Faster && self.wall.verdict == Verdict::Noise)
    }

    /// The change in the whole build's CPU time, in percent.
    pub fn cpu_percent(&self) -> f64 {
        100.0 * self.affected_share * (self.cpu.new as f64 / self.cpu.old.max(1) as f64 - 1.0)
    }
}

/// The runs of one build with some changes.
struct Series<'a> {
    variation: Variation,
    affected: BTreeSet<TaskId>,
    laps: Vec<Lap>,
    trial: Option<Trial<'a>>,
    refusal: Option<Refusal>,
}

struct Search<'l, 'a> {
    lab: &'l Lab<'a>,
    sources: Sources,
    /// The runs of the unchanged build, by the commands that ran.
    old_laps: BTreeMap<BTreeSet<TaskId>, Vec<Lap>>,
    unfollowed: BTreeSet<String>,
}

impl<'a> Search<'_, 'a> {
    fn series(&self, changes: &[&Change]) -> Series<'a> {
        let (mut variation, mut edits, mut ordered) =
            (Variation::default(), Vec::new(), changes.to_vec());
        // A later flag overrides an earlier one, as a package's level does that of the profile.
        ordered.sort_by_key(|change| change.topic());
        for change in ordered {
            match &change.means {
                Means::NoInline(candidate) => edits.push(&candidate.edit),
                Means::Setting { flags, .. } => {
                    for &task in &change.tasks {
                        let added = &mut variation.own_flags.entry(task).or_default().added;
                        added.extend(flags.split(' ').map(str::to_owned));
                    }
                }
            }
        }
        variation.sources = self.sources.apply(edits);
        let changed = changes.iter().flat_map(|change| &change.tasks).copied().collect();
        let affected = self.lab.rebuilder.plan.downstream(changed);
        Series { variation, affected, laps: Vec::new(), trial: None, refusal: None }
    }

    fn timed_build(&self, variation: &Variation) -> Result<(Built<'a>, Lap)> {
        self.lab.rebuilder.forget_runs();
        let start = Instant::now();
        let built = self.lab.rebuilder.build(variation)?;
        let lap = Lap {
            wall: start.elapsed().as_nanos() as u64,
            cpu: built.ran.values().map(|ran| ran.cpu).sum(),
        };
        Ok((built, lap))
    }

    /// The unchanged commands run as often as the changed ones, and just before the first of those.
    fn add_lap(&mut self, series: &mut Series<'a>) -> Result<()> {
        if self.old_laps.get(&series.affected).is_none_or(|laps| laps.len() <= series.laps.len()) {
            let (_, lap) = self.timed_build(&Variation {
                tasks: series.affected.clone(),
                ..Variation::default()
            })?;
            self.old_laps.entry(series.affected.clone()).or_default().push(lap);
        }
        let (built, lap) = self.timed_build(&series.variation)?;
        series.laps.push(lap);
        if series.trial.is_none() {
            self.unfollowed.extend(built.unfollowed.iter().cloned());
            series.trial =
                Some(Trial { sizes: Sizes::measure(&built, self.lab.rebuilder.plan)?, built });
        }
        Ok(())
    }

    fn effect(&self, series: &Series) -> Option<Effect> {
        let (plan, trial) = (self.lab.rebuilder.plan, series.trial.as_ref()?);
        let difference = |clock: fn(&Lap) -> u64| {
            let old = self.old_laps[&series.affected].iter().map(clock).collect();
            Difference::between(old, series.laps.iter().map(clock).collect())
        };
        let all = changes::recorded_cpu(plan, &Vec::from_iter(plan.task_ids()));
        let cpu = difference(|lap| lap.cpu);
        Some(Effect {
            cpu,
            wall: difference(|lap| lap.wall).checked_against(cpu, series.laps.len()),
            affected_share: changes::recorded_cpu(plan, &series.affected) as f64
                / all.max(1) as f64,
            rounds: series.laps.len(),
            bytes: trial.sizes.bytes.total(),
            slowdown: None,
        })
    }

    /// Even a clear saving is timed twice, if there is time.
    fn needs_lap(&self, series: &Series) -> bool {
        let is_open = |effect: Effect| {
            let is_promising = effect.cpu.is_promising() || effect.wall.is_promising();
            is_promising && (effect.rounds < 2 || !effect.is_faster())
        };
        series.refusal.is_none() && self.effect(series).is_none_or(is_open)
    }

    fn run_rounds(
        &mut self,
        all: &mut [Series<'a>],
        titles: &[String],
        until: Instant,
    ) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            for (series, title) in all.iter_mut().zip(titles) {
                if !self.needs_lap(series) {
                    continue;
                }
                self.lab.show(&format!("timing {title}"));
                let lap = match self.lab.check_time(until) {
                    Ok(()) => attempt(self.add_lap(series))?,
                    Err(refusal) => Err(refusal),
                };
                // The runs so far still count if time ran out before a later one.
                series.refusal = lap.err().filter(|_| series.trial.is_none());
            }
        }
        Ok(())
    }

    /// Adds what the change costs in speed to `effect`, and says if it cannot be taken.
    fn judge(&self, series: &Series<'a>, effect: &mut Effect, risk: Risk) -> Attempt<()> {
        let (lab, trial) = (self.lab, series.trial.as_ref().expect("it has an effect"));
        if let Err(refusal) = lab.check_same_library(trial) {
            return Ok(Err(refusal));
        }
        if !effect.is_faster() {
            return Ok(Ok(()));
        }
        let expectation =
            if risk == Risk::Speed { Expectation::Slower } else { Expectation::SameSpeed };
        let checked = lab.check_speed(trial, expectation)?;
        effect.slowdown = match checked {
            Ok(slowdown) => slowdown,
            Err(Refusal::TooSlow(slowdown)) => Some(slowdown),
            Err(_) => None,
        };
        let excess = lab.excess(&trial.sizes).filter(|&excess| excess > 0);
        Ok(checked.and(excess.map_or(Ok(()), |excess| Err(Refusal::TooLarge(excess)))))
    }

    fn finding(&self, change: Change, series: Series<'a>) -> Result<Finding> {
        let mut effect = self.effect(&series);
        let refusal = match &mut effect {
            Some(effect) => self.judge(&series, effect, change.risk)?.err(),
            None => series.refusal,
        };
        Ok(Finding { change, effect, refusal, is_taken: false })
    }

    /// The effect of several changes at once.
    fn together(&mut self, taken: &[&Change]) -> Attempt<Effect> {
        let mut series = [self.series(taken)];
        // What is promised must be measured, so the first round runs even if the budget is spent.
        let until = self.lab.moment(1.0).max(Instant::now() + self.lab.build_time());
        self.run_rounds(&mut series, &["the changes together".into()], until)?;
        let [series] = series;
        let Some(mut effect) = self.effect(&series) else {
            return Ok(Err(series.refusal.unwrap_or(Refusal::OutOfTime)));
        };
        let risk = taken.iter().map(|change| change.risk).max().unwrap_or(Risk::None);
        let judged = self.judge(&series, &mut effect, risk)?;
        Ok(judged.and(if effect.is_faster() { Ok(effect) } else { Err(Refusal::NoFaster) }))
    }
}

/// Marks the fastest changes that exclude no other. Speed is given up only under a benchmark.
fn take_best(findings: &mut [Finding], has_benchmark: bool) {
    for index in 0..findings.len() {
        let (earlier, Finding { change, effect, refusal, .. }) =
            (&findings[..index], &findings[index]);
        findings[index].is_taken = refusal.is_none()
            && effect.is_some_and(|effect| effect.is_faster())
            && (change.risk == Risk::None || (change.risk == Risk::Speed && has_benchmark))
            && !earlier.iter().any(|other| other.is_taken && other.change.excludes(change));
    }
}

fn taken(findings: &[Finding]) -> Vec<&Change> {
    findings.iter().filter(|finding| finding.is_taken).map(|finding| &finding.change).collect()
}

/// Fills in the patch and the flags. Where cargo can build again, the bytes are its own.
fn write_plan(advice: &mut TimeAdvice, search: &Search, tool: &BuildTool) -> Result<()> {
    let (lab, taken) = (search.lab, taken(&advice.findings));
    let mut change =
        CargoChange { sources: search.series(&taken).variation.sources, ..CargoChange::default() };
    for Change { title, means, .. } in taken {
        match means {
            Means::Setting { is_profile_line: true, .. } => {
                change.profile_lines.push(title.clone())
            }
            Means::Setting { flags, .. } => {
                change.flags.extend(flags.split(' ').map(str::to_owned))
            }
            Means::NoInline(_) => {}
        }
    }
    if !change.profile_lines.is_empty() {
        if let Some(manifest) = tool.manifest(lab)? {
            let text = manifest.with_lines(&std::mem::take(&mut change.profile_lines))?;
            change.sources.insert(manifest.path, text);
        }
        match (tool, &mut advice.effect) {
            (BuildTool::Cargo(cargo), Some(effect)) => {
                lab.show("building with cargo");
                let built = cargo.build(lab.rebuilder, &change);
                effect.bytes = built.context("cargo does not build with the plan")?.bytes.total();
            }
            (BuildTool::CargoOutOfReach(reason), _) => {
                _ = advice.unfollowed.insert(cargo_run::not_run_again(reason))
            }
            _ => {}
        }
    }
    advice.patch = sources::patch(&change.sources, &lab.options.root)?;
    advice.flags = [change.profile_lines, change.flags].concat();
    Ok(())
}

/// `tries_functions` says that the passes take enough of the build for inlining to matter.
pub fn find(
    rebuilder: &Rebuilder,
    secret: &Secret,
    options: &AdviceOptions,
    tries_functions: bool,
) -> Result<TimeAdvice> {
    let (plan, lab) = (rebuilder.plan, &Lab::open(rebuilder, options)?);
    let mut changes = if options.with_settings { changes::settings(plan) } else { Vec::new() };
    let (mut sources, mut functions_refusal) = (Sources::default(), None);
    if tries_functions || !options.with_settings {
        // Finding them takes a build, which a short budget needs for the settings.
        let needed = lab.build_time() * (changes.len() as u32 + 2);
        let found = match lab
            .check_time(lab.moment(SINGLES_END) - needed.min(lab.budget.mul_f64(SINGLES_END)))
        {
            Ok(()) => {
                sources = Sources::new(Macros::of_build(rebuilder));
                attempt(changes::functions(lab, &mut sources))?
            }
            Err(refusal) => Err(refusal),
        };
        changes.extend(found.unwrap_or_else(|refusal| {
            functions_refusal = Some(refusal);
            Vec::new()
        }));
    }

    let mut search = Search {
        lab,
        sources,
        old_laps: BTreeMap::new(),
        unfollowed: plan.describe_objects_from_before(),
    };
    // A short budget goes first to the changes that are most likely to be taken.
    changes.sort_by_key(|change| change.risk);
    let mut all: Vec<_> = changes.iter().map(|change| search.series(&[change])).collect();
    let titles: Vec<_> = changes.iter().map(|change| change.title.clone()).collect();
    search.run_rounds(&mut all, &titles, lab.moment(SINGLES_END))?;
    let findings =
        changes.into_iter().zip(all).map(|(change, series)| search.finding(change, series));
    let mut findings = findings.collect::<Result<Vec<_>>>()?;
    findings.sort_by_key(|finding| {
        Reverse(finding.effect.map(|effect| (effect.is_faster(), effect.wall.saving())))
    });
    take_best(&mut findings, lab.benchmark.is_some());

    let mut plan_refusal = None;
    let mut effect =
        findings.iter().find(|finding| finding.is_taken).and_then(|finding| finding.effect);
    if taken(&findings).len() > 1 {
        match search.together(&taken(&findings))? {
            Ok(of_all) => effect = Some(of_all),
            Err(refusal) => {
                plan_refusal = Some(refusal);
                for finding in findings.iter_mut().filter(|finding| finding.is_taken).skip(1) {
                    finding.is_taken = false;
                }
            }
        }
    }
    rebuilder.runner.resume();
    let mut advice = TimeAdvice {
        old_bytes: lab.unchanged.sizes.bytes.total(),
        findings,
        effect,
        plan_refusal,
        patch: Vec::new(),
        flags: Vec::new(),
        functions_refusal,
        unfollowed: std::mem::take(&mut search.unfollowed),
        budget: lab.used_budget(),
    };
    write_plan(&mut advice, &search, &BuildTool::find(plan, secret))?;
    Ok(advice)
}
