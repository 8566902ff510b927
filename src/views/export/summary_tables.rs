//! The summary and the counter tables, for a workbook or a database.

use anyhow::Result;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::{Cell, Table};

use super::book::Kind::{Integer, Real, Text};
use super::book::{Book, Column, integer, measured, text};
use super::{byte_tables, contents, memory_tables, time_tables};
use crate::model::function::{Detail, FunctionSummary};
use crate::model::growth::{Name, PassGrowth};
use crate::model::read::SummaryQuery;
use crate::model::summary::{IrKindSummary, Summary};
use crate::model::totals::{PassTotals, Size};
use crate::recording::Recording;
use crate::support::message;
use crate::views::phrases;

/// How many lines the tables of the highest few have.
const TOP: usize = 100;

const SIZE: [Column; 4] =
    [("start", Integer), ("peak", Integer), ("end", Integer), ("change", Integer)];
const PASS_TOTALS: [Column; 7] = [
    ("added", Integer),
    ("removed", Integer),
    ("net", Integer),
    ("moved", Integer),
    ("duration", Integer),
    ("runs", Integer),
    ("unchanged_runs", Integer),
];
const BLAME: [Column; 3] =
    [("blamed_pass", Text), ("blamed_net", Integer), ("blamed_runs", Integer)];
const FATE: [Column; 2] = [("fate", Text), ("bytes", Integer)];
/// It comes last in each table, so that the released columns keep their places.
const CPU: [Column; 1] = [("cpu", Integer)];
const UNIT: [Column; 1] = [("unit", Text)];

fn size(size: Size) -> Vec<Cell> {
    vec![integer(size.start), integer(size.peak), integer(size.end), Cell::Integer(size.growth())]
}

fn totals_cells(unit: &IrKindSummary, totals: &PassTotals) -> Vec<Cell> {
    vec![
        integer(totals.flow.added),
        integer(totals.flow.removed),
        Cell::Integer(totals.net()),
        integer(totals.flow.moved),
        measured(totals.wall),
        integer(totals.runs),
        measured(unit.idle_runs(totals)),
    ]
}

fn blame(share: Option<&PassGrowth>) -> Vec<Cell> {
    match share {
        Some(share) => vec![text(&share.pass), Cell::Integer(share.net), integer(share.runs)],
        None => vec![Cell::Empty; BLAME.len()],
    }
}

fn function_columns(has_bytes: bool) -> Vec<Column> {
    let details = [
        ("moved_code_grown_by", Text),
        ("inlined_callees", Text),
        ("duration", Integer),
        ("symbol", Text),
        ("module", Text),
    ];
    [
        &[("name", Text)][..],
        &SIZE,
        &[("moved_in", Integer)],
        &BLAME,
        &details,
        &UNIT,
        if has_bytes { &FATE } else { &[] },
        &CPU,
    ]
    .concat()
}

fn function(summary: &FunctionSummary, has_bytes: bool) -> Vec<Cell> {
    let callees = match summary.callees.is_empty() {
        true => Cell::Empty,
        false => Cell::Text(phrases::callees(&summary.callees)),
    };
    let module = summary.module;
    [
        vec![text(&summary.name.full)],
        size(summary.size),
        vec![integer(summary.moved_in)],
        blame(summary.growth_by_pass.most_added()),
        vec![summary.origin().map_or(Cell::Empty, |origin| text(&origin.pass))],
        vec![callees, measured(summary.wall), text(&summary.symbol), text(&module.label)],
        vec![text(module.info.ir_kind().0)],
        match summary.fate {
            _ if !has_bytes => Vec::new(),
            Some(fate) => vec![text(fate.name()), integer(fate.bytes())],
            None => vec![Cell::Empty; FATE.len()],
        },
        vec![measured(summary.cpu)],
    ]
    .concat()
}

/// Adds the summary's tables and the counter tables. Input that was filtered has no summary.
pub fn add_summaries<'a>(
    book: &mut dyn Book,
    recording: &'a Recording,
    filter: &NameFilter,
    detail: Detail,
) -> Result<Option<Summary<'a>>> {
    let (summary, tables) = match recording.require_every_change() {
        Ok(()) => add_summary(book, recording, filter, detail)?,
        Err(reason) => {
            message::warn(format_args!("the summary is left out: {reason}"));
            contents::read(recording, None, filter)?
        }
    };
    if let Some(programs) = summary.as_ref().and_then(|summary| summary.programs.as_ref()) {
        byte_tables::add(book, programs, filter)?;
        memory_tables::add(book, programs, filter)?;
    }
    time_tables::add(book, recording)?;
    for table in tables {
        add_captured(book, &table)?;
    }
    Ok(summary)
}

/// Also gives the counter tables, which come from the same replay.
fn add_summary<'a>(
    book: &mut dyn Book,
    recording: &'a Recording,
    filter: &NameFilter,
    detail: Detail,
) -> Result<(Option<Summary<'a>>, Vec<Table>)> {
    let has_bytes = !recording.artifacts().is_empty();
    let mut add = |name, columns: &[&[Column]]| book.add_table(name, &columns.concat());
    let totals = add(
        "totals",
        &[&UNIT, &SIZE, &PASS_TOTALS, &[("modules", Integer), ("complete", Integer)], &CPU],
    )?;
    let passes = add("passes", &[&[("pass", Text)], &PASS_TOTALS, &UNIT, &CPU])?;
    let stages = add("stages", &[&[("stage", Text)], &PASS_TOTALS, &UNIT, &CPU])?;
    let top_functions = add("top_functions", &[&function_columns(has_bytes)])?;
    let functions = add("functions", &[&function_columns(has_bytes)])?;
    let generics =
        add("generics", &[&[("name", Text), ("instances", Integer)], &SIZE, &BLAME, &UNIT])?;
    let modules = add(
        "modules",
        &[&[("module", Text)], &SIZE, &PASS_TOTALS, &[("final", Integer)], &UNIT, &CPU],
    )?;

    let is_selected = |summary: &FunctionSummary| filter.selects(&summary.symbol, &summary.name);
    let on_function = &mut |summary: FunctionSummary<'a>| match is_selected(&summary) {
        true => book.add_row(functions, &function(&summary, has_bytes)),
        false => Ok(()),
    };
    let query = SummaryQuery { detail, top: TOP, on_function };
    let (summary, tables) = contents::read(recording, Some(query), filter)?;
    let is_complete = recording.is_complete()?;
    for unit in summary.iter().flat_map(|summary| &summary.units) {
        let mut add = |table, cells: &[Vec<Cell>]| book.add_row(table, &cells.concat());
        let name = || vec![text(unit.name.0)];
        let cpu = |totals: &PassTotals| vec![measured(totals.cpu)];
        let counts = vec![integer(unit.modules.len() as u64), integer(is_complete.into())];
        add(
            totals,
            &[name(), size(unit.size), totals_cells(unit, &unit.totals), counts, cpu(&unit.totals)],
        )?;
        let totals_by_name: [(_, &[(Name, PassTotals)]); 2] =
            [(passes, &unit.passes), (stages, &unit.stages)];
        for (table, totals_by_name) in totals_by_name {
            for (row_name, sums) in totals_by_name {
                add(table, &[vec![text(row_name)], totals_cells(unit, sums), name(), cpu(sums)])?;
            }
        }
        for summary in unit.functions.iter().filter(|summary| is_selected(summary)) {
            add(top_functions, &[function(summary, has_bytes)])?;
        }
        for generic in unit.generics.iter().take(TOP) {
            let first = vec![text(&generic.name), integer(generic.instances)];
            add(
                generics,
                &[first, size(generic.size), blame(generic.growth_by_pass.most_added()), name()],
            )?;
        }
        for of_module in &unit.modules {
            let (label, is_final) =
                (text(&of_module.module.label), integer((!of_module.is_continued).into()));
            let cells = [
                vec![label],
                size(of_module.size),
                totals_cells(unit, &of_module.totals),
                vec![is_final],
                name(),
                cpu(&of_module.totals),
            ];
            add(modules, &cells)?;
        }
    }
    Ok((summary, tables))
}

fn add_captured(book: &mut dyn Book, table: &Table) -> Result<()> {
    let column = |(at, &name): (usize, &&'static str)| {
        let kind = table.rows.iter().find_map(|row| match row[at] {
            Cell::Empty => None,
            Cell::Integer(_) => Some(Integer),
            Cell::Thousandths(_) => Some(Real),
            Cell::Text(_) => Some(Text),
        });
        (name, kind.unwrap_or(Text))
    };
    let columns: Vec<_> = table.layout.columns.iter().enumerate().map(column).collect();
    // The summary has a table of that name.
    let name = if table.layout.name == "passes" { "pass_counters" } else { table.layout.name };
    let number = book.add_table(name, &columns)?;
    table.rows.iter().try_for_each(|row| book.add_row(number, row))
}
