//! How often each constant is used.

use super::sums::Sums;
use super::table::{Cell, Layout};

pub(super) const LAYOUT: Layout = Layout {
    name: "constants",
    title: "Constants",
    columns: &["count", "value", "type", "count_at_start", "unit"],
    columns_in_text: 4,
    limit_in_text: None,
};

/// By value and type.
#[derive(Debug, Default)]
pub(super) struct Constants(Sums<(String, String), 2>);

impl Constants {
    pub(super) fn add(&mut self, value: String, of_type: String, uses: i64, at_start: Option<i64>) {
        if uses != 0 || at_start.unwrap_or(0) != 0 {
            self.0.add_measured((value, of_type), [Some(uses), at_start]);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }

    pub(super) fn rows(&self) -> Vec<Vec<Cell>> {
        let mut constants: Vec<_> = self.0.iter().collect();
        constants
            .sort_by_cached_key(|&((value, of_type), _)| (type_order(of_type), value_order(value)));
        let rows = constants.into_iter().map(|((value, of_type), [uses, at_start])| {
            vec![uses.into(), value.into(), of_type.into(), at_start.into()]
        });
        rows.collect()
    }
}

/// `i8` comes before `i16`.
fn type_order(name: &str) -> impl Ord {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name.len(), name)
}

/// Numbers by size, with -0.0 before 0.0; then NaNs and names, by their text.
fn value_order(text: &str) -> impl Ord {
    let number = text.parse::<f64>().ok().filter(|number| !number.is_nan());
    // The bits of a float are a sign and a magnitude.
    let bits = number.map(|number| number.to_bits() as i64);
    let rounded = bits.map(|bits| if bits < 0 { bits ^ i64::MAX } else { bits });
    (number.is_none(), rounded, text.parse::<i128>().ok(), text)
}
