//! Messages, output files, temporary folders, exit statuses and names. Nothing here knows a build.

pub mod clock;
pub mod demangle;
pub mod figures;
pub mod interrupt;
pub mod library_paths;
pub mod line_diff;
mod llvm_demangler;
pub mod message;
pub mod mutex;
pub mod name_parts;
pub mod output;
pub mod parallel;
pub mod programs;
pub mod real_paths;
pub mod scratch;
pub mod shorten;
pub mod status;
pub mod stored_path;
pub mod suggest;
pub mod symbols;
