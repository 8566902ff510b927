//! The summary on one screen.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::model::bytes::inlined;
use crate::model::bytes::program::Programs;
use crate::model::bytes::rows::Key;
use crate::model::function::FunctionSummary;
use crate::model::function::LINKING;
use crate::model::growth::{Name, PassGrowth};
use crate::model::summary::{IrKindSummary, Summary};
use crate::model::totals::PassTotals;
use crate::support::figures::{self, change, count, counted};
use crate::support::message::{self, printable};
use crate::support::symbols::before_linking;
use crate::views::text_table::{NAME_CHARS, TextTable};
use crate::views::{byte_tables, inlined_bytes, phrases, regions, retained, time};

/// How many lines each table has.
struct Lines {
    passes: usize,
    stages: usize,
    functions: usize,
    others: usize,
}

/// A pass is listed for its time alone if it took one part in this many.
const SLOW_PART: u64 = 20;
const BYTE_LINES: usize = 3;
/// A function is named for its size alone only from this many instructions on.
const LARGE: u64 = 200;
const MAIN_UNIT: Lines = Lines { passes: 8, stages: 8, functions: 5, others: 3 };
/// Where time and bytes take a part of the screen.
const AFTER_BYTES: Lines = Lines { passes: 5, stages: 3, functions: 3, others: 1 };
const FURTHER_UNIT: Lines = Lines { passes: 4, stages: 0, functions: 2, others: 0 };

pub fn summary(summary: &Summary, top: Option<usize>) -> String {
    let mut parts = Vec::new();
    if !summary.is_complete {
        parts.push("The recording is incomplete: these are the passes that finished.\n".to_owned());
    }
    parts.extend(summary.time.as_ref().map(time::text::headline));
    parts.extend(
        summary.programs.iter().flat_map(|programs| bytes(programs, top.unwrap_or(BYTE_LINES))),
    );
    for (index, unit) in summary.units.iter().enumerate() {
        let lines = match top {
            Some(top) => Lines { passes: top, stages: top, functions: top, others: top },
            None if index == 0 && summary.programs.is_some() => AFTER_BYTES,
            None if index == 0 => MAIN_UNIT,
            None => FURTHER_UNIT,
        };
        parts.extend([
            headline(unit),
            passes(unit, lines.passes),
            totals_by_name(unit, ("Stage", "other stages"), &unit.stages, lines.stages),
            functions(unit, summary.programs.as_ref(), lines.functions),
            arrivals(unit, top.unwrap_or(1)),
            generics(unit, lines.others),
        ]);
    }
    let usual = if summary.programs.is_some() { AFTER_BYTES } else { MAIN_UNIT };
    parts.push(slowest(summary, top.unwrap_or(usual.others)));
    parts.retain(|part| !part.is_empty());
    let regions = summary.programs.as_ref().map(|programs| regions::text(programs.recording));
    regions.unwrap_or_default() + &parts.join("\n")
}

fn bytes(programs: &Programs, lines: usize) -> [String; 4] {
    let key = programs.natural_key();
    let (groups, symbols) = (programs.rows(key), programs.rows(Key::Symbol));
    let functions = symbols.iter().filter(|row| row.is_function());
    [
        byte_tables::headline(programs, lines),
        byte_tables::table(programs, byte_tables::title(key), groups.iter().take(lines)),
        byte_tables::table(programs, "Largest function", functions.take(lines)),
        retained::keepers_as_text(programs, lines),
    ]
}

fn headline(unit: &IrKindSummary) -> String {
    let (size, totals) = (unit.size, &unit.totals);
    let (modules, peak_pass) = match &unit.modules[..] {
        [only] => (printable(&only.module.label, 60).into_owned(), only.peak_pass.as_ref()),
        several => (counted(several.len() as u64, "module"), None),
    };
    let mut text = format!("{} in {modules}\n", printable(unit.name.0, NAME_CHARS));
    text += &format!("  start {}, peak {}", count(size.start), count(size.peak));
    text.extend(peak_pass.map(|pass| format!(" (after {})", printable(pass, NAME_CHARS))));
    text += &format!(", end {} ({})\n", count(size.end), figures::growth(size.start, size.end));
    text += &format!("  {}", counted(totals.runs, "pass run"));
    text.extend(totals.cpu.map(|cpu| format!(" in {} of CPU", message::duration(cpu))));
    text += &match idle_share(unit, totals) {
        _ if !unit.has_every_run => {
            "; this input leaves out runs that changed nothing\n".to_owned()
        }
        Some(share) => format!("; {share} changed no count\n"),
        None => "\n".to_owned(),
    };
    if totals.flow.moved > 0 {
        let (added, moved) = (totals.flow.added, totals.flow.moved);
        text += &format!(
            "  of {} added, {} only moved between functions and {} are new code\n",
            count(added),
            count(moved),
            count(added - moved)
        );
    }
    if let [shipped, dropped] = unit.fates
        && dropped > 0
    {
        let (shipped, dropped) = (counted(shipped, "function"), count(dropped));
        text += &format!(
            "  {shipped} shipped; the linker dropped {dropped}, which are not ranked below\n"
        );
    }
    if unit.has_merged_loop_passes() {
        text += "  some loop passes were merged; record with --no-merge-loop-passes to part them\n";
    }
    text
}

fn passes(unit: &IrKindSummary, lines: usize) -> String {
    let mut passes = unit.passes.clone();
    passes.sort_by_key(|(pass, totals)| (**pass == *LINKING, Reverse(totals.lasting())));
    let mut text = totals_by_name(unit, ("Pass", "other passes"), &passes, lines);
    if text.contains(LINKING) {
        text += &format!("  {LINKING} is no pass: {}\n", phrases::linking(unit));
    }
    text
}

fn arrivals(unit: &IrKindSummary, lines: usize) -> String {
    let mut table = TextTable::new(&["Arrived large from the front end", ">start", ">end"]);
    let listed = &unit.arrivals[..lines.min(unit.arrivals.len())];
    for summary in listed.iter().filter(|summary| summary.size.end >= LARGE) {
        table.row([
            distinct_name(summary, listed),
            count(summary.size.start),
            count(summary.size.end),
        ]);
    }
    table.text()
}

fn idle_share(unit: &IrKindSummary, totals: &PassTotals) -> Option<String> {
    totals.idle_percent().filter(|_| unit.has_every_run).map(|percent| format!("{percent}%"))
}

/// The positions of those that added most, changed most and took longest; or all, if they fit.
fn notable(totals_by_name: &[(Name, PassTotals)], lines: usize, all_time: u64) -> BTreeSet<usize> {
    if totals_by_name.len() <= lines {
        return (0..totals_by_name.len()).collect();
    }
    let mut chosen = BTreeSet::new();
    let mut choose = |until: usize, score: &dyn Fn(&PassTotals) -> u64| {
        let mut ranked: Vec<_> =
            (0..totals_by_name.len()).filter(|&at| score(&totals_by_name[at].1) > 0).collect();
        ranked.sort_by_key(|&at| Reverse(score(&totals_by_name[at].1)));
        for at in ranked {
            if chosen.len() < until {
                chosen.insert(at);
            }
        }
    };
    let changed = |totals: &PassTotals| {
        totals.flow.added.max(totals.flow.removed).saturating_sub(totals.undone.unsigned_abs())
    };
    choose(lines.div_ceil(2), &|totals| totals.lasting().max(0) as u64);
    choose(lines - lines / 4, &changed);
    choose(lines, &|totals| totals.cpu.filter(|&time| time >= all_time / SLOW_PART).unwrap_or(0));
    choose(lines, &changed);
    chosen
}

fn totals_by_name(
    unit: &IrKindSummary,
    titles: (&str, &str),
    totals_by_name: &[(Name, PassTotals)],
    lines: usize,
) -> String {
    // A dump names no stages.
    if totals_by_name.iter().all(|(name, _)| name.is_empty()) {
        return String::new();
    }
    let mut table = TextTable::new(&[
        titles.0,
        ">added",
        ">removed",
        ">net",
        ">lasting",
        ">moved",
        ">CPU",
        ">runs",
        ">no change",
    ]);
    let has_undone = totals_by_name.iter().any(|(_, totals)| totals.undone != 0);
    let mut add_row = |name: &str, totals: &PassTotals| {
        table.row([
            name.to_owned(),
            count(totals.flow.added),
            count(totals.flow.removed),
            change(totals.net()),
            if has_undone { change(totals.lasting()) } else { String::new() },
            count_if_any(totals.flow.moved),
            totals.cpu.map(message::duration).unwrap_or_default(),
            count_if_any(totals.runs),
            idle_share(unit, totals).unwrap_or_default(),
        ]);
    };
    let chosen = notable(totals_by_name, lines, unit.totals.cpu.unwrap_or(0));
    let mut rest = PassTotals::default();
    for (at, (name, totals)) in totals_by_name.iter().enumerate() {
        if chosen.contains(&at) { add_row(name, totals) } else { rest.add(totals) }
    }
    if (1..totals_by_name.len()).contains(&chosen.len()) {
        add_row(&format!("({}: {})", titles.1, totals_by_name.len() - chosen.len()), &rest);
    }
    table.text()
}

fn count_if_any(number: u64) -> String {
    if number > 0 { count(number) } else { String::new() }
}

fn blame(share: Option<&PassGrowth>) -> String {
    share.map(phrases::growth).unwrap_or_default()
}

fn functions(unit: &IrKindSummary, programs: Option<&Programs>, lines: usize) -> String {
    let mut table = TextTable::new(&[
        "Function that grew",
        ">start",
        ">peak",
        ">end",
        ">change",
        ">moved in",
        "pass that added most",
    ]);
    let listed = &unit.functions[..lines.min(unit.functions.len())];
    let has_callees = |symbol: &str| {
        listed
            .iter()
            .any(|summary| before_linking(&summary.symbol) == symbol && !summary.callees.is_empty())
    };
    let real =
        programs.map(|programs| inlined::direct_callees(programs, has_callees)).unwrap_or_default();
    for summary in listed {
        table.row([
            distinct_name(summary, listed),
            count(summary.size.start),
            count(summary.size.peak),
            count(summary.size.end),
            change(summary.size.growth()),
            count_if_any(summary.moved_in),
            blame(summary.leading_pass()),
        ]);
        if let Some(origin) = summary.origin() {
            table.note(format!("  the moved code had been grown by {}", phrases::growth(origin)));
        }
        if let Some(callees) = real.get(before_linking(&summary.symbol)) {
            if !callees.is_empty() {
                table.note(format!("  inlined: {}", inlined_bytes::phrase(callees)));
            }
        } else if !summary.callees.is_empty() {
            table.note(format!("  inlined: {}", phrases::callees(&summary.callees)));
        }
    }
    table.text()
}

/// With its module, if another line has the same name in another one.
fn distinct_name(summary: &FunctionSummary, listed: &[FunctionSummary]) -> String {
    let is_namesake = |other: &FunctionSummary| {
        other.name == summary.name && other.module.label != summary.module.label
    };
    match listed.iter().any(is_namesake) {
        true => format!("{} in {}", summary.name.full, summary.module.label),
        false => summary.name.full.clone(),
    }
}

fn generics(unit: &IrKindSummary, lines: usize) -> String {
    let mut table = TextTable::new(&[
        "Generic or template",
        ">instances",
        ">start",
        ">end",
        "pass that added most",
    ]);
    for generic in unit.generics.iter().take(lines) {
        table.row([
            generic.name.clone(),
            count(generic.instances),
            count(generic.size.start),
            count(generic.size.end),
            blame(generic.growth_by_pass.most_added().filter(|_| generic.size.growth() > 0)),
        ]);
    }
    table.text()
}

fn slowest(summary: &Summary, lines: usize) -> String {
    let mut text = time::text::slowest_runs(&summary.slowest[..lines.min(summary.slowest.len())]);
    if let Some((pass, cost)) = summary.machine_passes.first() {
        let (pass, cpu) = (printable(pass, NAME_CHARS), time::text::cost(*cost));
        text +=
            &format!("The slowest machine pass is {pass}, with {cpu} in all (~ marks samples).\n");
    }
    text
}
