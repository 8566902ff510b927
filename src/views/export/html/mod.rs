//! One page that holds its own data, style and script.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;

use anyhow::Result;
use passdelta::engine::rows::{RowOptions, shortened};
use serde_json::{Value, json};

use super::contents;
use crate::model::curve::Point;
use crate::model::function::{Detail, FunctionSummary};
use crate::model::growth::Name;
use crate::model::module::ModuleSummary;
use crate::model::read::SummaryQuery;
use crate::model::top::TopList;
use crate::recording::{Outcome, Recording};
use crate::views::byte_tables;
use crate::views::summary::json;
use crate::views::verdict::Verdict;

/// These keep the page of a whole build quick to open.
const FUNCTIONS: usize = 20_000;
const TIMELINE_POINTS: usize = 150_000;
const TABLE_ROWS: usize = 2000;
const TOP: usize = 100;

const SCRIPTS: [&str; 5] = [
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("chart.js"),
    include_str!("bytes.js"),
    include_str!("page.js"),
];

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    // With `<` escaped, no text can end the element that holds the data.
    let data = data(recording, options)?.to_string().replace('<', "\\u003c");
    let page = format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        data = data,
        script = SCRIPTS.concat(),
    );
    Ok(out.write_all(page.as_bytes())?)
}

fn data<'a>(recording: &'a Recording, options: &RowOptions) -> Result<Value> {
    let mut largest: BTreeMap<&str, (u64, TopList<FunctionSummary>)> = BTreeMap::new();
    let on_function = &mut |summary: FunctionSummary<'a>| {
        if options.filter.selects(&summary.symbol, &summary.name) {
            let of_unit = largest.entry(summary.module.info.unit().0);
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
    if let Some(programs) = &summary.programs {
        data["bytes"] = byte_tables::as_json(programs, TABLE_ROWS);
    }
    let mut texts = Texts::default();
    let mut points_left = TIMELINE_POINTS;
    for (index, unit) in summary.units.iter().enumerate() {
        let (all, functions) =
            largest.remove(unit.name.0).map(|(all, top_list)| (all, top_list.finish())).unzip();
        let function = |summary: FunctionSummary| {
            let mut fields = json::function(&summary);
            fields["name"] = json!(shortened(&summary.name.full));
            fields["symbol"] = json!(shortened(&summary.symbol));
            if let Some(left) = points_left.checked_sub(summary.timeline.len()) {
                points_left = left;
                fields["timeline"] = texts.points(&summary.timeline);
            }
            fields
        };
        let fields = &mut data["units"][index];
        fields["functions"] = functions.into_iter().flatten().map(function).collect();
        fields["all_functions"] = json!(all.unwrap_or(0));
        fields["modules"] =
            unit.modules.iter().map(|summary| module(summary, &mut texts)).collect();
    }
    data["texts"] = texts.all.iter().map(|text| json!(**text)).collect();
    data["flaws"] = json!(problems(recording)?);
    data["tables"] = contents::tables_as_json(&tables, TABLE_ROWS);
    Ok(data)
}

fn module(summary: &ModuleSummary, texts: &mut Texts) -> Value {
    json!({
        "name": summary.module.label,
        "start": summary.size.start,
        "peak": summary.size.peak,
        "end": summary.size.end,
        "change": summary.size.growth(),
        "duration": summary.totals.time,
        "runs": summary.totals.runs,
        "curve": texts.points(&summary.curve),
    })
}

fn problems(recording: &Recording) -> Result<Vec<String>> {
    let mut problems = recording.gaps().to_vec();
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

/// Names of passes and stages, which points give by number.
#[derive(Default)]
struct Texts {
    all: Vec<Name>,
    numbers: HashMap<Name, usize>,
}

impl Texts {
    fn number(&mut self, text: &Name) -> usize {
        *self.numbers.entry(text.clone()).or_insert_with(|| {
            self.all.push(text.clone());
            self.all.len() - 1
        })
    }

    /// `unpack` in page.js names the fields.
    fn points(&mut self, points: &[Point]) -> Value {
        let pack = |point: &Point| {
            let (pass, stage) = (self.number(&point.pass), self.number(&point.stage));
            json!([
                point.number,
                pass,
                stage,
                point.instructions,
                point.growth,
                point.moved_in,
                point.opcodes
            ])
        };
        points.iter().map(pack).collect()
    }
}
