//! The bytes that ship, joined to the functions that were recorded.

pub mod comparison;
pub mod crates;
mod debug_reading;
pub mod debug_rows;
pub mod inlined;
pub mod join;
pub mod only;
pub mod own_code;
pub mod owners;
pub mod program;
pub mod rows;
mod same_names;
pub mod source_rows;
pub mod sources;
mod unrecorded;
