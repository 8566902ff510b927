//! What a recording says about functions, passes, bytes and time. Every view reads this.

pub mod bytes;
pub mod callee;
pub mod causes;
pub mod change;
pub mod comparison;
pub mod contribution;
pub mod curve;
pub mod filter_matches;
pub mod function;
pub mod gate;
pub mod generics;
pub mod growth;
pub mod history;
pub mod interruption;
pub mod lookup;
pub mod lto;
pub mod memory;
pub mod module;
mod module_reader;
pub mod read;
pub mod retained;
pub mod run_details;
mod scaffolding;
pub mod summary;
pub mod time;
pub mod top;
pub mod totals;
