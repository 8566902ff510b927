//! Runs a build and collects a trace from every compiler in it.
//!
//! The interposer sends each start of a compiler to the shim. The shim asks this process, the
//! supervisor, how to observe that compiler, and then runs it. Probes write traces into the
//! session's folder, and the collector compresses the finished ones into the recording. The
//! interposer also logs the files that each process uses, from which the build graph is made.

mod archive_history;
pub mod bare_session;
mod collector;
mod command_files;
mod copies;
mod file_log;
mod freshness;
mod gaps;
mod launch;
mod link;
mod live_file;
mod lost_variables;
pub mod merge;
mod other_programs;
mod out_of_reach;
pub mod process_tree;
mod products;
pub mod progress;
mod regions;
mod run_graph;
mod samples;
mod server;
pub mod shim;
mod sources_in_turn;
pub mod supervisor;
mod timed;
mod timing;
mod unlinked;
mod untraced;
