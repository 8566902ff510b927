//! Runs a build and collects a trace from every compiler in it.
//!
//! The interposer sends each start of a compiler to the shim. The shim asks this process, the
//! supervisor, how to observe that compiler, and then becomes it. Probes write drafts into the
//! session's folder, and the collector seals them into a recording.

mod cache;
mod collector;
pub mod gcc;
pub mod headers;
mod host_crates;
mod launch;
mod live_file;
pub mod llvm;
pub mod llvm_options;
mod probe_build;
mod process_tree;
pub mod programs;
mod progress;
mod server;
pub mod session;
pub mod settings;
mod signature;
pub mod source;
mod supervisor;
pub mod tool;
pub mod toolchain;

pub use cache::{Cache, key as cache_key};
pub use signature::{Signer, content_hash};
pub use supervisor::{Build, Recorded, record};

/// The first argument that makes this executable the shim. The interposer has the same. It is not
/// `argv[0]`, which valgrind and emulators replace.
pub const SHIM_FLAG: &str = "--passdelta-shim";
