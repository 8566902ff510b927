//! The lines with which LLVM announces a pass or a dump.
//!
//! | Line | Printed by |
//! |---|---|
//! | `*** IR Dump At Start ***` | `-print-changed` |
//! | `*** IR Dump Before PASS on UNIT ***` | `-print-before`, `-print-before-changed` |
//! | `*** IR Dump After PASS on UNIT ***` | `-print-after`, `-print-changed` |
//! | The same, with `(invalidated)` after the unit | `-print-after` |
//! | The same, with `omitted because no change` or `filtered out` | `-print-changed` |
//! | `*** IR Pass PASS on UNIT ignored ***`, `*** IR Pass PASS invalidated ***` | `-print-changed` |
//! | `*** IR Deleted After PASS on UNIT ***` | `-print-changed` with a function filter |
//! | `*** IR Dump After TITLE (FLAG) ***` | The legacy pass manager, and so the back end |
//! | ` Running pass NUMBER PASS on UNIT` | `-print-pass-numbers` |
//! | `Running pass: PASS on UNIT` | `-debug-pass-manager` |

use memchr::{memchr, memmem, memrchr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The module follows, as it is before the first pass.
    Start,
    /// A pass begins.
    Running,
    /// The unit follows, as it is before a pass.
    Before,
    /// The unit follows, as a pass left it.
    After,
    /// A pass destroyed its unit, and the module follows.
    AfterInvalidated,
    /// A pass destroyed its unit, and nothing follows.
    Invalidated,
    /// A pass deleted every function that the log shows.
    Deleted,
    Unchanged,
    /// A pass ran, and may have changed its unit.
    NotShown,
}

impl Kind {
    pub fn has_dump(self) -> bool {
        matches!(self, Self::Start | Self::Before | Self::After | Self::AfterInvalidated)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    /// The banner is written as a comment, which `-print-changed` never does.
    Commented,
    Legacy,
}

#[derive(Clone, Copy)]
pub struct Banner<'a> {
    pub kind: Kind,
    pub dialect: Dialect,
    pub pass: &'a [u8],
    /// Empty if the line names none.
    pub unit: &'a [u8],
}

const OPENING: &[u8] = b"*** IR ";
const CLOSING: &[u8] = b" ***";
/// How the legacy pass manager writes a loop. It stands in for a loop whose name is not given.
const SOME_LOOP: &[u8] = b"Loop at depth ";

impl<'a> Banner<'a> {
    /// Returns the banner, and the rest of its line, where the legacy pass manager may start its
    /// dump.
    pub fn parse(line: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (dialect, line) = match line {
            [b'*', ..] => (Dialect::Plain, line),
            [b';', b' ', b'*', ..] => (Dialect::Commented, &line[2..]),
            [b'#', b' ', b'*', ..] => (Dialect::Legacy, &line[2..]),
            [b' ', b'R', ..] => {
                let numbered = line.strip_prefix(b" Running pass ")?;
                return Some((Self::running(&numbered[memchr(b' ', numbered)? + 1..])?, &[]));
            }
            _ => return None,
        };
        let line = line.strip_prefix(OPENING)?;
        let (text, rest) = match line.strip_suffix(CLOSING) {
            Some(text) => (text, &[][..]),
            None => {
                memmem::find(line, CLOSING).map(|at| (&line[..at], &line[at + CLOSING.len()..]))?
            }
        };
        let (kind, subject) = kind_of(text)?;
        if let Some((pass, unit)) = pass_and_unit(subject) {
            return Some((Self { kind, dialect, pass, unit }, rest));
        }
        if matches!(kind, Kind::Start | Kind::Invalidated) {
            return Some((Self { kind, dialect, pass: subject, unit: &[] }, rest));
        }
        // These notes come with `-print-module-scope`.
        let function = rest.strip_prefix(b" (function: ").and_then(|text| text.strip_suffix(b")"));
        let (unit, rest) = match function {
            Some(function) => (function, &[][..]),
            None if rest.starts_with(b" (loop: ") => (SOME_LOOP, &[][..]),
            None => (&[][..], rest.strip_prefix(b":").unwrap_or(rest)),
        };
        Some((Self { kind, dialect: Dialect::Legacy, pass: flag_or_title(subject), unit }, rest))
    }

    fn running(subject: &'a [u8]) -> Option<Self> {
        let (pass, unit) = pass_and_unit(subject)?;
        Some(Self { kind: Kind::Running, dialect: Dialect::Plain, pass, unit })
    }

    /// `Some` for any line of `-debug-pass-manager`, with a banner if it starts a pass.
    pub fn parse_debug_line(line: &'a [u8]) -> Option<Option<Self>> {
        let line = line.trim_ascii_start();
        let Some(subject) = line.strip_prefix(b"Running pass: ") else {
            let others: [&[u8]; 4] = [
                b"Running analysis: ",
                b"Invalidating analysis: ",
                b"Clearing all analysis results for: ",
                b"Skipping pass",
            ];
            return others.iter().any(|start| line.starts_with(start)).then_some(None);
        };
        let sizes: [&[u8]; 4] = [b" instructions)", b" instruction)", b" nodes)", b" node)"];
        let sized = sizes.iter().find_map(|size| subject.strip_suffix(*size));
        let bare = sized.and_then(|text| Some(&text[..memrchr(b' ', text)?]));
        Some(Self::running(bare.unwrap_or(subject)))
    }

    /// Whether the unit is spelled as a loop, and its function if that is given too.
    pub fn as_loop(&self) -> Option<Option<&'a [u8]>> {
        const IN_FUNCTION: &[u8] = b" in function ";
        if self.unit.starts_with(b"loop %") {
            let at = memmem::find(self.unit, IN_FUNCTION);
            return Some(at.map(|at| &self.unit[at + IN_FUNCTION.len()..]));
        }
        let starts: [&[u8]; 3] = [SOME_LOOP, b"Parallel Loop at depth ", b"<unnamed loop>"];
        starts.iter().any(|start| self.unit.starts_with(start)).then_some(None)
    }
}

/// Whether a banner ends this line, but does not start it.
pub fn is_displaced(line: &[u8]) -> bool {
    line.ends_with(CLOSING)
        && memmem::find(line, OPENING).is_some_and(|at| Banner::parse(&line[at..]).is_some())
}

fn kind_of(text: &[u8]) -> Option<(Kind, &[u8])> {
    let ending = |subject, endings: &[(&[u8], Kind)]| {
        endings.iter().find_map(|&(end, kind)| Some((kind, <[u8]>::strip_suffix(subject, end)?)))
    };
    if let Some(subject) = text.strip_prefix(b"Dump After ") {
        let endings: [(&[u8], _); 3] = [
            (b" omitted because no change", Kind::Unchanged),
            (b" filtered out", Kind::NotShown),
            (b" (invalidated)", Kind::AfterInvalidated),
        ];
        ending(subject, &endings).or(Some((Kind::After, subject)))
    } else if let Some(subject) = text.strip_prefix(b"Dump Before ") {
        Some((Kind::Before, subject))
    } else if let Some(subject) = text.strip_prefix(b"Pass ") {
        ending(subject, &[(b" ignored", Kind::NotShown), (b" invalidated", Kind::Invalidated)])
    } else if let Some(subject) = text.strip_prefix(b"Deleted After ") {
        Some((Kind::Deleted, subject))
    } else {
        text.starts_with(b"Dump At Start").then_some((Kind::Start, &[]))
    }
}

/// Splits `PASS on UNIT`. A pass is named by its C++ class, which has spaces only within brackets.
fn pass_and_unit(subject: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut depth = 0i32;
    let end = subject.iter().position(|byte| {
        match byte {
            b'<' | b'(' => depth += 1,
            b'>' | b')' => depth -= 1,
            _ => {}
        }
        *byte == b' ' && depth == 0
    })?;
    Some((&subject[..end], subject[end..].strip_prefix(b" on ")?))
}

/// The name of a legacy pass, whose banner has `TITLE (FLAG)` since LLVM 13, and `TITLE` before.
fn flag_or_title(subject: &[u8]) -> &[u8] {
    let flag = subject.strip_suffix(b")").and_then(|text| Some(&text[memrchr(b'(', text)? + 1..]));
    flag.filter(|flag| !flag.contains(&b' ')).unwrap_or(subject)
}
