//! The library and its engine. Needs only Rust.

// Helpers.
#[path = "../common/mod.rs"]
mod common;
mod toy;

// Tests.
#[cfg(feature = "clap")]
mod cranelift;
mod engine;
mod incremental;
mod pass_manager;
#[cfg(feature = "cli")]
mod recording;
