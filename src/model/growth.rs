//! Growth by pass: who is to blame for a size.

use std::sync::Arc;

/// A pass or a stage.
pub type Name = Arc<str>;

/// What all runs of one pass did to one function.
#[derive(Clone, serde::Serialize)]
pub struct PassGrowth {
    #[serde(serialize_with = "as_text")]
    pub pass: Name,
    pub net: i64,
    /// The runs that changed its size.
    pub runs: u64,
}

fn as_text<S: serde::Serializer>(name: &Name, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(name)
}

/// Each pass once, in order of their names.
#[derive(Clone, Default)]
pub struct GrowthByPass(Vec<PassGrowth>);

impl GrowthByPass {
    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    pub fn add(&mut self, pass: &Name, net: i64, runs: u64) {
        match self.0.binary_search_by(|known| known.pass.cmp(pass)) {
            Ok(at) => {
                self.0[at].net = self.0[at].net.saturating_add(net).max(-i64::MAX);
                self.0[at].runs = self.0[at].runs.saturating_add(runs);
            }
            Err(at) => self.0.insert(at, PassGrowth { pass: pass.clone(), net, runs }),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|share| self.add(&share.pass, share.net, share.runs));
    }

    /// Adds `part` in `whole` of each of the other's figures.
    pub fn add_part(&mut self, other: &Self, part: u64, whole: u64) {
        for share in &other.0 {
            let net = (share.net as f64 * part as f64 / whole as f64).round() as i64;
            if net != 0 {
                self.add(&share.pass, net, share.runs);
            }
        }
    }

    pub fn all(&self) -> &[PassGrowth] {
        &self.0
    }

    pub fn net_of(&self, pass: &Name) -> i64 {
        self.0.iter().find(|share| share.pass == *pass).map_or(0, |share| share.net)
    }

    /// With `sign` 1, those that added, the most first. With -1, those that removed.
    pub fn leading(&self, sign: i64) -> Vec<&PassGrowth> {
        let mut leading: Vec<_> = self.0.iter().filter(|share| sign * share.net > 0).collect();
        leading.sort_by_key(|share| -sign * share.net);
        leading
    }

    /// The pass that added most, over all its runs.
    pub fn most_added(&self) -> Option<&PassGrowth> {
        self.0.iter().filter(|share| share.net > 0).min_by_key(|share| -share.net)
    }
}
