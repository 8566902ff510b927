//! Reads programs, libraries and objects, and says who owns each of their bytes.
//!
//! Every byte of an allocated section is claimed at most once: by a symbol, or by a share that
//! names its purpose and its owner. What nothing claims is unattributed. So every way of grouping
//! the bytes adds up to the size of the file's sections.

mod checksums;
pub mod contents;
pub mod coverage;
mod data_in_code;
mod debug_addresses;
pub mod debug_calls;
mod debug_data;
pub mod debug_files;
pub mod debug_frames;
pub mod debug_info;
mod debug_sections;
pub mod debug_sources;
pub mod debug_variables;
pub mod dwarf;
pub mod exports;
pub mod file;
pub mod file_parts;
mod frames;
mod image;
mod inputs;
mod ledger;
mod link_map;
pub mod linker_script;
mod lto;
pub mod measure;
mod merged;
mod namesakes;
mod part;
pub mod references;
pub mod regions;
mod relaxation;
mod section_names;
mod split_dwarf;
mod tables;
mod wasm;
mod wasm_memory;
