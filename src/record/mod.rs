//! Runs a build and collects a trace from every compiler in it.
//!
//! The interposer sends each start of a compiler to the shim. The shim asks this process, the
//! supervisor, how to observe that compiler, and then runs it. Probes write traces into the
//! session's folder, and the collector compresses the finished ones into the recording.

pub mod bare_session;
mod build_time_jobs;
mod collector;
mod currency;
mod gaps;
mod launch;
mod link;
mod live_file;
mod lost_variables;
pub mod merge;
pub mod process_tree;
mod products;
pub mod progress;
mod samples;
mod server;
pub mod shim;
mod steps;
pub mod supervisor;
mod timed;
mod timing;
