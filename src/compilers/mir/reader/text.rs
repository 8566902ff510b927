//! Counts what is in one dump.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::variables::Scopes;

/// How each kind of statement and terminator starts, other than those that assign to a place.
const KINDS: [(&str, &str); 30] = [
    ("StorageLive", "StorageLive"),
    ("StorageDead", "StorageDead"),
    ("goto", "Goto"),
    ("switchInt", "SwitchInt"),
    ("return", "Return"),
    ("drop", "Drop"),
    ("resume", "UnwindResume"),
    ("unreachable", "Unreachable"),
    ("assert", "Assert"),
    ("nop", "Nop"),
    ("FakeRead", "FakeRead"),
    ("PlaceMention", "PlaceMention"),
    ("AscribeUserType", "AscribeUserType"),
    ("falseEdge", "FalseEdge"),
    ("falseUnwind", "FalseUnwind"),
    ("discriminant", "SetDiscriminant"),
    ("Deinit", "Deinit"),
    ("Retag", "Retag"),
    ("Coverage", "Coverage"),
    ("assume", "Intrinsic"),
    ("copy_nonoverlapping", "Intrinsic"),
    ("ConstEvalCounter", "ConstEvalCounter"),
    ("BackwardIncompatibleDropHint", "BackwardIncompatibleDropHint"),
    ("backward", "BackwardIncompatibleDropHint"),
    ("terminate", "UnwindTerminate"),
    ("abort", "UnwindTerminate"),
    ("tailcall", "TailCall"),
    ("coroutine_drop", "CoroutineDrop"),
    ("generator_drop", "CoroutineDrop"),
    ("asm", "InlineAsm"),
];

/// These statements name a local without reading or writing its value.
const MARKERS: [&str; 5] =
    ["StorageLive", "StorageDead", "FakeRead", "PlaceMention", "AscribeUserType"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub blocks: u64,
    /// Statements and terminators, by rustc's name for their kind.
    pub kinds: Vec<(&'static str, u64)>,
}

/// The item's path in a dump's first line, and the rest of the dump.
pub fn split_header(dump: &str) -> Result<(&str, &str)> {
    let (header, rest) = dump.trim_start_matches('\u{feff}').split_once('\n').unwrap_or_default();
    let path = header.strip_prefix("// MIR for `").and_then(|text| text.rsplit_once('`'));
    let (path, _) = path.context("line 1 is not the `// MIR for` of a dump in UTF-8")?;
    Ok((path, rest))
}

/// The line that opens a function, or `None` for a constant or a static.
pub fn signature(body: &str) -> Option<&str> {
    body.lines().take_while(|line| !opens_block(line.trim())).find(|line| line.starts_with("fn "))
}

fn opens_block(line: &str) -> bool {
    line.starts_with("bb") && line.ends_with(": {")
}

fn kind(statement: &str, is_terminator: bool) -> &'static str {
    if statement.starts_with(['_', '(']) {
        return match is_terminator {
            true if statement.contains(" = yield(") => "Yield",
            true => "Call",
            false => "Assign",
        };
    }
    let word = statement.split(|c: char| !c.is_ascii_alphabetic() && c != '_').next();
    KINDS.iter().find(|(start, _)| Some(*start) == word).map_or("Other", |(_, kind)| kind)
}

/// Counts what follows the header, and describes its variables to `scopes`.
pub fn count<'a>(body: &'a str, mut scopes: Option<&mut Scopes<'a>>) -> Result<Size> {
    let mut size = Size::default();
    let mut kinds = BTreeMap::new();
    let mut lines = body.lines().map(str::trim).zip(2..);
    while let Some((line, number)) = lines.next() {
        if line == "}" && size.blocks > 0 {
            size.kinds = kinds.into_iter().collect();
            return Ok(size);
        }
        if !opens_block(line) {
            let is_between_blocks = size.blocks > 0 && !line.is_empty() && !line.starts_with("//");
            ensure!(!is_between_blocks, "line {number} is outside every block");
            scopes.iter_mut().for_each(|scopes| scopes.declaration(line));
            continue;
        }
        size.blocks += 1;
        // Only a line's place at the end of the block tells a call from an assignment.
        let mut last = None;
        while let Some((mut line, _)) = lines.next().filter(|(line, _)| *line != "}") {
            if let Some(comment) = line.strip_prefix("//") {
                scopes.iter_mut().for_each(|scopes| scopes.comment(comment));
            } else if !line.is_empty() {
                if let Some(earlier) = last.replace(line) {
                    *kinds.entry(kind(earlier, false)).or_default() += 1;
                }
                let is_marker = scopes.is_some() && MARKERS.contains(&kind(line, false));
                // The template is printed as it is, line feeds and braces included.
                if line.starts_with("asm!(") {
                    let rest = lines.by_ref().map(|(line, _)| line);
                    let last =
                        [line].into_iter().chain(rest).find(|text| text.contains(", options("));
                    let last = last.unwrap_or_default();
                    line = last.rsplit_once("\", ").map_or(last, |(_, operands)| operands);
                }
                scopes.iter_mut().for_each(|scopes| scopes.statement(line, !is_marker));
            }
        }
        if let Some(terminator) = last {
            *kinds.entry(kind(terminator, true)).or_default() += 1;
        }
    }
    bail!("it is cut off after line {}", body.lines().count() + 1)
}
