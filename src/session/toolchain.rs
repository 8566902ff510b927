//! What a compiler is, and how it can be observed.

use std::ffi::OsString;

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// How a probe gets into its compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attach {
    /// The interposer loads it, and the command line stays as it is.
    Interposer,
    /// The compiler's own flag for plugins loads it.
    Flag,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub library: OsString,
    pub attach: Attach,
    /// What the probe's trial found out about the compiler, as environment variables for the probe.
    pub findings: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolchain {
    /// Such as `clang 22.1.8` or `rustc 1.95.0 (LLVM 22.1.2)`.
    pub description: String,
    /// The major version of the part of the compiler that the probe is built for.
    pub major: u32,
    /// The probe, or one line that says why there is none and what to install.
    pub probe: Result<Probe, String>,
    /// A message for the user, if the probe is not the one that was wanted.
    pub note: Option<String>,
}
