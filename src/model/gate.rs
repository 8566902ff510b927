//! The gates of `diff`. What is not known cannot pass.

use std::fmt;

use passdelta::engine::module_info::fact;

use super::comparison::{Comparison, UnitDiff};
use super::memory::comparison::{FrameChange, MemoryComparison};
use super::summary::IrKindSummary;
use crate::recording::Recording;
use crate::support::figures;

const FRAMES_NAMED: usize = 3;

#[derive(Clone, Copy)]
pub enum Limit {
    Percent(f64),
    Bytes(u64),
}

impl Limit {
    fn is_exceeded(self, old: u64, new: u64) -> bool {
        match self {
            Self::Percent(limit) => {
                figures::percent(old, new).is_none_or(|percent| percent > limit)
            }
            Self::Bytes(limit) => new.saturating_sub(old) > limit,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Percent(percent) => write!(out, "{percent}%"),
            Self::Bytes(bytes) => out.write_str(&figures::counted(bytes, "byte")),
        }
    }
}

pub struct Gate {
    pub limit: Limit,
    /// Empty if the gate is passed.
    pub failures: Vec<String>,
    /// The bytes speak against the verdict.
    pub caveat: Option<String>,
}

/// What fails every gate.
fn common_failures(comparison: &Comparison) -> Vec<String> {
    let mut failures = Vec::new();
    for region in comparison.memory.iter().flat_map(|memory| &memory.regions) {
        if let Some(new) = region.new.filter(|new| new.over > 0) {
            failures.push(format!(
                "{} overflows {} by {}",
                region.artifact,
                region.name,
                figures::counted(new.over, "byte")
            ));
        }
    }
    for (side, is_complete) in
        [("old", comparison.old_is_complete), ("new", comparison.new_is_complete)]
    {
        failures.extend((!is_complete).then(|| format!("the {side} recording is incomplete")));
    }
    failures
}

impl Gate {
    /// Each unit must pass alone.
    pub fn on_instructions(comparison: &Comparison, percent: f64) -> Self {
        let (units, limit) = (|| comparison.units.iter(), Limit::Percent(percent));
        let unknowns = [
            (
                units().any(|unit| lacks_functions(unit.old)),
                "the old recording counts only some functions",
            ),
            (
                units().any(|unit| lacks_functions(unit.new)),
                "the new recording counts only some functions",
            ),
            (comparison.units.is_empty(), "the recordings count different kinds of instructions"),
        ];
        let excess = |unit: &UnitDiff| {
            let [old, new] = unit.counted_once;
            let growth = figures::growth(old, new);
            limit
                .is_exceeded(old, new)
                .then(|| format!("{} grew ({growth}) by more than {limit}", unit.new.name))
        };
        let mut failures = common_failures(comparison);
        failures.extend(
            unknowns.into_iter().filter(|(holds, _)| *holds).map(|(_, reason)| reason.to_owned()),
        );
        let excesses: Vec<_> = units().filter_map(excess).collect();
        let caveat = comparison.bytes.as_ref().zip(units().next()).and_then(|(bytes, unit)| {
            let (old, new) = (bytes.old.total(), bytes.new.total());
            let moved = match old.cmp(&new) == unit.counted_once[1].cmp(&unit.counted_once[0])
                && old != new
            {
                true => "moved the other way",
                false if limit.is_exceeded(old, new) == excesses.is_empty() => {
                    "give the other verdict"
                }
                false => return None,
            };
            Some(format!(
                "the bytes {moved} ({}); --fail-on-byte-growth judges those",
                figures::growth(old, new)
            ))
        });
        failures.extend(excesses);
        Self { limit, failures, caveat }
    }

    /// Why the bytes of the two sides cannot be compared in full.
    fn unknown_bytes(comparison: &Comparison, recordings: [&Recording; 2]) -> Vec<String> {
        let mut failures = common_failures(comparison);
        for (side, recording) in ["old", "new"].into_iter().zip(recordings) {
            let mut artifacts = recording.artifacts().iter();
            let unmeasured = artifacts
                .find(|artifact| artifact.header.problem.is_some() || artifact.header.awaits_lto);
            failures.extend(match unmeasured {
                Some(artifact) => {
                    Some(format!("the {side} recording has no bytes for {}", artifact.label))
                }
                None => recording
                    .artifacts()
                    .is_empty()
                    .then(|| format!("the {side} recording has no bytes")),
            });
        }
        failures
    }

    /// On any difference in code or data, addresses aside.
    pub fn on_change(comparison: &Comparison, recordings: [&Recording; 2]) -> Self {
        let mut failures = Self::unknown_bytes(comparison, recordings);
        match &comparison.causes {
            Some(causes) if causes.has_any_change() => {
                failures.push("the code or data differs".to_owned())
            }
            Some(causes) if !causes.content_is_known => {
                failures.push("the code differs, perhaps only in its addresses".to_owned());
            }
            _ => {}
        }
        Self { limit: Limit::Bytes(0), failures, caveat: None }
    }

    /// On the sum of all artifacts.
    pub fn on_bytes(comparison: &Comparison, recordings: [&Recording; 2], limit: Limit) -> Self {
        let mut failures = Self::unknown_bytes(comparison, recordings);
        let sizes = comparison.bytes.as_ref().map(|bytes| (bytes.old.total(), bytes.new.total()));
        if let Some((old, new)) = sizes.filter(|&(old, new)| limit.is_exceeded(old, new)) {
            failures.push(format!(
                "the bytes grew ({}) by more than {limit}",
                figures::growth(old, new)
            ));
        }
        Self { limit, failures, caveat: None }
    }

    /// On the data and zero-filled memory of all artifacts.
    pub fn on_ram(comparison: &Comparison, recordings: [&Recording; 2], limit: Limit) -> Self {
        let mut failures = Self::unknown_bytes(comparison, recordings);
        let ram = comparison.memory.as_ref().map(MemoryComparison::used_ram);
        if let Some([old, new]) = ram.filter(|&[old, new]| limit.is_exceeded(old, new)) {
            failures
                .push(format!("the RAM grew ({}) by more than {limit}", figures::growth(old, new)));
        }
        Self { limit, failures, caveat: None }
    }

    /// On each stack frame alone.
    pub fn on_stack(comparison: &Comparison, recordings: [&Recording; 2], limit: Limit) -> Self {
        let mut failures = Self::unknown_bytes(comparison, recordings);
        match comparison.memory.as_ref().map(|memory| &memory.frames) {
            Some(Some(frames)) => {
                let mut all = frames
                    .changes
                    .iter()
                    .filter_map(|frame| frame_failure(frame, frames.largest_old, limit));
                failures.extend(all.by_ref().take(FRAMES_NAMED));
                let more = all.count() as u64;
                failures.extend(
                    (more > 0)
                        .then(|| format!("the same for {}", figures::counted(more, "more frame"))),
                );
            }
            Some(None) => failures
                .push("a recording has no stack frames; `size --of stack` says why".to_owned()),
            None => {}
        }
        Self { limit, failures, caveat: None }
    }

    pub fn is_passed(&self) -> bool {
        self.failures.is_empty()
    }
}

/// No percentage of nothing would let a function be added, so under one, a new frame is held against
/// the largest old one.
fn frame_failure(frame: &FrameChange, largest_old: u64, limit: Limit) -> Option<String> {
    let (name, new) = (&frame.name, frame.new?);
    if frame.became_dynamic {
        return Some(format!("the frame of {name} now grows at run time"));
    }
    let bytes = figures::counted(new, "byte");
    match (frame.old, limit) {
        (Some(old), _) => limit.is_exceeded(old, new).then(|| format!("the frame of {name} grew ({}) by more than {limit}", figures::growth(old, new))),
        (None, Limit::Bytes(_)) => limit.is_exceeded(0, new).then(|| format!("the new function {name} has a frame of {bytes}, more than {limit}")),
        (None, Limit::Percent(_)) => limit.is_exceeded(largest_old, new).then(|| format!("the new function {name} has a frame of {bytes}, more than {limit} above the largest old one")),
    }
}

/// Those that were asked for.
pub struct Gates {
    pub on_instructions: Option<Gate>,
    pub on_bytes: Option<Gate>,
    pub on_change: Option<Gate>,
    pub on_ram: Option<Gate>,
    pub on_stack: Option<Gate>,
}

impl Gates {
    pub fn are_passed(&self) -> bool {
        self.on_instructions
            .iter()
            .chain(&self.on_bytes)
            .chain(&self.on_change)
            .chain(&self.on_ram)
            .chain(&self.on_stack)
            .all(Gate::is_passed)
    }
}

fn lacks_functions(unit: &IrKindSummary) -> bool {
    unit.modules.iter().any(|summary| summary.module.info.get(fact::SOME_FUNCTIONS).is_some())
}
