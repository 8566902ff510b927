//! Where a build's CPU time went.

pub mod build;
pub mod rankings;
