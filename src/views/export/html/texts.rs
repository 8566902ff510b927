//! Texts that the page's data has many times, and gives by number.

use foldhash::HashMap;
use passdelta::engine::flow::Flow;
use serde_json::{Value, json};

use crate::model::curve::Point;
use crate::model::growth::Name;
use crate::model::totals::PassTotals;
use crate::views::phrases;

#[derive(Default)]
pub struct Texts {
    pub all: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> usize {
        if !self.numbers.contains_key(text) {
            self.numbers.insert(text.to_owned(), self.all.len());
            self.all.push(text.to_owned());
        }
        self.numbers[text]
    }

    /// `unpackSteps` in report_data.js names the fields.
    pub fn points(&mut self, points: &[Point]) -> Value {
        let pack = |point: &Point| {
            let (pass, stage) = (self.number(&point.pass), self.number(&point.stage));
            let mut fields = vec![
                json!(point.number),
                json!(pass),
                json!(stage),
                json!(point.instructions),
                json!(point.growth),
            ];
            if let Some(details) = &point.details {
                let moved = details
                    .partner
                    .as_ref()
                    .map(|partner| phrases::moved(point.moved_in, partner, details.other_partners));
                let texts = [
                    &*details.opcodes,
                    &moved.unwrap_or_default(),
                    &phrases::callees(&details.callees),
                ];
                let used =
                    texts.iter().rposition(|text| !text.is_empty()).map_or(0, |last| last + 1);
                fields.extend([json!(details.blocks), json!(details.cpu)]);
                fields.extend(texts[..used].iter().map(|text| json!(self.number(text))));
            }
            Value::from(fields)
        };
        points.iter().map(pack).collect()
    }

    /// `unpackTotals` in report_data.js names the fields.
    pub fn totals(&mut self, all: &[(Name, PassTotals)], has_every_run: bool) -> Value {
        let pack = |(name, totals): &(Name, PassTotals)| {
            let Flow { added, removed, moved } = totals.flow;
            let unchanged = totals.idle_percent().filter(|_| has_every_run);
            json!([
                self.number(name),
                added,
                removed,
                totals.net(),
                totals.lasting(),
                moved,
                totals.cpu,
                totals.runs,
                unchanged
            ])
        };
        all.iter().map(pack).collect()
    }
}
