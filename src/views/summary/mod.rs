//! `summary`: which passes and functions grew, shrank and took the time.

pub mod json;
mod text;

use std::io::Write;

use anyhow::Result;

use crate::model::function::Detail;
use crate::model::read::{self, SummaryQuery};
use crate::recording::Recording;

/// How many functions, generics and slow runs the JSON lists by default.
const JSON_TOP: usize = 20;

#[derive(Default)]
pub struct Options {
    pub json: bool,
    /// How many lines each table has at most.
    pub top: Option<usize>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    let top = options.top.unwrap_or(JSON_TOP);
    let query = SummaryQuery { detail: Detail::Survivors, top, on_function: &mut |_| Ok(()) };
    let summary = read::summary(recording, query)?;
    let text = match options.json {
        true => format!("{:#}\n", json::summary(&summary, top)),
        false => text::summary(&summary, options.top),
    };
    Ok(out.write_all(text.as_bytes())?)
}
