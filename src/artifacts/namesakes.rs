//! Tells apart the members of an archive that share a name, which a link's map does not do.
//!
//! CMake makes such archives from `x/util.c` and `y/util.c`. Each part that the map gives to the
//! shared name is compared with the sections of those members.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::image::{Image, ImageSymbol};
use super::part::Part;
use super::{link_map, section_names};
use crate::support::demangle;

/// A section of one member. It is matched with at most one part.
struct Candidate<'i> {
    member: usize,
    size: u64,
    data: &'i [u8],
    symbols: Vec<&'i ImageSymbol<'i>>,
    is_taken: bool,
}

/// How well a candidate matches a part. The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    listed_symbols: usize,
    has_same_size: bool,
    /// Relocations change some bytes, so not all of them need be equal.
    equal_bytes: usize,
}

/// A part as it is in the program, with the symbols that the map lists for it.
struct Linked<'l> {
    size: u64,
    data: &'l [u8],
    listed: HashSet<String>,
}

/// Returns, for each part, the index of the member that it came from. `members` must not be empty.
pub fn assign(parts: &[&Part], members: &[&Image], output: &Image) -> Vec<usize> {
    let mut candidates = candidates_by_name(members);
    let mut assigned = vec![None; parts.len()];
    // The members that are known to be in the program, in the order of their parts.
    let mut link_order = Vec::new();
    // The first round settles the clear cases. The second breaks ties by the link order that the
    // first has shown.
    for may_break_ties in [false, true] {
        for (part, assigned) in parts.iter().zip(&mut assigned) {
            let names = [Some(part.name), section_names::symbol(part.name)];
            let name = names.into_iter().flatten().find(|name| candidates.contains_key(name));
            let (Some(name), None) = (name, *assigned) else { continue };
            let mut best = most_alike(candidates.get_mut(name).into_iter().flatten(), part, output);
            let rank = |member| link_order.iter().position(|&known| known == member);
            best.sort_by_key(|candidate| rank(candidate.member).unwrap_or(usize::MAX));
            let is_clear = best.iter().all(|candidate| candidate.member == best[0].member);
            if let Some(chosen) = best.first_mut().filter(|_| is_clear || may_break_ties) {
                chosen.is_taken = true;
                *assigned = Some(chosen.member);
                if !link_order.contains(&chosen.member) {
                    link_order.push(chosen.member);
                }
            }
        }
    }
    // The parts that are left are single entries of unwind tables, which are charged to their
    // functions anyway.
    let first = link_order.first().copied().unwrap_or(0);
    assigned.into_iter().map(|member| member.unwrap_or(first)).collect()
}

fn candidates_by_name<'i>(members: &[&'i Image<'i>]) -> HashMap<&'i str, Vec<Candidate<'i>>> {
    let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
    for (member, image) in members.iter().enumerate() {
        let mut add = |name: &'i str, size, data, symbols| {
            let candidate = Candidate { member, size, data, symbols, is_taken: false };
            by_name.entry(name).or_default().push(candidate);
        };
        for (section, symbols) in image.sections.iter().zip(image.symbols_by_section()) {
            if image.wasm_memory.is_none() {
                add(&section.section.name, section.section.size, section.data, symbols);
                continue;
            }
            // A wasm module's map has a part for each symbol.
            for symbol in symbols {
                let data = section.bytes(symbol.address..symbol.address + symbol.size);
                add(&symbol.name, symbol.size, data, vec![symbol]);
            }
        }
    }
    by_name
}

fn most_alike<'c, 'i>(
    candidates: impl Iterator<Item = &'c mut Candidate<'i>>,
    part: &Part,
    output: &Image,
) -> Vec<&'c mut Candidate<'i>> {
    let linked = Linked {
        size: part.size,
        data: output.sections[part.section as usize].bytes(part.range()),
        listed: link_map::listed_symbols(part.listing).map(without_spaces).collect(),
    };
    let free = candidates.filter(|candidate| !candidate.is_taken && candidate.size > 0);
    let mut ranked: Vec<_> = free.map(|free| (likeness(free, &linked), free)).collect();
    ranked.sort_by_key(|(likeness, _)| Reverse(*likeness));
    let best = ranked.first().map(|(likeness, _)| *likeness);
    let tied = ranked.into_iter().take_while(|(likeness, _)| Some(*likeness) == best);
    tied.map(|(_, candidate)| candidate).collect()
}

fn likeness(candidate: &Candidate, linked: &Linked) -> Likeness {
    let is_listed = |symbol: &&&ImageSymbol| {
        let readable = || demangle::symbol(&symbol.name).map(|name| without_spaces(&name.full));
        linked.listed.contains(&*symbol.name)
            || readable().is_some_and(|name| linked.listed.contains(&name))
    };
    let has_same_size = candidate.size == linked.size;
    let pairs = candidate.data.iter().zip(linked.data).filter(|_| has_same_size);
    Likeness {
        listed_symbols: candidate.symbols.iter().filter(is_listed).count(),
        has_same_size,
        equal_bytes: pairs.filter(|(old, new)| old == new).count(),
    }
}

/// Lets names be compared although demanglers differ in where they put spaces.
fn without_spaces(name: &str) -> String {
    name.replace(' ', "")
}
