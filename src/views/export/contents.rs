//! What every export takes from the model.

use anyhow::Result;
use passdelta::engine::rows::NameFilter;
use passdelta::engine::tables::{Cell, Table, Topic};
use serde_json::{Value, json};

use crate::model::read::{self, SummaryQuery};
use crate::model::summary::Summary;
use crate::recording::Recording;
use crate::support::message;
use crate::views::availability;

/// The summary if there is a query, and the counter tables that the recording can fill, some of
/// them perhaps without rows.
pub fn read<'a>(
    recording: &'a Recording,
    query: Option<SummaryQuery<'_, 'a>>,
    filter: &NameFilter,
) -> Result<(Option<Summary<'a>>, Vec<Table>)> {
    let (summary, counters) = read::model(recording, query, Some(filter))?;
    counters.matches.warning(filter).into_iter().for_each(message::warn);
    let is_available = |topic: &Topic| availability::check(recording, *topic, filter).is_ok();
    let topics = Topic::ALL.into_iter().filter(is_available);
    Ok((summary, topics.flat_map(|topic| counters.tally.tables(topic)).collect()))
}

/// The counter tables that have rows, each cut to `most_rows`.
pub fn tables_as_json(tables: &[Table], most_rows: usize) -> Value {
    let cell = |cell: &Cell| match cell {
        Cell::Empty => Value::Null,
        Cell::Integer(number) => json!(number),
        Cell::Thousandths(number) => json!(*number as f64 / 1000.0),
        Cell::Text(text) => json!(text),
    };
    let filled = tables.iter().filter(|table| !table.rows.is_empty()).map(|table| {
        let rows = table.rows.iter().take(most_rows);
        json!({
            "name": table.layout.name,
            "title": table.layout.title,
            "columns": table.layout.columns,
            "rows": rows.map(|row| row.iter().map(cell).collect::<Value>()).collect::<Value>(),
            "all_rows": table.rows.len(),
        })
    });
    filled.collect()
}
