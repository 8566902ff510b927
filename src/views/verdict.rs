//! Where a compiler was when it stopped.

use anyhow::Result;
use passdelta::engine::event::{FunctionId, PassRun, UNATTRIBUTED};
use passdelta::engine::tracker::Tracker;

use super::phrases;
use crate::model::growth::Name;
use crate::model::interruption::Interruption;
use crate::model::run_details;
use crate::recording::Module;
use crate::recording::times::{Stop, Times};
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
        Ok(Some(Self::new("inside a pass", lines, run.duration)))
    }

    /// For the compilers that stopped where no trace tells of it.
    pub fn outside_passes(times: &Times) -> impl Iterator<Item = Self> {
        times.processes.iter().filter_map(|process| {
            let mut lines = vec![("compile", process.name.clone())];
            let (place, time) = match process.stop.as_ref()? {
                Stop::FrontEnd(position) => {
                    lines.extend(position.iter().map(|line| ("at", line.clone())));
                    ("in its front end", process.wall)
                }
                Stop::BackEnd { module, pass, symbol, running_time, is_exact } => {
                    lines.extend((*module != process.name).then(|| ("module", module.clone())));
                    let is_sure = *is_exact || pass.is_empty();
                    lines.push((
                        "pass",
                        format!("{pass}{}", if is_sure { "" } else { " (at the last sample)" }),
                    ));
                    lines.push((
                        "function",
                        demangle::symbol(symbol)
                            .map_or(symbol.clone(), |at| format!("{} ({symbol})", at.full)),
                    ));
                    ("in code generation", *running_time)
                }
            };
            lines.extend((time > 0).then(|| ("running for", message::duration(time))));
            Some(Self::new(place, lines, Some(time)))
        })
    }

    fn new(place: &str, lines: Vec<(&str, String)>, running_time: Option<u64>) -> Self {
        let mut text = format!("the compiler stopped {place}");
        for (heading, value) in lines.into_iter().filter(|(_, value)| !value.is_empty()) {
            text += &format!("\n  {heading:<14} {}", printable(&value, NAME_CHARS));
        }
        Self { running_time, text }
    }
}

fn function_line(tracker: &Tracker, run: PassRun) -> String {
    let Some(function) = run.function else {
        let is_known = tracker.names().pass(run.pass) != UNATTRIBUTED;
        return if is_known { "none: the pass runs on the whole module" } else { "not known" }
            .into();
    };
    if let cycle @ [_, _, ..] =
        &run_details::functions_of(&run, tracker.pending_counters(), tracker.names())[..]
    {
        let names = cycle.iter().map(|&id| demangle::function(tracker.names(), id).short);
        return phrases::unit(&names.collect::<Vec<_>>(), "");
    }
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
