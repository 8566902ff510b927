//! The bytes of what a build that ran again has made.

use std::collections::HashMap;

use anyhow::{Result, bail};
use passdelta::engine::module_info::ModuleInfo;

use super::compile;
use super::plan::Plan;
use super::replay::{Built, Replayer, Variation};
use crate::artifacts::contents::{Bytes, Kind, Owner};
use crate::artifacts::measure;
use crate::support::figures::count;
use crate::support::symbols;

#[derive(Clone, Default)]
pub struct Sizes {
    pub bytes: Bytes,
    /// For each of the plan's products.
    pub products: Vec<u64>,
    /// By symbol, with its clones, copies, padding and unwind tables.
    pub functions: HashMap<String, u64>,
}

impl Sizes {
    pub fn of(built: &Built, plan: &Plan) -> Result<Self> {
        let mut sizes = Self::default();
        for product in &plan.products {
            let contents = measure::file(&built.file(&product.path), None)?.contents;
            Kind::ALL.into_iter().for_each(|kind| sizes.bytes.add(kind, contents.bytes().of(kind)));
            sizes.products.push(contents.bytes().total());
            let shares = contents.shares.iter().filter_map(|share| match share.owner {
                Owner::Symbol(symbol) => Some((&contents.symbols[symbol as usize], share.bytes)),
                _ => None,
            });
            for (symbol, bytes) in contents.symbols.iter().map(|at| (at, at.bytes)).chain(shares) {
                if contents.kind(symbol.section) == Kind::Code {
                    *sizes
                        .functions
                        .entry(symbols::base_name(&symbol.name).to_owned())
                        .or_default() += bytes;
                }
            }
        }
        Ok(sizes)
    }

    /// Those that differ, with both sizes. The largest change comes first.
    pub fn changes<'s>(&'s self, new: &'s Self) -> Vec<(&'s str, u64, u64)> {
        let size = |side: &Self, name: &str| side.functions.get(name).copied().unwrap_or(0);
        let names = self
            .functions
            .keys()
            .chain(new.functions.keys().filter(|at| !self.functions.contains_key(*at)));
        let mut all: Vec<_> =
            names.map(|name| (&**name, size(self, name), size(new, name))).collect();
        all.retain(|(_, old, new)| old != new);
        all.sort_by_key(|&(name, old, new)| (std::cmp::Reverse(old.abs_diff(new)), name));
        all
    }
}

/// Runs these tasks unchanged. It is an error if that does not give the recorded bytes.
pub fn baseline(replayer: &Replayer, tasks: Vec<bool>) -> Result<(Built, Sizes)> {
    let plan = replayer.plan;
    let causes = || {
        let modules = plan
            .tasks
            .iter()
            .flat_map(|task| task.modules.iter().map(move |module| (task, module)));
        let changed = |(task, info): (&super::plan::Task, ModuleInfo)| {
            compile::changed_sources(&info, &task.compile.directory)
        };
        let mut causes: Vec<_> = modules
            .filter_map(|(task, at)| Some((task, at.whole_info().ok()?)))
            .flat_map(changed)
            .collect();
        causes.dedup();
        causes.truncate(5);
        match causes.is_empty() {
            true => "a header, a library, the compiler or the environment has changed since the recording".to_owned(),
            false => causes.join("; "),
        }
    };
    let built = replayer.build(&Variation { tasks, ..Variation::default() });
    let built = built.map_err(|error| {
        error.context(format!("the unchanged build does not run again, as {}", causes()))
    })?;
    let sizes = Sizes::of(&built, plan)?;
    for (product, &bytes) in plan.products.iter().zip(&sizes.products) {
        if bytes != product.recorded_bytes {
            let (now, then) = (count(bytes), count(product.recorded_bytes));
            bail!(
                "the unchanged build gives {now} bytes for {}, and the recording has {then}: {}; record again",
                product.label,
                causes()
            );
        }
    }
    Ok((built, sizes))
}
