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
mod late_inputs;
mod limits;
mod parser;
mod raw;
mod reader;
mod text;
mod writer;

pub use error::TraceError;
pub use late_inputs::gather_late_inputs;
pub use limits::{FORMAT_VERSION, MAX_COUNT, MAX_TRACE_BYTES};
pub use raw::{hash_of_sizes, runs_only, split_header};
pub use reader::TraceReader;
pub use text::{bytes_as_text, unescape};
pub use writer::{TraceWriter, trace_file_name, write_header, write_interruption};
