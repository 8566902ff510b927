//! How `diff` opens: what the two builds were given differently, and what accounts for the bytes.
//! Text, Markdown, JSON and the page all take their sentences from here.

use crate::model::causes::cause::CauseKind;
use crate::model::causes::inputs::{InputChanges, Replacement};
use crate::model::causes::optimizations::OptimizationChange;
use crate::model::causes::{CauseTotal, Causes};
use crate::rerun::confirm::{Confirmation, Verdict};
use crate::support::figures::{change, count, counted};
use crate::support::shorten;
use crate::views::phrases;

const NAMED: usize = 3;
const NAME_CHARS: usize = 50;

/// A line of text with a heading of a word or two. The text may hold names from a recording.
pub struct Line {
    pub heading: String,
    pub text: String,
}

fn line(heading: impl Into<String>, text: impl Into<String>) -> Line {
    Line { heading: heading.into(), text: text.into() }
}

/// `a, b, c and 4 more`.
fn few(names: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let mut text = names.take(most).collect::<Vec<_>>().join(", ");
    text.extend((more > 0).then(|| format!(" and {} more", count(more as u64))));
    text
}

pub fn inputs(inputs: &InputChanges, top: usize) -> Vec<Line> {
    let replaced =
        |Replacement { old, new }: &Replacement| format!("{} → {}", old.join(", "), new.join(", "));
    let mut lines = Vec::new();
    lines.extend(inputs.compilers.as_ref().map(|compilers| line("compiler", replaced(compilers))));
    lines.extend(inputs.linkers.as_ref().map(|linkers| line("linker", replaced(linkers))));
    for flags in inputs.flags.iter().take(top) {
        lines.push(line(
            "flags",
            format!("{}, for {}", flags.text(), few(flags.units.iter().cloned(), NAMED)),
        ));
    }
    let crates = inputs.crates.iter().map(|own| match (own.old.join(", "), own.new.join(", ")) {
        (old, new) if old.is_empty() => format!("{} {new} added", own.name),
        (old, new) if new.is_empty() => format!("{} {old} removed", own.name),
        (old, new) => format!("{} {old} → {new}", own.name),
    });
    lines.extend((crates.len() > 0).then(|| line("crates", few(crates, top))));
    let sources = inputs.sources.iter().map(|source| format!("{} {}", source.path, source.status));
    lines.extend((sources.len() > 0).then(|| line("sources", few(sources, top))));
    match (inputs.flags_are_known, inputs.sources_are_known) {
        (true, true) if lines.is_empty() => {
            lines.push(line("nothing", "the compilers, flags, crates and sources are the same"))
        }
        (true, false) => {
            lines.push(line("not known", "the sources, since a recording does not list them"))
        }
        _ => {}
    }
    lines
}

pub fn verdict(total: &CauseTotal, confirmation: Option<&Confirmation>) -> Option<String> {
    let verdict = confirmation?
        .verdicts
        .get(&total.cause.subject)
        .filter(|_| total.cause.kind == CauseKind::Pass)?;
    Some(match *verdict {
        Verdict::Measured { explained, is_confirmed } => {
            let word = if is_confirmed { "confirmed" } else { "not confirmed" };
            format!("{word}: skipping it on both sides explains {} bytes", change(explained))
        }
        Verdict::NotTried(reason) => format!("not checked: {reason}"),
    })
}

pub fn sentence(total: &CauseTotal, confirmation: Option<&Confirmation>) -> String {
    let (before, after) = total.cause.words();
    let parts =
        total.cause.subject.split(" → ").map(|part| shorten::fitted(part, NAME_CHARS).to_string());
    let mut text = format!("{before}{}{after}", parts.collect::<Vec<_>>().join(" → "));
    let names = total.symbols.iter().map(|name| shorten::fitted(name, NAME_CHARS).to_string());
    text.extend((names.len() > 0).then(|| format!(" ({})", few(names, NAMED - 1))));
    text.extend(verdict(total, confirmation).map(|verdict| format!("; {verdict}")));
    text
}

/// The headings are changes in bytes, and add up to the whole change.
pub fn causes(totals: &[CauseTotal], confirmation: Option<&Confirmation>, top: usize) -> Vec<Line> {
    let (listed, rest) = totals.split_at(top.min(totals.len()));
    let mut lines: Vec<_> = listed
        .iter()
        .map(|total| line(change(total.change), sentence(total, confirmation)))
        .collect();
    if !rest.is_empty() {
        let sum = rest.iter().map(|total| total.change).sum();
        lines.push(line(change(sum), counted(rest.len() as u64, "smaller cause")));
    }
    lines
}

/// About what has the same size on both sides.
pub fn content(causes: &Causes, top: usize) -> Option<String> {
    let mut changed: Vec<_> =
        causes.by_symbol.iter().filter(|(_, symbol)| symbol.has_other_content).collect();
    changed.sort_by_key(|(_, symbol)| std::cmp::Reverse(symbol.bytes));
    let mut names: Vec<_> =
        changed.iter().map(|(name, _)| shorten::fitted(name, NAME_CHARS).to_string()).collect();
    names.extend(causes.has_other_constants.then(|| "some constants".to_owned()));
    if !names.is_empty() {
        Some(few(names.into_iter(), top))
    } else {
        (!causes.content_is_known && causes.by_symbol.is_empty())
            .then(|| "some code, perhaps only in its addresses".to_owned())
    }
}

pub fn optimization(own: &OptimizationChange) -> Line {
    let what = own
        .callee
        .as_ref()
        .map_or("the loop".to_owned(), |callee| shorten::fitted(callee, NAME_CHARS).to_string());
    let (when, name) = (if own.has_started { "now" } else { "no longer" }, own.optimization.name());
    let said = if own.has_started { Some(&own.done) } else { own.reason.as_ref() };
    let reason = said.map_or("the compiler gives no reason", String::as_str);
    line(phrases::place(&own.file, own.line as u64), format!("{what} is {when} {name}: {reason}"))
}
