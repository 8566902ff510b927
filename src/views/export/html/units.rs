//! The report's instructions: for each unit its functions, its modules, and its totals in each scope.

use std::collections::BTreeMap;

use foldhash::HashMap;
use passdelta::engine::rows::shortened;
use passdelta::engine::tables::{Cell, Table};
use serde_json::{Value, json};

use super::texts::Texts;
use crate::model::function::{Fate, FunctionSummary, LINKING};
use crate::model::generics::{Generic, Generics};
use crate::model::module::ModuleSummary;
use crate::model::scope::{ScopeNames, ScopeTotals};
use crate::model::summary::IrKindSummary;
use crate::model::top::TopList;
use crate::model::totals::Size;
use crate::recording::Recording;
use crate::support::{figures, symbols};
use crate::views::phrases;
use crate::views::summary::json;

/// These keep the page of a whole build quick to open.
const FUNCTIONS: usize = 20_000;
const TIMELINE_STEPS: usize = 150_000;
const GENERICS: usize = 100;
/// How many passes and generics all scopes list together.
const SCOPE_ROWS: usize = 100_000;

/// The functions of one unit, as they stream by.
pub struct Functions<'a> {
    all: u64,
    largest: TopList<FunctionSummary<'a>>,
    generics_by_scope: HashMap<String, Generics>,
}

impl Default for Functions<'_> {
    fn default() -> Self {
        Self { all: 0, largest: TopList::new(FUNCTIONS), generics_by_scope: HashMap::default() }
    }
}

impl<'a> Functions<'a> {
    pub fn add(&mut self, summary: FunctionSummary<'a>, scopes: &ScopeNames) {
        self.all += 1;
        if summary.generic.is_some() && summary.fate != Some(Fate::Dropped) {
            self.generics_by_scope
                .entry(scopes.of_module(summary.module))
                .or_default()
                .add(&summary);
        }
        self.largest.offer(summary.size.peak, || summary);
    }
}

/// By a function's symbol and its module's source.
type LostVariables = HashMap<(String, String), Vec<Value>>;

fn lost_variables(tables: &[Table], recording: &Recording) -> LostVariables {
    let modules = recording.modules().iter();
    let sources: HashMap<_, _> =
        modules.map(|module| (&*module.label, module.info.name())).collect();
    let mut lost = LostVariables::default();
    for table in tables.iter().filter(|table| table.layout.name == "variables") {
        for row in &table.rows {
            let cell = |name: &str| {
                table
                    .layout
                    .columns
                    .iter()
                    .zip(row)
                    .find(|(column, _)| **column == name)
                    .map(|(_, cell)| cell)
            };
            let text = |name: &str| {
                if let Some(Cell::Text(text)) = cell(name) { text.as_str() } else { "" }
            };
            let count =
                if let Some(Cell::Integer(count)) = cell("count") { Some(count) } else { None };
            let source = sources.get(text("module")).copied().unwrap_or_default().to_owned();
            lost.entry((symbols::before_linking(text("symbol")).to_owned(), source))
                .or_default()
                .push(json!({
                    "count": count,
                    "variable": text("variable"),
                    "location": text("location"),
                    "pass": text("pass"),
                    "loss": text("loss"),
                }));
        }
    }
    lost
}

fn size_fields(size: Size) -> Value {
    json!({
        "start": size.start,
        "peak": size.peak,
        "end": size.end,
        "change": size.growth(),
        "percent": figures::percent(size.start, size.end),
    })
}

pub struct UnitWriter<'w> {
    pub texts: Texts,
    scopes: &'w ScopeNames<'w>,
    lost: LostVariables,
    steps_left: usize,
    scope_rows_left: usize,
}

impl<'w> UnitWriter<'w> {
    pub fn new(recording: &Recording, scopes: &'w ScopeNames<'w>, tables: &[Table]) -> Self {
        let lost = lost_variables(tables, recording);
        Self {
            texts: Texts::default(),
            scopes,
            lost,
            steps_left: TIMELINE_STEPS,
            scope_rows_left: SCOPE_ROWS,
        }
    }

    /// Most functions lack most fields, so those that are empty are left out.
    fn function(&mut self, summary: &FunctionSummary) -> Value {
        let passes = summary.growth_by_pass.all().iter();
        let passes: Value = passes
            .map(|growth| json!([self.texts.number(&growth.pass), growth.net, growth.runs]))
            .collect();
        let mut fields = size_fields(summary.size);
        let place = (summary.symbol.clone(), summary.module.info.name().to_owned());
        let steps_left = self.steps_left.checked_sub(summary.timeline.len());
        self.steps_left = steps_left.unwrap_or(self.steps_left);
        let more = json!({
            "name": shortened(&summary.name.full),
            "symbol": shortened(&summary.symbol),
            "linked_symbol": summary.linked_symbol.as_deref().map(|symbol| shortened(symbols::before_linking(symbol))),
            "module": summary.module.label,
            "generic": summary.generic.as_deref().map(shortened),
            "fate": summary.fate.map(Fate::name),
            "bytes": summary.fate.map(Fate::bytes),
            "moved_in": summary.moved_in,
            "cpu": summary.cpu,
            "blame": summary.leading_pass(),
            "moved_code_grown_by": summary.origin(),
            "callees": (!summary.callees.is_empty()).then_some(&summary.callees),
            "lost": self.lost.remove(&place),
            "passes": passes,
            "timeline": steps_left.map(|_| self.texts.points(&summary.timeline)),
        });
        for (key, value) in
            more.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            fields[key] = value.clone();
        }
        fields
    }

    fn module(&mut self, summary: &ModuleSummary) -> Value {
        let mut fields = size_fields(summary.size);
        fields["name"] = json!(summary.module.label);
        fields["scope"] = json!(self.scopes.of_module(summary.module));
        fields["cpu"] = json!(summary.totals.cpu);
        fields["runs"] = json!(summary.totals.runs);
        fields["curve"] = self.texts.points(&summary.curve);
        fields
    }

    fn totals(
        &mut self,
        scope: &ScopeTotals,
        generics: &[Generic],
        has_every_run: bool,
        has_room: bool,
    ) -> Value {
        let passes =
            scope.passes.iter().filter(|(pass, totals)| **pass != *LINKING && totals.lasting() > 0);
        let grower = passes.min_by_key(|(_, totals)| -totals.lasting());
        let mut fields = size_fields(scope.size);
        fields["ends_before_lto"] = json!(scope.ends_before_lto);
        fields["runs"] = json!(scope.totals.runs);
        fields["cpu"] = json!(scope.totals.cpu);
        fields["unchanged"] = json!(scope.totals.idle_percent().filter(|_| has_every_run));
        fields["grower"] =
            json!(grower.map(|(pass, totals)| json!({ "pass": **pass, "net": totals.lasting() })));
        if has_room {
            fields["passes"] = self.texts.totals(&scope.passes, has_every_run);
            fields["stages"] = self.texts.totals(&scope.stages, has_every_run);
            fields["generics"] = generics.iter().take(GENERICS).map(json::generic).collect();
            fields["all_generics"] = json!(generics.len());
        }
        fields
    }

    pub fn unit(&mut self, unit: &IrKindSummary, mut functions: Functions) -> Value {
        let whole = ScopeTotals {
            size: unit.size,
            ends_before_lto: false,
            totals: unit.totals,
            passes: unit.passes.clone(),
            stages: unit.stages.clone(),
        };
        let mut members: BTreeMap<String, Vec<&ModuleSummary>> = BTreeMap::new();
        for summary in &unit.modules {
            members.entry(self.scopes.of_module(summary.module)).or_default().push(summary);
        }
        let mut scopes = Vec::new();
        for (name, modules) in members {
            let scope = ScopeTotals::new(&modules);
            let generics = functions.generics_by_scope.remove(&name).unwrap_or_default().finish();
            let rows_left =
                self.scope_rows_left.checked_sub(scope.passes.len() + generics.len().min(GENERICS));
            self.scope_rows_left = rows_left.unwrap_or(self.scope_rows_left);
            let mut fields =
                self.totals(&scope, &generics, unit.has_every_run, rows_left.is_some());
            fields["name"] = json!(name);
            scopes.push(fields);
        }
        json!({
            "unit": unit.name.0,
            "whole": self.totals(&whole, &unit.generics, unit.has_every_run, true),
            "scopes": scopes,
            "functions": functions.largest.finish().iter().map(|summary| self.function(summary)).collect::<Value>(),
            "all_functions": functions.all,
            "modules": unit.modules.iter().map(|summary| self.module(summary)).collect::<Value>(),
            "merged_loop_passes": unit.has_merged_loop_passes(),
            "linking": phrases::linking(unit),
        })
    }
}
