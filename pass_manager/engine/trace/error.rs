//! What can be wrong with a trace.

use std::io;

use super::limits::FORMAT_VERSION;

/// Why a trace could not be read to its end. The events before the error are sound.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// A later release wrote it.
    #[error(
        "it has format version {found}, and this passdelta reads up to version {FORMAT_VERSION}; \
         install a newer passdelta"
    )]
    NewerFormat {
        /// The version in the file.
        found: u64,
    },
    /// It is past a stated limit.
    #[error("line {line}: {what} is over the limit of {} MiB", .limit >> 20)]
    OverLimit {
        /// Where the limit was passed.
        line: u64,
        /// What is too large.
        what: &'static str,
        /// The limit in bytes.
        limit: u64,
    },
    /// It is torn or corrupt.
    #[error("line {line}: expected {expected}, found {found}")]
    Damaged {
        /// The first line that could not be used.
        line: u64,
        /// What should have stood there.
        expected: &'static str,
        /// What did.
        found: String,
    },
    /// Reading or decompressing failed.
    #[error("line {line}: {cause}")]
    Unreadable {
        /// The line that was being read.
        line: u64,
        /// The reader's error.
        cause: io::Error,
    },
}
