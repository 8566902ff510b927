//! The changes that have been taken so far, and those that were not.

use super::findings::{AdvisedEdit, Refusal, Rejected, TakenSetting};
use super::lab::Trial;
use crate::rerun::benchmark::speed::Slowdown;
use crate::rerun::edits::sources::{Sources, Texts};
use crate::rerun::settings::Chosen;
use crate::support::figures::difference;

/// Some changes, and the build that has exactly them.
#[derive(Clone)]
pub struct Stage<'a> {
    pub settings: Vec<TakenSetting>,
    pub edits: Vec<AdvisedEdit>,
    pub trial: Trial<'a>,
    /// `None` unless the benchmark has compared this very build.
    pub slowdown: Option<Slowdown>,
}

pub struct Progress<'a> {
    pub stage: Stage<'a>,
    pub sources: Sources,
    pub rejected: Vec<Rejected>,
}

impl<'a> Stage<'a> {
    pub fn chosen(&self) -> Vec<Chosen> {
        self.settings.iter().map(|taken| taken.chosen.clone()).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.trial.sizes.bytes.total()
    }

    /// What another build saves on top of this one.
    pub fn saving(&self, other: &Trial) -> i64 {
        difference(other.sizes.bytes.total(), self.bytes())
    }

    pub fn with_edits(&self, edits: Vec<AdvisedEdit>, trial: Trial<'a>) -> Self {
        Self { settings: self.settings.clone(), edits, trial, slowdown: None }
    }
}

impl Progress<'_> {
    pub fn texts(&self, edits: &[AdvisedEdit]) -> Texts {
        self.sources.apply(edits.iter().map(|edit| &edit.candidate.edit))
    }

    pub fn reject(&mut self, title: impl Into<String>, saving: Option<i64>, refusal: Refusal) {
        self.rejected.push(Rejected { title: title.into(), saving, refusal });
    }
}
