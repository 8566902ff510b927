//! One page that holds its own data, style and script.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;

use anyhow::Result;
use passdelta::engine::rows::{RowOptions, shortened};
use serde_json::{Value, json};

use crate::recording::{Outcome, Recording};
use crate::report::summary::{Detail, Leaders, Life, ModuleSummary, Name, Point, Summary, json};
use crate::report::verdict::Verdict;

/// These keep the page of a whole build quick to open.
const FUNCTIONS: usize = 20_000;
const TIMELINE_POINTS: usize = 150_000;
const TABLE_ROWS: usize = 2000;
const TOP: usize = 100;

const SCRIPTS: [&str; 4] = [
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("chart.js"),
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

fn data(recording: &Recording, options: &RowOptions) -> Result<Value> {
    let mut largest: BTreeMap<&str, (u64, Leaders<Life>)> = BTreeMap::new();
    let summary = Summary::gather(recording, Detail::Timelines, TOP, &mut |life| {
        if options.filter.selects(&life.symbol, &life.name) {
            let of_unit = largest.entry(life.module.info.unit());
            let (all, leaders) = of_unit.or_insert_with(|| (0, Leaders::new(FUNCTIONS)));
            *all += 1;
            leaders.offer(life.size.peak, || life);
        }
        Ok(())
    })?;
    let mut data = json::summary(&summary);
    let mut texts = Texts::default();
    let mut points_left = TIMELINE_POINTS;
    for (index, unit) in summary.units.iter().enumerate() {
        let (all, lives) = largest.remove(unit.name).map(|(all, own)| (all, own.finish())).unzip();
        let function = |life: Life| {
            let mut fields = json::function(&life);
            fields["name"] = json!(shortened(&life.name.full));
            fields["symbol"] = json!(shortened(&life.symbol));
            if let Some(left) = points_left.checked_sub(life.timeline.len()) {
                points_left = left;
                fields["timeline"] = texts.points(&life.timeline);
            }
            fields
        };
        let fields = &mut data["units"][index];
        fields["functions"] = lives.into_iter().flatten().map(function).collect();
        fields["all_functions"] = json!(all.unwrap_or(0));
        fields["modules"] = unit.modules.iter().map(|own| module(own, &mut texts)).collect();
    }
    data["texts"] = texts.all.iter().map(|text| json!(**text)).collect();
    data["flaws"] = json!(flaws(recording)?);
    data["tables"] = super::captured_as_json(recording, &options.filter, TABLE_ROWS)?;
    Ok(data)
}

fn module(own: &ModuleSummary, texts: &mut Texts) -> Value {
    json!({
        "name": own.module.label,
        "start": own.size.start,
        "peak": own.size.peak,
        "end": own.size.end,
        "change": own.size.growth(),
        "duration": own.effect.time,
        "runs": own.effect.runs,
        "curve": texts.points(&own.curve),
    })
}

fn flaws(recording: &Recording) -> Result<Vec<String>> {
    let mut flaws = recording.gaps().to_vec();
    for module in recording.modules() {
        match module.outcome()? {
            Outcome::Finished => {}
            Outcome::Interrupted => flaws.extend(Verdict::of(module)?.map(|verdict| verdict.text)),
            Outcome::Damaged(damage) => flaws.push(damage.clone()),
        }
    }
    Ok(flaws)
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
        let pack = |own: &Point| {
            let (pass, stage) = (self.number(&own.pass), self.number(&own.stage));
            json!([
                own.number,
                pass,
                stage,
                own.instructions,
                own.growth,
                own.moved_in,
                own.opcodes
            ])
        };
        points.iter().map(pack).collect()
    }
}
