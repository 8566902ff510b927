//! Runs a recorded compile again.

pub mod compile;
pub mod consent;
pub mod excerpt;
