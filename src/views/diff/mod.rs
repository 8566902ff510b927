//! `diff`: compares two recordings.

mod json;
mod prose;

use std::io::{ErrorKind, Write};

use anyhow::Result;
use prose::Prose;

use crate::model::comparison::{Comparison, Side};
use crate::model::gate::Gate;
use crate::recording::Recording;

/// How many lines each table has by default. JSON lists everything.
const TOP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

pub struct Options {
    pub format: Format,
    /// The growth in final instructions, in percent, above which the gate fails.
    pub fail_on_growth: Option<f64>,
    /// How many lines each table has at most.
    pub top: Option<usize>,
}

/// Returns whether the gate was passed, or true if there is none.
pub fn print(
    old: &Recording,
    new: &Recording,
    options: &Options,
    out: &mut dyn Write,
) -> Result<bool> {
    let (old, new) = (Side::read(old)?, Side::read(new)?);
    let comparison = Comparison::of(&old, &new);
    let gate = options.fail_on_growth.map(|limit| Gate::judge(&comparison, limit));
    let text = match options.format {
        Format::Json => {
            let top = options.top.unwrap_or(usize::MAX);
            format!("{:#}\n", json::comparison(&comparison, gate.as_ref(), top))
        }
        format => {
            Prose { is_markdown: format == Format::Markdown, top: options.top.unwrap_or(TOP) }
                .comparison(&comparison, gate.as_ref())
        }
    };
    match out.write_all(text.as_bytes()) {
        // A closed pipe ends quietly, but must not turn a failed gate into a success.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(gate.is_none_or(|gate| gate.is_passed())),
    }
}
