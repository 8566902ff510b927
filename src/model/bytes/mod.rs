//! The bytes that ship, joined to the functions that were recorded.

pub mod comparison;
mod crates;
pub mod debug_rows;
pub mod join;
mod owners;
pub mod program;
pub mod rows;
mod same_names;
mod unrecorded;
