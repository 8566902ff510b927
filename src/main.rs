//! The `passdelta` command. docs/architecture.md shows how its parts fit together.

mod cli;
mod demangle;
mod doctor;
mod explain;
mod import;
mod input;
mod interrupt;
mod main_job;
mod message;
mod opcodes;
mod output;
mod record;
mod recording;
mod report;
mod scratch;
mod shim;
mod status;
mod suggest;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use cli::{Action, View};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == record::SHIM_FLAG) {
        return shim::main();
    }
    let action = cli::parse();
    let outcome = interrupt::install().and_then(|()| run(action));
    ExitCode::from(outcome.unwrap_or_else(|error| status::report(&error)))
}

fn run(action: Action) -> Result<u8> {
    match action {
        Action::MainJob(job) => return main_job::run(&job),
        Action::View(input, view) => return run_view(&input, &view),
        Action::Diff { old, new, options } => {
            let (old, new) = (input::open_one(&old)?, input::open_one(&new)?);
            let passed = report::diff::print(&old, &new, &options, &mut io::stdout().lock())?;
            report::flaws::print(&old)?;
            report::flaws::print(&new)?;
            return Ok(if passed { status::SUCCESS } else { status::GATE_FAILED });
        }
        Action::Doctor => doctor::print(&mut io::stdout().lock())?,
        Action::Completions(script) => io::Write::write_all(&mut io::stdout(), &script)?,
    }
    Ok(status::SUCCESS)
}

fn run_view(input: &input::Request, view: &View) -> Result<u8> {
    if let View::Export(options) = view {
        report::export::check(options)?;
    }
    let recording = input::open_one(input)?;
    let out = &mut io::stdout().lock();
    let printed = match view {
        View::Summary(options) => report::summary::print(&recording, options, out),
        View::Show(options) => report::show::print(&recording, options, out),
        View::Explain(options) => explain::print(&recording, options, out),
        View::Counters(options) => report::counters::print(&recording, options, out),
        View::Export(options) => report::export::write(&recording, options),
    };
    report::flaws::print(&recording)?;
    printed.map(|()| status::SUCCESS)
}
