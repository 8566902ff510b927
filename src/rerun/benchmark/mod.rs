//! Runs the user's benchmark against builds that exist only in the temporary folder.

pub mod command;
mod instructions;
mod one_core;
mod samples;
pub mod speed;
