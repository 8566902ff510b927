//! The part of a range of addresses that is still free.

use std::collections::BTreeMap;
use std::ops::Range;

/// The gaps, as their starts by their ends.
pub struct Coverage(BTreeMap<u64, u64>);

impl Coverage {
    pub fn new(whole: Range<u64>) -> Self {
        Self((!whole.is_empty()).then_some((whole.end, whole.start)).into_iter().collect())
    }

    /// Returns how many of these bytes were free.
    pub fn claim(&mut self, range: Range<u64>) -> u64 {
        let mut claimed = 0;
        self.claim_parts(range, |part| claimed += part.end - part.start);
        claimed
    }

    /// Gives each part of the range that was free to `take`.
    pub fn claim_parts(&mut self, range: Range<u64>, mut take: impl FnMut(Range<u64>)) {
        while !range.is_empty()
            && let Some((&end, &start)) = self.0.range(range.start + 1..).next()
            && start < range.end
        {
            take(start.max(range.start)..end.min(range.end));
            match end > range.end {
                true => self.0.insert(end, range.end),
                false => self.0.remove(&end),
            };
            if start < range.start {
                self.0.insert(range.start, start);
            }
        }
    }

    pub fn is_free(&self, range: Range<u64>) -> bool {
        self.0.range(range.end..).next().is_some_and(|(_, &start)| start <= range.start)
    }

    pub fn gaps(&self) -> Vec<Range<u64>> {
        self.0.iter().map(|(&end, &start)| start..end).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_claimed_once() {
        let (mut coverage, mut is_free) = (Coverage::new(10..90), [false; 110]);
        is_free[10..90].fill(true);
        for step in 0..40 {
            let start = step * 37 % 100;
            let range = start..start + step * 5 % 9;
            if !range.is_empty() {
                let expected = range.clone().all(|address| is_free[address as usize]);
                assert_eq!(coverage.is_free(range.clone()), expected, "{range:?}");
            }
            let free = range.clone().filter(|&at| std::mem::take(&mut is_free[at as usize]));
            assert_eq!(coverage.claim(range.clone()), free.count() as u64, "{range:?}");
            let gaps: Vec<_> = coverage.gaps().into_iter().flatten().collect();
            assert_eq!(gaps, (0..110).filter(|&at| is_free[at as usize]).collect::<Vec<_>>());
        }
    }
}
