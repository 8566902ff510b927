//! Spells rows as Swift does.

use std::borrow::Cow;
use std::fmt::Write as _;

use super::row::{Row, RowKind};
use super::thresholds::swift_percent;
use crate::engine::counter_kind::CounterKind;
use crate::engine::event::PassRun;

const VARIABLES: [&str; 3] = {
    let [lost, killed, degraded] = CounterKind::VARIABLES;
    [lost.name(), killed.name(), degraded.name()]
};
/// The counters that can open a group of change rows, in their order within it.
const GROUP_ORDER: [&str; 7] =
    ["block", "inst", "functions", "memory", VARIABLES[0], VARIABLES[1], VARIABLES[2]];

/// Knows where one function's or module's change rows end, since a blank line precedes the next.
#[derive(Default)]
pub(super) struct SwiftSyntax {
    /// The last row, if it can have a successor in its group.
    last: Option<(RowKind, PassRun, usize)>,
    symbol: String,
}

impl SwiftSyntax {
    /// Appends a row without its line end.
    pub(super) fn spell(&mut self, row: &Row, line: &mut String) {
        if self.opens_group(row) {
            line.push('\n');
        }
        for text in [row.kind.as_str(), row.counter, row.stage, row.transform] {
            // Nothing is quoted, so only the last field may hold the separator.
            let text = on_one_line(text);
            let mut pieces = text.split(", ");
            line.extend(pieces.next());
            pieces.for_each(|piece| line.extend([",", piece.trim_start_matches(' ')]));
            line.push_str(", ");
        }
        let _ = write!(line, "{}", row.run.number);
        if let Some(subpass) = row.subpass {
            let _ = write!(line, ".{subpass}");
        }
        if row.kind != RowKind::FunctionHistory && !VARIABLES.contains(&row.counter) {
            let _ = write!(line, ", {:.8}, {}", swift_percent(row.old, row.new), row.old as i64);
        }
        let duration = row.run.duration.unwrap_or(0) as i64;
        let _ = write!(line, ", {}, {duration}, {}", row.new as i64, on_one_line(row.symbol));
    }

    fn opens_group(&mut self, row: &Row) -> bool {
        let place = GROUP_ORDER.iter().position(|&counter| counter == row.counter);
        let Some(place) = place.filter(|_| row.kind != RowKind::FunctionHistory) else {
            self.last = None;
            return false;
        };
        let continues = self.last.replace((row.kind, row.run, place)).is_some_and(|last| {
            (last.0, last.1) == (row.kind, row.run) && last.2 < place && self.symbol == row.symbol
        });
        row.symbol.clone_into(&mut self.symbol);
        !continues
    }
}

fn on_one_line(text: &str) -> Cow<'_, str> {
    match text.contains(['\n', '\r']) {
        true => text.replace('\n', "\\n").replace('\r', "\\r").into(),
        false => text.into(),
    }
}
