//! Follows one module's replay, and adds up what each pass did to it and to each function.

use std::collections::BTreeMap;

use passdelta::engine::event::{FunctionId, TextId};
use passdelta::engine::flow::Flow;
use passdelta::engine::names::Names;
use passdelta::engine::tracker::{FinishedPass, FunctionChange, Tracker};

use super::callee::Callee;
use super::curve::{Curve, Details, Point};
use super::function::{Detail, FunctionSummary};
use super::growth::{GrowthByPass, Name, PassGrowth};
use super::module::ModuleSummary;
use super::run_details;
use super::scaffolding::Scaffolding;
use super::time::runs::{Cost, SlowRun};
use super::top::TopList;
use super::totals::{PassTotals, Size, add_time};
use crate::compilers::registry;
use crate::recording::Module;
use crate::support::{demangle, figures, symbols};

pub struct ModuleStats<'a> {
    pub summary: ModuleSummary<'a>,
    /// Both in the order of their first runs.
    pub passes: Vec<(Name, PassTotals)>,
    pub stages: Vec<(Name, PassTotals)>,
    pub functions: Vec<FunctionSummary<'a>>,
    pub slowest: Vec<SlowRun>,
    /// False if the source left out runs that changed nothing.
    pub has_every_run: bool,
}

/// Totals by the id of a pass or a stage.
#[derive(Default)]
struct TotalsById {
    positions: Vec<Option<usize>>,
    entries: Vec<(Name, PassTotals)>,
}

impl TotalsById {
    #[inline]
    fn position<'t>(&mut self, id: usize, name: impl FnOnce() -> &'t str) -> usize {
        if self.positions.len() <= id {
            self.positions.resize(id + 1, None);
        }
        *self.positions[id].get_or_insert_with(|| {
            self.entries.push((name().into(), PassTotals::default()));
            self.entries.len() - 1
        })
    }

    fn finish(mut self) -> Vec<(Name, PassTotals)> {
        self.entries.retain(|(_, totals)| totals.runs > 0);
        self.entries
    }
}

#[derive(Default)]
struct Function {
    size: Size,
    moved_in: u64,
    cpu: Option<u64>,
    wall: Option<u64>,
    growth_by_pass: GrowthByPass,
    inherited: GrowthByPass,
    callees: BTreeMap<TextId, i64>,
    timeline: Vec<Point>,
    scaffolding: Scaffolding,
}

pub struct ModuleReader<'a> {
    /// Its functions have no size before the pass that makes them from another kind of code.
    is_translated: bool,
    detail: Detail,
    summary: ModuleSummary<'a>,
    passes: TotalsById,
    stages: TotalsById,
    functions: Vec<Function>,
    slowest: TopList<(Vec<FunctionId>, SlowRun)>,
    curve: Curve,
    last_number: u64,
    has_every_run: bool,
}

fn function_at(functions: &mut Vec<Function>, id: FunctionId) -> &mut Function {
    if functions.len() <= id.index() {
        functions.resize_with(id.index() + 1, Function::default);
    }
    &mut functions[id.index()]
}

/// Moved code takes its past along, or a loop unrolled in a callee would count against the inliner.
fn inherit_blame(functions: &mut Vec<Function>, finished: &FinishedPass, flow: Flow) {
    let moves = finished.changes.iter().map(|change| (change, flow.moved_in(change)));
    let mut past = GrowthByPass::default();
    for (change, moved_in) in moves.clone().filter(|&(_, moved_in)| moved_in < 0) {
        let source = function_at(functions, change.function);
        for growth_by_pass in [&source.growth_by_pass, &source.inherited] {
            past.add_part(growth_by_pass, moved_in.unsigned_abs(), change.old.instructions);
        }
    }
    for (change, moved_in) in moves.filter(|&(_, moved_in)| moved_in > 0) {
        function_at(functions, change.function).inherited.add_part(
            &past,
            moved_in as u64,
            flow.moved,
        );
    }
}

impl<'a> ModuleReader<'a> {
    /// Keeps the `top` slowest runs, and a curve of about so many `points`.
    pub fn new(module: &'a Module, detail: Detail, top: usize, points: usize) -> Self {
        Self {
            is_translated: registry::routes()
                .any(|route| route.backend_unit == Some(module.info.ir_kind())),
            detail,
            summary: ModuleSummary {
                module,
                size: Size::default(),
                peak_pass: None,
                totals: PassTotals::default(),
                is_continued: false,
                curve: Vec::new(),
                passes: Vec::new(),
                stages: Vec::new(),
            },
            passes: TotalsById::default(),
            stages: TotalsById::default(),
            functions: Vec::new(),
            slowest: TopList::new(top),
            curve: Curve::new(points),
            last_number: 0,
            has_every_run: true,
        }
    }

    /// For a view that asks only about growth.
    pub fn for_growth(module: &'a Module) -> Self {
        Self::new(module, Detail::Survivors, 0, 0)
    }

    /// A function's sizes so far, and what each pass has done to them.
    pub fn function(&mut self, id: FunctionId) -> (Size, GrowthByPass) {
        let function = function_at(&mut self.functions, id);
        (function.size, function.growth_by_pass.clone())
    }

    /// Each pass so far, in the order of their first runs.
    pub fn passes(&self) -> &[(Name, PassTotals)] {
        &self.passes.entries
    }

    #[inline]
    pub fn read(&mut self, finished: &FinishedPass) {
        let FinishedPass { run, names, .. } = finished;
        let pass = self.passes.position(run.pass.index(), || names.pass(run.pass));
        let stage = self.stages.position(run.stage.index(), || names.text(run.stage));
        let flow = if finished.is_baseline { Flow::default() } else { Flow::of(finished.changes) };
        if finished.is_baseline {
            let start = finished.new.instructions;
            self.summary.size = Size { start, peak: start, end: start };
        } else {
            self.has_every_run &= run.number <= self.last_number.saturating_add(1);
            let cpu = run_details::cpu_time(finished);
            self.time_run(finished, pass, cpu);
            let idle_runs = u64::from(finished.changes.is_empty());
            let totals =
                PassTotals { runs: 1, idle_runs, flow, wall: run.duration, cpu, undone: 0 };
            self.passes.entries[pass].1.add(&totals);
            self.stages.entries[stage].1.add(&totals);
        }
        self.last_number = run.number;
        for (caller, callee, added) in run_details::inlined_callees(finished) {
            let sum = function_at(&mut self.functions, caller).callees.entry(callee).or_default();
            *sum = sum.saturating_add(added);
        }
        if !finished.changes.is_empty() || self.detail == Detail::Timelines {
            self.follow_sizes(finished, flow, pass, stage);
            self.follow_scaffolding(finished, pass);
        }
    }

    #[inline]
    fn time_run(&mut self, finished: &FinishedPass, pass: usize, cpu: Option<u64>) {
        let Some(cpu) = cpu else { return };
        if let Some(id) = finished.run.function {
            let function = function_at(&mut self.functions, id);
            add_time(&mut function.cpu, Some(cpu));
            add_time(&mut function.wall, finished.run.duration);
        }
        self.slowest.offer(cpu, || {
            let ids = run_details::functions_of(&finished.run, finished.counters, finished.names);
            let (mut size, mut growth_by_pass) = (Size::default(), GrowthByPass::default());
            for function in ids.iter().filter_map(|id| self.functions.get(id.index())) {
                size.add(function.size);
                growth_by_pass.add_all(&function.growth_by_pass);
            }
            let (size, grown_by) = match ids.is_empty() {
                true => (self.summary.size, largest_grower(&self.passes.entries)),
                false => (size, growth_by_pass.most_added().cloned()),
            };
            let run = SlowRun {
                module: self.summary.module.label.clone(),
                number: Some(finished.run.number),
                pass: self.passes.entries[pass].0.clone(),
                cost: Cost::measured(cpu),
                wall: finished.run.duration,
                functions: Vec::new(),
                instructions: Some(size.end),
                grown_by: grown_by.filter(|_| size.growth() > 0),
            };
            (ids, run)
        });
    }

    fn follow_scaffolding(&mut self, finished: &FinishedPass, pass: usize) {
        let (passes, is_scaffolding) = (
            &mut self.passes.entries,
            registry::is_scaffolding(finished.names.pass(finished.run.pass)),
        );
        for change in finished.changes {
            let Function { scaffolding, growth_by_pass, .. } =
                function_at(&mut self.functions, change.function);
            scaffolding.take_down(change, |builder, removed| {
                for (at, amount) in [(builder, -(removed as i64)), (pass, removed as i64)] {
                    passes[at].1.undone += amount;
                    growth_by_pass.add(&passes[at].0, amount, 0);
                }
            });
            if is_scaffolding {
                scaffolding.put_up(pass, change);
            }
        }
    }

    fn follow_sizes(&mut self, finished: &FinishedPass, flow: Flow, pass: usize, stage: usize) {
        let (pass, stage) = (&self.passes.entries[pass].0, &self.stages.entries[stage].0);
        let point = |old, instructions| Point {
            number: finished.run.number,
            pass: pass.clone(),
            stage: stage.clone(),
            instructions,
            growth: if finished.is_baseline { 0 } else { figures::difference(old, instructions) },
            moved_in: 0,
            details: None,
        };
        let size = &mut self.summary.size;
        size.end = finished.new.instructions;
        if size.end > size.peak {
            size.peak = size.end;
            self.summary.peak_pass = Some(pass.clone());
        }
        let has_timelines = self.detail == Detail::Timelines;
        if has_timelines {
            self.curve.push(point(finished.old.instructions, size.end));
        }
        if flow.moved > 0 {
            inherit_blame(&mut self.functions, finished, flow);
        }
        // Where moved code went, and where it came from: the main function, and how many others.
        let partners = [1, -1].map(|sign: i64| {
            let changes = if has_timelines && flow.moved > 0 { finished.changes } else { &[] };
            let all = changes.iter().filter(|change| change.growth().signum() == sign);
            let main = all.clone().min_by_key(|change| -change.growth().abs())?;
            let name = Name::from(demangle::function(finished.names, main.function).short);
            Some((name, all.count() as u64 - 1))
        });
        for change in finished.changes.iter().filter(|change| has_timelines || change.growth() != 0)
        {
            let function = function_at(&mut self.functions, change.function);
            let moved_in = flow.moved_in(change);
            let arrives = finished.is_baseline || (self.is_translated && function.size.peak == 0);
            if change.growth() != 0 {
                function.resize(change, (!arrives).then_some(pass), moved_in);
            }
            if has_timelines {
                let partner = partners[usize::from(moved_in > 0)].clone().filter(|_| moved_in != 0);
                let point = point(change.old.instructions, change.new.instructions);
                let details = Details {
                    blocks: change.new.blocks,
                    cpu: run_details::cpu_time(finished),
                    opcodes: run_details::opcode_changes(finished, change),
                    other_partners: partner.as_ref().map_or(0, |(_, others)| *others),
                    partner: partner.map(|(name, _)| name),
                    callees: run_details::callees_in(finished, change.function),
                };
                function.timeline.push(Point { moved_in, details: Some(details.into()), ..point });
            }
        }
    }

    pub fn finish(mut self, tracker: &Tracker) -> ModuleStats<'a> {
        let (names, module) = (tracker.names(), self.summary.module);
        let is_wanted = |function: &Function| match self.detail {
            Detail::Survivors => function.size.end > 0,
            Detail::EveryFunction | Detail::Timelines => function.size.peak > 0,
        };
        let functions =
            names.functions().zip(self.functions).filter(|(_, function)| is_wanted(function));
        let functions =
            functions.map(|(id, function)| function.into_summary(module, names, id)).collect();
        let named = |(ids, run): (Vec<FunctionId>, _)| SlowRun {
            functions: ids.into_iter().map(|id| demangle::function(names, id).full).collect(),
            ..run
        };
        let passes = self.passes.finish();
        passes.iter().for_each(|(_, totals)| self.summary.totals.add(totals));
        if self.detail == Detail::Timelines {
            self.summary.passes.clone_from(&passes);
            self.summary.stages.clone_from(&self.stages.entries);
        }
        self.summary.curve = self.curve.finish();
        ModuleStats {
            summary: self.summary,
            passes,
            stages: self.stages.finish(),
            functions,
            slowest: self.slowest.finish().into_iter().map(named).collect(),
            has_every_run: self.has_every_run,
        }
    }
}

fn largest_grower(passes: &[(Name, PassTotals)]) -> Option<PassGrowth> {
    let (pass, totals) = passes.iter().max_by_key(|(_, totals)| totals.lasting())?;
    Some(PassGrowth {
        pass: pass.clone(),
        net: totals.lasting(),
        runs: totals.runs - totals.idle_runs,
    })
}

impl Function {
    /// The baseline has no pass.
    fn resize(&mut self, change: &FunctionChange, pass: Option<&Name>, moved_in: i64) {
        self.size.end = change.new.instructions;
        self.size.peak = self.size.peak.max(self.size.end);
        self.moved_in += moved_in.max(0) as u64;
        match pass {
            Some(pass) => self.growth_by_pass.add(pass, change.growth(), 1),
            None => self.size.start = self.size.end,
        }
    }

    fn into_summary<'a>(
        self,
        module: &'a Module,
        names: &Names,
        id: FunctionId,
    ) -> FunctionSummary<'a> {
        let (symbol, name) = (names.symbol(id), demangle::function(names, id));
        FunctionSummary {
            symbol: symbol.to_owned(),
            linked_symbol: None,
            fate: None,
            generic: symbols::generic_name(symbol, &name.short),
            name,
            module,
            id,
            size: self.size,
            moved_in: self.moved_in,
            cpu: self.cpu,
            wall: self.wall,
            growth_by_pass: self.growth_by_pass,
            inherited: self.inherited,
            callees: Callee::named(self.callees, names),
            timeline: self.timeline,
        }
    }
}
