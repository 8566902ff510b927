//! One file or folder for each subcommand. They format what the model has computed.

pub mod advise;
mod availability;
mod byte_rows;
mod byte_tables;
pub mod counters;
pub mod diff;
mod each_pass;
pub mod explain;
mod explain_by_compiler;
pub mod export;
mod inlined_bytes;
mod lazy_json;
mod phrases;
pub mod problems;
mod retained;
pub mod rows;
pub mod show;
mod show_symbol;
pub mod size;
pub mod summary;
mod text_table;
pub mod time;
pub mod try_change;
mod unfollowed;
pub mod verdict;
pub mod verify;
pub mod why;
