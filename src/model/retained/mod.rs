//! Why each piece of a program is there, and what would go with it.

mod adjacency;
pub mod answer;
pub mod chain;
mod dominators;
pub mod graph;
pub mod places;
pub mod target;
pub mod tree;
