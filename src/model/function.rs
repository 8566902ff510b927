//! One function's statistics.

use passdelta::engine::event::FunctionId;
use passdelta::engine::names::Demangled;

use super::callee::Callee;
use super::curve::Point;
use super::growth::{GrowthByPass, PassGrowth};
use super::totals::Size;
use crate::recording::Module;

/// The pass, and the stage, that gets what a linker brings in or drops between two pipelines.
pub const LINKING: &str = "(linking)";

/// One function, through every pipeline that optimized it.
#[derive(Clone)]
pub struct FunctionSummary<'a> {
    pub symbol: String,
    /// What link-time optimization has renamed it to.
    pub linked_symbol: Option<String>,
    pub name: Demangled,
    /// What it shares with other instances, if it is an instance of a generic.
    pub generic: Option<String>,
    /// The first module that had it.
    pub module: &'a Module,
    /// In that module.
    pub id: FunctionId,
    pub size: Size,
    /// `None` if the recording has no bytes, or they do not tell.
    pub fate: Option<Fate>,
    /// Instructions that it took over from other functions.
    pub moved_in: u64,
    /// In the passes that ran on it alone.
    pub cpu: Option<u64>,
    pub wall: Option<u64>,
    pub growth_by_pass: GrowthByPass,
    /// What passes had done to the moved code while it was in other functions.
    pub inherited: GrowthByPass,
    /// The inlined callees, the one that added most first, if they were captured.
    pub callees: Vec<Callee>,
    /// Only with [`Detail::Timelines`].
    pub timeline: Vec<Point>,
}

/// A pass that added less than one part in this many of a function is not named beside it.
const SLIGHT_PART: u64 = 5;

/// To blame for a function that arrived about as large as it ended.
pub const FRONT_END: &str = "(front end)";

impl FunctionSummary<'_> {
    /// Its growth, without code that only moved in and that no pass had grown.
    pub fn new_code(&self) -> u64 {
        let grown_elsewhere: i64 =
            self.inherited.leading(1).iter().map(|share| share.net).fold(0, i64::saturating_add);
        let growth = self.size.growth().max(0) as u64;
        let new =
            growth.saturating_add(grown_elsewhere as u64).saturating_sub(self.moved_in).min(growth);
        // Inlining leaves a few instructions of its own.
        if self.moved_in > 0 && new <= growth / 10 { 0 } else { new }
    }

    /// How much of its final size is the front end's, if no pass has added much beside that.
    pub fn arrived_size(&self) -> Option<u64> {
        let (arrived, added) =
            (self.size.start.min(self.size.end), self.growth_by_pass.most_added());
        Some(arrived).filter(|&arrived| arrived / 4 > added.map_or(0, |share| share.net as u64))
    }

    /// The pass that added most to it, unless that is a slight part of its final size. Every view
    /// names this one beside the function.
    pub fn leading_pass(&self) -> Option<&PassGrowth> {
        let passes = self.growth_by_pass.all().iter().filter(|share| *share.pass != *LINKING);
        let leading = passes.filter(|share| share.net > 0).min_by_key(|share| -share.net);
        leading.filter(|share| share.net as u64 >= self.size.end / SLIGHT_PART)
    }

    /// That pass, or else the front end if the function arrived about as large as it ended.
    pub fn cause(&self) -> Option<PassGrowth> {
        let front_end =
            |size: u64| PassGrowth { pass: FRONT_END.into(), net: size as i64, runs: 1 };
        self.leading_pass().cloned().or_else(|| self.arrived_size().map(front_end))
    }

    /// The pass that had made a good part of the moved code, unless that is the one that added most.
    pub fn origin(&self) -> Option<&PassGrowth> {
        let blamed = self.growth_by_pass.most_added()?;
        let others = self.inherited.all().iter().filter(|share| share.pass != blamed.pass);
        others.max_by_key(|share| share.net).filter(|share| share.net > blamed.net / 3)
    }
}

/// What became of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// With this many bytes, in all artifacts.
    Shipped(u64),
    /// The optimizer left no body: it was inlined everywhere, or never used.
    Inlined,
    /// The linker left it out, or took another file's copy.
    Dropped,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shipped(_) => "shipped",
            Self::Inlined => "inlined",
            Self::Dropped => "dropped",
        }
    }

    pub fn bytes(self) -> u64 {
        if let Self::Shipped(bytes) = self { bytes } else { 0 }
    }
}

/// How much is gathered about functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only those that a pipeline ends with. Most others were inlined, and naming them is slow.
    Survivors,
    EveryFunction,
    Timelines,
}
