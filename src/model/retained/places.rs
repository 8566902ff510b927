//! Who refers to some pieces, and which references in the user's code keep them.

use std::cmp::Reverse;

use super::chain::Chain;
use super::graph::{Graph, Node};
use crate::artifacts::references::{PieceId, Reference};
use crate::support::demangle;

/// The last references in the user's code on the paths that lead to some pieces.
pub struct Places {
    /// All of these references must go for the pieces to go.
    pub references: Vec<Reference>,
    /// The chain that would keep the pieces even without those references, if there is one.
    pub kept_anyway: Option<Chain>,
}

/// A reference from the user's code, with the foreign code that only it keeps.
pub struct Keeper {
    pub from: PieceId,
    pub to: PieceId,
    pub bytes: u64,
}

impl Graph<'_> {
    /// The references to the `targets` from pieces that would stay if the targets went.
    pub fn referrers(&self, targets: &[PieceId]) -> Vec<Reference> {
        let is_target = self.marks(targets);
        let stays = self.reached(|_, to| !is_target[to as usize]);
        let all = self.references.references.iter().copied();
        all.filter(|edge| is_target[edge.to.0 as usize] && stays[edge.from.0 as usize]).collect()
    }

    /// Whether a node is something that the user would edit. A vtable or a table of constants is
    /// not, but the code that uses it is.
    fn is_place(&self, node: u32, predecessors: &[u32]) -> bool {
        let Node::Piece(piece) = self.node(node) else { return false };
        let is_referred_to =
            predecessors.iter().any(|&other| matches!(self.node(other), Node::Piece(_)));
        (self.symbol(piece).is_some() || !is_referred_to) && self.is_own(piece)
    }

    pub fn places(&self, targets: &[PieceId]) -> Places {
        let targets = &self.essential(targets);
        let (is_target, predecessors) = (self.marks(targets), self.edges.reversed());
        let is_piece = |node: u32| matches!(self.node(node), Node::Piece(_));
        // Mark all nodes that lead to a target without passing a place in the user's code.
        let mut leads_there = is_target.clone();
        let mut is_place = vec![None; self.edges.nodes()];
        let mut open: Vec<_> = targets.iter().map(|target| target.0).collect();
        while let Some(node) = open.pop() {
            // From the user's own pieces, follow only real references. No cut would change what
            // keeps their sections or objects.
            let is_users = matches!(self.node(node), Node::Piece(piece) if self.is_own(piece));
            for &other in
                predecessors.successors(node).iter().filter(|&&other| is_piece(other) || !is_users)
            {
                let find = || self.is_place(other, predecessors.successors(other));
                if !leads_there[other as usize]
                    && !*is_place[other as usize].get_or_insert_with(find)
                {
                    leads_there[other as usize] = true;
                    open.push(other);
                }
            }
        }
        let is_cut = |from: u32, to: u32| {
            is_place[from as usize] == Some(true) && leads_there[to as usize] && is_piece(to)
        };
        let stays = self.reached(|from, to| !is_cut(from, to) && !is_target[from as usize]);
        let mut references = self.references.references.clone();
        references.retain(|edge| is_cut(edge.from.0, edge.to.0) && stays[edge.from.0 as usize]);
        let is_kept = targets.iter().any(|target| stays[target.0 as usize]);
        let kept_anyway = is_kept.then(|| self.chain_over(targets, &|from, to| !is_cut(from, to)));
        Places { references, kept_anyway }
    }

    /// The `top` references in the user's code that keep the most foreign code.
    pub fn keepers(&self, top: usize) -> Vec<Keeper> {
        let is_own: Vec<_> = self.piece_ids().map(|id| self.is_own(id)).collect();
        let foreign = self.dominators.sums(|node| match self.node(node) {
            Node::Piece(id) if !is_own[node as usize] && self.symbol(id).is_some() => {
                self.piece(id).size()
            }
            _ => 0,
        });
        let mut keepers = Vec::new();
        for to in self.piece_ids().filter(|&to| !is_own[to.0 as usize] && self.symbol(to).is_some())
        {
            // The user's function may reach the piece through a vtable or a table of its own.
            let mut node = to.0;
            while let Node::Piece(from) = self.node(self.dominators.parents[node as usize])
                && self.references_from(from).iter().any(|edge| edge.to.0 == node)
            {
                if self.symbol(from).is_some() {
                    let is_by_user = is_own[from.0 as usize] && !self.starts_rust_runtime(from, to);
                    keepers.extend(is_by_user.then(|| Keeper {
                        from,
                        to,
                        bytes: self.retained(to),
                    }));
                    break;
                }
                node = from.0;
            }
        }
        keepers.sort_by_key(|keeper| (Reverse(foreign[keeper.to.0 as usize]), keeper.to));
        keepers.truncate(top);
        keepers.sort_by_key(|keeper| Reverse(keeper.bytes));
        keepers
    }

    /// rustc writes a `main` of its own, whose references no edit can remove.
    fn starts_rust_runtime(&self, from: PieceId, to: PieceId) -> bool {
        self.symbol_name(from) == Some("main")
            && self.symbol_name(to).is_some_and(|name| demangle::rust_path(name).is_some())
    }
}
