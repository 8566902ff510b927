//! What passdelta says on standard error, and helpers for wording it.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

/// One write for each message, so that a build's own output cannot land inside it.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("passdelta: {text}\n").as_bytes());
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Text from a compiler or a recording, made safe for one line of a terminal and cut in its middle.
pub fn printable(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars && !text.contains(char::is_control) {
        return text.into();
    }
    let mut chars = Vec::new();
    for c in text.chars() {
        match c.is_control() {
            true => chars.extend(c.escape_default()),
            false => chars.push(c),
        }
    }
    if chars.len() > max_chars {
        let kept = max_chars.saturating_sub(1);
        chars.splice(kept - kept / 3..chars.len() - kept / 3, ['…']);
    }
    chars.into_iter().collect()
}

/// Nanoseconds in the unit that suits them.
pub fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        time if time >= 1e9 => format!("{:.1} s", time / 1e9),
        time if time >= 1e6 => format!("{:.1} ms", time / 1e6),
        time => format!("{:.1} µs", time / 1e3),
    }
}

/// A command line that a shell would read back as these words.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+.,/:@%".contains(c);
    let quote = |word: &'a str| match !word.is_empty() && word.chars().all(plain) {
        true => word.into(),
        false => shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default(),
    };
    words.into_iter().map(quote).collect::<Vec<Cow<str>>>().join(" ")
}

/// `a, b or c`.
pub fn alternatives(items: &[&str]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => items.concat(),
    }
}
