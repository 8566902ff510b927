//! The HTML report. All its figures are computed here or in the model, and its script only filters
//! and draws them. script/data.d.ts describes the data.

mod bytes;
mod findings;
pub mod glossary;
pub mod page;
mod report;
mod texts;
mod units;

pub use report::write;
