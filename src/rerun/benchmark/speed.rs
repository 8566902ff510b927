//! Says how much slower one program is than another, and how sure that is, from pairs of runs.

/// The share of the ratios that is left out at each end, since a busy machine has outliers.
const TRIMMED: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meter {
    Instructions,
    CpuTime,
}

/// The estimate and its bounds are in percent.
#[derive(Clone, Copy, Debug)]
pub struct Slowdown {
    pub estimate: f64,
    /// The ends of the estimate's 95% confidence interval.
    pub low: f64,
    pub high: f64,
    pub pairs: usize,
    pub meter: Meter,
}

/// Student's t for two-sided 95% confidence, within 1% from two degrees of freedom on.
fn t_quantile(freedom: f64) -> f64 {
    1.96 + 2.37 / freedom + 2.82 / freedom.powi(2) + 3.6 / freedom.powi(3)
}

impl Slowdown {
    /// Takes at least three ratios of new to old. The interval is Tukey and McLaughlin's, for the
    /// trimmed mean of the ratios' logarithms.
    pub fn from_ratios(ratios: &[f64], meter: Meter) -> Self {
        let mut logs: Vec<_> = ratios.iter().map(|ratio| ratio.ln()).collect();
        logs.sort_by(f64::total_cmp);
        let cut = (logs.len() as f64 * TRIMMED) as usize;
        let middle = &logs[cut..logs.len() - cut];
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (least, most) = (middle[0], middle[middle.len() - 1]);
        let clamped: Vec<_> = logs.iter().map(|log| log.clamp(least, most)).collect();
        let centre = mean(&clamped);
        let squares: f64 = clamped.iter().map(|log| (log - centre).powi(2)).sum();
        let kept = middle.len() as f64;
        let margin = t_quantile(kept - 1.0) * (squares / (kept * (kept - 1.0))).sqrt();
        let percent = |shift: f64| (mean(middle) + shift).exp_m1() * 100.0;
        Self {
            estimate: percent(0.0),
            low: percent(-margin),
            high: percent(margin),
            pairs: ratios.len(),
            meter,
        }
    }

    /// Whether more runs are unlikely to move the slowdown to the other side of `limit`.
    pub fn is_clear_of(&self, limit: f64) -> bool {
        self.high <= limit || self.low > limit
    }

    pub fn is_noise(&self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn t_is_that_of_the_tables() {
        for (freedom, t) in [(2.0, 4.303), (4.0, 2.776), (10.0, 2.228), (60.0, 2.0)] {
            assert!((t_quantile(freedom) / t - 1.0).abs() < 0.01, "{freedom}");
        }
    }

    #[test]
    fn the_interval_holds_the_truth_19_times_in_20_despite_outliers() {
        let mut state = 1u64;
        let mut uniform = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 11) as f64 / (1u64 << 53) as f64
        };
        let mut run =
            || 1.0 + 0.05 * (uniform() + uniform()) + if uniform() < 0.05 { 0.5 } else { 0.0 };
        let holds = (0..1000).filter(|_| {
            let ratios: Vec<_> = (0..20).map(|_| 1.03 * run() / run()).collect();
            let slowdown = Slowdown::from_ratios(&ratios, Meter::CpuTime);
            assert!(slowdown.high - slowdown.low < 30.0);
            (slowdown.low..=slowdown.high).contains(&3.0)
        });
        assert!((925..=980).contains(&holds.count()));
    }
}
