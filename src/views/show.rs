//! `show`: one function's history, pass by pass.

use std::io::Write;

use anyhow::Result;
use passdelta::engine::event::FunctionId;
use passdelta::engine::names::Names;

use super::text_table::TextTable;
use super::{phrases, show_symbol};
use crate::model::bytes::program::Programs;
use crate::model::function::Fate;
use crate::model::history::{History, Move, StackEntry};
use crate::model::lookup::Fit;
use crate::model::{lookup, read};
use crate::recording::{Module, Recording};
use crate::support::demangle;
use crate::support::figures::{self, change, count};
use crate::support::message::{self, printable};
use crate::support::symbols::before_linking;

const BAR_CHARS: u64 = 16;
const PASSES_NAMED: usize = 3;
const TITLE_CHARS: usize = 1000;

pub struct Options {
    pub function: String,
    /// Only modules whose label contains this.
    pub module: Option<String>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let programs = Programs::read(recording)?;
    let in_programs =
        programs.as_ref().map(|all| show_symbol::find(all, &options.function)).unwrap_or_default();
    let symbol_fit =
        in_programs.first().map(|found| found.fit).filter(|_| options.module.is_none());
    if let (Some(programs), Some(fit)) = (&programs, symbol_fit)
        && lookup::best_fit(recording, &options.function)?
            .is_none_or(|recorded| fit < recorded && recorded > Fit::Name)
    {
        return Ok(out.write_all(
            show_symbol::describe(programs, &in_programs, &options.function)?.as_bytes(),
        )?);
    }
    recording.require_modules()?;
    recording.require_every_change()?;
    let places = lookup::find(recording, &options.function, options.module.as_deref())?;
    let fates = read::fates(recording, &places)?;
    for (index, (&(module, function), fate)) in places.iter().zip(fates).enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        write!(out, "{gap}{}", describe(module, function, fate)?)?;
    }
    if let Some(programs) = &programs {
        let (module, function) = places[0];
        let symbol = before_linking(module.replay(|_| {})?.names().symbol(function)).to_owned();
        write!(
            out,
            "{}",
            show_symbol::inlined_tables(&show_symbol::find(programs, &symbol), Fit::Symbol)
        )?;
    }
    Ok(())
}

fn describe(module: &Module, function: FunctionId, fate: Option<Fate>) -> Result<String> {
    let history = History::read(module, function)?;
    let names = history.tracker.names();
    let (symbol, name) = (names.symbol(function), demangle::function(names, function).full);
    let mut text = format!("{}\n", printable(&name, TITLE_CHARS));
    if symbol != name {
        text += &format!("  symbol {}\n", printable(symbol, TITLE_CHARS));
    }
    text.extend(fate.map(|fate| match fate {
        Fate::Shipped(bytes) => format!("  shipped, in {}\n", figures::counted(bytes, "byte")),
        Fate::Inlined => {
            "  no bytes of its own: it was inlined everywhere, or never used\n".to_owned()
        }
        Fate::Dropped => {
            "  no bytes: the linker dropped it, or kept another copy of its code\n".to_owned()
        }
    }));
    let (unit, label) = (module.info.ir_kind(), &module.label);
    text += &format!("  {}\n", printable(&format!("{unit} in {label}"), TITLE_CHARS));
    text += &overview(&history);
    text.extend(stack_sentence(&history.stack, names));
    Ok(text + "\n" + &table(&history, names) + &stack_table(&history.stack, names))
}

fn callee_name(entry: &StackEntry, names: &Names) -> Option<String> {
    Some(demangle::short(names.text(entry.change.callee?)))
}

fn stack_sentence(entries: &[StackEntry], names: &Names) -> Option<String> {
    let start =
        entries.first().filter(|first| first.is_baseline).map_or(0, |first| first.change.new);
    let mut text = format!(
        "stack objects: start {} bytes, end {}",
        count(start),
        count(entries.last()?.change.new)
    );
    let growth = |entry: &&StackEntry| figures::difference(entry.change.old, entry.change.new);
    let largest = entries.iter().filter(|entry| !entry.is_baseline).max_by_key(growth);
    if let Some(entry) = largest.filter(|entry| growth(entry) > 0) {
        text +=
            &format!("; grown most by {} {}", names.pass(entry.run.pass), change(growth(&entry)));
        text.extend(callee_name(entry, names).map(|callee| format!(", from {callee}")));
    }
    Some(format!("  {}\n", printable(&text, TITLE_CHARS)))
}

fn stack_table(entries: &[StackEntry], names: &Names) -> String {
    let mut table =
        TextTable::new(&[">number", "pass", ">stack bytes", ">change", "most from"]).uncut();
    for entry in entries {
        let growth = figures::difference(entry.change.old, entry.change.new);
        table.row([
            entry.run.number.to_string(),
            names.pass(entry.run.pass).to_owned(),
            count(entry.change.new),
            if entry.is_baseline { String::new() } else { change(growth) },
            callee_name(entry, names).unwrap_or_default(),
        ]);
    }
    if entries.is_empty() { String::new() } else { format!("\n{}", table.text()) }
}

fn move_note(moved: &Move, names: &Names) -> String {
    let name = demangle::function(names, moved.partner).short;
    let phrase = phrases::moved(moved.moved_in, &name, moved.other_partners);
    format!("{phrase}; the module: {}", change(moved.module_growth))
}

fn overview(History { size, growth_by_pass, .. }: &History) -> String {
    let mut text = format!("  start {}, peak {}", count(size.start), count(size.peak));
    text += &format!(", end {} ({})\n", count(size.end), figures::growth(size.start, size.end));
    for (verb, sign) in [("grown", 1), ("shrunk", -1)] {
        let leading = growth_by_pass.leading(sign).into_iter().take(PASSES_NAMED);
        let described: Vec<_> = leading.map(phrases::growth).collect();
        if !described.is_empty() {
            text += &format!("  {verb} by {}\n", printable(&described.join(", "), TITLE_CHARS));
        }
    }
    text
}

fn table(history: &History, names: &Names) -> String {
    let mut table =
        TextTable::new(&[">number", "pass", ">size", ">change", "", ">blocks", ">CPU", "opcodes"])
            .uncut();
    let peak = history.size.peak.max(1);
    let mut stage = None;
    for entry in &history.entries {
        if stage.replace(entry.run.stage) != Some(entry.run.stage) && !entry.is_baseline {
            table.note(format!("{}:", names.text(entry.run.stage)));
        }
        table.row([
            entry.run.number.to_string(),
            names.pass(entry.run.pass).to_owned(),
            count(entry.instructions),
            if entry.is_baseline { String::new() } else { change(entry.growth) },
            "█".repeat((BAR_CHARS * entry.instructions).div_ceil(peak) as usize),
            count(entry.blocks),
            entry.cpu.map(message::duration).unwrap_or_default(),
            entry.opcodes.clone(),
        ]);
        let moved = entry.moved.as_ref().map(|moved| move_note(moved, names));
        let inlined = Some(&entry.callees).filter(|callees| !callees.is_empty());
        let inlined = inlined.map(|callees| format!("inlined: {}", phrases::callees(callees)));
        moved.into_iter().chain(inlined).for_each(|note| table.note(format!("          {note}")));
    }
    table.text()
}
