//! What a program takes besides its bytes: memory regions, RAM, stack, and room on disk.

pub mod comparison;
pub mod regions;
pub mod stack;
