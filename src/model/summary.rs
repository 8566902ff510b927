//! Adds modules up, each unit apart.
//!
//! The size at the start plus the net of all passes is the size at the end, also across a link.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use passdelta::engine::event::MERGED_LOOP_PASSES;
use passdelta::engine::module_info::{IrKind, fact};

use super::bytes::join::Join;
use super::bytes::program::Programs;
use super::function::LINKING;
use super::function::{Fate, FunctionSummary};
use super::generics::{Generic, Generics};
use super::growth::Name;
use super::lto::{self, LtoLink};
use super::module::ModuleSummary;
use super::module_reader::ModuleStats;
use super::time::build::BuildTime;
use super::time::runs::{self, Cost, MachineRuns, SlowRun};
use super::top::TopList;
use super::totals::{PassTotals, Size, TotalsByName};
use crate::recording::Recording;

pub struct Summary<'a> {
    /// The main one first.
    pub units: Vec<IrKindSummary<'a>>,
    pub is_complete: bool,
    pub programs: Option<Programs<'a>>,
    pub time: Option<BuildTime<'a>>,
    /// The top few of all units.
    pub slowest: Vec<SlowRun>,
    /// The sampled passes, the slowest first.
    pub machine_passes: Vec<(&'a str, Cost)>,
}

/// The modules that count one kind of instruction.
pub struct IrKindSummary<'a> {
    pub name: IrKind<'a>,
    pub modules: Vec<ModuleSummary<'a>>,
    /// The peak is the sum of the modules' own peaks.
    pub size: Size,
    pub totals: PassTotals,
    /// By net growth, highest first.
    pub passes: Vec<(Name, PassTotals)>,
    /// In pipeline order.
    pub stages: Vec<(Name, PassTotals)>,
    /// How many functions shipped and how many the linker dropped, as far as that is known.
    pub fates: [u64; 2],
    /// The top few that the linker did not drop: by their new code, and by what the front end gave.
    pub functions: Vec<FunctionSummary<'a>>,
    pub arrivals: Vec<FunctionSummary<'a>>,
    pub generics: Vec<Generic>,
    /// The top few. Those of the main unit include the sampled machine passes.
    pub slowest: Vec<SlowRun>,
    /// False if the source left out runs that changed nothing.
    pub has_every_run: bool,
}

impl IrKindSummary<'_> {
    pub fn has_merged_loop_passes(&self) -> bool {
        self.passes.iter().any(|(pass, _)| &**pass == MERGED_LOOP_PASSES)
    }

    /// `None` if the source does not tell.
    pub fn idle_runs(&self, totals: &PassTotals) -> Option<u64> {
        self.has_every_run.then_some(totals.idle_runs)
    }
}

/// Takes the modules in their order. Those of one LTO group wait for one another.
pub struct SummaryBuilder<'a> {
    recording: &'a Recording,
    machine_runs: MachineRuns,
    top: usize,
    /// By group: how many of its modules are still to come.
    missing: Vec<usize>,
    /// By group: its pre-link and its post-link modules.
    waiting: HashMap<usize, [Vec<ModuleStats<'a>>; 2]>,
    sums: BTreeMap<IrKind<'a>, Sums<'a>>,
    join: Option<Join<'a>>,
}

impl<'a> SummaryBuilder<'a> {
    pub fn new(
        recording: &'a Recording,
        links: &[LtoLink],
        top: usize,
        programs: Option<Programs<'a>>,
    ) -> Self {
        let mut missing = vec![0; links.len()];
        links.iter().for_each(|link| missing[link.group] += 1);
        Self {
            recording,
            machine_runs: MachineRuns::new(recording),
            top,
            missing,
            waiting: HashMap::default(),
            sums: BTreeMap::new(),
            join: programs.map(Join::new),
        }
    }

    /// Returns the functions whose statistics are now final.
    pub fn add(&mut self, stats: ModuleStats<'a>, link: LtoLink) -> Vec<FunctionSummary<'a>> {
        self.machine_runs.learn_inputs(&stats.functions);
        let unit = stats.summary.module.info.ir_kind();
        self.waiting.entry(link.group).or_default()[usize::from(link.continues)].push(stats);
        self.missing[link.group] -= 1;
        if self.missing[link.group] > 0 {
            return Vec::new();
        }
        let [earlier, later] = self.waiting.remove(&link.group).unwrap_or_default();
        let sums = self.sums.entry(unit).or_insert_with(|| Sums::new(self.top));
        let mut functions = sums.add_group(earlier, later);
        if let Some(join) = &mut self.join {
            join.add_modules(&mut functions);
        }
        for summary in &functions {
            sums.fates[0] += u64::from(matches!(summary.fate, Some(Fate::Shipped(_))));
            sums.fates[1] += u64::from(summary.fate == Some(Fate::Dropped));
            if summary.fate != Some(Fate::Dropped) && self.top > 0 {
                sums.generics.add(summary);
                sums.functions.offer(summary.new_code(), || summary.clone());
                sums.arrivals.offer(summary.arrived_size().unwrap_or(0), || summary.clone());
            }
        }
        functions
    }

    pub fn finish(self, is_complete: bool) -> Summary<'a> {
        let mut units: Vec<_> =
            self.sums.into_iter().map(|(name, sums)| sums.finish(name)).collect();
        // Machine code and the like are further parts of a compile whose main module has no part.
        units.sort_by_key(|unit| {
            let is_extra =
                unit.modules.iter().all(|summary| summary.module.info.get(fact::PART).is_some());
            (is_extra, Reverse(unit.size.start))
        });
        if let Some(main) = units.first_mut() {
            let timed = std::mem::take(&mut main.slowest);
            main.slowest = runs::slowest([timed, self.machine_runs.finish()].concat(), self.top);
        }
        Summary {
            slowest: runs::slowest(units.iter().flat_map(|unit| unit.slowest.clone()), self.top),
            machine_passes: runs::machine_passes(self.recording),
            time: BuildTime::read(self.recording),
            programs: self.join.map(Join::finish),
            units,
            is_complete,
        }
    }
}

struct Sums<'a> {
    modules: Vec<ModuleSummary<'a>>,
    size: Size,
    passes: TotalsByName,
    stages: TotalsByName,
    fates: [u64; 2],
    functions: TopList<FunctionSummary<'a>>,
    arrivals: TopList<FunctionSummary<'a>>,
    generics: Generics,
    slowest: TopList<SlowRun>,
    has_every_run: bool,
}

impl<'a> Sums<'a> {
    fn new(top: usize) -> Self {
        Self {
            modules: Vec::new(),
            size: Size::default(),
            passes: TotalsByName::default(),
            stages: TotalsByName::default(),
            fates: [0; 2],
            functions: TopList::new(top),
            arrivals: TopList::new(top),
            generics: Generics::default(),
            slowest: TopList::new(top),
            has_every_run: true,
        }
    }

    fn add_group(
        &mut self,
        earlier: Vec<ModuleStats<'a>>,
        later: Vec<ModuleStats<'a>>,
    ) -> Vec<FunctionSummary<'a>> {
        if earlier.is_empty() || later.is_empty() {
            let (size, functions) =
                self.add_modules(if later.is_empty() { earlier } else { later }, false);
            self.size.add(size);
            return functions;
        }
        let (before, earlier) = self.add_modules(earlier, true);
        let arrived = later.iter().map(|stats| stats.summary.size.start).sum::<u64>();
        if let Some(totals) = PassTotals::of_linking(before.end, arrived) {
            self.passes.add(&LINKING.into(), &totals);
            self.stages.add(&LINKING.into(), &totals);
        }
        let (after, later) = self.add_modules(later, false);
        self.size.add(Size {
            start: before.start,
            peak: before.peak.max(after.peak),
            end: after.end,
        });
        lto::join(earlier, later)
    }

    fn add_modules(
        &mut self,
        modules: Vec<ModuleStats<'a>>,
        is_continued: bool,
    ) -> (Size, Vec<FunctionSummary<'a>>) {
        let (mut size, mut functions) = (Size::default(), Vec::new());
        for stats in modules {
            stats.passes.iter().for_each(|(pass, totals)| self.passes.add(pass, totals));
            stats.stages.iter().for_each(|(stage, totals)| self.stages.add(stage, totals));
            for run in stats.slowest {
                self.slowest.offer(run.cost.cpu(), || run);
            }
            self.has_every_run &= stats.has_every_run;
            size.add(stats.summary.size);
            functions.extend(stats.functions);
            self.modules.push(ModuleSummary { is_continued, ..stats.summary });
        }
        (size, functions)
    }

    fn finish(self, name: IrKind<'a>) -> IrKindSummary<'a> {
        let mut passes = self.passes.entries;
        passes.sort_by(|a, b| (Reverse(a.1.net()), &a.0).cmp(&(Reverse(b.1.net()), &b.0)));
        let mut totals = PassTotals::default();
        passes.iter().for_each(|(_, of_pass)| totals.add(of_pass));
        IrKindSummary {
            name,
            modules: self.modules,
            size: self.size,
            totals,
            passes,
            stages: self.stages.entries,
            fates: self.fates,
            functions: self.functions.finish(),
            arrivals: self.arrivals.finish(),
            generics: self.generics.finish(),
            slowest: self.slowest.finish(),
            has_every_run: self.has_every_run,
        }
    }
}
