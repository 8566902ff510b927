//! Runs recorded commands again: one to explain a change, or a whole build to try one.
//!
//! A [`plan`] picks commands from the build graph, [`rebuild`] decides which of them a change
//! affects, and the [`runner`] starts each one so that it cannot write to the user's files.

pub mod ablation;
pub mod advice;
pub mod benchmark;
pub mod cargo_run;
pub mod changed_files;
pub mod confirm;
pub mod consent;
pub mod dumps;
pub mod edits;
pub mod excerpt;
pub mod experiment;
mod given_settings;
pub mod inside;
pub mod plan;
pub mod rebuild;
pub mod relink;
pub mod remarks;
pub mod runner;
mod schedule;
pub mod settings;
pub mod sizes;
mod survey;
pub mod task;
