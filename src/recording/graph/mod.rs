//! The build graph: the commands of a build, and the files that they really read and wrote.
//!
//! `--update`, the check for gaps and every rerun read it. A [`File`] is one version of what was at
//! a path, so the graph stays right where a build renames a file or uses one name twice.

mod commands;
mod content;
mod edges;
#[cfg(test)]
pub mod examples;
mod format;
mod legacy;
mod renumbering;

pub use commands::{
    BuildCommand, BuildGraph, CommandId, CommandKind, File, FileId, Output, OutputId, Role,
};
pub use content::{Content, Stamp};
pub use edges::{Edges, Input};
pub use format::{FORMAT, read, read_part, write};
