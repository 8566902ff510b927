//! What a change in bytes is put down to.

use passdelta::engine::event::{CODE_GENERATION, INPUT};
use serde::Serialize;

use crate::model::function::LINKING;

/// docs/reference/diff.md gives the evidence for each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Renamed,
    NewlyLinked,
    NoLongerLinked,
    NewInstance,
    InstanceGone,
    Source,
    FrontEnd,
    InlinedCallee,
    Caller,
    Pass,
    MachinePass,
    CodeGeneration,
    LinkerTables,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause {
    pub kind: CauseKind,
    /// The pass, file, crate, function, flags or reference that the cause is about. It may be
    /// empty.
    pub subject: String,
}

impl Cause {
    pub fn new(kind: CauseKind, subject: impl Into<String>) -> Self {
        Self { kind, subject: subject.into() }
    }

    pub fn pass(&self) -> Option<&str> {
        matches!(self.kind, CauseKind::Pass | CauseKind::MachinePass).then_some(&self.subject)
    }

    /// The words that go before and after the subject.
    pub fn words(&self) -> (&'static str, &'static str) {
        let has_subject = !self.subject.is_empty();
        match self.kind {
            CauseKind::Renamed => ("renamed or moved", ""),
            CauseKind::NewlyLinked if has_subject => ("newly linked, by ", ""),
            CauseKind::NewlyLinked => ("newly linked", ""),
            CauseKind::NoLongerLinked if has_subject => ("no longer linked, without ", ""),
            CauseKind::NoLongerLinked => ("no longer linked", ""),
            CauseKind::NewInstance if has_subject => ("new instances, for ", ""),
            CauseKind::NewInstance => ("new instances", ""),
            CauseKind::InstanceGone if has_subject => ("instances that ", " no longer asks for"),
            CauseKind::InstanceGone => ("fewer instances", ""),
            CauseKind::Source => ("the source of ", " changed"),
            CauseKind::FrontEnd => ("the front end, under ", ""),
            CauseKind::InlinedCallee => ("the source of the inlined ", " changed"),
            CauseKind::Caller => ("the source of its caller ", " changed"),
            CauseKind::Pass => ("the pass ", ""),
            CauseKind::MachinePass => ("the machine pass ", ""),
            CauseKind::CodeGeneration => ("code generation", ""),
            CauseKind::LinkerTables => ("padding and the linker's tables", ""),
            CauseKind::Unknown if has_subject => ("unknown: ", ""),
            CauseKind::Unknown => ("unknown", ""),
        }
    }

    pub fn text(&self) -> String {
        let (before, after) = self.words();
        format!("{before}{}{after}", self.subject)
    }

    /// The cause as the JSON field `blame` spells it.
    pub fn blame(&self) -> Option<&str> {
        use CauseKind::*;
        match self.kind {
            Pass | MachinePass => Some(&self.subject),
            CodeGeneration => Some(CODE_GENERATION),
            NewlyLinked | NoLongerLinked => Some(LINKING),
            Renamed | NewInstance | InstanceGone | Source | FrontEnd | InlinedCallee | Caller => {
                Some(INPUT)
            }
            LinkerTables | Unknown => None,
        }
    }
}
