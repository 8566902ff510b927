//! A database with Swift's `Counters` table, each pass run once, and the summary.

use std::fs::File;
use std::io;

use anyhow::Result;
use passdelta::engine::rows::{Row, RowKind, RowOptions};
use passdelta::engine::tables::Cell;
use passdelta::engine::tracker::FinishedPass;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement, params_from_iter};

use super::book::Kind::{Integer, Real, Text};
use super::book::{self, Book, Column, integer, measured, text};
use super::summary_tables::add_summaries;
use crate::model::function::Detail;
use crate::recording::{Module, Recording};
use crate::support::figures;
use crate::support::scratch::Scratch;

/// Left empty, this column numbers the rows.
const ID: Column = ("Id", Integer);

const COUNTERS: [Column; 14] = [
    ID,
    ("Stage", Text),
    ("Transform", Text),
    ("Kind", Text),
    ("Counter", Text),
    ("PassNum", Integer),
    ("Delta", Real),
    ("Old", Integer),
    ("New", Integer),
    ("Duration", Integer),
    ("Symbol", Text),
    ("Module", Text),
    ("Change", Integer),
    ("Name", Text),
];

const PASS_RUNS: [Column; 9] = [
    ("Module", Text),
    ("PassNum", Integer),
    ("Stage", Text),
    ("Transform", Text),
    ("Symbol", Text),
    ("Duration", Integer),
    ("Old", Integer),
    ("New", Integer),
    ("Change", Integer),
];

pub fn write(recording: &Recording, options: &RowOptions, out: &mut File) -> Result<()> {
    // SQLite wants a path, and `out` may be a pipe.
    let scratch = Scratch::new()?;
    let path = scratch.path().join("export.sqlite");
    let connection = Connection::open(&path)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    let mut book = Database { connection: &connection, inserts: Vec::new() };
    let counters = book.add_table("Counters", &COUNTERS)?;
    let summary = add_summaries(&mut book, recording, &options.filter, Detail::EveryFunction)?;
    let runs = summary.map(|_| book.add_table("PassRuns", &PASS_RUNS)).transpose()?;
    book::for_each_row(
        recording,
        options,
        &mut book,
        |book, module, row| book.add_row(counters, &counter(module, row)),
        |book, module, finished| match runs.filter(|_| !finished.is_baseline) {
            Some(runs) => book.add_row(runs, &pass_run(module, finished)),
            None => Ok(()),
        },
    )?;
    connection.execute_batch("COMMIT")?;
    io::copy(&mut File::open(path)?, out)?;
    Ok(())
}

fn counter(module: &Module, row: &Row) -> [Cell; 14] {
    // Queries written for Swift take a history row as a size, not as a change.
    let row =
        &if row.kind == RowKind::FunctionHistory { Row { old: row.new, ..*row } } else { *row };
    let [
        kind,
        counter,
        stage,
        transform,
        number,
        delta,
        old,
        new,
        duration,
        symbol,
        change,
        module,
        name,
    ] = book::row_cells(module, row);
    let id = Cell::Empty;
    [
        id, stage, transform, kind, counter, number, delta, old, new, duration, symbol, module,
        change, name,
    ]
}

fn pass_run(module: &Module, finished: &FinishedPass) -> [Cell; 9] {
    let FinishedPass { run, names, old, new, .. } = finished;
    [
        text(&module.label),
        integer(run.number),
        text(names.text(run.stage)),
        text(names.pass(run.pass)),
        text(run.function.map_or("", |function| names.symbol(function))),
        measured(run.duration),
        integer(old.instructions),
        integer(new.instructions),
        Cell::Integer(figures::difference(old.instructions, new.instructions)),
    ]
}

struct Database<'c> {
    connection: &'c Connection,
    inserts: Vec<Statement<'c>>,
}

impl Book for Database<'_> {
    fn add_table(&mut self, name: &str, columns: &[Column]) -> Result<usize> {
        let define = |&column: &Column| {
            let kind = match column.1 {
                _ if column == ID => "INTEGER PRIMARY KEY",
                Text => "TEXT",
                Integer => "INTEGER",
                Real => "REAL",
            };
            format!("\"{}\" {kind}", column.0)
        };
        let definitions = columns.iter().map(define).collect::<Vec<_>>().join(", ");
        self.connection.execute(&format!("CREATE TABLE {name} ({definitions})"), [])?;
        let places = vec!["?"; columns.len()].join(", ");
        self.inserts
            .push(self.connection.prepare(&format!("INSERT INTO {name} VALUES ({places})"))?);
        Ok(self.inserts.len() - 1)
    }

    fn add_row(&mut self, table: usize, cells: &[Cell]) -> Result<()> {
        let values = cells.iter().map(|cell| match cell {
            Cell::Empty => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(*number),
            Cell::Thousandths(number) => ValueRef::Real(*number as f64 / 1000.0),
            Cell::Text(text) => ValueRef::Text(text.as_bytes()),
        });
        self.inserts[table].execute(params_from_iter(values))?;
        Ok(())
    }
}
