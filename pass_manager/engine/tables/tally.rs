//! The numbers of all tables, for each unit.

use std::collections::BTreeMap;

use super::table::{Cell, Layout, Table};
use super::topic::Topic;
use super::{attributes, constants, inlining, passes, variables};

/// The numbers behind the tables, for any number of modules.
#[derive(Debug, Default)]
pub struct Tally(pub(super) BTreeMap<String, UnitTally>);

#[derive(Debug, Default)]
pub(super) struct UnitTally {
    pub(super) passes: passes::Passes,
    pub(super) attributes: attributes::Attributes,
    pub(super) inlining: inlining::Inlining,
    pub(super) constants: constants::Constants,
    pub(super) variables: variables::Variables,
}

/// A table's layout, and what gives its rows for one unit.
type Source = (&'static Layout, fn(&UnitTally) -> Vec<Vec<Cell>>);

impl Tally {
    /// Adds the numbers of other modules.
    pub fn merge(&mut self, other: Self) {
        for (unit, more) in other.0 {
            let tally = self.0.entry(unit).or_default();
            tally.passes.merge(more.passes);
            tally.attributes.merge(more.attributes);
            tally.inlining.merge(more.inlining);
            tally.constants.merge(more.constants);
            tally.variables.merge(more.variables);
        }
    }

    /// A topic's tables: always the same ones, with or without rows.
    pub fn tables(&self, topic: Topic) -> Vec<Table> {
        let sources: &[Source] = match topic {
            Topic::Passes => &[(&passes::LAYOUT, |tally| tally.passes.rows())],
            Topic::Attributes => &[(&attributes::LAYOUT, |tally| tally.attributes.rows())],
            Topic::Inlining => &[
                (&inlining::CALLS, |tally| tally.inlining.call_rows()),
                (&inlining::REASONS, |tally| tally.inlining.reason_rows()),
                (&inlining::FIGURES, |tally| tally.inlining.figure_rows()),
                (&inlining::CALLEES, |tally| tally.inlining.callee_rows()),
                (&inlining::TOTALS, |tally| tally.inlining.total_rows()),
            ],
            Topic::Constants => &[(&constants::LAYOUT, |tally| tally.constants.rows())],
            Topic::Variables => &[
                (&variables::EACH, |tally| tally.variables.rows()),
                (&variables::BY_PASS, |tally| tally.variables.rows_by_pass()),
            ],
        };
        let table = |&(layout, rows_of): &Source| {
            let mut rows = Vec::new();
            for (unit, tally) in &self.0 {
                for mut row in rows_of(tally) {
                    row.push(unit.into());
                    rows.push(row);
                }
            }
            Table { layout, rows }
        };
        sources.iter().map(table).collect()
    }
}
