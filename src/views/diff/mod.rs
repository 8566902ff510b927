//! `diff`: compares two recordings.

mod account;
mod json;
mod memory;
mod page_data;
mod prose;

use std::io::{ErrorKind, Write};

use std::path::PathBuf;

use anyhow::Result;
use prose::Prose;

use crate::model::bytes::comparison::ByteComparison;
use crate::model::causes::Causes;
use crate::model::causes::inputs::InputChanges;
use crate::model::comparison::{Comparison, Side};
use crate::model::gate::{Gate, Gates, Limit};
use crate::recording::Recording;
use crate::rerun::confirm::{self, ConfirmOptions, Confirmation};
use crate::support::output::{OutputFile, OverwritePolicy};
use crate::support::{message, parallel};
use crate::views::export::html::page;

/// How many lines each table has by default. JSON lists everything.
const TOP: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

pub struct Options {
    /// What the user called the old and the new recording. Only the page needs that.
    pub inputs: [PathBuf; 2],
    pub format: Format,
    /// A page to write as well.
    pub html: Option<PathBuf>,
    /// The growth in final instructions, in percent, above which the gate fails.
    pub fail_on_growth: Option<f64>,
    pub fail_on_byte_growth: Option<Limit>,
    pub fail_on_ram_growth: Option<Limit>,
    /// For any one frame.
    pub fail_on_stack_growth: Option<Limit>,
    pub fail_on_change: bool,
    /// With it, the largest causes are checked by compiling again.
    pub confirm: Option<ConfirmOptions>,
    /// How many lines each table has at most.
    pub top: Option<usize>,
}

/// Returns whether every gate was passed.
pub fn print(
    old: &Recording,
    new: &Recording,
    options: &Options,
    out: &mut dyn Write,
) -> Result<bool> {
    let page = options.html.as_deref().map(OutputFile::check).transpose()?;
    let read_sides = || anyhow::Ok((Side::read(old)?, Side::read(new)?));
    let (sides, inputs) = parallel::both(read_sides, || InputChanges::find(old, new));
    let (sides, inputs) = (sides?, inputs?);
    let programs = sides.0.summary.programs.as_ref().zip(sides.1.summary.programs.as_ref());
    let causes = programs
        .map(|(old, new)| Causes::find([old, new], &inputs, ByteComparison::key_for(old, new)));
    let mut causes = causes.transpose()?;
    let confirmation = options.confirm.map(|confirm| match &mut causes {
        Some(causes) => confirm::run([old, new], causes, &inputs, confirm),
        None => Confirmation {
            obstacle: Some("a recording has no bytes".to_owned()),
            ..Confirmation::default()
        },
    });
    let confirmation = confirmation.as_ref();
    if let Some(obstacle) = confirmation.and_then(|confirmation| confirmation.obstacle.as_ref()) {
        message::warn(format_args!("the causes are not confirmed: {obstacle}"));
    }
    let comparison = Comparison::new(&sides.0, &sides.1, inputs, causes);
    let gates = Gates {
        on_instructions: options
            .fail_on_growth
            .map(|limit| Gate::on_instructions(&comparison, limit)),
        on_bytes: options
            .fail_on_byte_growth
            .map(|limit| Gate::on_bytes(&comparison, [old, new], limit)),
        on_ram: options
            .fail_on_ram_growth
            .map(|limit| Gate::on_ram(&comparison, [old, new], limit)),
        on_stack: options
            .fail_on_stack_growth
            .map(|limit| Gate::on_stack(&comparison, [old, new], limit)),
        on_change: options.fail_on_change.then(|| Gate::on_change(&comparison, [old, new])),
    };
    if let Some(file) = page {
        let data = page_data::comparison(&comparison, &gates, confirmation, &options.inputs)?;
        file.write(OverwritePolicy::Replace, |out| Ok(page::write(&data, page::COMPARISON, out)?))?;
    }
    let written = match options.format {
        Format::Json => {
            let top = options.top.unwrap_or(usize::MAX);
            json::comparison(&comparison, &gates, confirmation, top).write(out)
        }
        format => {
            let prose =
                Prose { is_markdown: format == Format::Markdown, top: options.top.unwrap_or(TOP) };
            out.write_all(prose.comparison(&comparison, &gates, confirmation).as_bytes())
        }
    };
    match written {
        // A closed pipe ends quietly, but must not turn a failed gate into a success.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(gates.are_passed()),
    }
}
