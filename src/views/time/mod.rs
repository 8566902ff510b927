//! `time`: where the build's CPU time went.

mod inside;
pub mod json;
pub mod lead;
pub mod text;

use std::io::Write;

use anyhow::{Context, Result, ensure};
use passdelta::engine::capture::Capture;
use serde_json::Value;

use crate::model::time::account::TimeAccount;
use crate::recording::Recording;
use crate::rerun;
use crate::rerun::inside::InsideOptions;

const TOP: usize = 8;
const JSON_TOP: usize = 20;

pub struct Options {
    pub json: bool,
    pub top: Option<usize>,
    pub inside: Option<InsideOptions>,
}

pub fn print(recording: &Recording, options: &Options, out: &mut dyn Write) -> Result<()> {
    const ADVICE: &str = "record the build: passdelta --record DIR -- COMMAND";
    ensure!(
        !recording.times().is_empty() || recording.captured(Capture::Times),
        "this input has no times; {ADVICE}"
    );
    let top = options.top.unwrap_or(if options.json { JSON_TOP } else { TOP });
    let account = TimeAccount::read(recording, top)?;
    let measure = |options: &InsideOptions| {
        let build = account.build.as_ref();
        let build =
            build.with_context(|| format!("this input has no compile to run again; {ADVICE}"))?;
        rerun::inside::measure(&build.time, recording.graph()?, options)
    };
    let inside = options.inside.as_ref().map(measure).transpose()?;
    let text = if options.json {
        let mut fields = json::account(&account);
        if let Some(inside) = &inside {
            fields["inside"] = inside::json(inside, top);
        }
        format!("{fields:#}\n")
    } else {
        text::account(&account, inside.as_ref(), top)
    };
    Ok(out.write_all(text.as_bytes())?)
}

/// `None` if the build was not timed.
pub fn for_export(recording: &Recording, top: usize) -> Result<Option<Value>> {
    if recording.times().is_empty() || recording.require_every_change().is_err() {
        return Ok(None);
    }
    Ok(Some(json::account(&TimeAccount::read(recording, top)?)))
}
