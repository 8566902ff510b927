//! The search behind `advise --for time`.
//!
//! It lists [`changes`], times each against the unchanged build in several rounds until a
//! [`stopwatch`] says that the difference is clear, and then times the best ones together.

pub mod changes;
pub mod search;
pub mod stopwatch;
