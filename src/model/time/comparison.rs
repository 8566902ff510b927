//! How the CPU time of two builds differs.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::build::BuildTime;

/// CPU time differs by a fifth from run to run, and more for a short compile.
pub fn is_beyond_noise(old: u64, new: u64) -> bool {
    old.abs_diff(new) > (old.min(new) / 3).max(250_000_000)
}

#[derive(serde::Serialize)]
pub struct TimeChange {
    pub name: String,
    pub old: u64,
    pub new: u64,
}

#[derive(serde::Serialize)]
pub struct TimeComparison {
    pub total: TimeChange,
    /// Only those beyond noise, the largest change first.
    pub phases: Vec<TimeChange>,
    pub compiles: Vec<TimeChange>,
}

impl TimeComparison {
    pub fn of(sides: [&BuildTime; 2]) -> Self {
        let changes = |times: &dyn Fn(&BuildTime) -> Vec<(String, u64)>| {
            let mut sums: HashMap<String, [u64; 2]> = HashMap::default();
            for (side, build) in sides.iter().enumerate() {
                times(build)
                    .into_iter()
                    .for_each(|(name, cpu)| sums.entry(name).or_default()[side] += cpu);
            }
            let all = sums.into_iter().map(|(name, [old, new])| TimeChange { name, old, new });
            let mut changes: Vec<_> = all.filter(|at| is_beyond_noise(at.old, at.new)).collect();
            changes.sort_by_key(|at| (Reverse(at.old.abs_diff(at.new)), at.name.clone()));
            changes
        };
        // The two builds may have been in different folders.
        let file_name = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
        Self {
            total: TimeChange {
                name: "the build".to_owned(),
                old: sides[0].cpu,
                new: sides[1].cpu,
            },
            phases: changes(&|build| {
                build.parts().iter().map(|part| (part.title.to_owned(), part.cpu)).collect()
            }),
            compiles: changes(&|build| {
                build.compiles.iter().map(|at| (file_name(&at.name), at.cpu)).collect()
            }),
        }
    }
}
