//! Runs what the command line asks for.

use std::io;
use std::process::ExitCode;

use anyhow::Result;

use super::flags::{self, Action, View};
use super::{doctor, inputs, main_job, opcodes};
use crate::model::filter_matches;
use crate::support::{interrupt, status};
use crate::views;

pub fn main() -> ExitCode {
    let action = flags::parse();
    let outcome = interrupt::install().and_then(|()| run(action));
    let status = outcome.unwrap_or_else(|error| status::report(&error));
    interrupt::received().map_or(status.into(), |signal| interrupt::die_of(signal))
}

fn run(action: Action) -> Result<u8> {
    match action {
        Action::MainJob(job) => return main_job::run(&job),
        Action::View(input, view) => return run_view(&input, *view),
        Action::Diff { old, new, options } => {
            let ((old, first), (new, second)) = (inputs::open_one(&old)?, inputs::open_one(&new)?);
            let passed = views::diff::print(&old, &new, &options, &mut io::stdout().lock())?;
            views::problems::print(&old)?;
            views::problems::print(&new)?;
            return Ok(if passed { first.max(second) } else { status::GATE_FAILED });
        }
        Action::ManPages(folder) => flags::write_man_pages(&folder)?,
        Action::Doctor => doctor::print(&mut io::stdout().lock())?,
        Action::Completions(script) => io::Write::write_all(&mut io::stdout(), &script)?,
    }
    Ok(status::SUCCESS)
}

fn run_view(input: &inputs::Request, mut view: View) -> Result<u8> {
    if let View::Export(options) = &view {
        views::export::check(options)?;
    }
    let (recording, status) = inputs::open_one(input)?;
    if matches!(view, View::Explain(_) | View::Counters(_)) {
        recording.require_modules()?;
    }
    match &mut view {
        View::Counters(options) => {
            options.filter = filter_matches::resolve(&recording, &options.filter)?
        }
        View::Export(options) => {
            options.rows.filter = filter_matches::resolve(&recording, &options.rows.filter)?
        }
        _ => {}
    }
    let out = &mut io::stdout().lock();
    let printed = match &view {
        View::Summary(options) => views::summary::print(&recording, options, out),
        View::Size(options) => views::size::print(&recording, options, out),
        View::Why(options) => views::why::print(&recording, options, out),
        View::Time(options) => views::time::print(&recording, options, out),
        View::Try(options) => views::try_change::print(&recording, options, out),
        View::Advise(options) => views::advise::print(&recording, options, out),
        View::Show(options) => views::show::print(&recording, options, out),
        View::Explain(options) => views::explain::print(&recording, options, out),
        View::Counters(options) => views::counters::print(&recording, options, out),
        View::Export(options) => opcodes::check(&options.rows.opcodes, Some(&recording))
            .and_then(|()| views::export::write(&recording, options)),
    };
    views::problems::print(&recording)?;
    printed.map(|()| status)
}
