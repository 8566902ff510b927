//! The shortest chain of references from a root to some pieces.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;

use super::graph::{Graph, Node};
use crate::artifacts::references::{PieceId, Reference, RootKind};

/// These costs rank the chains. A chain of real references, however long, explains more than a
/// chain that a section or an object holds together. A root whose reason is not known explains
/// least.
const SECTION_COST: u64 = 1 << 16;
const OBJECT_COST: u64 = 1 << 32;
const UNEXPLAINED_COST: u64 = 1 << 48;

/// How a piece is kept by the one before it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tie {
    Reference,
    SameSection,
    SameObject,
}

pub struct Link {
    pub piece: PieceId,
    /// `None` for the first link.
    pub tie: Option<Tie>,
    /// The piece's first reference to the next piece in the chain.
    pub onward: Option<Reference>,
}

pub struct Chain {
    pub root: RootKind,
    pub links: Vec<Link>,
}

fn way_back(before: &[Option<u32>], end: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(end), |&node| before[node as usize].filter(|&from| from != node))
}

impl Graph<'_> {
    pub fn root_kind(&self, piece: PieceId) -> Option<RootKind> {
        self.references.roots.iter().filter(|root| root.piece == piece).map(|root| root.kind).min()
    }

    /// Returns, for each node, the node before it on its cheapest path, or the node itself at the
    /// start of a path. The search ends at the first target that it reaches, which is returned too.
    fn cheapest_paths(
        &self,
        is_target: &[bool],
        is_allowed: &dyn Fn(u32, u32) -> bool,
    ) -> (Vec<Option<u32>>, Option<u32>) {
        let mut before: Vec<Option<u32>> = vec![None; self.edges.nodes()];
        let mut open = BinaryHeap::from([Reverse((0, self.root(), self.root()))]);
        for root in &self.references.roots {
            let cost = if root.kind == RootKind::Unexplained { UNEXPLAINED_COST } else { 0 };
            // Among chains of one length, the chain from the entry point wins.
            open.push(Reverse((cost + root.kind as u64, root.piece.0, root.piece.0)));
        }
        while let Some(Reverse((cost, node, from))) = open.pop() {
            if before[node as usize].is_some() {
                continue;
            }
            before[node as usize] = Some(from);
            if is_target[node as usize] {
                return (before, Some(node));
            }
            for &next in
                self.edges.successors(node).iter().filter(|&&next| before[next as usize].is_none())
            {
                let step = match (self.node(node), self.node(next)) {
                    _ if !is_allowed(node, next) => continue,
                    (Node::Root, Node::Piece(_)) => continue,
                    (Node::Root, _) => 2 * OBJECT_COST,
                    (_, Node::Object(_)) => OBJECT_COST,
                    (_, Node::Section) => SECTION_COST,
                    _ => RootKind::Unexplained as u64 + 1,
                };
                open.push(Reverse((cost + step, next, node)));
            }
        }
        (before, None)
    }

    /// For each piece, the piece before it on its shortest chain.
    pub fn shortest_chains(&self) -> Vec<Option<PieceId>> {
        let (before, _) = self.cheapest_paths(&self.marks(&[]), &|_, _| true);
        let piece =
            |node: u32| if let Node::Piece(piece) = self.node(node) { Some(piece) } else { None };
        self.piece_ids().map(|id| way_back(&before, id.0).skip(1).find_map(piece)).collect()
    }

    /// The symbols among `targets`, or all of them if none is a symbol. A piece that many objects
    /// have alike, such as a pooled constant, is charged to the first object but would stay without
    /// it.
    pub(super) fn essential(&self, targets: &[PieceId]) -> Vec<PieceId> {
        let is_essential =
            |id: &PieceId| self.symbol_name(*id).is_some_and(|name| !name.starts_with("DW.ref."));
        let named: Vec<_> = targets.iter().copied().filter(is_essential).collect();
        if named.is_empty() { targets.to_vec() } else { named }
    }

    /// The shortest chain to any of the `targets`, which must not be empty.
    pub fn chain_to(&self, targets: &[PieceId]) -> Chain {
        self.chain_over(targets, &|_, _| true)
    }

    /// Like `chain_to`, over the allowed edges only. The chain has no links if they lead to no
    /// target.
    pub(super) fn chain_over(
        &self,
        targets: &[PieceId],
        is_allowed: &dyn Fn(u32, u32) -> bool,
    ) -> Chain {
        let (before, nearest) =
            self.cheapest_paths(&self.marks(&self.essential(targets)), is_allowed);
        let mut path: Vec<_> = nearest.into_iter().flat_map(|end| way_back(&before, end)).collect();
        path.reverse();
        let (mut links, mut tie) = (Vec::<Link>::new(), Tie::Reference);
        for &node in &path {
            match self.node(node) {
                Node::Piece(piece) => {
                    if let Some(last) = links.last_mut().filter(|_| tie == Tie::Reference) {
                        let mut references = self.references_from(last.piece).iter();
                        last.onward = references.rfind(|edge| edge.to == piece).copied();
                    }
                    links.push(Link {
                        piece,
                        tie: (!links.is_empty()).then_some(tie),
                        onward: None,
                    });
                    tie = Tie::Reference;
                }
                Node::Section => tie = Tie::SameSection,
                Node::Object(_) | Node::Root => tie = Tie::SameObject,
            }
        }
        let root = links.first().and_then(|first| self.root_kind(first.piece));
        Chain { root: root.unwrap_or(RootKind::Linked), links }
    }
}
