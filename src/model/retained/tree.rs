//! The tree of who keeps what: each piece stands under the nearest piece without which it would go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::adjacency::Adjacency;
use super::graph::{Graph, Node};
use crate::artifacts::references::PieceId;

pub struct Branch {
    pub piece: PieceId,
    /// `None` if several roots keep the piece, or if it is a root itself.
    pub parent: Option<PieceId>,
    pub depth: usize,
}

impl Graph<'_> {
    /// Of the wanted pieces, the `top` that retain most. Each comes after its parent.
    pub fn tree(&self, top: usize, is_wanted: impl Fn(PieceId) -> bool) -> Vec<Branch> {
        let is_shown =
            |node: u32| matches!(self.node(node), Node::Piece(piece) if is_wanted(piece));
        // For each node, the node itself if it is shown, or else its nearest dominator that is.
        let mut nearest = vec![self.root(); self.edges.nodes()];
        let mut edges = Vec::new();
        for &node in &self.dominators.order[1..] {
            let parent = nearest[self.dominators.parents[node as usize] as usize];
            nearest[node as usize] = if is_shown(node) { node } else { parent };
            edges.extend((nearest[node as usize] == node).then_some([parent, node]));
        }
        let rank = |node: u32| (self.retained(PieceId(node)), Reverse(node));
        edges.sort_by_key(|&[_, child]| rank(child));
        let children = Adjacency::new(self.edges.nodes(), edges.into_iter());

        let mut is_chosen = vec![false; self.edges.nodes()];
        let mut best: BinaryHeap<_> =
            children.successors(self.root()).iter().map(|&node| rank(node)).collect();
        for _ in 0..top {
            let Some((_, Reverse(node))) = best.pop() else { break };
            is_chosen[node as usize] = true;
            best.extend(children.successors(node).iter().map(|&child| rank(child)));
        }
        let below = |node: u32, parent: Option<PieceId>, depth: usize| {
            let chosen =
                children.successors(node).iter().filter(|&&child| is_chosen[child as usize]);
            chosen.map(move |&child| Branch { piece: PieceId(child), parent, depth })
        };
        let (mut branches, mut open) = (Vec::new(), Vec::from_iter(below(self.root(), None, 0)));
        while let Some(branch) = open.pop() {
            open.extend(below(branch.piece.0, Some(branch.piece), branch.depth + 1));
            branches.push(branch);
        }
        branches
    }
}
