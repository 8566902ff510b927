//! The tables of `passdelta time`, for a workbook or a database.

use anyhow::Result;
use passdelta::engine::tables::Cell;
use serde_json::Value;

use super::book::{Book, Kind, integer, text};
use crate::recording::Recording;
use crate::views::time;

const TOP: usize = 1000;
const TEXTS: [&str; 5] = ["name", "pass", "function", "module", "phase"];
/// Each table, with the list in the JSON that it is from, and its fields.
const TABLES: [(&str, &str, &str); 7] = [
    ("time_by_phase", "phases", "phase cpu"),
    (
        "compiles",
        "compiles",
        "name cpu front_end optimizer code_generation link wall start peak_memory",
    ),
    ("critical_path", "critical_steps", "name wall"),
    ("time_by_pass", "passes", "pass cpu samples"),
    ("time_by_function", "functions", "name instances instructions cpu sampled_cpu"),
    ("time_by_generic", "generics", "name instances instructions cpu sampled_cpu"),
    ("slowest_runs", "slowest_runs", "pass function module duration samples instructions"),
];

pub fn add(book: &mut dyn Book, recording: &Recording) -> Result<()> {
    let Some(mut time) = time::for_export(recording, TOP)? else { return Ok(()) };
    let phases = time["phases"].as_object().into_iter().flatten();
    time["phases"] =
        phases.map(|(phase, cpu)| serde_json::json!({ "phase": phase, "cpu": cpu })).collect();
    time["critical_steps"] = time["critical_path"]["steps"].take();
    for (name, list, fields) in TABLES {
        let kind = |field| if TEXTS.contains(&field) { Kind::Text } else { Kind::Integer };
        let columns: Vec<_> = fields.split(' ').map(|field| (field, kind(field))).collect();
        let table = book.add_table(name, &columns)?;
        for row in time[list].as_array().into_iter().flatten() {
            let cell = |value: &Value| value.as_u64().map(integer).or(value.as_str().map(text));
            let cells = columns.iter().map(|(field, _)| cell(&row[field]).unwrap_or(Cell::Empty));
            book.add_row(table, &cells.collect::<Vec<_>>())?;
        }
    }
    Ok(())
}
