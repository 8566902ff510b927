//! `--fail-on-growth`.

use passdelta::engine::module_info::fact;

use super::comparison::{Comparison, UnitDiff};
use super::summary::UnitSummary;
use crate::support::figures;

pub struct Gate {
    /// In percent.
    pub limit: f64,
    /// Empty if the gate is passed.
    pub failures: Vec<String>,
}

impl Gate {
    /// Each unit must pass alone, and what is not known cannot pass.
    pub fn judge(comparison: &Comparison, limit: f64) -> Self {
        let units = || comparison.units.iter();
        let unknowns = [
            (!comparison.old_is_complete, "the old recording is incomplete"),
            (!comparison.new_is_complete, "the new recording is incomplete"),
            (
                units().any(|unit| lacks_functions(unit.old)),
                "the old recording counts only some functions",
            ),
            (
                units().any(|unit| lacks_functions(unit.new)),
                "the new recording counts only some functions",
            ),
            (comparison.units.is_empty(), "the recordings count different kinds of instructions"),
        ];
        let unknowns = unknowns.into_iter().filter(|(holds, _)| *holds);
        let excess = |unit: &UnitDiff| {
            let (old, new) = (unit.old.size.end, unit.new.size.end);
            let is_over = figures::percent(old, new).is_none_or(|percent| percent > limit);
            let growth = figures::growth(old, new);
            is_over.then(|| format!("{} grew ({growth}) by more than {limit}%", unit.new.name))
        };
        let failures = unknowns.map(|(_, reason)| reason.to_owned());
        Self { limit, failures: failures.chain(units().filter_map(excess)).collect() }
    }

    pub fn is_passed(&self) -> bool {
        self.failures.is_empty()
    }
}

fn lacks_functions(unit: &UnitSummary) -> bool {
    unit.modules.iter().any(|summary| summary.module.info.get(fact::SOME_FUNCTIONS).is_some())
}
