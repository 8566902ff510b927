//! Counts a function's loops, for logs that do not say when a pass removed or copied one.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};
use memchr::memchr_iter;

use super::identifiers::identifier_length;

/// A function's control flow. Blocks are identified by the hashes of their labels.
#[derive(Default)]
pub struct FlowGraph {
    hasher: DefaultHashBuilder,
    indexes: HashMap<u64, usize>,
    edges: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    OnPath,
    Done,
}

impl FlowGraph {
    pub fn clear(&mut self) {
        // Clearing a large table for each small function would be quadratic.
        if !self.indexes.is_empty() {
            self.indexes = HashMap::new();
        }
        self.edges.clear();
    }

    pub fn held_bytes(&self) -> usize {
        (self.indexes.len() + self.edges.len()) * size_of::<(u64, usize)>()
    }

    fn index(&mut self, text: &[u8]) -> usize {
        let next = self.indexes.len();
        *self.indexes.entry(self.hasher.hash_one(&text[..identifier_length(text)])).or_insert(next)
    }

    /// Takes `LABEL:    ; preds = %A, %B`.
    pub fn add_block(&mut self, line: &[u8]) {
        let block = self.index(line);
        let comment = &line[identifier_length(line)..];
        for at in memchr_iter(b'%', comment) {
            let predecessor = self.index(&comment[at + 1..]);
            self.edges.push((predecessor, block));
        }
    }

    /// Counts the blocks to which an edge leads back, in a search from the blocks that have no
    /// predecessor.
    pub fn count_loops(&mut self) -> u32 {
        let blocks = self.indexes.len();
        self.edges.sort_unstable();
        let mut next_edge = vec![self.edges.len(); blocks];
        let mut is_root = vec![true; blocks];
        for (position, &(from, to)) in self.edges.iter().enumerate().rev() {
            next_edge[from] = position;
            is_root[to] = false;
        }
        let mut visits = vec![Visit::NotYet; blocks];
        let mut is_header = vec![false; blocks];
        let mut path: Vec<_> = (0..blocks).filter(|&block| is_root[block]).collect();
        while let Some(&block) = path.last() {
            visits[block] = Visit::OnPath;
            match self.edges.get(next_edge[block]).filter(|edge| edge.0 == block) {
                Some(&(_, to)) => {
                    next_edge[block] += 1;
                    is_header[to] |= visits[to] == Visit::OnPath;
                    if visits[to] == Visit::NotYet {
                        path.push(to);
                    }
                }
                None => {
                    visits[block] = Visit::Done;
                    path.pop();
                }
            }
        }
        is_header.iter().filter(|&&is_header| is_header).count() as u32
    }
}
