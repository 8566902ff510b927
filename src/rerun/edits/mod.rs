//! Attributes and pragmas, as changes to the user's C, C++ and Rust, and changes to a Cargo.toml.
//!
//! The compiler's debug info says on which line something is, and tree-sitter says what is there.

mod c_family;
mod cold_runs;
pub mod edit;
pub mod macros;
pub mod manifest;
mod rust;
pub mod sources;
mod syntax;
