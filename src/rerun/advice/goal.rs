//! Cuts a plan that meets its goal down to the fewest changes that still do.

use std::cmp::Reverse;

use anyhow::Result;

use super::lab::{Expectation, Lab};
use super::progress::{Progress, Stage};
use crate::rerun::edits::sources::Texts;
use crate::support::figures::difference;

/// Keeps the edits that saved most, and adds further ones while the build is still too large.
fn drop_edits<'a>(lab: &Lab<'a>, progress: &mut Progress<'a>) -> Result<()> {
    let (chosen, mut edits) = (progress.stage.chosen(), progress.stage.edits.clone());
    edits.sort_by_key(|edit| Reverse(edit.saving));
    let mut kept = 0;
    while kept < edits.len() {
        let Ok(trial) = lab.try_build(&chosen, progress.texts(&edits[..kept]))? else { break };
        let mut excess = lab.excess(&trial.sizes).unwrap_or(0) as i64;
        if excess == 0 {
            progress.stage = progress.stage.with_edits(edits[..kept].to_vec(), trial);
            break;
        }
        while excess > 0 && kept < edits.len() {
            excess -= edits[kept].saving;
            kept += 1;
        }
    }
    Ok(())
}

/// Each setting is left out once, the riskiest first, and of those the one that saved least.
fn drop_settings<'a>(lab: &Lab<'a>, progress: &mut Progress<'a>) -> Result<()> {
    let mut waiting = progress.stage.settings.clone();
    waiting.sort_by_key(|taken| (Reverse(taken.chosen.setting.risk), taken.saving));
    for taken in waiting {
        let mut stage = Stage { slowdown: None, ..progress.stage.clone() };
        stage.settings.retain(|other| other.chosen != taken.chosen);
        if lab.check_time(lab.moment(1.0)).is_ok()
            && let Ok(trial) = lab.try_build(&stage.chosen(), progress.texts(&stage.edits))?
            && lab.fits(&trial.sizes)
        {
            progress.stage = Stage { trial, ..stage };
        }
    }
    Ok(())
}

/// Each saving was measured on top of settings that may be gone now.
fn price_settings_again(lab: &Lab, progress: &mut Progress) -> Result<()> {
    let (chosen, mut bytes) = (progress.stage.chosen(), lab.unchanged.sizes.bytes.total());
    for (index, taken) in progress.stage.settings.iter_mut().enumerate() {
        let Ok(trial) = lab.try_build(&chosen[..=index], Texts::new())? else { break };
        taken.saving = difference(trial.sizes.bytes.total(), bytes);
        bytes = trial.sizes.bytes.total();
    }
    Ok(())
}

pub fn keep_least<'a>(lab: &Lab<'a>, progress: &mut Progress<'a>) -> Result<()> {
    let whole = progress.stage.clone();
    if !lab.fits(&whole.trial.sizes) {
        return Ok(());
    }
    lab.show("looking for the smallest change that fits");
    drop_edits(lab, progress)?;
    drop_settings(lab, progress)?;
    if progress.stage.settings.len() < whole.settings.len() {
        price_settings_again(lab, progress)?;
    }
    // What was left out may have made up for the speed that the rest costs.
    if progress.stage.bytes() != whole.bytes() {
        match lab.check_speed(&progress.stage.trial, Expectation::SameSpeed)? {
            Ok(slowdown) => progress.stage.slowdown = slowdown,
            Err(_) => progress.stage = whole,
        }
    }
    Ok(())
}
