//! The command with real compilers and build tools. Needs what scripts/setup installs.

// Helpers.
mod case;
#[path = "../common/mod.rs"]
mod common;
mod faulty;
mod small_build;

// Tests.
mod advice;
mod byte_gates;
mod byte_owners;
mod bytes;
mod c_builds;
mod cargo_builds;
mod cases;
mod causes;
mod crashes;
mod debug_bytes;
mod earlier_format;
mod explain;
mod gcc;
mod gcc_faults;
mod guests;
mod investigations;
mod kept_results;
mod llvm_captures;
mod llvm_dump_route;
mod llvm_probe;
mod llvm_tools;
mod memory;
mod mir;
mod odd_text;
mod probe_lines;
mod random_updates;
mod readable;
mod reruns;
mod stack;
mod time;
mod try_and_advise;
mod unbroken_builds;
mod updates;
mod views;
mod whole_recordings;
mod why;
