//! Follows one module, and sorts its counters into a tally.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::inlining::{Callee, Caller};
use super::passes::PassMeter;
use super::tally::{Tally, UnitTally};
use super::variables::Loss;
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::{Counter, FunctionId, PassRun, UNATTRIBUTED};
use crate::engine::module_info::IrKind;
use crate::engine::names::{Demangler, Names};
use crate::engine::rows::{NameFilter, Selection};
use crate::engine::tracker::{FinishedPass, Tracker};

/// Link-time optimization runs twice over the same code. What passes did adds up over both runs,
/// but the code's start and end must each be taken from one. The default is a run on its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct LtoRole {
    /// An earlier run in the same tally has the start of this code.
    pub continues_another: bool,
    /// A later run in the same tally has the end of this code.
    pub is_continued: bool,
}

/// The module's functions, by id or by symbol.
struct Functions {
    selection: Selection,
    by_symbol: HashMap<String, FunctionId>,
    symbols_indexed: usize,
}

impl Functions {
    /// What describes the whole module is selected only without a filter.
    fn selects(&mut self, names: &Names, function: Option<FunctionId>) -> bool {
        self.selection.is_everything()
            || function.is_some_and(|id| self.selection.look_up(names, id).1)
    }

    fn name_and_symbol(&mut self, names: &Names, function: Option<FunctionId>) -> (String, String) {
        let both =
            |id| (self.selection.look_up(names, id).0.to_owned(), names.symbol(id).to_owned());
        function.map(both).unwrap_or_default()
    }

    fn name_of_symbol(&mut self, names: &Names, symbol: &str) -> String {
        for (index, new) in names.symbols.iter().enumerate().skip(self.symbols_indexed) {
            self.by_symbol.insert(new.clone(), FunctionId(index as u32));
        }
        self.symbols_indexed = names.symbols.len();
        match self.by_symbol.get(symbol) {
            Some(&function) => self.selection.look_up(names, function).0.to_owned(),
            None => symbol.to_owned(),
        }
    }
}

/// One run of an inliner on one caller.
struct InlinerRun {
    number: Option<u64>,
    /// The caller's size before it, and the least that it has had since.
    before: u64,
    least: u64,
    callees: Vec<(Callee, Vec<i64>)>,
}

/// Gathers the tables of one module.
pub struct Collector {
    module: String,
    unit: String,
    role: LtoRole,
    functions: Functions,
    meter: PassMeter,
    tally: UnitTally,
    inliner_runs: BTreeMap<Option<FunctionId>, Vec<InlinerRun>>,
}

impl Collector {
    /// Starts the module of this label, whose instructions are of this unit.
    pub fn new(module: &str, unit: IrKind, filter: NameFilter, demangler: Demangler) -> Self {
        let selection = Selection::new(filter, demangler);
        Self {
            module: module.to_owned(),
            unit: unit.to_string(),
            role: LtoRole::default(),
            functions: Functions { selection, by_symbol: HashMap::new(), symbols_indexed: 0 },
            meter: PassMeter::default(),
            tally: UnitTally::default(),
            inliner_runs: BTreeMap::new(),
        }
    }

    /// Says where the module stands in link-time optimization.
    pub fn with_role(self, role: LtoRole) -> Self {
        Self { role, ..self }
    }

    /// Takes the next pass, the baseline first.
    pub fn add_pass(&mut self, finished: &FinishedPass) {
        self.meter
            .add_pass(finished, |function| self.functions.selects(finished.names, Some(function)));
        for counter in finished.counters {
            self.count(counter, Some(finished.run), finished.names);
        }
        for change in finished.changes {
            for run in self.inliner_runs.get_mut(&Some(change.function)).into_iter().flatten() {
                if run.number == Some(finished.run.number) {
                    run.before = change.old.instructions;
                }
                run.least = run.least.min(change.new.instructions);
            }
        }
    }

    fn add_callees(&mut self, names: &Names) {
        for (function, runs) in std::mem::take(&mut self.inliner_runs) {
            for InlinerRun { before, least, callees, .. } in runs {
                let added =
                    |values: &[i64]| values.get(1).map_or(0.0, |&added| added.max(0) as f64);
                let all: f64 = callees.iter().map(|(_, values)| added(values)).sum();
                let kept = (least.saturating_sub(before) as f64 / all.max(1.0)).min(1.0);
                for (callee, values) in callees {
                    let (name, symbol) = self.functions.name_and_symbol(names, function);
                    let caller = Caller { name, symbol, module: self.module.clone() };
                    self.tally.inlining.add_callee(
                        caller,
                        callee,
                        &values,
                        (kept * added(&values)).round() as i64,
                    );
                }
            }
        }
    }

    /// Takes the closing counters, and ends the module.
    pub fn finish(mut self, tracker: &Tracker) -> Tally {
        for counter in tracker.closing_counters() {
            self.count(counter, None, tracker.names());
        }
        self.add_callees(tracker.names());
        self.meter.finish(tracker.names(), &mut self.tally.passes);
        Tally(BTreeMap::from([(self.unit, self.tally)]))
    }

    fn count(&mut self, counted: &Counter, run: Option<PassRun>, names: &Names) {
        let function = counted.function.or(run.and_then(|run| run.function));
        let values = &counted.values[..];
        let Some(&first) = values.first() else { return };
        if !self.functions.selects(names, function) {
            return;
        }
        let key =
            |index: usize| counted.keys.get(index).map_or("", |&id| names.text(id)).to_owned();
        let pass = || run.map_or(UNATTRIBUTED, |run| names.pass(run.pass)).to_owned();
        let LtoRole { continues_another, is_continued } = self.role;
        let UnitTally { passes, attributes, inlining, constants, variables } = &mut self.tally;
        let Some(kind) = names.kind_of(counted) else { return };
        match kind {
            CounterKind::NamedSum => passes.add_to_sum(key(0), key(1), first),
            CounterKind::NamedMaximum => passes.raise_maximum(key(0), key(1), first),
            CounterKind::Attribute => attributes.add(pass(), key(0), key(1), first),
            CounterKind::Calls if !is_continued || key(0) == "inlined" => {
                inlining.calls.add((key(0), key(1)), values);
            }
            CounterKind::NotInlined if !is_continued => inlining.reasons.add(key(0), values),
            CounterKind::InlinerFigure => inlining.figures.add(key(0), values),
            CounterKind::InlinedCallee => {
                let callee = (self.functions.name_of_symbol(names, &key(0)), key(0));
                let (runs, number) =
                    (self.inliner_runs.entry(function).or_default(), run.map(|run| run.number));
                let fresh =
                    InlinerRun { number, before: u64::MAX, least: u64::MAX, callees: Vec::new() };
                let mut last = runs.pop_if(|last| last.number == number).unwrap_or(fresh);
                last.callees.push((callee, values.to_vec()));
                runs.push(last);
            }
            CounterKind::Constant if self.functions.selection.is_everything() => {
                let at_start = values.get(1).map(|&uses| if continues_another { 0 } else { uses });
                constants.add(key(0), key(1), if is_continued { 0 } else { first }, at_start);
            }
            CounterKind::LostVariables if first > 0 => {
                let (function, symbol) = self.functions.name_and_symbol(names, function);
                let loss = Loss {
                    module: self.module.clone(),
                    function,
                    symbol,
                    pass_number: run.map(|run| run.number as i64),
                    pass: pass(),
                    location: key(1),
                    variable: key(0),
                    kind: key(2),
                };
                variables.add(loss, first);
            }
            _ => {}
        }
    }
}
