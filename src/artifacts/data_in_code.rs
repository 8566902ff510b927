//! Cuts a section of code where it holds data, as when a linker script puts tables into `.text`.
//!
//! The cuts keep the section's name and together have all its bytes. Each cut is of one kind.

use std::ops::Range;

use object::SymbolKind;

use super::contents::{Kind, Section};
use super::coverage::Coverage;
use super::image::{Image, ImageSection, ImageSymbol};
use super::part::Part;

/// A range of addresses whose bytes are all of one kind.
struct Run {
    range: Range<u64>,
    kind: Kind,
}

/// Cuts the image's sections, and moves its symbols and the `parts` into the cuts. The `pools` of
/// strings only help to show where data is.
pub fn cut(image: &mut Image, parts: &mut Vec<Part>, pools: &[Part]) {
    let evidence = evidence(image, parts, pools);
    if evidence.iter().all(Vec::is_empty) {
        return;
    }
    let mut cuts_by_section = Vec::new();
    for (section, evidence) in std::mem::take(&mut image.sections).into_iter().zip(evidence) {
        let first = image.sections.len();
        if evidence.is_empty() {
            image.sections.push(section);
        } else {
            image.sections.extend(runs(&section, evidence).iter().map(|run| slice(&section, run)));
        }
        cuts_by_section.push(first..image.sections.len());
    }
    // The cut that holds this address, and the later cuts of the same section.
    let cuts_from = |section: u32, address: u64| {
        let all: &Range<usize> = &cuts_by_section[section as usize];
        let later = &image.sections[all.start + 1..all.end];
        all.start + later.partition_point(|cut| cut.section.address <= address)..all.end
    };
    for symbol in &mut image.symbols {
        symbol.section = cuts_from(symbol.section, symbol.address).start as u32;
    }
    for part in std::mem::take(parts) {
        for index in cuts_from(part.section, part.address) {
            let cut = image.sections[index].section.range();
            let (address, end) = (part.address.max(cut.start), part.range().end.min(cut.end));
            if address >= end {
                break;
            }
            parts.push(Part { section: index as u32, address, size: end - address, ..part });
        }
    }
}

/// For each section of code that holds data, the runs whose kind is known, the surest first.
fn evidence(image: &Image, parts: &[Part], pools: &[Part]) -> Vec<Vec<Run>> {
    let symbols = |kind| image.symbols.iter().filter(move |symbol| symbol.kind == kind);
    let (code_parts, data_parts): (Vec<_>, Vec<_>) =
        parts.iter().partition(|part| part.kind == Kind::Code);
    let mut has_data = vec![false; image.sections.len()];
    let with_parts = data_parts.iter().copied().chain(pools).map(|part| part.section);
    for section in with_parts.chain(symbols(SymbolKind::Data).map(|symbol| symbol.section)) {
        has_data[section as usize] = image.sections[section as usize].section.kind == Kind::Code;
    }
    let mut evidence: Vec<_> = image.sections.iter().map(|_| Vec::new()).collect();
    let mut add = |section: u32, range, kind| {
        if has_data[section as usize] {
            evidence[section as usize].push(Run { range, kind });
        }
    };
    let range = |symbol: &ImageSymbol| symbol.address..symbol.address.saturating_add(symbol.size);
    for function in symbols(SymbolKind::Text) {
        add(function.section, range(function), Kind::Code);
    }
    for part in data_parts {
        add(part.section, part.range(), part.kind);
    }
    for variable in symbols(SymbolKind::Data) {
        let is_writable = image.sections[variable.section as usize].is_writable;
        add(variable.section, range(variable), if is_writable { Kind::Data } else { Kind::Rodata });
    }
    // GNU ld's map gives a pool's inputs their old sizes, which reach into what follows.
    for part in code_parts.into_iter().chain(pools) {
        add(part.section, part.range(), part.kind);
    }
    evidence
}

/// Divides a section into runs, in order and without gaps. Bytes that no evidence covers stay code,
/// unless they are only padding.
fn runs(section: &ImageSection, evidence: Vec<Run>) -> Vec<Run> {
    let whole = section.section.range();
    let (mut free, mut known) = (Coverage::new(whole.clone()), Vec::new());
    for Run { range, kind } in evidence {
        free.claim_parts(range, |range| known.push(Run { range, kind }));
    }
    known.sort_unstable_by_key(|run| run.range.start);
    let last_kind = known.last().map_or(Kind::Code, |run| run.kind);
    known.push(Run { range: whole.end..whole.end, kind: last_kind });

    let mut runs: Vec<Run> = Vec::new();
    let mut done = whole.start;
    for Run { range, kind } in known {
        let is_padding = range.start - done < section.alignment;
        let gap =
            Run { range: done..range.start, kind: if is_padding { kind } else { Kind::Code } };
        done = range.end;
        for run in [gap, Run { range, kind }].into_iter().filter(|run| !run.range.is_empty()) {
            match runs.last_mut() {
                Some(last) if last.kind == run.kind => last.range.end = run.range.end,
                _ => runs.push(run),
            }
        }
    }
    if runs.is_empty() {
        runs.push(Run { range: whole, kind: Kind::Code });
    }
    runs
}

fn slice<'d>(whole: &ImageSection<'d>, run: &Run) -> ImageSection<'d> {
    let name = whole.section.name.clone();
    let size = run.range.end - run.range.start;
    ImageSection {
        section: Section { name, kind: run.kind, address: run.range.start, size },
        data: whole.bytes(run.range.clone()),
        ..*whole
    }
}
