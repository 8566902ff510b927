//! What build.rs has put into this executable.

pub const INTERPOSER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interposer.so"));
pub const OVERLAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/overlay.so"));
pub const CARGO_WATCHER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cargo_watch.so"));

/// The LLVM probe that needs no headers. Empty on a platform whose layouts it does not know.
pub const HEADERLESS_PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/headerless.so"));

/// The path within `src`, and the text, of each file of each probe.
pub const PROBE_SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/probe_sources.rs"));
