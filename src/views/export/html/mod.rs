//! The data of the HTML report.

mod leaves;
pub mod page;
mod texts;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use anyhow::Result;
use passdelta::engine::rows::{RowOptions, shortened};
use serde_json::{Value, json};

use super::contents;
use crate::model::bytes::rows::{Key, Row};
use crate::model::function::{Detail, FunctionSummary};
use crate::model::module::ModuleSummary;
use crate::model::read::SummaryQuery;
use crate::model::top::TopList;
use crate::recording::{Outcome, Recording};
use crate::support::symbols;
use crate::views::summary::json;
use crate::views::verdict::Verdict;
use crate::views::{byte_tables, phrases, regions, stack_frames, time};
use passdelta::engine::module_info::LtoPhase;
use passdelta::engine::tables::{Cell, Table};
use texts::Texts;

/// These keep the page of a whole build quick to open.
const FUNCTIONS: usize = 20_000;
const TIMELINE_POINTS: usize = 150_000;
const TABLE_ROWS: usize = 2000;
const FRAMES: usize = 500;
const TOP: usize = 100;

const LEAVES: usize = 4000;
/// How many passes the modules list together, for narrowing the page.
const MODULE_PASSES: usize = 100_000;

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    Ok(page::write(&data(recording, options)?, page::REPORT, out)?)
}

/// By symbol and source: each variable, its place, the pass, and the kind of loss.
fn lost_variables(
    tables: &[Table],
    recording: &Recording,
) -> HashMap<(String, String), Vec<[String; 4]>> {
    let sources: HashMap<_, _> =
        recording.modules().iter().map(|at| (&*at.label, at.info.name())).collect();
    let mut lost: HashMap<_, Vec<_>> = HashMap::new();
    for table in tables.iter().filter(|table| table.layout.name == "variables") {
        for row in &table.rows {
            let text = |name: &str| match table
                .layout
                .columns
                .iter()
                .position(|at| *at == name)
                .map(|at| &row[at])
            {
                Some(Cell::Text(text)) => text.clone(),
                _ => String::new(),
            };
            let source = sources.get(&*text("module")).copied().unwrap_or_default().to_owned();
            let key = (symbols::before_linking(&text("symbol")).to_owned(), source);
            lost.entry(key).or_default().push(["variable", "location", "pass", "loss"].map(text));
        }
    }
    lost
}

fn data<'a>(recording: &'a Recording, options: &RowOptions) -> Result<Value> {
    let mut largest: BTreeMap<&str, (u64, TopList<FunctionSummary>)> = BTreeMap::new();
    let on_function = &mut |summary: FunctionSummary<'a>| {
        if options.filter.selects(&summary.symbol, &summary.name) {
            let of_unit = largest.entry(summary.module.info.ir_kind().0);
            let (all, top_list) = of_unit.or_insert_with(|| (0, TopList::new(FUNCTIONS)));
            *all += 1;
            top_list.offer(summary.size.peak, || summary);
        }
        Ok(())
    };
    let query = SummaryQuery { detail: Detail::Timelines, top: TOP, on_function };
    let (summary, tables) = contents::read(recording, Some(query), &options.filter)?;
    let summary = summary.expect("it was asked for");
    let mut data = json::summary(&summary, TOP);
    let (mut texts, mut lost) = (Texts::default(), lost_variables(&tables, recording));
    if let Some(programs) = &summary.programs {
        let (groups, mut bytes) = (
            programs.rows(programs.natural_key()).len(),
            byte_tables::as_json(programs, TABLE_ROWS),
        );
        (bytes["functions"], bytes["other_symbols"]) = (Value::Null, Value::Null);
        bytes["all_groups"] = json!(groups);
        bytes["all_symbols"] = json!(
            programs
                .rows(Key::Symbol)
                .iter()
                .filter(|row| row.symbol().is_some() && row.bytes.total() > 0)
                .count()
        );
        bytes["leaves"] = leaves::leaves(programs, LEAVES, &mut texts);
        let variables = programs.ram_rows(Key::Symbol);
        let variable =
            |row: &Row| json!({ "name": shortened(&row.name()), "ram": row.bytes.ram() });
        bytes["variables"] = variables.iter().take(TABLE_ROWS).map(variable).collect();
        bytes["all_variables"] = json!(variables.len());
        let stacks = stack_frames::read(programs);
        let frames = stack_frames::by_frame(&stacks);
        bytes["frames"] = frames.iter().take(FRAMES).map(|function| function.as_json()).collect();
        bytes["all_frames"] = json!(frames.len());
        data["bytes"] = bytes;
    }
    (data["top"], data["most_leaves"], data["time"]) =
        (json!(TOP), json!(LEAVES), json!(time::for_export(recording, 0)?));
    let (mut points_left, mut passes_left) = (TIMELINE_POINTS, MODULE_PASSES);
    for (index, unit) in summary.units.iter().enumerate() {
        let (all, functions) =
            largest.remove(unit.name.0).map(|(all, top_list)| (all, top_list.finish())).unzip();
        let function = |summary: FunctionSummary| {
            let mut fields = json::function(&summary);
            fields["name"] = json!(shortened(&summary.name.full));
            fields["symbol"] = json!(shortened(&summary.symbol));
            fields["inlined_callees"] = json!(summary.callees);
            fields["generic"] =
                json!(summary.generic.as_ref().map(|name| texts.number(&shortened(name))));
            fields["passes"] = summary
                .growth_by_pass
                .all()
                .iter()
                .map(|at| json!([texts.number(&at.pass), at.net, at.runs]))
                .collect();
            let place = (summary.symbol.clone(), summary.module.info.name().to_owned());
            lost.remove(&place).into_iter().for_each(|variables| fields["lost"] = json!(variables));
            if let Some(left) = points_left.checked_sub(summary.timeline.len()) {
                points_left = left;
                fields["timeline"] = texts.points(&summary.timeline);
            }
            fields
        };
        let fields = &mut data["units"][index];
        fields["functions"] = functions.into_iter().flatten().map(function).collect();
        fields["all_functions"] = json!(all.unwrap_or(0));
        (fields["all_generics"], fields["linking"]) =
            (json!(unit.generics.len()), json!(phrases::linking(unit)));
        let module = |summary: &ModuleSummary| {
            let mut fields = module(summary, &mut texts);
            if let Some(left) = passes_left.checked_sub(summary.passes.len()) {
                passes_left = left;
                fields["passes"] = texts.totals(&summary.passes, unit.has_every_run);
                fields["stages"] = texts.totals(&summary.stages, unit.has_every_run);
            }
            fields
        };
        fields["modules"] = unit.modules.iter().map(module).collect();
    }
    data["texts"] = json!(texts.all);
    data["flaws"] = json!(problems(recording)?);
    data["tables"] = contents::tables_as_json(&tables, TABLE_ROWS);
    Ok(data)
}

fn module(summary: &ModuleSummary, texts: &mut Texts) -> Value {
    json!({
        "name": summary.module.label,
        "source": summary.module.info.name(),
        "crate": summary.module.crate_name(),
        "continues": matches!(summary.module.info.lto_phase(), LtoPhase::Thin | LtoPhase::Full),
        "is_final": !summary.is_continued,
        "start": summary.size.start,
        "peak": summary.size.peak,
        "end": summary.size.end,
        "change": summary.size.growth(),
        "duration": summary.totals.cpu,
        "runs": summary.totals.runs,
        "curve": texts.points(&summary.curve),
    })
}

fn problems(recording: &Recording) -> Result<Vec<String>> {
    let mut problems = regions::overflows(recording);
    problems.extend_from_slice(recording.gaps());
    problems.extend(
        recording.times().iter().flat_map(Verdict::outside_passes).map(|verdict| verdict.text),
    );
    for module in recording.modules() {
        match module.outcome()? {
            Outcome::Finished => {}
            Outcome::Interrupted => {
                problems.extend(Verdict::of(module)?.map(|verdict| verdict.text))
            }
            Outcome::Damaged(damage) => problems.push(damage.clone()),
        }
    }
    Ok(problems)
}
