//! The trace format: one module's events as lines of text.
//!
//! The first line is `passdelta-trace VERSION`. Every other line is a tag and its fields, with one
//! space before each field and a line feed at the end. Text runs to the end of its line, with `\\`,
//! `\n` and `\r` as the only escapes. Ids count from 0 in order of definition. A `FUNCTION?` is a
//! function's id plus one, or 0 for none.
//!
//! | Line | Meaning |
//! |---|---|
//! | `h KEY TEXT` | A fact about the module. All of these come first |
//! | `F TEXT`, `P TEXT`, `O TEXT`, `T TEXT` | The next function, pass, opcode, other text |
//! | `N FUNCTION TEXT` | A readable name |
//! | `s FUNCTION BLOCKS INSTRUCTIONS (OPCODE COUNT)*` | A snapshot |
//! | `d FUNCTION` | A deletion |
//! | `c NAME FUNCTION? KEYS KEY{KEYS} VALUE*` | A counter |
//! | `g STAGE` | The stage of the passes that follow |
//! | `u FUNCTION?` | The function that they run on |
//! | `n NUMBER` | The number of the next pass, if it is not the last one's plus one |
//! | `m BYTES` | Resident memory after the next pass |
//! | `p PASS [NANOSECONDS]` | A pass finished. The `s`, `d` and `c` lines since the last are its own |
//! | `i PASS [NANOSECONDS]` | The compiler stopped inside this pass. Last line |
//! | `e` | The pipeline finished. Last line |

mod error;
mod fields;
mod parser;
mod reader;
mod text;
mod writer;

pub use error::TraceError;
pub use reader::TraceReader;
pub use text::{bytes_as_text, unescape};
pub use writer::{TraceWriter, trace_file_name, write_header};

/// The first word of every trace.
pub const MAGIC: &str = "passdelta-trace";
/// The newest format, which is the one written.
pub const FORMAT_VERSION: u64 = 1;

/// The longest line that is read.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// The longest trace that is read, after decompression.
pub const MAX_TRACE_BYTES: u64 = 2 << 30;
/// The most memory that a trace's names, functions and unfinished pass may take.
pub const MAX_HELD_BYTES: u64 = 512 << 20;
/// The largest count of one function. Sums of these cannot overflow below [`MAX_HELD_BYTES`].
pub const MAX_COUNT: u64 = u32::MAX as u64;
