//! The slow tests: large sources, older compilers, installing, a browser and a spreadsheet. Needs
//! what `scripts/setup --wide` installs.

// Helpers.
#[path = "../common/mod.rs"]
mod common;

// Tests.
mod advice;
mod bytes;
mod export;
mod gcc;
mod headerless;
mod install;
mod llvm_captures;
mod llvm_dump_route;
mod llvm_probe;
mod mir;
mod page;
mod page_figures;
mod read_back;
mod real_builds;
mod sanitizers;
mod stack;
mod verify;
