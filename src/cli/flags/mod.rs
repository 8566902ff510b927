//! The command line. Nothing outside this folder knows clap.

mod action;
mod syntax;
mod typos;

pub use action::{Action, View, parse, write_man_pages};
