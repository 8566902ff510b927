//! The pass runs that may have changed a function since a dump last showed it.

use super::history::{History, RunId};

/// Keeps just enough to tell, for any starting point, whether all runs since are of one pass.
#[derive(Clone, Copy, Default)]
pub struct Suspects {
    latest: Option<RunId>,
    /// The latest run of a pass other than that of `latest`.
    rival: Option<RunId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Nobody,
    /// The last of the suspects, which are all of one pass.
    Run(RunId),
    Several,
}

impl Suspects {
    /// Adds a suspect, which must be no earlier than those added before.
    pub fn add(&mut self, run: RunId, history: &History) {
        if self.latest.is_some_and(|latest| history.pass_of(latest) != history.pass_of(run)) {
            self.rival = self.latest;
        }
        self.latest = Some(run);
    }

    pub fn since(self, first: RunId) -> Blame {
        match [self.latest, self.rival].map(|run| run.filter(|&run| run >= first)) {
            [None, _] => Blame::Nobody,
            [Some(run), None] => Blame::Run(run),
            [Some(_), Some(_)] => Blame::Several,
        }
    }
}

impl Blame {
    pub fn or(self, other: Self, history: &History) -> Self {
        match (self, other) {
            (Self::Nobody, only) | (only, Self::Nobody) => only,
            (Self::Run(a), Self::Run(b)) if history.pass_of(a) == history.pass_of(b) => {
                Self::Run(a.max(b))
            }
            _ => Self::Several,
        }
    }
}
