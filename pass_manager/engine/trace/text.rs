//! How text is spelled in a trace.

use std::fmt::Write as _;
use std::io::{self, Write};

use memchr::memchr;

/// The text of an escaped field.
pub fn unescape(escaped: &[u8]) -> String {
    if memchr(b'\\', escaped).is_none() {
        return bytes_as_text(escaped);
    }
    let mut bytes = Vec::with_capacity(escaped.len());
    let mut rest = escaped.iter();
    while let Some(&byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next() {
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                other => other.copied().unwrap_or(b'\\'),
            },
            _ => byte,
        });
    }
    bytes_as_text(&bytes)
}

/// Spells bytes that are not UTF-8 as `\xNN`, so that different symbols stay different.
pub fn bytes_as_text(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02X}");
        }
    }
    text
}

/// Writes text as the last field of a line, and ends the line.
pub(super) fn end_with_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    let escaped = text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
    writeln!(out, " {escaped}")
}
