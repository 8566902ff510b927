//! What the supervisor, the shims and the probes of one build tell each other. Nothing here depends
//! on a particular compiler.

pub mod client;
pub mod layout;
pub mod protocol;
pub mod settings;
pub mod toolchain;
pub mod variables;
