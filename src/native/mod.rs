//! The C and C++ that passdelta puts into other processes: the interposer, what all probes share,
//! and the cache that they are built into and loaded from.

pub mod cache;
pub mod confinement;
mod embedded;
pub mod overlay_folder;
pub mod probe_build;
