//! A module's size over its pipeline, in a bounded number of points.

use super::callee::Callee;
use super::growth::Name;

/// A size after one pass run.
#[derive(Clone)]
pub struct Point {
    pub number: u64,
    pub pass: Name,
    pub stage: Name,
    pub instructions: u64,
    /// What this run added to them.
    pub growth: i64,
    /// For a function: the instructions that came from other functions, or went there if negative.
    pub moved_in: i64,
    /// For a function.
    pub details: Option<Box<Details>>,
}

#[derive(Clone)]
pub struct Details {
    pub blocks: u64,
    pub cpu: Option<u64>,
    /// Those that changed most.
    pub opcodes: String,
    /// The function that moved code came from, or went to.
    pub partner: Option<Name>,
    pub other_partners: u64,
    pub callees: Vec<Callee>,
}

/// Thinning keeps the first point, and of each stretch its extremes, largest jump and last point.
pub struct Curve {
    points: Vec<Point>,
    /// The latest run, if it changed nothing.
    idle: Option<Point>,
    wanted: usize,
}

impl Curve {
    pub fn new(wanted: usize) -> Self {
        Self { points: Vec::new(), idle: None, wanted }
    }

    pub fn push(&mut self, point: Point) {
        let last = self.points.last();
        if last.is_some_and(|last| {
            last.instructions == point.instructions && last.stage == point.stage
        }) {
            self.idle = Some(point);
            return;
        }
        self.idle = None;
        self.points.push(point);
        if self.points.len() >= 8 * self.wanted {
            self.thin();
        }
    }

    /// Stretches are of equal length in pass runs, so thinning again loses little more.
    fn thin(&mut self) {
        let Some(last) = self.points.last() else { return };
        let stretch = last.number / (self.wanted as u64 / 4).max(1) + 1;
        let mut kept = vec![self.points[0].clone()];
        let rest = &self.points[1..];
        let stages = 1 + rest.chunk_by(|a, b| a.stage == b.stage).count();
        // A pipeline that changes its stage for each function has too many borders to keep.
        let keeps_borders = stages < self.wanted / 3;
        let is_alike = |a: &Point, b: &Point| {
            a.number / stretch == b.number / stretch && (!keeps_borders || a.stage == b.stage)
        };
        for points in rest.chunk_by(is_alike) {
            let best =
                |score: fn(&Point) -> i64| (0..points.len()).max_by_key(|&at| score(&points[at]));
            let is_border = keeps_borders && points[0].stage != kept[kept.len() - 1].stage;
            let chosen = [
                is_border.then_some(0),
                best(|point| point.instructions as i64),
                best(|point| -(point.instructions as i64)),
                best(|point| point.growth.abs()),
                Some(points.len() - 1),
            ];
            let mut chosen: Vec<_> = chosen.into_iter().flatten().collect();
            chosen.sort_unstable();
            chosen.dedup();
            kept.extend(chosen.into_iter().map(|at| points[at].clone()));
        }
        // Pass numbers that jump about leave no long stretches, and must not be thinned for ever.
        self.wanted = self.wanted.max(kept.len() / 4);
        self.points = kept;
    }

    pub fn finish(mut self) -> Vec<Point> {
        if self.points.len() > self.wanted {
            self.thin();
        }
        self.points.extend(self.idle);
        self.points
    }
}
