//! A node's dominator is the nearest other node that every path from the root to it goes through.
//!
//! This is the algorithm of Lengauer and Tarjan with path compression. Simpler ones take quadratic
//! time on long chains with edges back, which tables of function pointers make.

use super::adjacency::Adjacency;

const NONE: usize = usize::MAX;

pub struct Dominators {
    /// Each node's dominator. The root, and any node that it does not reach, is its own parent.
    pub parents: Vec<u32>,
    /// The nodes that the root reaches. Each comes after its dominator.
    pub order: Vec<u32>,
}

/// The part of the spanning tree that has been handled. Nodes go by their numbers in the walk.
struct Forest {
    ancestors: Vec<usize>,
    /// The node with the earliest semidominator on the path to the ancestor.
    best: Vec<usize>,
    semidominators: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    fn best_above(&mut self, start: usize) -> usize {
        let mut node = start;
        while self.ancestors[node] != NONE && self.ancestors[self.ancestors[node]] != NONE {
            self.path.push(node);
            node = self.ancestors[node];
        }
        while let Some(node) = self.path.pop() {
            let ancestor = self.ancestors[node];
            if self.semidominators[self.best[ancestor]] < self.semidominators[self.best[node]] {
                self.best[node] = self.best[ancestor];
            }
            self.ancestors[node] = self.ancestors[ancestor];
        }
        self.best[start]
    }
}

impl Dominators {
    pub fn find(graph: &Adjacency, root: u32) -> Self {
        let (mut order, mut numbers, mut tree) =
            (Vec::new(), vec![NONE; graph.nodes()], Vec::new());
        let enter = |node: u32, parent: u32| {
            numbers[node as usize] = order.len();
            order.push(node);
            tree.push(numbers[parent as usize]);
        };
        graph.walk(root, &mut vec![false; graph.nodes()], enter, |_| {});

        let (count, predecessors) = (order.len(), graph.reversed());
        let mut forest = Forest {
            ancestors: vec![NONE; count],
            best: (0..count).collect(),
            semidominators: (0..count).collect(),
            path: Vec::new(),
        };
        let (mut dominators, mut waiting) = (vec![0; count], vec![Vec::new(); count]);
        for node in (1..count).rev() {
            let before = predecessors.successors(order[node]).iter();
            for other in before.map(|&other| numbers[other as usize]).filter(|&other| other != NONE)
            {
                let best = forest.best_above(other);
                forest.semidominators[node] =
                    forest.semidominators[node].min(forest.semidominators[best]);
            }
            waiting[forest.semidominators[node]].push(node);
            forest.ancestors[node] = tree[node];
            for other in std::mem::take(&mut waiting[tree[node]]) {
                let best = forest.best_above(other);
                let is_earlier = forest.semidominators[best] < forest.semidominators[other];
                dominators[other] = if is_earlier { best } else { tree[node] };
            }
        }
        let mut parents: Vec<u32> = (0..graph.nodes() as u32).collect();
        for node in 1..count {
            if dominators[node] != forest.semidominators[node] {
                dominators[node] = dominators[dominators[node]];
            }
            parents[order[node] as usize] = order[dominators[node]];
        }
        Self { parents, order }
    }

    /// For each node, the sum of `own` over that node and all the nodes that it dominates.
    pub fn sums(&self, own: impl Fn(u32) -> u64) -> Vec<u64> {
        let mut sums: Vec<u64> = (0..self.parents.len() as u32).map(own).collect();
        for &node in self.order[1..].iter().rev() {
            sums[self.parents[node as usize] as usize] += sums[node as usize];
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_node_dominates_what_is_lost_without_it(edges in prop::collection::vec([0..12_u32, 0..12_u32], 0..36)) {
            let graph = Adjacency::new(12, edges.iter().copied());
            let reached = |without: u32| {
                let mut marks = [false; 12];
                graph.mark(0, &mut marks, |_, to| to != without);
                marks.iter().filter(|&&mark| mark).count() as u64
            };
            let dominators = Dominators::find(&graph, 0);
            let sums = dominators.sums(|_| 1);
            for &node in &dominators.order[1..] {
                prop_assert_eq!(sums[node as usize], reached(12) - reached(node));
            }
        }
    }

    /// A quadratic algorithm would not end, and a recursive one would overflow its stack.
    #[test]
    fn a_million_references_in_cycles() {
        let nodes = 340_000;
        let edges =
            (1..nodes).flat_map(|node| [[node - 1, node], [node, node / 2], [nodes - 1, node]]);
        let sums = Dominators::find(&Adjacency::new(nodes as usize, edges), 0).sums(|_| 1);
        assert!((0..nodes).all(|node| sums[node as usize] == u64::from(nodes - node)));
    }
}
