//! Work on a trace's text that needs no events, and so need not parse every line.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, Read};

use super::limits::MAX_LINE_BYTES;
use super::text::unescape;
use crate::engine::module_info::ModuleInfo;

/// Reads the facts of a trace that this release has just written, and the line after them. `None`
/// if it stops within its header.
pub fn split_header(trace: &mut impl BufRead) -> io::Result<Option<(ModuleInfo, Vec<u8>)>> {
    let mut info = ModuleInfo::default();
    trace.skip_until(b'\n')?;
    let mut line = Vec::new();
    while trace.read_until(b'\n', &mut line)? > 0
        && let Some(fact) = line.strip_prefix(b"h ").and_then(|rest| rest.strip_suffix(b"\n"))
    {
        let text = unescape(fact);
        let (key, text) = text.split_once(' ').unwrap_or((&text, ""));
        info = info.with(key, text);
        line.clear();
    }
    Ok(line.ends_with(b"\n").then_some((info, line)))
}

/// A hash of a trace's symbols and their sizes, which unlike its times are the same in every run.
/// It covers what can be read: a replay reports the rest.
pub fn hash_of_sizes(mut trace: impl BufRead) -> u64 {
    let (mut hasher, mut line) = (DefaultHasher::new(), Vec::new());
    while let Ok(1..MAX_LINE_BYTES) =
        trace.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)
    {
        if matches!(line[0], b'F' | b's' | b'd') {
            hasher.write(line.trim_ascii_end());
        }
        line.clear();
    }
    hasher.finish()
}

/// Whether a trace defines no other passes than these.
pub fn runs_only(trace: impl BufRead, passes: &[String]) -> bool {
    let mut lines = trace.split(b'\n').map_while(Result::ok);
    let is_listed = |name: &[u8]| passes.iter().any(|pass| pass.as_bytes() == name);
    lines.all(|line| line.strip_prefix(b"P ").is_none_or(is_listed))
}
