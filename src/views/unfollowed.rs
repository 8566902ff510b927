//! What `try` and `advise` say about the steps of a build that a change did not get through.

use std::collections::BTreeSet;

use crate::support::figures::counted;
use crate::support::message::{self, printable};

const NAMED: usize = 5;

pub fn warn(steps: &BTreeSet<String>) {
    for step in steps.iter().take(NAMED) {
        message::warn(format_args!("the new sizes are not exact: {}", printable(step, 1000)));
    }
    if steps.len() > NAMED {
        let more = counted((steps.len() - NAMED) as u64, "more step");
        message::warn(format_args!("{more} could not be followed; --json lists them"));
    }
}

/// It follows the word "Bytes".
pub fn caveat(steps: &BTreeSet<String>) -> &'static str {
    if steps.is_empty() { "" } else { " (not exact)" }
}
