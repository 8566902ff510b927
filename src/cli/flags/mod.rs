//! The command line. Nothing outside this folder knows clap.

mod action;
mod syntax;

pub use action::{Action, View, parse};
