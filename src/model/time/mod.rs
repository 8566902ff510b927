//! Where a build's CPU time went.

pub mod account;
pub mod build;
pub mod comparison;
pub mod critical_path;
pub mod rankings;
pub mod runs;
pub mod subtotals;
