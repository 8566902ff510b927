//! Views of a recording, one file or folder for each.

pub mod counters;
pub mod diff;
pub mod export;
mod figures;
pub mod flaws;
mod history;
pub mod lookup;
mod misses;
mod moves;
pub mod rows;
mod shorten;
pub mod show;
pub mod summary;
mod symbols;
mod text_table;
mod verdict;
pub mod verify;
