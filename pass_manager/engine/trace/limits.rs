//! What a reader accepts: the format's name and version, and the limits of size.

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
/// The largest count of one function. Sums of these cannot overflow below `MAX_HELD_BYTES`.
pub const MAX_COUNT: u64 = u32::MAX as u64;
