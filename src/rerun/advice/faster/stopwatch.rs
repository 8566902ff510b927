//! Says whether one build is faster than another, from a few runs of each on a noisy machine.

/// With one run of each side, two, and more: how far apart the two sides' ranges must be.
const LEAST_GAPS: [f64; 3] = [0.33, 0.10, 0.03];
/// A smaller difference, in nanoseconds, is never called one.
const LEAST_DIFFERENCE: u64 = 20_000_000;

/// One run of some commands, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Lap {
    pub cpu: u64,
    pub wall: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Faster,
    Slower,
    /// The runs do not tell the two apart.
    Noise,
}

/// The medians of one clock, and what the runs show.
#[derive(Clone, Copy)]
pub struct Difference {
    pub old: u64,
    pub new: u64,
    pub verdict: Verdict,
}

impl Difference {
    /// Neither list is empty.
    pub fn between(mut old: Vec<u64>, mut new: Vec<u64>) -> Self {
        old.sort_unstable();
        new.sort_unstable();
        let gap = LEAST_GAPS[old.len().min(new.len()).min(LEAST_GAPS.len()) - 1];
        let is_below = |low: &[u64], high: &[u64]| {
            let top = low[low.len() - 1];
            high[0] > top + LEAST_DIFFERENCE.max((top as f64 * gap) as u64)
        };
        let verdict = if is_below(&new, &old) {
            Verdict::Faster
        } else if is_below(&old, &new) {
            Verdict::Slower
        } else {
            Verdict::Noise
        };
        let median = |times: &[u64]| times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]);
        Self { old: median(&old), new: median(&new), verdict }
    }

    /// For wall times. Other work on the machine stretches them alone, so one round shows only what
    /// the CPU times show too.
    pub fn checked_against(self, cpu: Self, rounds: usize) -> Self {
        let is_shown = rounds > 1 || self.verdict == cpu.verdict;
        Self { verdict: if is_shown { self.verdict } else { Verdict::Noise }, ..self }
    }

    /// Whether more runs could still show that it is faster.
    pub fn is_promising(&self) -> bool {
        self.new + LEAST_DIFFERENCE.max((self.old as f64 * LEAST_GAPS[2]) as u64) < self.old
    }

    pub fn saving(&self) -> i64 {
        crate::support::figures::difference(self.new, self.old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_runs_need_a_wider_gap_and_overlapping_runs_show_nothing() {
        let verdict = |old: &[u64], new: &[u64]| {
            let in_nanoseconds =
                |times: &[u64]| times.iter().map(|time| time * 1_000_000).collect();
            Difference::between(in_nanoseconds(old), in_nanoseconds(new)).verdict
        };
        assert_eq!(verdict(&[1000], &[850]), Verdict::Noise);
        assert_eq!(verdict(&[1000], &[600]), Verdict::Faster);
        assert_eq!(verdict(&[1000, 1020], &[850, 860]), Verdict::Faster);
        assert_eq!(verdict(&[1000, 1400, 1300], &[700, 800, 1010]), Verdict::Noise);
        assert_eq!(verdict(&[1000, 990, 1010], &[1060, 1070, 1200]), Verdict::Slower);
        assert_eq!(verdict(&[12, 12, 12], &[2, 2, 2]), Verdict::Noise);
    }

    #[test]
    fn one_round_of_wall_time_needs_the_cpu_time_to_agree() {
        let faster = Difference { old: 9, new: 5, verdict: Verdict::Faster };
        let noise = Difference { verdict: Verdict::Noise, ..faster };
        assert_eq!(faster.checked_against(noise, 1).verdict, Verdict::Noise);
        assert_eq!(faster.checked_against(faster, 1).verdict, Verdict::Faster);
        assert_eq!(faster.checked_against(noise, 2).verdict, Verdict::Faster);
    }
}
