//! Events, traces, the tracker and rows: what the library and the `passdelta` command share.
//!
//! This module is public only so that the command can use it. It may change in any release.

pub mod capture;
pub mod counter_kind;
pub mod emitter;
pub mod event;
pub mod flow;
pub mod module_info;
pub mod names;
pub mod rows;
pub mod stack;
pub mod tables;
pub mod trace;
pub mod tracker;
