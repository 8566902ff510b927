//! What `advise` has found.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::candidates::Candidate;
use crate::rerun::benchmark::speed::Slowdown;
use crate::rerun::settings::Chosen;
use crate::rerun::sizes::Sizes;

/// Why a change was not measured, or not taken.
#[derive(Clone, Debug)]
pub enum Refusal {
    OutOfTime,
    Interrupted,
    /// With the first line of the error.
    BuildFailed(String),
    TimedOut,
    /// The build ends in objects, and with this change they have no machine code yet.
    NoCode,
    /// With one of the symbols.
    ChangesExports(String),
    NoSmaller,
    NoFaster,
    /// With the bytes by which it is over the goal or a region.
    TooLarge(u64),
    RunFailed(String),
    TooSlow(Slowdown),
}

pub struct Rejected {
    /// A setting, or a group of edits.
    pub title: String,
    /// What it would have saved, if it was built.
    pub saving: Option<i64>,
    pub refusal: Refusal,
}

#[derive(Clone)]
pub struct TakenSetting {
    pub chosen: Chosen,
    /// On top of the settings before it.
    pub saving: i64,
}

#[derive(Clone)]
pub struct AdvisedEdit {
    pub candidate: Candidate,
    /// In bytes.
    pub saving: i64,
    /// The most that it added to any one stack frame.
    pub frame_growth: i64,
}

/// Settings with a risk, on top of the plan and of the rungs before.
pub struct Rung {
    pub settings: Vec<Chosen>,
    pub bytes: u64,
    /// It would meet the goal.
    pub fits: bool,
}

/// A cargo feature that the project turns on.
pub struct PricedFeature {
    pub package: String,
    pub name: String,
    pub is_default: bool,
    /// The Cargo.toml that turns it on.
    pub manifest: PathBuf,
    /// In bytes of the recorded build. It is negative if the program is larger without it.
    pub saving: Result<i64, Refusal>,
}

pub struct SettingAlone {
    pub chosen: Chosen,
    /// With it and without the patch. `None` if it was not measured.
    pub bytes: Option<u64>,
}

/// What became of the edits that could have been made.
#[derive(Default)]
pub struct EditCounts {
    pub candidates: usize,
    pub tried: usize,
    /// These would have changed a function that is hot or kept.
    pub held_back: usize,
    pub too_deep: usize,
    pub change_exports: usize,
    /// Each edit whose build failed or warned, with the message.
    pub failed: Vec<String>,
    /// Why the others were not tried.
    pub stopped_by: Option<Refusal>,
}

/// What the benchmark's samples showed.
pub struct Profile {
    pub samples: usize,
    pub hot_functions: usize,
    pub is_enough: bool,
}

/// What users can count on, from builds with exactly these changes.
pub struct Promise {
    pub patch: Vec<u8>,
    /// The settings that are not in the patch: flags, or lines of a cargo profile.
    pub flags: Vec<String>,
    /// With the patch alone.
    pub patched: Sizes,
    /// With the patch and the flags.
    pub planned: Sizes,
    /// The titles of the settings that the patch makes in Cargo.toml.
    pub in_manifest: Vec<String>,
}

pub struct Advice {
    pub before: Sizes,
    pub promise: Promise,
    pub settings: Vec<TakenSetting>,
    /// The one that saved most comes first.
    pub edits: Vec<AdvisedEdit>,
    /// `None` without a benchmark, or without a change.
    pub slowdown: Option<Slowdown>,
    /// `None` without a goal.
    pub meets_goal: Option<bool>,
    pub ladder: Vec<Rung>,
    pub features: Vec<PricedFeature>,
    pub rejected: Vec<Rejected>,
    pub alone: Vec<SettingAlone>,
    pub counts: EditCounts,
    pub profile: Option<Profile>,
    pub budget: Budget,
    /// The steps that some change did not get through. With any, the sizes are not exact.
    pub unfollowed: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub given: Duration,
    /// This is more than was given if a build ran past the end, or had to be made after it.
    pub spent: Duration,
}
