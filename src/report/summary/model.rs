//! The parts of a summary.

use std::collections::BTreeMap;
use std::sync::Arc;

use passdelta::engine::event::TextId;
use passdelta::engine::names::{Demangled, Names};

use crate::demangle;
use crate::recording::Module;
use crate::report::figures;
use crate::report::moves::Flow;
use crate::report::shorten;

/// The pass, and the stage, that gets what a linker brings in or drops between two pipelines.
pub const LINKING: &str = "(linking)";

/// A pass or a stage.
pub type Name = Arc<str>;

/// Instructions.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Size {
    pub start: u64,
    pub peak: u64,
    pub end: u64,
}

impl Size {
    pub fn growth(self) -> i64 {
        figures::difference(self.start, self.end)
    }

    pub fn add(&mut self, other: Self) {
        self.start = self.start.saturating_add(other.start);
        self.peak = self.peak.saturating_add(other.peak);
        self.end = self.end.saturating_add(other.end);
    }
}

/// Adds nanoseconds that may not have been measured.
#[inline]
pub fn add_time(sum: &mut Option<u64>, more: Option<u64>) {
    if let Some(more) = more {
        *sum = Some(sum.unwrap_or(0).saturating_add(more));
    }
}

/// What some pass runs did.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    pub runs: u64,
    /// Runs that changed no count of blocks, instructions or opcodes.
    pub idle_runs: u64,
    pub flow: Flow,
    pub time: Option<u64>,
}

impl Effect {
    pub fn net(&self) -> i64 {
        figures::difference(self.flow.removed, self.flow.added)
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.idle_runs += other.idle_runs;
        self.flow.added = self.flow.added.saturating_add(other.flow.added);
        self.flow.removed = self.flow.removed.saturating_add(other.flow.removed);
        self.flow.moved = self.flow.moved.saturating_add(other.flow.moved);
        add_time(&mut self.time, other.time);
    }
}

/// What all runs of one pass did to one function.
#[derive(Clone, serde::Serialize)]
pub struct Share {
    #[serde(serialize_with = "as_text")]
    pub pass: Name,
    pub net: i64,
    /// The runs that changed its size.
    pub runs: u64,
}

fn as_text<S: serde::Serializer>(name: &Name, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(name)
}

impl Share {
    /// `UnswitchPass +77 in 7 runs`.
    pub fn describe(&self) -> String {
        let amount = format!("{} {}", self.pass, figures::change(self.net));
        if self.runs > 1 { format!("{amount} in {} runs", self.runs) } else { amount }
    }
}

/// Each pass once, in order of their names.
#[derive(Clone, Default)]
pub struct Shares(Vec<Share>);

impl Shares {
    pub fn add(&mut self, pass: &Name, net: i64, runs: u64) {
        match self.0.binary_search_by(|known| known.pass.cmp(pass)) {
            Ok(at) => {
                self.0[at].net = self.0[at].net.saturating_add(net).max(-i64::MAX);
                self.0[at].runs = self.0[at].runs.saturating_add(runs);
            }
            Err(at) => self.0.insert(at, Share { pass: pass.clone(), net, runs }),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|share| self.add(&share.pass, share.net, share.runs));
    }

    /// Adds `part` in `whole` of each of the other's shares.
    pub fn add_part(&mut self, other: &Self, part: u64, whole: u64) {
        for share in &other.0 {
            let net = (share.net as f64 * part as f64 / whole as f64).round() as i64;
            if net != 0 {
                self.add(&share.pass, net, share.runs);
            }
        }
    }

    pub fn all(&self) -> &[Share] {
        &self.0
    }

    /// The pass that added most, over all its runs.
    pub fn most_added(&self) -> Option<&Share> {
        self.0.iter().filter(|share| share.net > 0).min_by_key(|share| -share.net)
    }
}

/// A size after one pass run.
#[derive(Clone)]
pub struct Point {
    pub number: u64,
    pub pass: Name,
    pub stage: Name,
    pub instructions: u64,
    /// What this run added to them.
    pub growth: i64,
    /// For a function: the instructions that came from other functions, or went there if negative.
    pub moved_in: i64,
    /// For a function: the opcodes that changed most.
    pub opcodes: String,
}

/// One function, through every pipeline that optimized it.
#[derive(Clone)]
pub struct Life<'a> {
    pub symbol: String,
    pub name: Demangled,
    /// What it shares with other instances, if it is an instance of a generic.
    pub generic: Option<String>,
    /// The first module that had it.
    pub module: &'a Module,
    pub size: Size,
    /// Instructions that it took over from other functions.
    pub moved_in: u64,
    /// In the passes that ran on it alone.
    pub time: Option<u64>,
    pub shares: Shares,
    /// What passes had done to the moved code while it was in other functions.
    pub inherited: Shares,
    /// The inlined callees that added most, if they were captured.
    pub callees: Vec<Callee>,
    /// Only with [`Detail::Timelines`].
    pub timeline: Vec<Point>,
}

impl Life<'_> {
    /// The pass that had made a good part of the moved code, unless that is the one most to blame.
    pub fn origin(&self) -> Option<&Share> {
        let blamed = self.shares.most_added()?;
        let others = self.inherited.all().iter().filter(|share| share.pass != blamed.pass);
        others.max_by_key(|share| share.net).filter(|share| share.net > blamed.net / 3)
    }
}

#[derive(Clone, serde::Serialize)]
pub struct Callee {
    pub name: String,
    pub added: i64,
}

impl Callee {
    const NAMED: usize = 3;
    const NAME_CHARS: usize = 40;

    /// The few that added most, of these symbols.
    pub fn named(added_by_symbol: BTreeMap<TextId, i64>, names: &Names) -> Vec<Self> {
        let callee = |(symbol, added)| {
            let symbol = names.text(symbol);
            let name = demangle::symbol(symbol).map_or_else(|| symbol.into(), |name| name.short);
            Self { name, added }
        };
        Self::leading(added_by_symbol.into_iter().map(callee).collect())
    }

    /// The few that added most.
    pub fn leading(mut callees: Vec<Self>) -> Vec<Self> {
        callees.retain(|callee| callee.added > 0);
        callees.sort_by(|a, b| b.added.cmp(&a.added).then_with(|| a.name.cmp(&b.name)));
        callees.truncate(Self::NAMED);
        callees
    }

    /// `grow +120, push +31`, short enough for one line.
    pub fn describe(callees: &[Self]) -> String {
        let describe = |callee: &Self| {
            format!(
                "{} {}",
                shorten::fitted(&callee.name, Self::NAME_CHARS),
                figures::change(callee.added)
            )
        };
        callees.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// One pipeline run.
pub struct ModuleSummary<'a> {
    pub module: &'a Module,
    pub size: Size,
    /// The pass that reached the peak, unless the module was largest at its start.
    pub peak_pass: Option<Name>,
    pub effect: Effect,
    /// Whether another pipeline takes this one's output, so that its end is not final.
    pub is_continued: bool,
    /// Only with [`Detail::Timelines`]; thinned if it is long.
    pub curve: Vec<Point>,
}

/// A slow pass run, and what had made its input large.
pub struct SlowRun<'a> {
    pub module: &'a Module,
    pub number: u64,
    pub pass: Name,
    pub time: u64,
    /// `None` for a run on the whole module.
    pub function: Option<String>,
    /// Of the function or module, before the run.
    pub instructions: u64,
    /// The pass that had added most by then, if the size was above that at the start.
    pub grown_by: Option<Share>,
}

/// How much is gathered about functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only those that a pipeline ends with. Most others were inlined, and naming them is slow.
    Survivors,
    EveryFunction,
    Timelines,
}
