//! The tables of passes, attributes, inlining, constants and lost variables, for any compiler.
//!
//! A [`Collector`] follows one module and ends as a [`Tally`]. Tallies merge in any order, and
//! give [`Table`]s whose rows have a fixed order. Numbers of different units stay apart.

mod attributes;
mod collector;
mod constants;
mod inlining;
mod passes;
mod sums;
mod table;
mod tally;
mod topic;
mod variables;

pub use collector::{Collector, LtoRole};
pub use inlining::{BYTES as INLINED_BYTES, CALLEES as INLINED_CALLEES, TOTALS as CALLEE_TOTALS};
pub use table::{Cell, Layout, Table, write_csv, write_text};
pub use tally::Tally;
pub use topic::Topic;
