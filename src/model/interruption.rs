//! The pass that a compiler stopped in, and what had made its input large.

use anyhow::Result;
use passdelta::engine::event::PassRun;
use passdelta::engine::tracker::{Ending, Tracker};

use super::growth::Name;
use super::module_reader::ModuleReader;
use super::totals::PassTotals;
use crate::recording::Module;

pub struct Interruption {
    /// The module after the last finished pass.
    pub tracker: Tracker,
    pub run: PassRun,
    /// The passes that had added to the running pass's function or module, the most first.
    pub growers: Vec<(Name, i64)>,
}

impl Interruption {
    pub fn of(module: &Module) -> Result<Option<Self>> {
        let mut reader = ModuleReader::for_growth(module);
        let tracker = module.replay(|finished| reader.read(finished))?;
        let Ending::Interrupted(run) = tracker.ending() else { return Ok(None) };
        let of_function = run.function.map(|function| reader.function(function).1);
        let net = |(pass, totals): &(Name, PassTotals)| {
            (
                pass.clone(),
                of_function
                    .as_ref()
                    .map_or(totals.lasting(), |growth_by_pass| growth_by_pass.net_of(pass)),
            )
        };
        let mut growers: Vec<_> = reader.passes().iter().map(net).collect();
        growers.retain(|&(_, added)| added > 0);
        growers.sort_by_key(|&(_, added)| -added);
        Ok(Some(Self { tracker, run, growers }))
    }
}
