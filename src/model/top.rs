//! Keeps the highest few of a stream.

use std::cmp::Reverse;

/// Among equal scores, the earlier item wins.
pub struct TopList<T> {
    items: Vec<(u64, T)>,
    wanted: usize,
    /// No item with this score or less can lead.
    floor: u64,
}

impl<T> TopList<T> {
    pub fn new(wanted: usize) -> Self {
        Self { items: Vec::new(), wanted, floor: 0 }
    }

    /// Makes the item only if it might lead. A score of 0 never does.
    #[inline]
    pub fn offer(&mut self, score: u64, item: impl FnOnce() -> T) {
        if score > self.floor {
            self.items.push((score, item()));
            if self.items.len() / 2 > self.wanted {
                self.trim();
                self.floor = self.items.last().map_or(u64::MAX, |&(score, _)| score);
            }
        }
    }

    fn trim(&mut self) {
        self.items.sort_by_key(|&(score, _)| Reverse(score));
        self.items.truncate(self.wanted);
    }

    /// Highest first.
    pub fn finish(mut self) -> Vec<T> {
        self.trim();
        self.items.into_iter().map(|(_, item)| item).collect()
    }
}
