//! Joins the pipelines that optimize the same code one after the other, so that it counts once.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use passdelta::engine::module_info::{IrKind, LtoPhase, fact};
use passdelta::engine::tables::LtoRole;

use super::callee::Callee;
use super::function::{FunctionSummary, LINKING};
use super::growth::Name;
use super::totals::add_time;
use crate::compilers::registry;
use crate::recording::Module;
use crate::support::{figures, symbols};

/// A module's place among the pipelines that optimize the same code.
#[derive(Clone, Copy)]
pub struct LtoLink {
    /// Shared by all of them.
    pub group: usize,
    /// Whether it starts from the output of others.
    pub continues: bool,
}

/// ThinLTO continues the modules of its own name. Full LTO continues the other pre-link ones,
/// unless nothing linked them.
pub fn plan(modules: &[Module]) -> Result<Vec<LtoLink>> {
    fn namesakes(module: &Module) -> (IrKind<'_>, &str, Option<&str>) {
        (module.info.ir_kind(), module.info.name(), module.info.get(fact::PART))
    }
    let (mut thin, mut full, mut marked) =
        (HashMap::default(), HashMap::default(), HashMap::default());
    for (index, module) in modules.iter().enumerate() {
        match module.info.lto_phase() {
            LtoPhase::Thin => _ = thin.entry(namesakes(module)).or_insert(index),
            LtoPhase::Full => _ = full.entry(module.info.ir_kind()).or_insert(index),
            LtoPhase::PreLink => _ = marked.insert(namesakes(module), index),
            LtoPhase::None => {}
        }
    }
    let link = |(index, module): (usize, &Module)| {
        let (thin, full) = (thin.get(&namesakes(module)), full.get(&module.info.ir_kind()));
        let phase = module.info.lto_phase();
        let group = match phase {
            LtoPhase::PreLink | LtoPhase::None if module.is_left_unlinked && thin.is_none() => None,
            LtoPhase::Thin => thin,
            LtoPhase::Full => full,
            LtoPhase::PreLink => thin.or(full),
            LtoPhase::None if thin.is_some() && !marked.contains_key(&namesakes(module)) => thin,
            // Before LLVM 20, the first run in a rustc that goes on to full LTO is not marked.
            LtoPhase::None if full.is_some() && registry::asks_for_lto(&module.whole_info()?) => {
                full
            }
            LtoPhase::None => None,
        };
        let continues = matches!(phase, LtoPhase::Thin | LtoPhase::Full);
        Ok(LtoLink { group: group.copied().unwrap_or(index), continues })
    };
    let mut links = modules.iter().enumerate().map(link).collect::<Result<Vec<_>>>()?;
    join_separate_steps(modules, &mut links);
    Ok(links)
}

/// A module that is read from the file that another wrote, as in `clang -emit-llvm` and then `opt`,
/// continues that one.
fn join_separate_steps(modules: &[Module], links: &mut [LtoLink]) {
    let mut members = vec![0; links.len()];
    links.iter().for_each(|link| members[link.group] += 1);
    let outputs =
        modules.iter().filter_map(|at| Some(((at.output()?, at.info.ir_kind()), at.position)));
    let outputs: HashMap<_, _> = outputs.collect();
    for (index, module) in modules.iter().enumerate() {
        let source = (module.in_directory(module.info.name()), module.info.ir_kind());
        if let Some(&earlier) = outputs.get(&source).filter(|&&earlier| earlier != index)
            && [index, earlier].iter().all(|&at| members[at] == 1 && links[at].group == at)
        {
            links[index] = LtoLink { group: earlier, continues: true };
            members[earlier] += 1;
        }
    }
}

/// For each module, which of the counter tables' figures are its to give.
pub fn roles(links: &[LtoLink]) -> Vec<LtoRole> {
    let halves: HashSet<_> = links.iter().map(|link| (link.group, link.continues)).collect();
    let role = |link: &LtoLink| {
        let has_other_half = halves.contains(&(link.group, !link.continues));
        LtoRole {
            continues_another: has_other_half && link.continues,
            is_continued: has_other_half && !link.continues,
        }
    };
    links.iter().map(role).collect()
}

/// Merges each function's pre-link and post-link statistics. Pre-link functions that no later one
/// continues end at the link.
pub fn join<'a>(
    earlier: Vec<FunctionSummary<'a>>,
    later: Vec<FunctionSummary<'a>>,
) -> Vec<FunctionSummary<'a>> {
    let linking = Name::from(LINKING);
    let mut waiting: HashMap<String, Vec<usize>> = HashMap::default();
    for (index, summary) in earlier.iter().enumerate().filter(|(_, summary)| summary.size.end > 0) {
        waiting.entry(symbols::unnumbered(&summary.symbol).to_owned()).or_default().push(index);
    }
    let mut post_links: Vec<Option<FunctionSummary>> = earlier.iter().map(|_| None).collect();
    let mut newcomers = Vec::new();
    for summary in later {
        let namesakes = waiting.get_mut(symbols::unnumbered(&summary.symbol));
        match namesakes.filter(|namesakes| summary.size.start > 0 && !namesakes.is_empty()) {
            Some(namesakes) => {
                let fits = |&index: &usize| earlier[index].size.end == summary.size.start;
                let index = namesakes.remove(namesakes.iter().position(fits).unwrap_or(0));
                post_links[index] = Some(summary);
            }
            None if is_import(&summary) => {}
            None => newcomers.push(summary),
        }
    }
    let carry_on =
        |(mut summary, post_link): (FunctionSummary<'a>, Option<FunctionSummary<'a>>)| {
            let arrived = post_link.as_ref().map_or(0, |post_link| post_link.size.start);
            if arrived != summary.size.end {
                summary.growth_by_pass.add(
                    &linking,
                    figures::difference(summary.size.end, arrived),
                    1,
                );
            }
            summary.size.end = 0;
            if let Some(post_link) = post_link {
                summary.append(post_link);
            }
            summary
        };
    earlier.into_iter().zip(post_links).map(carry_on).chain(newcomers).collect()
}

/// ThinLTO lends a module copies of other modules' functions, to inline and then drop.
fn is_import(summary: &FunctionSummary) -> bool {
    summary.module.info.lto_phase() == LtoPhase::Thin
        && summary.size.start > 0
        && summary.size.end == 0
}

impl FunctionSummary<'_> {
    fn append(&mut self, post_link: Self) {
        self.size.peak = self.size.peak.max(post_link.size.peak);
        self.size.end = post_link.size.end;
        self.linked_symbol = Some(post_link.symbol).filter(|linked| *linked != self.symbol);
        self.moved_in = self.moved_in.saturating_add(post_link.moved_in);
        add_time(&mut self.cpu, post_link.cpu);
        add_time(&mut self.wall, post_link.wall);
        self.growth_by_pass.add_all(&post_link.growth_by_pass);
        self.inherited.add_all(&post_link.inherited);
        self.callees =
            Callee::leading([std::mem::take(&mut self.callees), post_link.callees].concat());
        self.timeline.extend(post_link.timeline);
    }
}
