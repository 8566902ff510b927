//! How textual IR spells the names of values and blocks.

use std::borrow::Cow;

use memchr::memchr;

use super::names::{Names, Symbol};

/// Whether a line is `NAME:`, with nothing but a comment after it.
pub fn is_label(line: &[u8]) -> bool {
    let length = identifier_length(line);
    let Some(mut rest) = line[length..].strip_prefix(b":") else { return false };
    // The comment stands far to the right.
    while let Some(after) = rest.strip_prefix(&[b' '; 8]) {
        rest = after;
    }
    length > 0 && matches!(rest.trim_ascii_start(), [] | [b';', ..])
}

/// The length of the name that `text` starts with, quotes included.
pub fn identifier_length(text: &[u8]) -> usize {
    const IS_PLAIN: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    match text {
        [b'"', rest @ ..] => memchr(b'"', rest).map_or(text.len(), |end| end + 2),
        _ => text.iter().position(|&byte| !IS_PLAIN[usize::from(byte)]).unwrap_or(text.len()),
    }
}

/// The name that `text` starts with, and whether it was quoted. Escapes are `\\` and `\XX`.
pub fn identifier(text: &[u8]) -> (Cow<'_, [u8]>, bool) {
    let spelled = &text[..identifier_length(text)];
    let [b'"', quoted @ .., b'"'] = spelled else { return (spelled.into(), false) };
    if memchr(b'\\', quoted).is_none() {
        return (quoted.into(), true);
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut name, mut rest) = (Vec::new(), quoted);
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return (name.into(), true),
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..]
                if let (Some(high), Some(low)) = (digit(high), digit(low)) =>
            {
                ((high * 16 + low) as u8, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        name.push(byte);
    }
}

pub fn global(text: &[u8], symbols: &mut Names) -> Symbol {
    match identifier(text) {
        (slot, false) if slot.first().is_some_and(u8::is_ascii_digit) => {
            symbols.symbol(&[b"(unnamed ", &*slot, b")"].concat())
        }
        (name, _) => symbols.symbol(&name),
    }
}
