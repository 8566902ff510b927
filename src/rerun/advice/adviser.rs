//! The order in which `advise` pulls its levers, and the share of the budget that each gets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use foldhash::HashSet;

use super::build_tool::BuildTool;
use super::candidates::EditKind;
use super::edit_rounds::EditSearch;
use super::findings::{Advice, EditCounts, Profile, Refusal};
use super::lab::{Expectation, Lab, Manner, attempt};
use super::options::AdviceOptions;
use super::progress::{Progress, Stage};
use super::setting_search::{self, Levers};
use super::{candidates, cold_code, features, goal, own_files, promise};
use crate::model::lookup;
use crate::recording::secret::Secret;
use crate::rerun::edits::macros::Macros;
use crate::rerun::edits::sources::Sources;
use crate::rerun::rebuild::Rebuilder;
use crate::rerun::survey::Survey;
use crate::support::message;
use crate::support::mutex::lock;

/// The share of the budget after which no further setting is tried before the edits.
const SETTINGS_END: f64 = 0.5;
/// The same for those that cost no speed, which are the surest gain.
const SAFE_SETTINGS_END: f64 = 0.7;
const SAMPLING_SHARE: f64 = 0.08;
/// The most that is kept back for the ladder and the last settings.
const LADDER_SHARE: f64 = 0.15;
/// With fewer, a function that has no sample may well be hot.
const LEAST_SAMPLES: usize = 100;

#[derive(Default)]
struct EditFindings {
    counts: EditCounts,
    profile: Option<Profile>,
}

fn survey(lab: &Lab, progress: &Progress, own_files: &BTreeSet<PathBuf>) -> Result<Survey> {
    let rebuilder = lab.rebuilder;
    let readers: BTreeSet<_> = own_files.iter().flat_map(|file| rebuilder.readers(file)).collect();
    let tasks = &readers & &rebuilder.plan.tasks_where(|task| !task.modules.is_empty());
    if tasks.is_empty() {
        message::warn(format_args!(
            "no source of this build is below {}, other than generated and foreign ones, so none is \
             edited; run advise in the project's folder",
            lab.options.root.display()
        ));
        return Ok(Survey::default());
    }
    lab.show("finding where the code is from");
    let mut survey =
        Survey::build(rebuilder, tasks, lab.flags(&progress.stage.chosen(), Manner::Real))?;
    survey.add_written_calls(&|file| own_files.contains(file));
    Ok(survey)
}

/// Takes a stage with more edits, if it is fast enough.
fn take_edits<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    title: &str,
    built: Result<Stage<'a>, Refusal>,
) -> Result<()> {
    match built {
        Ok(stage) => match lab.check_speed(&stage.trial, Expectation::SameSpeed)? {
            Ok(slowdown) => progress.stage = Stage { slowdown, ..stage },
            Err(refusal) => {
                progress.reject(title, Some(progress.stage.saving(&stage.trial)), refusal)
            }
        },
        Err(Refusal::NoSmaller) => {}
        Err(refusal) => progress.reject(title, None, refusal),
    }
    Ok(())
}

fn find_edits<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    until: Instant,
) -> Result<EditFindings> {
    let (rebuilder, mut found) = (lab.rebuilder, EditFindings::default());
    if let Err(refusal) = lab.check_time(lab.moment(1.0)) {
        found.counts.stopped_by = Some(refusal);
        return Ok(found);
    }
    let (own_files, chosen) =
        (own_files::find(rebuilder, &lab.options.root), progress.stage.chosen());
    let survey = survey(lab, progress, &own_files)?;
    if lab.flags(&chosen, Manner::Real) != lab.flags(&chosen, Manner::ForEdits) {
        progress.stage.trial = lab.build(&chosen, Default::default(), Manner::ForEdits)?;
    }
    progress.sources = Sources::new(Macros::of_build(rebuilder));
    let sampling_end = Instant::now() + lab.budget.mul_f64(SAMPLING_SHARE);
    lab.show("finding the hot code");
    let sampled = lab
        .benchmark
        .as_ref()
        .map(|benchmark| benchmark.hot_code(&progress.stage.trial.built, sampling_end));
    let sampled = attempt(sampled.transpose())?.unwrap_or_else(|refusal| {
        progress.reject("Sampling the benchmark", None, refusal);
        None
    });
    found.profile = sampled.as_ref().map(|hot| Profile {
        samples: hot.samples,
        hot_functions: hot.functions.len(),
        is_enough: hot.samples >= LEAST_SAMPLES,
    });
    let sizes = progress.stage.trial.sizes.clone();
    let hot = survey.hot.iter().chain(sampled.iter().flat_map(|hot| &hot.functions));
    let mut kept: HashSet<&str> = hot.map(String::as_str).collect();
    for name in &lab.options.keep {
        let symbols = survey.graph.definitions.values().flatten().chain(sizes.functions.keys());
        let found = lookup::all_fits(name, symbols.chain(lab.unchanged.sizes.functions.keys()));
        ensure!(!found.is_empty(), "no function matches --keep {name}");
        kept.extend(found.into_iter().map(String::as_str));
    }

    let dialect = rebuilder.plan.dialect();
    if let Some(marking) = &dialect.cold_marking
        && found.profile.as_ref().is_some_and(|profile| profile.is_enough)
    {
        let candidates =
            cold_code::gather(&survey, &kept, &own_files, marking, &mut progress.sources);
        let built = cold_code::build(lab, progress, candidates)?;
        take_edits(lab, progress, "Cold code for size", built)?;
    }
    let sizes = &progress.stage.trial.sizes;
    let candidates = candidates::gather(&survey, sizes, dialect, &own_files, &mut progress.sources);
    let (counts, built) =
        EditSearch { candidates: &candidates, survey: &survey, kept, until }.run(lab, progress)?;
    take_edits(lab, progress, "Edits to inlining and loops", built)?;
    Ok(EditFindings { counts, ..found })
}

/// The time that the builds of the patch and the plan will take.
fn time_of_last_builds(lab: &Lab, tool: &BuildTool) -> Duration {
    lab.build_time() * if matches!(tool, BuildTool::Cargo(_)) { 3 } else { 2 }
}

/// When the search for edits must end, for the last builds and the ladder to fit in.
fn end_of_edits(lab: &Lab, levers: &Levers, features: usize, tool: &BuildTool) -> Instant {
    let mut later = levers.minor.len() + levers.behaviour.len() + features;
    if lab.benchmark.is_none() {
        later += levers.levels.len() + levers.packages.len().min(1);
    }
    // With a goal, edits that meet it make the rest needless, so all minor settings get one build.
    if lab.excess(&lab.unchanged.sizes).is_some() {
        later = later.min(levers.levels.len() + levers.minor.len().min(1));
    }
    let for_ladder =
        (lab.build_time() * later as u32 * 3 / 2).min(lab.budget.mul_f64(LADDER_SHARE));
    let kept_back = (for_ladder + time_of_last_builds(lab, tool)).min(lab.budget / 2);
    lab.moment(1.0) - kept_back
}

pub fn find(rebuilder: &Rebuilder, secret: &Secret, options: &AdviceOptions) -> Result<Advice> {
    let tool = BuildTool::find(rebuilder.plan, secret);
    let lab = &Lab::open(rebuilder, options)?;
    let (levers, features) = (Levers::find(lab), features::find(lab, &tool)?);
    let stage = Stage {
        settings: Vec::new(),
        edits: Vec::new(),
        trial: lab.unchanged.clone(),
        slowdown: None,
    };
    let progress = &mut Progress { stage, sources: Sources::default(), rejected: Vec::new() };
    let (has_benchmark, end) = (lab.benchmark.is_some(), lab.moment(1.0));

    setting_search::take_safe(lab, progress, &levers, lab.moment(SAFE_SETTINGS_END))?;
    if has_benchmark {
        setting_search::take_levels(lab, progress, &levers, lab.moment(SETTINGS_END))?;
    }
    let found = if lab.fits(&progress.stage.trial.sizes) {
        EditFindings::default()
    } else {
        match attempt(find_edits(lab, progress, end_of_edits(lab, &levers, features.len(), &tool)))?
        {
            Ok(found) => found,
            Err(refusal) => EditFindings {
                counts: EditCounts { stopped_by: Some(refusal), ..EditCounts::default() },
                profile: None,
            },
        }
    };
    // A goal outranks speed that nobody has measured.
    let must_fit = lab.excess(&lab.unchanged.sizes).is_some();
    if must_fit && !has_benchmark {
        setting_search::take_levels(lab, progress, &levers, end)?;
    }
    if must_fit || has_benchmark {
        let has_size_code =
            progress.stage.settings.iter().any(|taken| taken.chosen.setting.is_level)
                || progress.stage.edits.iter().any(|edit| edit.candidate.kind == EditKind::Cold);
        let until = end - time_of_last_builds(lab, &tool).min(lab.budget);
        if has_size_code {
            let settings = setting_search::second_chances(progress, &levers);
            setting_search::take_each(lab, progress, &settings, until)?;
        }
        setting_search::take_in_groups(lab, progress, &levers.minor, until)?;
    }
    rebuilder.runner.resume();
    goal::keep_least(lab, progress)?;
    let promise = promise::make(lab, progress, &tool)?;

    let (mut ladder, mut priced_features) = (Vec::new(), Vec::new());
    if !lab.fits(&promise.planned) {
        ladder =
            setting_search::climb_ladder(lab, progress, &levers, must_fit || has_benchmark, end)?;
        priced_features = features::price(lab, &tool, features, end)?;
    }
    let Stage { settings, mut edits, slowdown, .. } = progress.stage.clone();
    edits.sort_by_key(|edit| -edit.saving);
    Ok(Advice {
        alone: setting_search::measure_alone(lab, &levers)?,
        before: lab.unchanged.sizes.clone(),
        meets_goal: lab.excess(&promise.planned).map(|excess| excess == 0),
        promise,
        settings,
        edits,
        slowdown,
        ladder,
        features: priced_features,
        rejected: std::mem::take(&mut progress.rejected),
        counts: found.counts,
        profile: found.profile,
        budget: lab.used_budget(),
        unfollowed: std::mem::take(&mut lock(&lab.unfollowed)),
    })
}
