//! Joins the pipelines that optimize the same code one after the other, so that it counts once.

use std::collections::HashMap;

use anyhow::Result;
use passdelta::engine::module_info::{LtoPhase, fact};

use super::model::{Callee, LINKING, Life, Name, add_time};
use crate::recording::Module;
use crate::report::{figures, symbols};

/// A module's place among the pipelines that optimize the same code.
#[derive(Clone, Copy)]
pub struct Link {
    /// Shared by all of them.
    pub chain: usize,
    /// Whether it starts from the output of others.
    pub continues: bool,
}

/// ThinLTO continues the modules of its own name. Full LTO continues the other pre-link ones.
pub fn plan(modules: &[Module]) -> Result<Vec<Link>> {
    fn namesakes(module: &Module) -> (&str, &str, Option<&str>) {
        (module.info.unit(), module.info.name(), module.info.get(fact::PART))
    }
    let (mut thin, mut full, mut marked) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, module) in modules.iter().enumerate() {
        match module.info.lto_phase() {
            LtoPhase::Thin => _ = thin.entry(namesakes(module)).or_insert(index),
            LtoPhase::Full => _ = full.entry(module.info.unit()).or_insert(index),
            LtoPhase::PreLink => _ = marked.insert(namesakes(module), index),
            LtoPhase::None => {}
        }
    }
    let link = |(index, module): (usize, &Module)| {
        let (thin, full) = (thin.get(&namesakes(module)), full.get(module.info.unit()));
        let phase = module.info.lto_phase();
        let chain = match phase {
            LtoPhase::Thin => thin,
            LtoPhase::Full => full,
            LtoPhase::PreLink => thin.or(full),
            LtoPhase::None if thin.is_some() && !marked.contains_key(&namesakes(module)) => thin,
            LtoPhase::None if full.is_some() && asks_for_lto(module)? => full,
            LtoPhase::None => None,
        };
        let continues = matches!(phase, LtoPhase::Thin | LtoPhase::Full);
        Ok(Link { chain: chain.copied().unwrap_or(index), continues })
    };
    modules.iter().enumerate().map(link).collect()
}

/// Before LLVM 20, the first run in a rustc that goes on to full LTO is not marked as pre-link.
fn asks_for_lto(module: &Module) -> Result<bool> {
    let choice = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or((word, "yes"));
        match name.strip_prefix("-C").unwrap_or(name) {
            "-flto" | "lto" | "linker-plugin-lto" => {
                Some(!["n", "no", "off", "false"].contains(&value))
            }
            "-fno-lto" => Some(false),
            _ => None,
        }
    };
    Ok(module.whole_info()?.all(fact::ARGUMENT).filter_map(choice).last().unwrap_or(false))
}

/// Gives each later function the past of the earlier one that it continues. The rest of the earlier
/// ones end at the link.
pub fn join<'a>(earlier: Vec<Life<'a>>, later: Vec<Life<'a>>) -> Vec<Life<'a>> {
    let linking = Name::from(LINKING);
    let mut waiting: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, life) in earlier.iter().enumerate().filter(|(_, life)| life.size.end > 0) {
        waiting.entry(symbols::unnumbered(&life.symbol).to_owned()).or_default().push(index);
    }
    let mut sequels: Vec<Option<Life>> = earlier.iter().map(|_| None).collect();
    let mut newcomers = Vec::new();
    for life in later {
        let namesakes = waiting.get_mut(symbols::unnumbered(&life.symbol));
        match namesakes.filter(|namesakes| life.size.start > 0 && !namesakes.is_empty()) {
            Some(namesakes) => {
                let fits = |&index: &usize| earlier[index].size.end == life.size.start;
                let index = namesakes.remove(namesakes.iter().position(fits).unwrap_or(0));
                sequels[index] = Some(life);
            }
            None if is_import(&life) => {}
            None => newcomers.push(life),
        }
    }
    let carry_on = |(mut life, sequel): (Life<'a>, Option<Life<'a>>)| {
        let arrived = sequel.as_ref().map_or(0, |sequel| sequel.size.start);
        if arrived != life.size.end {
            life.shares.add(&linking, figures::difference(life.size.end, arrived), 1);
        }
        life.size.end = 0;
        if let Some(sequel) = sequel {
            life.append(sequel);
        }
        life
    };
    earlier.into_iter().zip(sequels).map(carry_on).chain(newcomers).collect()
}

/// ThinLTO lends a module copies of other modules' functions, to inline and then drop.
fn is_import(life: &Life) -> bool {
    life.module.info.lto_phase() == LtoPhase::Thin && life.size.start > 0 && life.size.end == 0
}

impl Life<'_> {
    fn append(&mut self, sequel: Self) {
        self.size.peak = self.size.peak.max(sequel.size.peak);
        self.size.end = sequel.size.end;
        self.moved_in = self.moved_in.saturating_add(sequel.moved_in);
        add_time(&mut self.time, sequel.time);
        self.shares.add_all(&sequel.shares);
        self.inherited.add_all(&sequel.inherited);
        self.callees =
            Callee::leading([std::mem::take(&mut self.callees), sequel.callees].concat());
        self.timeline.extend(sequel.timeline);
    }
}
