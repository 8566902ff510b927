//! Runs recorded compiles again: one to explain a change, or a whole build to try one.

pub mod advice;
pub mod candidates;
pub mod compile;
pub mod consent;
pub mod edits;
pub mod excerpt;
pub mod experiment;
pub mod plan;
pub mod replay;
mod search;
pub mod sizes;
mod survey;
