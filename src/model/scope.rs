//! One crate's or one file's part of a build, to which the report can be narrowed.

use passdelta::engine::module_info::LtoPhase;

use super::bytes::crates::{Crate, Versions};
use super::function::LINKING;
use super::growth::Name;
use super::module::ModuleSummary;
use super::totals::{PassTotals, Size, TotalsByName};
use crate::recording::{Module, Recording};

/// Names each module's scope as `size --by crate` or `size --by file` names its bytes.
pub struct ScopeNames<'a> {
    versions: Versions<'a>,
}

impl<'a> ScopeNames<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self { versions: Versions::of(recording.source_modules()) }
    }

    /// The module that full LTO makes has the code of all crates or files, so it is a scope of its own.
    pub fn of_module(&self, module: &Module) -> String {
        match Crate::of_module(module) {
            _ if module.info.lto_phase() == LtoPhase::Full => module.label.clone(),
            Some(own) => self.versions.label(own.name, [Some(own), None]),
            None => module.crate_name().unwrap_or(module.info.name()).to_owned(),
        }
    }
}

/// What the passes did to the modules of one scope. The start and the net of all passes add up to the end.
pub struct ScopeTotals {
    pub size: Size,
    /// Its code goes on into a module of another scope, so its end is not what ships.
    pub ends_before_lto: bool,
    pub totals: PassTotals,
    pub passes: Vec<(Name, PassTotals)>,
    pub stages: Vec<(Name, PassTotals)>,
}

impl ScopeTotals {
    /// The modules must have been read with timelines, or they have no passes of their own.
    pub fn new(modules: &[&ModuleSummary]) -> Self {
        let (mut passes, mut stages) = (TotalsByName::default(), TotalsByName::default());
        let (mut continued, mut after_link, mut alone) =
            (Size::default(), Size::default(), Size::default());
        let has_continued = modules.iter().any(|summary| summary.is_continued);
        for summary in modules {
            for (name, totals) in &summary.passes {
                passes.add(name, totals);
            }
            for (name, totals) in summary.stages.iter().filter(|(_, totals)| totals.runs > 0) {
                stages.add(name, totals);
            }
            match summary.module.info.lto_phase() {
                _ if summary.is_continued => continued.add(summary.size),
                LtoPhase::Thin if has_continued => after_link.add(summary.size),
                _ => alone.add(summary.size),
            }
        }
        let ends_before_lto = has_continued && after_link.peak == 0;
        let mut size = continued;
        if has_continued && !ends_before_lto {
            size = Size {
                start: continued.start,
                peak: continued.peak.max(after_link.peak),
                end: after_link.end,
            };
            if let Some(linking) = PassTotals::of_linking(continued.end, after_link.start) {
                passes.add(&LINKING.into(), &linking);
                stages.add(&LINKING.into(), &linking);
            }
        }
        size.add(alone);
        let mut totals = PassTotals::default();
        for (_, of_pass) in &passes.entries {
            totals.add(of_pass);
        }
        Self { size, ends_before_lto, totals, passes: passes.entries, stages: stages.entries }
    }
}
