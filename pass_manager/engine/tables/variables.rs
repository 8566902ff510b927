//! The debug variables that lost their location.

use std::cmp::Reverse;

use super::sums::Sums;
use super::table::{Cell, Layout};

pub(super) const EACH: Layout = Layout {
    name: "variables",
    title: "Lost variables",
    columns: &[
        "count",
        "variable",
        "location",
        "pass",
        "loss",
        "function",
        "pass_number",
        "symbol",
        "module",
        "unit",
    ],
    columns_in_text: 6,
    limit_in_text: None,
};

pub(super) const BY_PASS: Layout = Layout {
    name: "variables_by_pass",
    title: "Lost variables by pass",
    columns: &["count", "pass", "unit"],
    columns_in_text: 2,
    limit_in_text: None,
};

/// Fields are in the order of sorting. The last three are empty if the compiler only counts.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Loss {
    pub(super) module: String,
    pub(super) function: String,
    pub(super) symbol: String,
    pub(super) pass_number: Option<i64>,
    pub(super) pass: String,
    pub(super) location: String,
    pub(super) variable: String,
    pub(super) kind: String,
}

#[derive(Debug, Default)]
pub(super) struct Variables(Sums<Loss, 1>);

impl Variables {
    pub(super) fn add(&mut self, loss: Loss, count: i64) {
        self.0.add(loss, &[count]);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    pub(super) fn rows(&self) -> Vec<Vec<Cell>> {
        let rows = self.0.iter().map(|(loss, [count])| {
            let Loss { module, function, symbol, pass_number, pass, location, variable, kind } =
                loss;
            let mut row = vec![count.into()];
            row.extend([variable, location, pass, kind, function].map(Cell::from));
            row.extend([(*pass_number).into(), symbol.into(), module.into()]);
            row
        });
        rows.collect()
    }

    /// The pass that lost most first.
    pub(super) fn rows_by_pass(&self) -> Vec<Vec<Cell>> {
        let mut totals = Sums::<&String, 1>::default();
        self.0.iter().for_each(|(loss, count)| totals.add_measured(&loss.pass, count));
        let mut totals: Vec<_> = totals.iter().collect();
        totals.sort_by_key(|&(_, count)| Reverse(count));
        totals.into_iter().map(|(&pass, [count])| vec![count.into(), pass.into()]).collect()
    }
}
