//! Finds the stretches of a C or C++ file that have only cold functions, to put one pragma around each.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use tree_sitter::Node;

use super::c_family::CFile;
use super::edit::{Change, Splice};
use super::syntax::{children, descendants, first_line, last_line};
use crate::compilers::arguments::is_listed;
use crate::compilers::dialect::Directive;

/// The nodes whose children are declarations.
const CONTAINERS: &str = "translation_unit declaration_list namespace_definition \
    linkage_specification preproc_if preproc_ifdef preproc_else preproc_elif";
/// The parts of an `#if` or a block that are not declarations.
const PUNCTUATION: &str = "#* { } preproc_else preproc_elif*";

/// The functions that one file defines.
#[derive(Default)]
pub struct Temperatures<'n> {
    pub cold_lines: BTreeSet<usize>,
    pub hot_lines: BTreeSet<usize>,
    /// The names of all hot functions, since a pragma also reaches a function through its
    /// prototype.
    pub hot_names: BTreeSet<&'n str>,
}

pub struct Run {
    pub lines: RangeInclusive<usize>,
    pub change: Change,
}

fn lines_of(node: Node) -> RangeInclusive<usize> {
    first_line(node)..=last_line(node).max(first_line(node))
}

impl Temperatures<'_> {
    fn has_cold_code(&self, node: &Node) -> bool {
        let is_code = is_listed("function_definition template_declaration", node.kind())
            || is_listed(CONTAINERS, node.kind())
            || node.kind().ends_with("_specifier");
        is_code && self.cold_lines.range(lines_of(*node)).next().is_some()
    }

    /// Whether a pragma must not reach this node.
    fn ends_run(&self, file: CFile, node: Node) -> bool {
        let is_off_limits = |part: Node| match part.kind() {
            "preproc_include" | "preproc_call" | "ERROR" => true,
            "function_definition" => !file.is_free(part),
            "function_declarator" => self.hot_names.iter().any(|name| file.declares(part, name)),
            _ => false,
        };
        is_listed(PUNCTUATION, node.kind())
            || self.hot_lines.range(lines_of(node)).next().is_some()
            || descendants(node, |part| part.kind() != "compound_statement")
                .into_iter()
                .any(is_off_limits)
    }
}

/// Puts the two directives around the nodes from `first` to `last`. Returns `None` if either end
/// shares its line with other code.
fn around(file: CFile, first: Node, last: Node, ends: &[Directive; 2]) -> Option<Run> {
    let (parsed, [opening, closing]) = (file.parsed, ends);
    // A function keeps the comment above it, and any macros in front of it.
    let end_before = |node: Node| node.prev_sibling().map_or(0, |before| before.end_byte());
    let start_of = |node: Node| {
        node.start_byte()
            - parsed.text[end_before(node)..node.start_byte()].trim_ascii_start().len()
    };
    let mut top = first;
    while let Some(above) = top.prev_sibling()
        && above.kind() == "comment"
        && memchr::memchr_iter(b'\n', &parsed.text[above.end_byte()..start_of(top)]).count() <= 1
        && parsed.indent_before(above.start_byte()).is_some()
    {
        top = above;
    }
    let (previous_end, start) = (end_before(top), parsed.line_start(start_of(top)));
    let last = last.next_sibling().filter(|next| next.kind() == ";").unwrap_or(last);
    let newline = memchr::memchr(b'\n', &parsed.text[last.end_byte() - 1..]);
    let end = last.end_byte() + newline?;
    let is_on_last_line = |next: &Node| next.start_byte() < end;
    let shares_line = |next: Node| next.kind() != "comment" || next.end_byte() > end;
    if start < previous_end || last.next_sibling().filter(is_on_last_line).is_some_and(shares_line)
    {
        return None;
    }
    let lines = |offset, directive: &Directive| -> Splice {
        parsed.lines_at(offset, &[directive.guard, directive.text, "#endif"])
    };
    let splices = vec![lines(start, opening), lines(end, closing)];
    let change = Change { added: opening.text.into(), splices };
    Some(Run { lines: first_line(first)..=last_line(last), change })
}

pub fn find(file: CFile, temperatures: &Temperatures, ends: &[Directive; 2]) -> Vec<Run> {
    let (mut runs, mut open) = (Vec::new(), vec![file.parsed.root()]);
    while let Some(container) = open.pop() {
        let parts = children(container);
        // The body of a namespace is one node, and a pragma cannot stand between it and its name.
        if is_listed("namespace_definition linkage_specification", container.kind()) {
            open.extend(parts.iter().filter(|part| part.kind() == "declaration_list"));
            continue;
        }
        let barriers: HashSet<_> =
            parts.iter().copied().filter(|&node| temperatures.ends_run(file, node)).collect();
        open.extend(
            parts
                .iter()
                .filter(|node| barriers.contains(node) && is_listed(CONTAINERS, node.kind())),
        );
        for stretch in parts.split(|node| barriers.contains(node)) {
            let mut cold = stretch.iter().filter(|node| temperatures.has_cold_code(node));
            // clang warns of a pragma that reaches no function, as it would where the `#if` is false.
            if cold.clone().all(|node| node.kind().starts_with("preproc")) {
                open.extend(cold);
            } else if let Some(&first) = cold.next() {
                runs.extend(around(file, first, *cold.next_back().unwrap_or(&first), ends));
            }
        }
    }
    runs
}
