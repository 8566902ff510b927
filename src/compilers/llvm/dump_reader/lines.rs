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
        for end in line_feeds(chunk) {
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

/// The offsets of the line feeds in `text`. IR has one every 40 bytes or so, and then starting a
/// search for each costs more than comparing all bytes at once.
fn line_feeds(text: &[u8]) -> impl Iterator<Item = usize> {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (mut next_block, mut found) = (0, 0_u64);
    std::iter::from_fn(move || {
        while found == 0 {
            let block = blocks.get(next_block).or((next_block == blocks.len()).then_some(&last))?;
            let flags = block.map(|byte| u8::from(byte == b'\n'));
            // The product gathers the lowest bit of each byte in its top byte.
            let bits = |&flags| u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            found = flags.as_chunks().0.iter().rfold(0, |found, flags| found << 8 | bits(flags));
            next_block += 1;
        }
        let at = 64 * (next_block - 1) + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(at)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_feed_is_found_at_any_length() {
        let text = b"\na\n\n\x0b\x8a line of eleven\n".repeat(12);
        for text in (0..text.len()).map(|length| &text[..length]) {
            assert!(super::line_feeds(text).eq(memchr::memchr_iter(b'\n', text)));
        }
    }
}
