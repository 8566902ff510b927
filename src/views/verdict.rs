//! Where a compiler was when it stopped.

use anyhow::Result;
use passdelta::engine::event::{FunctionId, PassRun, UNATTRIBUTED};
use passdelta::engine::tracker::Tracker;

use crate::model::growth::Name;
use crate::model::interruption::Interruption;
use crate::recording::Module;
use crate::support::demangle;
use crate::support::message::{self, printable};

const NAME_CHARS: usize = 300;
const GROWERS_SHOWN: usize = 3;

pub struct Verdict {
    pub running_time: Option<u64>,
    /// Several lines.
    pub text: String,
}

impl Verdict {
    pub fn of(module: &Module) -> Result<Option<Self>> {
        let Some(Interruption { tracker, run, growers }) = Interruption::of(module)? else {
            return Ok(None);
        };
        let names = tracker.names();
        let mut lines = vec![
            ("module", module.label.clone()),
            ("stage", names.text(run.stage).to_owned()),
            ("pass", format!("{} (number {})", names.pass(run.pass), run.number)),
            ("function", function_line(&tracker, run)),
        ];
        lines.extend(run.duration.map(|time| ("running for", message::duration(time))));
        lines.push(("last size", size_line(&tracker, run.function)));
        lines.push(("grown most by", growers_line(&growers)));
        let mut text = "the compiler stopped inside a pass".to_owned();
        for (heading, value) in lines.into_iter().filter(|(_, value)| !value.is_empty()) {
            text += &format!("\n  {heading:<14} {}", printable(&value, NAME_CHARS));
        }
        Ok(Some(Self { running_time: run.duration, text }))
    }
}

fn function_line(tracker: &Tracker, run: PassRun) -> String {
    let Some(function) = run.function else {
        let is_known = tracker.names().pass(run.pass) != UNATTRIBUTED;
        return if is_known { "none: the pass runs on the whole module" } else { "not known" }
            .into();
    };
    let symbol = tracker.names().symbol(function);
    match demangle::function(tracker.names(), function).full {
        name if name == symbol => name,
        name => format!("{name} ({symbol})"),
    }
}

fn size_line(tracker: &Tracker, function: Option<FunctionId>) -> String {
    if let Some(function) = function {
        let counts = tracker.counts(function);
        return format!("{} instructions in {} blocks", counts.instructions, counts.blocks);
    }
    let (totals, names) = (tracker.totals(), tracker.names());
    let size = |function: &FunctionId| tracker.counts(*function).instructions;
    let largest = names.functions().max_by_key(size).map_or(String::new(), |largest| {
        format!(
            "; the largest is {} with {}",
            demangle::function(names, largest).short,
            size(&largest)
        )
    });
    format!("{} instructions in {} functions{largest}", totals.instructions, totals.functions)
}

fn growers_line(growers: &[(Name, i64)]) -> String {
    let describe = |(pass, added): &(Name, i64)| format!("{pass} +{added}");
    let described: Vec<_> = growers.iter().take(GROWERS_SHOWN).map(describe).collect();
    if described.is_empty() { "no finished pass".to_owned() } else { described.join(", ") }
}
