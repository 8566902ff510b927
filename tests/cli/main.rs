//! The command, on saved and hand-written input and on rustc. Needs only Rust.

// Helpers.
#[path = "../common/mod.rs"]
mod common;
mod swift_output;
mod traces;

// Tests.
mod blame;
mod counters;
mod diff;
mod export;
mod llvm_logs;
mod mir_input;
mod names;
mod recordings;
mod rows;
mod rustc_dump_route;
mod show;
mod summary;
mod swift;
mod swift_compat;
mod swift_input;
mod swift_shim;
mod usage;
