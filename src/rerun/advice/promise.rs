//! Turns the changes that were taken into a patch and flags, and builds with exactly those.

use anyhow::{Context, Result};

use super::build_tool::BuildTool;
use super::findings::Promise;
use super::lab::{Lab, Manner};
use super::progress::Progress;
use crate::artifacts::regions;
use crate::compilers::setting::Risk;
use crate::rerun::cargo_run::{self, Cargo, CargoChange};
use crate::rerun::edits::sources;
use crate::rerun::settings::Chosen;
use crate::rerun::sizes::Sizes;
use crate::support::mutex::lock;

/// The bytes of `estimate`, which came from flags for rustc, put right by cargo itself.
fn by_cargo(lab: &Lab, cargo: &Cargo, change: &CargoChange, estimate: Sizes) -> Result<Sizes> {
    lab.show("building with cargo");
    if estimate.regions.iter().any(|of_product| regions::overflows(of_product)) {
        lock(&lab.unfollowed).insert(cargo_run::not_run_again("the link would overflow"));
        return Ok(estimate);
    }
    let Sizes { bytes, products, .. } =
        cargo.build(lab.rebuilder, change).context("cargo does not build with the plan")?;
    Ok(Sizes { bytes, products, ..estimate })
}

pub fn make(lab: &Lab, progress: &Progress, tool: &BuildTool) -> Result<Promise> {
    let (stage, chosen) = (&progress.stage, progress.stage.chosen());
    let is_line =
        |chosen: &Chosen| chosen.setting.is_in_profile() && !matches!(tool, BuildTool::Other);
    let manifest = if chosen.iter().any(is_line) { tool.manifest(lab)? } else { None };
    let (in_patch, by_hand): (Vec<_>, Vec<_>) = chosen.iter().cloned().partition(|chosen| {
        let is_sure = chosen.setting.risk == Risk::None || lab.benchmark.is_some();
        manifest.is_some() && is_line(chosen) && is_sure
    });
    let mut texts = progress.texts(&stage.edits);
    let has_no_edits = texts.is_empty();
    lab.show("building with the patch");
    let really_built = |settings: &[Chosen]| {
        let is_same = settings.len() == chosen.len()
            && lab.flags(settings, Manner::Real) == lab.flags(settings, Manner::ForEdits);
        if is_same || (has_no_edits && settings.len() == chosen.len()) {
            return Ok(stage.trial.sizes.clone());
        }
        lab.build(settings, texts.clone(), Manner::Real).map(|trial| trial.sizes)
    };
    let mut planned = really_built(&chosen)?;
    // cargo builds the patch below, so an estimate would only cost time.
    let needs_no_build =
        by_hand.is_empty() || (!in_patch.is_empty() && planned.regions.concat().is_empty());
    let mut patched = if needs_no_build { planned.clone() } else { really_built(&in_patch)? };

    let in_manifest: Vec<_> = in_patch.iter().map(Chosen::title).collect();
    let (lines, flags): (Vec<_>, Vec<_>) = by_hand.iter().partition(|chosen| is_line(chosen));
    let lines: Vec<_> = lines.into_iter().map(Chosen::title).collect();
    let flags: Vec<_> = flags.into_iter().flat_map(Chosen::flags).map(str::to_owned).collect();
    match tool {
        BuildTool::Cargo(cargo) if chosen.iter().any(is_line) => {
            if let Some(manifest) = manifest.filter(|_| !in_manifest.is_empty()) {
                texts.insert(manifest.path.clone(), manifest.with_lines(&in_manifest)?);
                patched = by_cargo(
                    lab,
                    cargo,
                    &CargoChange { sources: texts.clone(), ..CargoChange::default() },
                    patched,
                )?;
            }
            let change = CargoChange {
                sources: texts.clone(),
                profile_lines: lines.clone(),
                flags: flags.clone(),
                may_change_lock: false,
            };
            planned = if by_hand.is_empty() {
                patched.clone()
            } else {
                by_cargo(lab, cargo, &change, planned)?
            };
        }
        BuildTool::CargoOutOfReach(reason) if !lines.is_empty() => {
            lock(&lab.unfollowed).insert(cargo_run::not_run_again(reason));
        }
        _ => {}
    }
    let patch = sources::patch(&texts, &lab.options.root)?;
    Ok(Promise { patch, flags: [lines, flags].concat(), patched, planned, in_manifest })
}
