//! Finds the reference that brought something into one of two programs.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::arrivals::stable_name;
use super::items::{Items, Side};
use crate::artifacts::references::PieceId;
use crate::model::bytes::program::Programs;
use crate::model::retained::graph::{Graph, references_at_hand};
use crate::support::demangle;

struct Paths<'p> {
    graph: Graph<'p>,
    /// For each piece, the piece before it on its shortest chain from a root.
    before: Vec<Option<PieceId>>,
    /// The piece of each symbol of the program.
    pieces: Vec<Option<PieceId>>,
}

/// The reference graphs of one build's programs. Each is read when it is first needed.
pub struct Referrers<'p> {
    programs: &'p Programs<'p>,
    paths: Vec<OnceCell<Option<Paths<'p>>>>,
}

pub struct Bringer {
    /// A symbol that both builds have.
    pub from: String,
    pub to: String,
}

impl<'p> Referrers<'p> {
    pub fn new(programs: &'p Programs<'p>) -> Self {
        Self { programs, paths: programs.all.iter().map(|_| OnceCell::new()).collect() }
    }

    fn find(&self, place: &Side) -> Option<(&Paths<'p>, PieceId)> {
        let read = || {
            let program = &self.programs.all[place.program];
            let graph = Graph::new(self.programs, program, references_at_hand(program).ok()??);
            let mut pieces = vec![None; program.contents.symbols.len()];
            for id in graph.piece_ids() {
                if let Some(symbol) = graph.symbol(id) {
                    pieces[symbol as usize] = Some(id);
                }
            }
            Some(Paths { before: graph.shortest_chains(), pieces, graph })
        };
        let paths = self.paths[place.program].get_or_init(read).as_ref()?;
        Some((paths, paths.pieces[place.symbol as usize]?))
    }

    /// The last reference on the symbol's chain that comes from a symbol which both builds have, or
    /// from the user's own code.
    pub fn bringer(&self, place: &Side, items: &Items) -> Option<Bringer> {
        let (paths, piece) = self.find(place)?;
        let chain = std::iter::successors(Some(piece), |piece| paths.before[piece.0 as usize]);
        let mut named = chain.filter_map(|piece| Some((piece, paths.graph.symbol_name(piece)?)));
        let (_, mut to) = named.next()?;
        for (piece, from) in named {
            let is_in_both = items
                .by_name
                .get(&stable_name(from))
                .is_some_and(|item| item.only_side().is_none());
            if is_in_both || paths.graph.is_own(piece) {
                return Some(Bringer { from: demangle::short(from), to: demangle::short(to) });
            }
            to = from;
        }
        None
    }

    /// The names of the symbols that a symbol's code refers to. `None` if they are not known.
    pub fn targets(&self, place: &Side) -> Option<HashSet<String>> {
        let (paths, piece) = self.find(place)?;
        let references = paths.graph.references_from(piece).iter();
        Some(
            references
                .filter_map(|edge| paths.graph.symbol_name(edge.to))
                .map(stable_name)
                .collect(),
        )
    }
}
