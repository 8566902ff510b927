//! The `passdelta` command. docs/architecture.md shows how its parts fit together.

mod artifacts;
mod cli;
mod compilers;
mod model;
mod native;
mod record;
mod recording;
mod rerun;
mod session;
mod support;
mod views;

use std::process::ExitCode;

fn main() -> ExitCode {
    support::scratch::remove_all_on_panic();
    match std::env::args_os().nth(1).is_some_and(|word| word == session::layout::SHIM_FLAG) {
        true => record::shim::main(),
        false => cli::dispatch::main(),
    }
}
