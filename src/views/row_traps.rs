//! The two ways in which a sum over a CSV misleads: it mixes units, or counts a baseline twice.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashSet;

use crate::compilers::family::UnitName;
use crate::compilers::registry;
use crate::model::lto;
use crate::recording::{Module, Recording};
use crate::support::message::{alternatives, printable};

/// What the modules that got rows have in common.
#[derive(Default)]
pub struct RowTraps {
    units: BTreeSet<String>,
    /// The positions of the modules whose baseline is in the file.
    with_baseline: Vec<usize>,
}

/// The values of `--stats-only-unit` for these kinds of instruction.
fn flag_values<'k>(kinds: impl Iterator<Item = &'k str>) -> String {
    let kinds: BTreeSet<_> = kinds.collect();
    let units = registry::units().filter(|unit| kinds.contains(unit.kind.0));
    alternatives(&units.map(|unit| unit.name).collect::<Vec<_>>())
}

pub fn no_such_unit(recording: &Recording, unit: &UnitName) -> String {
    let present = flag_values(recording.modules().iter().map(|module| module.info.ir_kind().0));
    let hint = if present.is_empty() { present } else { format!("; try {present}") };
    format!(
        "this input has no {}, so --stats-only-unit {} leaves no module{hint}",
        unit.kind, unit.name
    )
}

impl RowTraps {
    pub fn add(&mut self, module: &Module, rows: u64, has_baseline: bool) {
        if rows > 0 {
            self.units.insert(module.info.ir_kind().0.to_owned());
        }
        self.with_baseline.extend(has_baseline.then_some(module.position));
    }

    fn repeats_a_baseline(&self, recording: &Recording) -> Result<bool> {
        if self.with_baseline.len() < 2 {
            return Ok(false);
        }
        let links = lto::plan(recording.modules())?;
        let written = || self.with_baseline.iter().map(|&position| links[position]);
        let before_link: HashSet<_> =
            written().filter(|link| !link.continues).map(|link| link.group).collect();
        Ok(written().any(|link| link.continues && before_link.contains(&link.group)))
    }

    /// One line, if the file has either trap.
    pub fn note(&self, recording: &Recording) -> Result<Option<String>> {
        let mut traps = Vec::new();
        if self.units.len() > 1 {
            let names: Vec<_> = self.units.iter().map(|unit| printable(unit, 60)).collect();
            let (last, others) = names.split_last().expect("there are several");
            let units = format!("{} and {last}", others.join(", "));
            let values = flag_values(self.units.iter().map(String::as_str));
            let remedy = if values.is_empty() {
                values
            } else {
                format!(" (--stats-only-unit {values} keeps one)")
            };
            traps.push(format!("the rows have {units}, which must not be added together{remedy}"));
        }
        if self.repeats_a_baseline(recording)? {
            traps.push("with LTO the baseline is there twice, before and after the link, so leave the `(input)` rows out of a sum".into());
        }
        Ok((!traps.is_empty()).then(|| traps.join("; ")))
    }
}
