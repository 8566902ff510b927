//! Adds settings one after another, each on top of those that were taken before it.

use std::time::Instant;

use anyhow::Result;
use foldhash::HashSet;

use super::findings::{Refusal, Rung, SettingAlone, TakenSetting};
use super::lab::{Attempt, Expectation, Lab, Trial, attempt};
use super::progress::{Progress, Stage};
use crate::compilers::arguments::is_listed;
use crate::compilers::setting::{Risk, Setting};
use crate::rerun::edits::sources::Texts;
use crate::rerun::settings::{Chosen, package_of};

/// The settings that this build could still take, by what they may cost.
#[derive(Default)]
pub struct Levers {
    pub safe: Vec<Chosen>,
    pub levels: Vec<Chosen>,
    /// The smallest level for each large dependency.
    pub packages: Vec<Chosen>,
    /// The flags against single passes.
    pub minor: Vec<Chosen>,
    pub behaviour: Vec<Chosen>,
}

/// A stage with more settings, which has not been taken yet.
struct Offer<'a> {
    added: Vec<Chosen>,
    stage: Stage<'a>,
    saving: i64,
}

/// Several lines of a profile, as one `--setting` takes them.
pub fn titles(settings: &[Chosen]) -> String {
    settings.iter().map(Chosen::title).collect::<Vec<_>>().join(", ")
}

impl Levers {
    pub fn find(lab: &Lab) -> Self {
        let (plan, options, sizes) = (lab.rebuilder.plan, lab.options, &lab.unchanged.sizes);
        let is_relevant = |setting: &&Setting| {
            let mut symbols = sizes.exports.imported.iter().chain(sizes.functions.keys());
            options.with_settings
                && (setting.passes.is_empty()
                    || options.growers.iter().any(|pass| is_listed(setting.passes, pass)))
                && (setting.symbols.is_empty()
                    || symbols.any(|symbol| is_listed(setting.symbols, symbol)))
        };
        let mut levers = Self::default();
        let all = plan.dialect().settings.iter().filter(is_relevant).map(Chosen::for_all);
        for chosen in all.filter(|chosen| chosen.is_new_to(plan)) {
            match chosen.setting.risk {
                Risk::None => levers.safe.push(chosen),
                Risk::Speed if chosen.setting.is_level => levers.levels.push(chosen),
                Risk::Speed => levers.minor.push(chosen),
                Risk::Behaviour(_) => levers.behaviour.push(chosen),
            }
        }
        let products = plan.products.iter().map(|product| &plan[plan.task_of(product.output)]);
        // The level of a program's own package is also that of its LTO.
        let mut seen: HashSet<_> = products.filter_map(package_of).collect();
        for name in &options.large_crates {
            let mut tasks = plan
                .tasks_where(|task| task.arguments.value("--crate-name") == Some(name))
                .into_iter();
            let package = tasks
                .find_map(|task| package_of(&plan[task]))
                .filter(|name| seen.insert(name.clone()));
            if let (Some(level), Some(_)) = (levers.levels.first(), &package) {
                let chosen = Chosen { setting: level.setting, package };
                levers.packages.extend(chosen.is_new_to(plan).then_some(chosen));
            }
        }
        levers
    }
}

fn build_offer<'a>(
    lab: &Lab<'a>,
    from: &Stage<'a>,
    texts: Texts,
    added: &[Chosen],
    until: Instant,
) -> Attempt<Offer<'a>> {
    if let Err(refusal) = lab.check_time(until) {
        return Ok(Err(refusal));
    }
    lab.show(&format!("building with {}", titles(added)));
    let mut settings = from.settings.clone();
    let replaced =
        settings.extract_if(.., |taken| added.iter().any(|new| new.replaces(&taken.chosen)));
    let replaced_saving: i64 = replaced.map(|taken| taken.saving).sum();
    let chosen: Vec<_> = settings.iter().map(|taken| &taken.chosen).chain(added).cloned().collect();
    let offer = |trial: Trial<'a>| {
        let saving = from.saving(&trial);
        // Settings that were built together have one saving, which stands at the first of them.
        let savings = [saving + replaced_saving].into_iter().chain(std::iter::repeat(0));
        let new = added.iter().cloned().zip(savings);
        settings.extend(new.map(|(chosen, saving)| TakenSetting { chosen, saving }));
        let stage = Stage { settings, edits: from.edits.clone(), trial, slowdown: None };
        Offer { added: added.to_vec(), stage, saving }
    };
    Ok(lab.try_build(&chosen, texts)?.map(offer))
}

/// Those of the alternatives that save something on top of `from`, the smallest build first.
fn offers<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    from: &Stage<'a>,
    alternatives: &[&[Chosen]],
    until: Instant,
) -> Result<Vec<Offer<'a>>> {
    let mut offers = Vec::new();
    for added in alternatives.iter().filter(|added| !added.is_empty()) {
        let offer = build_offer(lab, from, progress.texts(&from.edits), added, until)?;
        progress.rejected.retain(|earlier| earlier.title != titles(added));
        match offer {
            Ok(offer) if offer.saving >= lab.least_saving() => offers.push(offer),
            Ok(offer) => progress.reject(titles(added), Some(offer.saving), Refusal::NoSmaller),
            Err(refusal) => progress.reject(titles(added), None, refusal),
        }
    }
    offers.sort_by_key(|offer| -offer.saving);
    Ok(offers)
}

/// Takes the smallest of the alternatives that is fast enough. Returns whether there was one.
fn take_best<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    alternatives: &[&[Chosen]],
    until: Instant,
) -> Result<bool> {
    if lab.fits(&progress.stage.trial.sizes) {
        return Ok(false);
    }
    let from = progress.stage.clone();
    for Offer { added, stage, saving } in offers(lab, progress, &from, alternatives, until)? {
        let is_safe = added.iter().all(|chosen| chosen.setting.risk == Risk::None);
        let expectation = if is_safe { Expectation::SameSpeed } else { Expectation::Slower };
        match lab.check_speed(&stage.trial, expectation)? {
            Ok(slowdown) => {
                progress.stage = Stage { slowdown, ..stage };
                return Ok(true);
            }
            Err(refusal) => progress.reject(titles(&added), Some(saving), refusal),
        }
    }
    Ok(false)
}

pub fn take_each<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    settings: &[Chosen],
    until: Instant,
) -> Result<()> {
    for chosen in settings.chunks(1) {
        take_best(lab, progress, &[chosen], until)?;
    }
    Ok(())
}

/// Like `take_each`, but where the time does not last for a build of each, several share one.
pub fn take_in_groups<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    mut settings: &[Chosen],
    until: Instant,
) -> Result<()> {
    while !settings.is_empty() {
        let time_left = until.saturating_duration_since(Instant::now());
        let builds_left = (time_left.div_duration_f64(lab.build_time()) as usize).max(1);
        let (group, rest) = settings.split_at(settings.len().div_ceil(builds_left));
        // The last group may have all of the settings, so it may use the time that was kept back.
        let end = if rest.is_empty() { lab.moment(1.0) } else { until };
        take_best(lab, progress, &[group], end)?;
        settings = rest;
    }
    Ok(())
}

/// They should cost no speed, so the benchmark compares them all at once. Only if they do cost
/// some is each one compared.
pub fn take_safe<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    levers: &Levers,
    until: Instant,
) -> Result<()> {
    let mut stages = vec![progress.stage.clone()];
    for chosen in levers.safe.chunks(1) {
        let from = stages.last().expect("it starts with one");
        if lab.fits(&from.trial.sizes) {
            break;
        }
        let Some(offer) = offers(lab, progress, from, &[chosen], until)?.pop() else { continue };
        let run = lab
            .benchmark
            .as_ref()
            .map_or(Ok(()), |benchmark| benchmark.check_passes(&offer.stage.trial.built));
        match attempt(run)? {
            Ok(()) => stages.push(offer.stage),
            Err(refusal) => progress.reject(titles(chosen), Some(offer.saving), refusal),
        }
    }
    let all = stages.pop().expect("it starts with one");
    if stages.is_empty() {
        return Ok(());
    }
    match lab.check_speed(&all.trial, Expectation::SameSpeed)? {
        Ok(slowdown) => progress.stage = Stage { slowdown, ..all },
        // The time for settings may be over, but these are known to pay.
        Err(_) => take_each(lab, progress, &all.chosen(), lab.moment(1.0))?,
    }
    Ok(())
}

/// A level for the whole build, or else for its dependencies.
pub fn take_levels<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    levers: &Levers,
    until: Instant,
) -> Result<()> {
    let levels: Vec<_> = levers.levels.chunks(1).collect();
    // Dependencies are mostly cold, so this is the likelier of the two to pass.
    let has_packages = take_best(lab, progress, &[&levers.packages], until)?;
    if !take_best(lab, progress, &levels, until)? && !has_packages && levers.packages.len() > 1 {
        take_each(lab, progress, &levers.packages, until)?;
    }
    Ok(())
}

/// The safe settings that made the build larger. LTO does so by inlining, and may well pay once
/// code is optimized for size.
pub fn second_chances(progress: &Progress, levers: &Levers) -> Vec<Chosen> {
    let has_grown = |chosen: &&Chosen| {
        let mut rejected =
            progress.rejected.iter().filter(|rejected| rejected.title == chosen.title());
        rejected.any(|rejected| rejected.saving.is_some_and(|saving| saving < 0))
    };
    levers.safe.iter().filter(has_grown).cloned().collect()
}

/// Prices the settings that the plan may not take, each on top of those before it.
pub fn climb_ladder<'a>(
    lab: &Lab<'a>,
    progress: &mut Progress<'a>,
    levers: &Levers,
    has_tried_speed: bool,
    until: Instant,
) -> Result<Vec<Rung>> {
    let again =
        if levers.levels.is_empty() { Vec::new() } else { second_chances(progress, levers) };
    let mut steps: Vec<Vec<&[Chosen]>> = Vec::new();
    if !has_tried_speed {
        steps.extend([vec![&levers.packages[..]], levers.levels.chunks(1).collect()]);
        steps.extend(again.chunks(1).chain(levers.minor.chunks(1)).map(|chosen| vec![chosen]));
    }
    steps.extend(levers.behaviour.chunks(1).map(|chosen| vec![chosen]));
    let (mut top, mut ladder) = (progress.stage.clone(), Vec::new());
    for alternatives in steps {
        // Of several levels, the one that saves least is the lowest rung.
        let mut offers = offers(lab, progress, &top, &alternatives, until)?;
        offers.reverse();
        for Offer { added, stage, .. } in offers {
            ladder.push(Rung {
                settings: added,
                bytes: stage.bytes(),
                fits: lab.fits(&stage.trial.sizes),
            });
            top = stage;
        }
    }
    Ok(ladder)
}

/// Leaves out those whose builds fail, which the search has reported.
pub fn measure_alone(lab: &Lab, levers: &Levers) -> Result<Vec<SettingAlone>> {
    let mut all = Vec::new();
    for chosen in
        [&levers.safe, &levers.levels, &levers.minor, &levers.behaviour].into_iter().flatten()
    {
        let has_time = lab.options.with_each_alone && lab.check_time(lab.moment(1.0)).is_ok();
        let built = has_time.then(|| lab.try_build(std::slice::from_ref(chosen), Texts::new()));
        let bytes = match built.transpose()? {
            Some(Ok(trial)) => Some(trial.sizes.bytes.total()),
            Some(Err(Refusal::BuildFailed(_) | Refusal::NoCode)) => continue,
            Some(Err(_)) | None => None,
        };
        all.push(SettingAlone { chosen: chosen.clone(), bytes });
    }
    Ok(all)
}
