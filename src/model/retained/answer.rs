//! All that `why` says about one target in one program.

use foldhash::HashMap;

use super::chain::Chain;
use super::graph::{Freed, Graph};
use super::places::Places;
use super::target::Target;
use crate::artifacts::debug_frames::{Frames, Line};
use crate::artifacts::references::{PieceId, Reference};
use crate::model::bytes::inlined;

pub struct Answer<'g> {
    pub graph: &'g Graph<'g>,
    pub target: Target,
    /// The size of the target alone.
    pub bytes: u64,
    pub retained: Freed,
    pub chain: Chain,
    /// The position in the chain of the last of the user's own symbols before the target.
    pub last_own: Option<usize>,
    /// One reference from each piece that refers to the target. The user's come first.
    pub referrers: Vec<Reference>,
    /// One reference for each line, or for each pair of pieces where there are no lines.
    pub places: Places,
    frames: HashMap<u32, Frames>,
}

impl<'g> Answer<'g> {
    pub fn new(graph: &'g Graph<'g>, target: Target) -> Self {
        let pieces = &target.pieces;
        let chain = graph.chain_to(pieces);
        let before_target = &chain.links[..chain.links.len().saturating_sub(1)];
        let is_own_symbol = |piece: PieceId| graph.symbol(piece).is_some() && graph.is_own(piece);
        let last_own = before_target.iter().rposition(|link| is_own_symbol(link.piece));
        let mut referrers = graph.referrers(pieces);
        referrers.dedup_by_key(|reference| reference.from);
        referrers.sort_by_cached_key(|reference| !graph.is_own(reference.from));
        let places = graph.places(pieces);

        let onward = chain.links.iter().filter_map(|link| link.onward.as_ref());
        // A line is worth showing only in code that the build has compiled.
        let is_located = |edge: &&Reference| {
            let origin = graph.piece(edge.from).origin;
            let origins = &graph.program.contents.origins;
            edge.offset.is_some()
                && !origin.is_some_and(|index| origins[index as usize].is_prebuilt)
        };
        let located = onward.chain(&referrers).chain(&places.references).filter(is_located);
        let symbols: Vec<_> = located.filter_map(|edge| graph.symbol(edge.from)).collect();
        let mut answer = Self {
            graph,
            bytes: pieces.iter().map(|&piece| graph.piece(piece).size()).sum(),
            retained: graph.freed_without(pieces),
            target,
            chain,
            last_own,
            referrers,
            places,
            frames: inlined::read_frames(graph.program, &symbols),
        };
        let mut places = std::mem::take(&mut answer.places.references);
        places.sort_by_cached_key(|edge| (edge.from, answer.line(edge).cloned(), edge.to));
        places.dedup_by(|a, b| {
            a.from == b.from
                && answer.line(a) == answer.line(b)
                && (a.to == b.to || answer.line(a).is_some())
        });
        answer.places.references = places;
        answer
    }

    /// The user's line that has a reference, or that called the inlined code which has it.
    pub fn line(&self, reference: &Reference) -> Option<&Line> {
        let symbol = self.graph.symbol(reference.from)?;
        let start = self.graph.program.contents.symbols[symbol as usize].address;
        inlined::own_line(self.frames.get(&symbol)?.lines_at(start + u64::from(reference.offset?)))
    }

    /// How many other symbols share the target's input sections and so stay with it. Without
    /// `--gc-sections`, whole objects count in place of sections.
    pub fn neighbours(&self) -> usize {
        let whole_objects = self.graph.references.keeps_whole_objects;
        let unit = |id: PieceId| {
            let piece = self.graph.piece(id);
            if whole_objects { piece.origin } else { piece.shared_section }
        };
        let units: foldhash::HashSet<_> =
            self.target.pieces.iter().filter_map(|&id| unit(id)).collect();
        let is_target = self.graph.marks(&self.target.pieces);
        let others = self
            .graph
            .piece_ids()
            .filter(|&id| !is_target[id.0 as usize] && self.graph.symbol(id).is_some());
        others.filter(|&id| unit(id).is_some_and(|unit| units.contains(&unit))).count()
    }
}
