//! The search behind `advise`.
//!
//! The [`adviser`] pulls the levers in turn, the largest first: settings, cold code, and then
//! inlining and loops. Each change is judged by a build in the [`lab`], on top of those before it.

pub mod adviser;
mod build_tool;
pub mod candidates;
mod cold_code;
mod edit_rounds;
mod edit_search;
pub mod faster;
mod features;
pub mod findings;
mod goal;
pub mod lab;
pub mod options;
mod own_files;
mod progress;
mod promise;
mod setting_search;
mod warnings;
