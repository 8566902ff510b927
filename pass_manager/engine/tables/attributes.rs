//! Which pass added which attribute, by position.

use super::sums::Sums;
use super::table::{Cell, Layout};

pub(super) const LAYOUT: Layout = Layout {
    name: "attributes",
    title: "Attributes",
    columns: &["count", "pass", "description", "position", "attribute", "unit"],
    columns_in_text: 3,
    limit_in_text: None,
};

/// By pass, position and attribute.
#[derive(Debug, Default)]
pub(super) struct Attributes(Sums<[String; 3], 1>);

impl Attributes {
    pub(super) fn add(&mut self, pass: String, position: String, attribute: String, count: i64) {
        self.0.add([pass, position, attribute], &[count]);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    pub(super) fn rows(&self) -> Vec<Vec<Cell>> {
        let rows = self.0.iter().map(|([pass, position, attribute], [count])| {
            let description = Cell::Text(format!("Number of {position} marked '{attribute}'"));
            vec![count.into(), pass.into(), description, position.into(), attribute.into()]
        });
        rows.collect()
    }
}
