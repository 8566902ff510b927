//! What a compiler's own timers say about its front end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

/// How to turn a compiler's timers on, and how to read them.
pub struct Timers {
    /// Takes an empty folder for the compiler's files.
    pub flags: fn(&str) -> Vec<String>,
    pub variables: &'static [(&'static str, &'static str)],
    /// It uses all cores, so a second compile beside it would stretch its timers.
    pub is_threaded: bool,
    pub read: fn(&Report) -> Result<Timings>,
}

/// What a compile with timers has left.
pub struct Report<'a> {
    /// The one that [`Timers::flags`] was given.
    pub folder: &'a Path,
    /// The compile's working folder.
    pub directory: &'a Path,
    pub stderr: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemKind {
    Header,
    Template,
    Function,
    /// A Rust item or macro, in one phase.
    RustItem,
    /// One of GCC's timers. They overlap its phases.
    GccTimer,
}

/// Something that the front end spent time on.
pub struct Item {
    pub kind: ItemKind,
    pub name: String,
    pub phase: Option<&'static str>,
    pub wall: u64,
    /// Where one command reports on several sources: the name of the file with this report.
    pub source: String,
    /// For a header: the files through which it was included, the outermost first.
    pub chain: Vec<String>,
}

impl Item {
    pub fn new(kind: ItemKind, name: String, wall: u64) -> Self {
        Self { kind, name, phase: None, wall, source: String::new(), chain: Vec::new() }
    }
}

/// Times are nanoseconds of wall time, which is all that the timers of most compilers have.
#[derive(Default)]
pub struct Timings {
    /// The phases of the front end. They do not overlap.
    pub phases: BTreeMap<String, u64>,
    pub items: Vec<Item>,
    /// What the compile spent on writing its report, as far as it says.
    pub overhead: u64,
}

/// A stretch of one thread's time.
pub struct Span<T> {
    pub start: u64,
    pub end: u64,
    pub label: T,
}

/// Calls `visit` for each span, with the spans that it lies in, the outermost first, and with the
/// part of its time that is in no span inside it.
pub fn walk_nested<T>(mut spans: Vec<Span<T>>, mut visit: impl FnMut(&Span<T>, &[Span<T>], u64)) {
    spans.sort_by_key(|span| (span.start, Reverse(span.end)));
    let (mut open, mut own_times) = (Vec::<Span<T>>::new(), Vec::<u64>::new());
    for next in spans.into_iter().map(Some).chain([None]) {
        let has_ended =
            |span: &mut Span<T>| next.as_ref().is_none_or(|next| span.end <= next.start);
        while let Some(span) = open.pop_if(has_ended) {
            visit(&span, &open, own_times.pop().unwrap_or(0));
        }
        let Some(mut span) = next else { break };
        if let Some((outer, own_time)) = open.last().zip(own_times.last_mut()) {
            // Rounded times may let a span end just after the one that it is in.
            span.end = span.end.min(outer.end);
            *own_time = own_time.saturating_sub(span.end.saturating_sub(span.start));
        }
        own_times.push(span.end.saturating_sub(span.start));
        open.push(span);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_moment_goes_to_the_innermost_span() {
        let spans = [(2, 4, "c"), (1, 6, "b"), (0, 10, "a"), (6, 11, "d"), (20, 21, "e")];
        let spans = spans.map(|(start, end, label)| Span { start, end, label });
        let mut seen = Vec::new();
        walk_nested(spans.into(), |span, outer, own| {
            let chain: String = outer.iter().map(|outer| outer.label).collect();
            seen.push(format!("{chain}{} {own}", span.label));
        });
        assert_eq!(seen, ["abc 2", "ab 3", "ad 4", "a 1", "e 1"]);
    }
}
