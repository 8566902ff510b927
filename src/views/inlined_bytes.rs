//! The real bytes of inlined callees, for `show`, `summary` and the inlining table.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::{CALLEE_TOTALS, Cell, INLINED_BYTES, INLINED_CALLEES, Table};

use super::phrases;
use super::text_table::TextTable;
use crate::artifacts::contents::Symbol;
use crate::artifacts::debug_frames::Frames;
use crate::model::bytes::inlined::{self, InlinedCallee};
use crate::model::bytes::program::Programs;
use crate::recording::Recording;
use crate::support::figures::{count, counted};
use crate::support::symbols::before_linking;
use crate::support::{demangle, shorten};

/// The tree has the callees with most bytes, up to this many.
const CALLEES: usize = 24;
const LINES: usize = 10;
const NAME_CHARS: usize = 76;
const MOST_INDENT: usize = 30;

/// `stir 1,200 bytes, finish 96 bytes`.
pub fn phrase(callees: &[InlinedCallee]) -> String {
    let describe = |callee: &InlinedCallee| {
        format!(
            "{} {}",
            shorten::fitted(&callee.name(), phrases::CALLEE_CHARS),
            counted(callee.bytes, "byte")
        )
    };
    callees.iter().take(phrases::CALLEES_NAMED).map(describe).collect::<Vec<_>>().join(", ")
}

/// One function's bytes by inlined callee, and by the user's own lines.
pub fn tables(frames: &Frames, symbol: &Symbol) -> String {
    let share = |bytes: u64| format!("{:.1}%", 100.0 * bytes as f64 / symbol.bytes.max(1) as f64);
    let callees = inlined::tree(frames, symbol);
    // No callee has more bytes than the one that it is in, which comes before it.
    let mut ranked: Vec<_> = (0..callees.len()).collect();
    ranked.sort_by_key(|&index| Reverse(callees[index].bytes));
    ranked.truncate(CALLEES);
    ranked.sort_unstable();
    let mut tree = TextTable::new(&[
        "Inlined callee, with all that is inside it",
        ">bytes",
        ">share",
        ">copies",
    ]);
    for callee in ranked.iter().map(|&index| &callees[index]) {
        let indent = " ".repeat((2 * callee.depth).min(MOST_INDENT));
        let name = indent.clone() + &shorten::fitted(&callee.name(), NAME_CHARS - indent.len());
        let copies = if callee.copies > 1 { count(callee.copies) } else { String::new() };
        tree.row([name, count(callee.bytes), share(callee.bytes), copies]);
    }
    tree.note_if_cut(callees.len());
    if !callees.is_empty() {
        let inlined: u64 =
            callees.iter().filter(|callee| callee.depth == 0).map(|callee| callee.bytes).sum();
        tree.row([
            "(its own code)".into(),
            count(symbol.bytes - inlined),
            share(symbol.bytes - inlined),
            String::new(),
        ]);
    }
    let all_lines = inlined::by_own_line(frames, symbol);
    let mut lines =
        TextTable::new(&["Line, with the library code that it calls", ">bytes", ">share"]);
    for (line, bytes) in all_lines.iter().take(LINES) {
        lines.row([phrases::line(line), count(*bytes), share(*bytes)]);
    }
    lines.note_if_cut(all_lines.len());
    [tree.text(), lines.text()]
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| format!("\n{text}"))
        .collect()
}

fn text_in<'r>(table: &Table, row: &'r [Cell], column: &str) -> &'r str {
    match table.layout.columns.iter().position(|&name| name == column).map(|index| &row[index]) {
        Some(Cell::Text(text)) => text,
        _ => "",
    }
}

/// Where debug info gives the bytes of inlined callees, adds them to the inlining tables and ranks
/// by them. In text they take the place of the estimated totals.
pub fn add_to_tables(
    tables: &mut Vec<Table>,
    recording: &Recording,
    filter: &NameFilter,
    is_text: bool,
) -> Result<()> {
    let position = tables.iter().position(|table| table.layout.name == INLINED_CALLEES.name);
    let (Some(position), Some(programs)) = (position, Programs::read(recording)?) else {
        return Ok(());
    };
    let is_wanted = |symbol: &str| {
        filter.wanted().is_none() || filter.selects(symbol, &demangle::or_plain(symbol))
    };
    let mut callers = Vec::from_iter(inlined::direct_callees(&programs, is_wanted));
    callers.retain(|(_, callees)| !callees.is_empty());
    let estimates = &tables[position];
    let unit = estimates.rows.first().and_then(|row| row.last()).cloned();
    let Some(unit) = unit.filter(|_| !callers.is_empty()) else { return Ok(()) };
    callers.sort_by_cached_key(|(symbol, callees)| {
        (Reverse(callees.iter().map(|callee| callee.bytes).sum::<u64>()), symbol.clone())
    });
    let (mut rows, mut bytes) = (Vec::new(), HashMap::default());
    for (caller, callees) in &callers {
        for callee in callees {
            bytes.insert((caller.as_str(), callee.name()), callee.bytes);
            let numbers = [callee.bytes, callee.copies].map(|number| Cell::Integer(number as i64));
            let texts =
                [demangle::short(caller), callee.name(), caller.clone(), callee.symbol.clone()];
            rows.push(
                numbers.into_iter().chain(texts.map(Cell::Text)).chain([unit.clone()]).collect(),
            );
        }
    }
    let mut ranked = estimates.rows.clone();
    let caller = |row: &[Cell]| before_linking(text_in(estimates, row, "caller_symbol")).to_owned();
    for of_caller in ranked.chunk_by_mut(|a, b| caller(a) == caller(b)) {
        of_caller.sort_by_cached_key(|row| {
            let callee = demangle::short(text_in(estimates, row, "callee_symbol"));
            Reverse(bytes.get(&(&*caller(row), callee)).copied())
        });
    }
    tables[position].rows = ranked;
    // In CSV, new columns follow the released ones.
    tables.insert(
        if is_text { position } else { tables.len() },
        Table { layout: &INLINED_BYTES, rows },
    );
    tables.retain(|table| !is_text || table.layout.name != CALLEE_TOTALS.name);
    Ok(())
}
