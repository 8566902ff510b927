//! What `show` says about a symbol of a program, whether or not the build has compiled it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::inlined_bytes;
use super::why::{self, Homes};
use crate::artifacts::contents::{Kind, Owner, Symbol};
use crate::model::bytes::inlined;
use crate::model::bytes::program::{Program, Programs};
use crate::model::bytes::rows::{Key, readable};
use crate::model::lookup::{self, Fit};
use crate::model::retained::answer::Answer;
use crate::model::retained::graph::{Graph, references_at_hand};
use crate::model::retained::target::{Target, TargetKind};
use crate::support::figures::counted;
use crate::support::message::printable;

const TITLE_CHARS: usize = 1000;
const LISTED: usize = 20;

pub struct Found<'p> {
    program: &'p Program<'p>,
    index: u32,
    pub fit: Fit,
}

impl Found<'_> {
    fn symbol(&self) -> &Symbol {
        &self.program.contents.symbols[self.index as usize]
    }
}

/// The symbols that fit best, the largest first.
pub fn find<'p>(programs: &'p Programs<'p>, query: &str) -> Vec<Found<'p>> {
    let mut found = Vec::new();
    for program in &programs.all {
        for (index, symbol) in (0..).zip(&program.contents.symbols) {
            let names = [&symbol.name].into_iter().chain(&symbol.aliases);
            let fit = names.filter_map(|name| lookup::fit_of_symbol(query, name)).min();
            found.extend(fit.map(|fit| Found { program, index, fit }));
        }
    }
    let best = found.iter().map(|found| found.fit).min();
    found.retain(|found| Some(found.fit) == best);
    found.sort_by_key(|found| std::cmp::Reverse(found.symbol().bytes));
    found
}

/// For the largest of these symbols, if it fits at least this well and has debug info.
pub fn inlined_tables(found: &[Found], least: Fit) -> String {
    let Some(found) = found.first().filter(|found| found.fit <= least) else {
        return String::new();
    };
    let frames = inlined::read_frames(found.program, &[found.index]);
    frames
        .get(&found.index)
        .map(|frames| inlined_bytes::tables(frames, found.symbol()))
        .unwrap_or_default()
}

/// For a symbol that has no history. `all` is not empty.
pub fn describe<'p>(programs: &'p Programs<'p>, all: &[Found<'p>], query: &str) -> Result<String> {
    let mut seen = BTreeSet::new();
    let distinct = all.iter().map(|found| readable(&found.symbol().name));
    let distinct: Vec<_> = distinct.filter(|name| seen.insert(name.clone())).collect();
    let listing =
        distinct.iter().take(LISTED).map(|name| format!("\n  {}", printable(name, TITLE_CHARS)));
    ensure!(
        distinct.len() == 1,
        "`{}` fits {} symbols; give one of these names:{}",
        printable(query, TITLE_CHARS),
        distinct.len(),
        listing.collect::<String>()
    );
    let (Found { program, index, .. }, symbol) = (&all[0], all[0].symbol());
    let mut text = format!("{}\n", printable(&distinct[0], TITLE_CHARS));
    if distinct[0] != symbol.name {
        text += &format!("  symbol {}\n", printable(&symbol.name, TITLE_CHARS));
    }
    let kind = program.contents.kind(symbol.section);
    let what = ["code", "read-only data", "data", "zero-filled memory"][kind as usize];
    let mut place =
        format!("{} of {what} in {}", counted(symbol.bytes, "byte"), program.artifact.label);
    place.extend(
        programs.namer(program, Key::File)(Owner::Symbol(*index))
            .map(|file| format!(", from {file}")),
    );
    text += &format!("  {}\n", printable(&place, TITLE_CHARS));
    if all.len() > 1 {
        text += &format!("  this is the largest of {} symbols of that name\n", all.len());
    }
    if kind == Kind::Code {
        text += "  no pass was recorded on it, so it has no history\n";
    }
    if let Some(references) = references_at_hand(program)? {
        let graph = Graph::new(programs, program, references);
        let pieces: Vec<_> =
            graph.piece_ids().filter(|&id| graph.symbol(id) == Some(*index)).collect();
        if !pieces.is_empty() {
            let target =
                Target { kind: TargetKind::Symbol, fit: Fit::Symbol, name: String::new(), pieces };
            let homes = Homes::new(programs, &graph);
            text += &format!("\n{}", why::text::chain(&Answer::new(&graph, target), &homes));
        }
    }
    Ok(text + &inlined_tables(all, Fit::Part))
}
