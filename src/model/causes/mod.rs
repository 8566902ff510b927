//! Why the bytes of two builds differ. Each change gets one cause, and the causes add up to the total.

mod arrivals;
pub mod cause;
pub mod histories;
pub mod inputs;
mod items;
mod ladder;
pub mod optimizations;
mod referrers;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashMap;

pub use self::arrivals::stable_name;
use self::arrivals::{Arrivals, Phase};
use self::cause::{Cause, CauseKind};
use self::inputs::InputChanges;
use self::items::{Item, Items};
use self::ladder::Ladder;
use self::referrers::Referrers;
use super::bytes::program::Programs;
use super::bytes::rows::Key;
use super::bytes::sources::source_name;
use crate::support::figures;

/// Code that is shorter than this is often the same by chance, so it shows no renaming.
const LEAST_RENAMED_BYTES: u64 = 8;
const LARGEST_ALIGNMENT: i64 = 64;

/// The change of all symbols of one name, with their unwind entries and padding.
pub struct SymbolChange {
    pub cause: Cause,
    pub change: i64,
    pub bytes: u64,
    /// The symbol has the same size in both builds, but different bytes.
    pub has_other_content: bool,
    group: String,
    /// For the old and the new build, the positions of the modules that first compiled the symbol.
    pub modules: [Vec<usize>; 2],
}

pub struct CauseTotal<'c> {
    pub cause: Cause,
    pub change: i64,
    /// The symbols with this cause, the largest change first.
    pub symbols: Vec<&'c str>,
}

pub struct Causes {
    pub by_symbol: BTreeMap<String, SymbolChange>,
    /// The change in constants without a symbol, by the name of their crate or file.
    constants: BTreeMap<String, i64>,
    total: i64,
    /// Data without a symbol has the same size in both builds, but different bytes.
    pub has_other_constants: bool,
    /// False if some code of equal size could not be compared.
    pub content_is_known: bool,
}

/// The symbols that only one build has, and whose code the other build has under other names.
/// Copies are matched one by one, since one mangling scheme gives all instances the same name and
/// another does not.
fn renamed(items: &Items) -> BTreeSet<&str> {
    let mut by_content: HashMap<_, [Vec<&str>; 2]> = HashMap::default();
    for (name, item) in &items.by_name {
        let Some(side) = item.only_side() else { continue };
        for copy in &item.copies {
            // Without a checksum, the last part of the name has to agree.
            let ending = copy.checksum.is_none().then(|| name.rsplit("::").next());
            if copy.bytes >= LEAST_RENAMED_BYTES {
                by_content.entry((copy.bytes, copy.checksum, ending)).or_default()[side].push(name);
            }
        }
    }
    let mut matched: HashMap<&str, usize> = HashMap::default();
    for [mut old, mut new] in by_content.into_values() {
        old.sort_unstable();
        new.sort_unstable();
        for name in old.into_iter().zip(new).flat_map(|(old, new)| [old, new]) {
            *matched.entry(name).or_default() += 1;
        }
    }
    matched.retain(|&name, copies| *copies == items.by_name[name].copies.len());
    matched.into_keys().collect()
}

impl Causes {
    pub fn find(programs: [&Programs; 2], inputs: &InputChanges, key: Key) -> Result<Self> {
        let items = Items::gather(programs, key);
        let [old, new] = programs.map(|side| side.bytes().total());
        let pairs = || programs[0].all.iter().zip(&programs[1].all);
        let has_same_code = programs[0].all.len() == programs[1].all.len()
            && pairs()
                .all(|(old, new)| old.artifact.header.code_hash == new.artifact.header.code_hash);
        let is_resized = |item: &Item| item.sides[0].bytes != item.sides[1].bytes;
        let has_other_content =
            |item: &Item| !is_resized(item) && items.has_other_content(item) == Some(true);
        let changed: Vec<_> = items
            .by_name
            .iter()
            .filter(|(_, item)| is_resized(item) || has_other_content(item))
            .collect();
        let mut constants = BTreeMap::new();
        for (group, change) in &items.constants {
            *constants.entry(source_name(group).to_owned()).or_default() += change;
        }
        let is_compared = |item: &Item| is_resized(item) || items.has_other_content(item).is_some();
        let has_other_data = pairs().any(|(old, new)| {
            old.contents
                .data_checksum
                .zip(new.contents.data_checksum)
                .is_some_and(|(old, new)| old != new)
        });
        let has_nameless_code = programs
            .iter()
            .flat_map(|side| &side.all)
            .any(|program| program.contents.has_nameless_code());
        let mut causes = Self {
            by_symbol: BTreeMap::new(),
            constants,
            total: figures::difference(old, new),
            has_other_constants: items.has_same_layout
                && has_other_data
                && changed.iter().all(|(_, item)| item.is_code),
            content_is_known: has_same_code
                || (items.by_name.values().all(is_compared)
                    && (!changed.is_empty() || !(has_nameless_code || has_other_data))),
        };
        if changed.is_empty() {
            return Ok(causes);
        }
        let [old, new] = programs.map(|side| Arrivals::read(side.recording));
        let ladder = Ladder {
            inputs,
            items: &items,
            programs,
            arrivals: [old?, new?],
            referrers: programs.map(Referrers::new),
            generics: Default::default(),
            needed: Default::default(),
        };
        let (renamed, has_traces) = (renamed(&items), programs.iter().all(|side| side.is_joined));
        for (name, item) in changed {
            let cause = match item.only_side() {
                _ if renamed.contains(&**name) => Cause::new(CauseKind::Renamed, ""),
                _ if !has_traces => Cause::new(CauseKind::Unknown, "record both builds"),
                _ => ladder.cause(name, item),
            };
            let modules = [0, 1].map(|side| {
                let copies = ladder.arrivals[side]
                    .copies(name)
                    .iter()
                    .filter(|copy| copy.phase != Phase::Machine);
                copies.map(|copy| copy.module.position).collect()
            });
            causes.by_symbol.insert(
                name.clone(),
                SymbolChange {
                    cause,
                    change: item.change(),
                    bytes: item.sides[0].bytes.max(item.sides[1].bytes),
                    has_other_content: has_other_content(item),
                    group: source_name(&item.group).to_owned(),
                    modules,
                },
            );
        }
        Ok(causes)
    }

    /// The cause and the change of the constants in each crate or file. Constants get the cause
    /// that changed the functions there most, preferably in the same direction.
    pub fn of_constants(&self, inputs: &InputChanges) -> BTreeMap<&str, (Cause, i64)> {
        let mut sums: HashMap<&str, BTreeMap<&Cause, i64>> = HashMap::default();
        for symbol in self.by_symbol.values() {
            *sums.entry(&symbol.group).or_default().entry(&symbol.cause).or_default() +=
                symbol.change;
        }
        let cause = |group: &str, change: i64| {
            let of_functions = sums.get(group).into_iter().flatten();
            match of_functions.max_by_key(|(_, sum)| (sum.signum() == change.signum(), sum.abs())) {
                Some((&cause, _)) => cause.clone(),
                None if inputs.sources_are_known && !inputs.has_same_source(group) => {
                    Cause::new(CauseKind::Source, inputs.with_versions(group))
                }
                // Nothing else about this crate or file differs, so the linker has aligned or
                // pooled its constants differently.
                None if inputs.sources_are_known
                    && inputs.unit(group).setup.is_empty()
                    && change.abs() < LARGEST_ALIGNMENT =>
                {
                    Cause::new(CauseKind::LinkerTables, "")
                }
                None => Cause::new(CauseKind::Unknown, ""),
            }
        };
        let changed = self.constants.iter().filter(|(_, change)| **change != 0);
        changed.map(|(group, &change)| (&**group, (cause(group, change), change))).collect()
    }

    /// The total of each cause, the largest first. The totals add up to the change in bytes.
    pub fn totals(&self, inputs: &InputChanges) -> Vec<CauseTotal<'_>> {
        let mut totals: BTreeMap<Cause, (i64, Vec<&str>)> = BTreeMap::new();
        for (name, symbol) in &self.by_symbol {
            let (change, symbols) = totals.entry(symbol.cause.clone()).or_default();
            *change += symbol.change;
            symbols.push(name);
        }
        for (cause, change) in self.of_constants(inputs).into_values() {
            totals.entry(cause).or_default().0 += change;
        }
        let rest = self.total - totals.values().map(|(change, _)| change).sum::<i64>();
        totals.entry(Cause::new(CauseKind::LinkerTables, "")).or_default().0 += rest;
        let mut totals: Vec<_> = totals
            .into_iter()
            .map(|(cause, (change, symbols))| CauseTotal { cause, change, symbols })
            .collect();
        totals.retain(|total| total.change != 0 || !total.symbols.is_empty());
        for total in &mut totals {
            total.symbols.sort_by_key(|&name| {
                Reverse((self.by_symbol[name].change.abs(), self.by_symbol[name].bytes))
            });
        }
        // The linker's tables come last, since they only follow from the other causes.
        totals.sort_by_key(|total| {
            (total.cause.kind == CauseKind::LinkerTables, Reverse(total.change.abs()))
        });
        totals
    }

    /// Whether any code or data differs, addresses aside.
    pub fn has_any_change(&self) -> bool {
        self.total != 0
            || self.has_other_constants
            || self.by_symbol.values().any(|symbol| symbol.cause.kind != CauseKind::Renamed)
    }
}
