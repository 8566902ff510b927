//! The summary and the counter tables, for a workbook or a database.

use anyhow::Result;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::{Cell, Table};

use super::book::Kind::{Integer, Real, Text};
use super::book::{Book, Column, integer, measured, text};
use crate::message;
use crate::recording::Recording;
use crate::report::counters;
use crate::report::summary::{Callee, Detail, Effect, Life, Name, Share, Size, Summary, Unit};

/// How many lines the tables of the highest few have.
const TOP: usize = 100;

const SIZE: [Column; 4] =
    [("start", Integer), ("peak", Integer), ("end", Integer), ("change", Integer)];
const EFFECT: [Column; 7] = [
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
const UNIT: [Column; 1] = [("unit", Text)];

fn size(size: Size) -> Vec<Cell> {
    vec![integer(size.start), integer(size.peak), integer(size.end), Cell::Integer(size.growth())]
}

fn effect(unit: &Unit, effect: &Effect) -> Vec<Cell> {
    vec![
        integer(effect.flow.added),
        integer(effect.flow.removed),
        Cell::Integer(effect.net()),
        integer(effect.flow.moved),
        measured(effect.time),
        integer(effect.runs),
        measured(unit.idle_runs(effect)),
    ]
}

fn blame(share: Option<&Share>) -> Vec<Cell> {
    match share {
        Some(share) => vec![text(&share.pass), Cell::Integer(share.net), integer(share.runs)],
        None => vec![Cell::Empty; BLAME.len()],
    }
}

fn function_columns() -> Vec<Column> {
    let details = [
        ("moved_code_grown_by", Text),
        ("inlined_callees", Text),
        ("duration", Integer),
        ("symbol", Text),
        ("module", Text),
    ];
    [&[("name", Text)][..], &SIZE, &[("moved_in", Integer)], &BLAME, &details, &UNIT].concat()
}

fn function(life: &Life) -> Vec<Cell> {
    let callees = match life.callees.is_empty() {
        true => Cell::Empty,
        false => Cell::Text(Callee::describe(&life.callees)),
    };
    let module = life.module;
    [
        vec![text(&life.name.full)],
        size(life.size),
        vec![integer(life.moved_in)],
        blame(life.shares.most_added()),
        vec![life.origin().map_or(Cell::Empty, |origin| text(&origin.pass))],
        vec![callees, measured(life.time), text(&life.symbol), text(&module.label)],
        vec![text(module.info.unit())],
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
    let summary = match recording.require_every_change() {
        Ok(()) => Some(add_summary(book, recording, filter, detail)?),
        Err(reason) => {
            message::warn(format_args!("the summary is left out: {reason}"));
            None
        }
    };
    for table in counters::captured_tables(recording, filter)? {
        add_captured(book, &table)?;
    }
    Ok(summary)
}

fn add_summary<'a>(
    book: &mut dyn Book,
    recording: &'a Recording,
    filter: &NameFilter,
    detail: Detail,
) -> Result<Summary<'a>> {
    let mut add = |name, columns: &[&[Column]]| book.add_table(name, &columns.concat());
    let totals =
        add("totals", &[&UNIT, &SIZE, &EFFECT, &[("modules", Integer), ("complete", Integer)]])?;
    let passes = add("passes", &[&[("pass", Text)], &EFFECT, &UNIT])?;
    let stages = add("stages", &[&[("stage", Text)], &EFFECT, &UNIT])?;
    let top_functions = add("top_functions", &[&function_columns()])?;
    let functions = add("functions", &[&function_columns()])?;
    let generics =
        add("generics", &[&[("name", Text), ("instances", Integer)], &SIZE, &BLAME, &UNIT])?;
    let modules =
        add("modules", &[&[("module", Text)], &SIZE, &EFFECT, &[("final", Integer)], &UNIT])?;

    let is_selected = |life: &Life| filter.selects(&life.symbol, &life.name);
    let summary = Summary::gather(recording, detail, TOP, &mut |life| match is_selected(&life) {
        true => book.add_row(functions, &function(&life)),
        false => Ok(()),
    })?;
    for unit in &summary.units {
        let mut add = |table, cells: &[Vec<Cell>]| book.add_row(table, &cells.concat());
        let name = || vec![text(unit.name)];
        let counts = vec![integer(unit.modules.len() as u64), integer(summary.is_complete.into())];
        add(totals, &[name(), size(unit.size), effect(unit, &unit.effect), counts])?;
        let effects: [(_, &[(Name, Effect)]); 2] = [(passes, &unit.passes), (stages, &unit.stages)];
        for (table, effects) in effects {
            for (own_name, own) in effects {
                add(table, &[vec![text(own_name)], effect(unit, own), name()])?;
            }
        }
        for life in unit.functions.iter().filter(|life| is_selected(life)) {
            add(top_functions, &[function(life)])?;
        }
        for own in &unit.generics {
            let first = vec![text(&own.name), integer(own.instances)];
            add(generics, &[first, size(own.size), blame(own.shares.most_added()), name()])?;
        }
        for own in &unit.modules {
            let (label, is_final) = (text(&own.module.label), integer((!own.is_continued).into()));
            let cells =
                [vec![label], size(own.size), effect(unit, &own.effect), vec![is_final], name()];
            add(modules, &cells)?;
        }
    }
    Ok(summary)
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
