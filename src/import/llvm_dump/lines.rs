//! Cuts a stream into lines, copying only those that straddle two reads.

use std::io::{self, BufRead};

/// A constant is printed on one line, with up to three characters for each of its bytes.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// Calls `take` with each line and its line feed. A piece without one is the end of the stream or,
/// if it has at least [`MAX_LINE_BYTES`], a part of a longer line. The second argument is true if
/// the line is surely plain, with no escape character and no `@`, which is cheaper to tell here.
pub fn for_each_line<E: From<io::Error>>(
    mut input: impl BufRead,
    mut take: impl FnMut(&[u8], bool) -> Result<(), E>,
) -> Result<(), E> {
    let mut carried = Vec::new();
    loop {
        let chunk = match input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        if chunk.is_empty() {
            return if carried.is_empty() { Ok(()) } else { take(&carried, false) };
        }
        let plain_from = |start| {
            memchr::memchr2(0x1b, b'@', &chunk[start..]).map_or(usize::MAX, |at| start + at)
        };
        let (mut start, mut plain_until) = (0, plain_from(0));
        for end in memchr::memchr_iter(b'\n', chunk) {
            if carried.is_empty() {
                take(&chunk[start..=end], plain_until > end)?;
            } else {
                carried.extend_from_slice(&chunk[..=end]);
                take(&carried, false)?;
                carried.clear();
            }
            start = end + 1;
            if plain_until < start {
                plain_until = plain_from(start);
            }
        }
        carried.extend_from_slice(&chunk[start..]);
        let length = chunk.len();
        input.consume(length);
        if carried.len() >= MAX_LINE_BYTES {
            take(&carried, false)?;
            carried.clear();
        }
    }
}
