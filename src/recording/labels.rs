//! Gives modules an order and unique labels that depend only on what was compiled.

use std::mem;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use passdelta::engine::module_info::{LtoPhase, fact};

use super::module::Module;
use crate::support::parallel;

fn order(module: &Module) -> impl Ord {
    let info = &module.info;
    let sequence = info.get(fact::SEQUENCE).and_then(|text| text.parse::<u64>().ok());
    let origin = (info.get(fact::DIRECTORY), info.get(fact::OUTPUT), sequence);
    (
        module.crate_name().unwrap_or(info.name()),
        info.name(),
        info.get(fact::PART),
        info.lto_phase(),
        origin,
        module.command_hash,
    )
}

fn plain_label(module: &Module) -> String {
    let phase = match module.info.lto_phase() {
        LtoPhase::Thin => Some("ThinLTO"),
        LtoPhase::Full => Some("full LTO"),
        LtoPhase::None | LtoPhase::PreLink => None,
    };
    let qualifiers: Vec<_> = phase.into_iter().chain(module.info.get(fact::PART)).collect();
    // In incremental mode rustc names a codegen unit by a hash alone.
    let name = match (module.info.name(), module.crate_name()) {
        (hash, Some(of)) if !hash.starts_with(of) => format!("{of}.{hash}"),
        (name, _) => name.to_owned(),
    };
    match qualifiers.is_empty() {
        true => name,
        false => format!("{name} ({})", qualifiers.join(", ")),
    }
}

/// Sorts modules by their headers, and by content where those are alike, as for two `util.c` in one
/// ThinLTO link.
fn sort(modules: &mut Vec<Module>) -> Result<()> {
    modules.sort_by(|a, b| order(a).cmp(&order(b)));
    let groups = modules.chunk_by(|a, b| order(a) == order(b)).enumerate();
    let places: Vec<_> = groups
        .flat_map(|(group, alike)| alike.iter().map(move |module| (group, alike.len() > 1, module)))
        .collect();
    if !places.iter().any(|&(_, is_tied, _)| is_tied) {
        return Ok(());
    }
    let keys = parallel::map(&places, |&(group, is_tied, module)| {
        Ok((group, is_tied.then(|| module.content_hash())))
    })?;
    let mut keyed: Vec<_> = keys.into_iter().zip(modules.drain(..)).collect();
    keyed.sort_by_key(|&(key, _)| key);
    modules.extend(keyed.into_iter().map(|(_, module)| module));
    Ok(())
}

pub fn sort_and_label(modules: &mut Vec<Module>) -> Result<()> {
    sort(modules)?;
    for (position, module) in modules.iter_mut().enumerate() {
        module.position = position;
        module.label = plain_label(module);
    }
    for namesakes in modules.chunk_by_mut(|a, b| a.label == b.label) {
        if namesakes.len() > 1 {
            let suffixes = distinguish(namesakes);
            namesakes.iter_mut().zip(suffixes).for_each(|(module, suffix)| module.label += &suffix);
        }
    }
    let mut taken = HashSet::default();
    for module in modules {
        let wanted = mem::take(&mut module.label);
        let numbered = (2..).map(|number| format!("{wanted} #{number}"));
        let mut candidates = [wanted.clone()].into_iter().chain(numbered);
        module.label = candidates.find(|label| taken.insert(label.clone())).unwrap_or_default();
    }
    Ok(())
}

/// Returns a suffix for each of several modules with one label: the part of its output's path that
/// differs, or else a number.
fn distinguish(namesakes: &[Module]) -> Vec<String> {
    let place = |module: &Module| {
        let part = |key| Path::new(module.info.get(key).unwrap_or_default()).to_owned();
        part(fact::DIRECTORY).join(part(fact::OUTPUT))
    };
    let places: Vec<_> = namesakes.iter().map(place).collect();
    let is_shared = |folder: &&Path| places.iter().all(|path| path.starts_with(folder));
    let shared = places[0].ancestors().skip(1).find(is_shared).unwrap_or(Path::new(""));
    if places.iter().collect::<HashSet<_>>().len() == places.len() {
        let differing = places.iter().map(|path| path.strip_prefix(shared).unwrap_or(path));
        return differing.map(|path| format!(" [{}]", path.display())).collect();
    }
    let numbered = (2..=places.len()).map(|number| format!(" #{number}"));
    [String::new()].into_iter().chain(numbered).collect()
}
