//! Matches two summaries by names that do not depend on hashes, codegen units or build folders.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use passdelta::engine::event::INPUT;
use passdelta::engine::module_info::{IrKind, fact};

use super::bytes::comparison::ByteComparison;
use super::causes::Causes;
use super::causes::inputs::InputChanges;
use super::contribution::{Contribution, contributions};
use super::function::{Detail, FunctionSummary};
use super::growth::{GrowthByPass, Name};
use super::memory::comparison::MemoryComparison;
use super::read::{self, SummaryQuery};
use super::summary::{IrKindSummary, Summary};
use super::time::comparison::TimeComparison;
use super::totals::Size;
use crate::recording::Recording;
use crate::support::{figures, parallel, symbols};

/// All instances and copies of a function, on one side.
#[derive(Default)]
struct Function {
    size: Size,
    /// The bodies that remain at the end.
    instances: u64,
    growth_by_pass: GrowthByPass,
    inherited: GrowthByPass,
}

impl Function {
    fn add(&mut self, summary: &FunctionSummary) {
        self.size.add(summary.size);
        self.instances += u64::from(summary.size.end > 0);
        self.growth_by_pass.add_all(&summary.growth_by_pass);
        self.inherited.add_all(&summary.inherited);
        self.growth_by_pass.shrink_to_fit();
    }
}

/// By the name of their file if their symbol is a plain one, which C lets unrelated functions share.
/// Nearly all have one entry, for which a map would take a kilobyte.
type Namesakes<'a> = Vec<(&'a str, Function)>;

pub struct Side<'a> {
    pub summary: Summary<'a>,
    /// By unit and name.
    functions: BTreeMap<IrKind<'a>, BTreeMap<String, Namesakes<'a>>>,
    /// By unit and name: all instances of each generic.
    generics: BTreeMap<IrKind<'a>, BTreeMap<String, Function>>,
    /// By unit: the final instructions in further copies of functions that the linker merges.
    repeated: BTreeMap<IrKind<'a>, u64>,
}

impl<'a> Side<'a> {
    pub fn read(recording: &'a Recording) -> Result<Self> {
        let mut functions: BTreeMap<_, BTreeMap<_, Namesakes>> = BTreeMap::new();
        let mut generics: BTreeMap<_, BTreeMap<String, Function>> = BTreeMap::new();
        let (hasher, mut merged, mut repeated) =
            (RandomState::new(), HashSet::default(), BTreeMap::new());
        let on_function = &mut |summary: FunctionSummary<'a>| {
            let info = &summary.module.info;
            if summary.size.end > 0
                && symbols::is_merged_by_linker(&summary.symbol)
                && !merged.insert(hasher.hash_one((info.ir_kind(), &summary.symbol)))
            {
                *repeated.entry(info.ir_kind()).or_default() += summary.size.end;
                return Ok(());
            }
            if let Some(generic) = summary.generic.as_ref().filter(|_| summary.size.end > 0) {
                generics
                    .entry(info.ir_kind())
                    .or_default()
                    .entry(symbols::without_clone_marks(generic).to_owned())
                    .or_default()
                    .add(&summary);
            }
            let file = Path::new(info.name()).file_name().and_then(|name| name.to_str());
            let file = file.filter(|_| summary.name.full == summary.symbol).unwrap_or_default();
            let name = symbols::without_clone_marks(&summary.name.full).to_owned();
            let namesakes = functions.entry(info.ir_kind()).or_default().entry(name).or_default();
            let place = namesakes.binary_search_by_key(&file, |(file, _)| file);
            if let Err(free) = place {
                namesakes.reserve_exact(usize::from(namesakes.is_empty()));
                namesakes.insert(free, (file, Function::default()));
            }
            namesakes[place.unwrap_or_else(|free| free)].1.add(&summary);
            Ok(())
        };
        let query = SummaryQuery { detail: Detail::EveryFunction, top: 0, on_function };
        let summary = read::summary(recording, query)?;
        Ok(Self { summary, functions, generics, repeated })
    }

    fn unit(&self, name: IrKind) -> Option<&IrKindSummary<'a>> {
        self.summary.units.iter().find(|unit| unit.name == name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionStatus {
    Grew,
    Shrank,
    Appeared,
    Vanished,
}

pub struct FunctionDiff {
    pub name: String,
    /// Only if that is needed to tell it from a namesake.
    pub file: Option<String>,
    pub status: FunctionStatus,
    /// Final instructions.
    pub old: u64,
    pub new: u64,
    pub instances: (u64, u64),
    pub blame: Contribution,
    /// The pass that changed the code that moved into it, if that explains much of the change.
    pub origin: Option<Contribution>,
}

impl FunctionDiff {
    pub fn change(&self) -> i64 {
        figures::difference(self.old, self.new)
    }
}

/// A unit that both recordings have.
pub struct UnitDiff<'a> {
    pub old: &'a IrKindSummary<'a>,
    pub new: &'a IrKindSummary<'a>,
    /// The old and new final sizes, with one copy of each function that the linker merges.
    pub counted_once: [u64; 2],
    /// Those that changed, by the size of the change. They add up to the change at the end.
    pub passes: Vec<Contribution>,
    /// In the same order.
    pub functions: Vec<FunctionDiff>,
    /// Each stands for all instances of a generic that has several.
    pub generics: Vec<FunctionDiff>,
}

pub struct Comparison<'a> {
    pub inputs: InputChanges,
    /// These three are there if both sides have bytes.
    pub memory: Option<MemoryComparison>,
    pub bytes: Option<ByteComparison>,
    pub causes: Option<Causes>,
    /// If both sides were timed.
    pub time: Option<TimeComparison>,
    /// The sides that have no bytes.
    pub lacks_bytes: [bool; 2],
    /// The main one first.
    pub units: Vec<UnitDiff<'a>>,
    /// Units that cannot be compared.
    pub only_old: Vec<IrKind<'a>>,
    pub only_new: Vec<IrKind<'a>>,
    pub old_is_complete: bool,
    pub new_is_complete: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Side, new: &'a Side, inputs: InputChanges, causes: Option<Causes>) -> Self {
        let only = |side: &'a Side, other: &Side| {
            let names = side.summary.units.iter().map(|unit| unit.name);
            names.filter(|&name| other.unit(name).is_none()).collect()
        };
        let compare = |new_unit: &'a IrKindSummary| {
            let (name, none) = (new_unit.name, BTreeMap::new());
            let old_unit = old.unit(name)?;
            let counted_once = [(old, old_unit), (new, new_unit)].map(|(side, unit)| {
                unit.size.end.saturating_sub(*side.repeated.get(&name).unwrap_or(&0))
            });
            let (is_across_versions, no_generics) =
                (compilers(old_unit) != compilers(new_unit), BTreeMap::new());
            let generics = generics(
                [old, new].map(|side| side.generics.get(&name).unwrap_or(&no_generics)),
                is_across_versions,
            );
            let [old, new] = [old, new].map(|side| side.functions.get(&name).unwrap_or(&none));
            let nets = |unit: &'a IrKindSummary| {
                unit.passes.iter().map(|(pass, totals)| (pass, totals.lasting()))
            };
            Some(UnitDiff {
                old: old_unit,
                new: new_unit,
                counted_once,
                passes: contributions(
                    [old_unit, new_unit].map(|unit| (unit.size, nets(unit))),
                    is_across_versions,
                ),
                generics,
                functions: functions(old, new, is_across_versions),
            })
        };
        let units: Vec<_> = new.summary.units.iter().filter_map(compare).collect();
        let programs = [old, new].map(|side| side.summary.programs.as_ref());
        let pair = programs[0].zip(programs[1]);
        let (bytes, memory) = parallel::both(
            || {
                let ((old, new), causes) = pair.zip(causes.as_ref())?;
                Some(ByteComparison::new(old, new, causes, &inputs))
            },
            || pair.map(|(old, new)| MemoryComparison::new(old, new)),
        );
        Self {
            bytes,
            memory,
            inputs,
            causes,
            time: old
                .summary
                .time
                .as_ref()
                .zip(new.summary.time.as_ref())
                .map(|(old, new)| TimeComparison::of([old, new])),
            lacks_bytes: programs.map(|programs| programs.is_none()),
            units,
            only_old: only(old, new),
            only_new: only(new, old),
            old_is_complete: old.summary.is_complete,
            new_is_complete: new.summary.is_complete,
        }
    }
}

fn compilers<'a>(unit: &IrKindSummary<'a>) -> BTreeSet<&'a str> {
    unit.modules.iter().filter_map(|summary| summary.module.info.get(fact::COMPILER)).collect()
}

fn generics(
    sides: [&BTreeMap<String, Function>; 2],
    is_across_versions: bool,
) -> Vec<FunctionDiff> {
    let (names, none): (BTreeSet<_>, _) =
        (sides.iter().flat_map(|side| side.keys()).collect(), Function::default());
    let of = |name: &String| {
        let [old, new] = sides.map(|side| side.get(name).unwrap_or(&none));
        (old.instances.max(new.instances) > 1)
            .then(|| function(name, old, new, is_across_versions))?
    };
    let mut diffs: Vec<_> = names.into_iter().filter_map(of).collect();
    diffs.sort_by_key(|diff| -diff.change().abs());
    diffs
}

fn functions(
    old: &BTreeMap<String, Namesakes>,
    new: &BTreeMap<String, Namesakes>,
    is_across_versions: bool,
) -> Vec<FunctionDiff> {
    let (mut diffs, none) = (Vec::new(), Namesakes::new());
    for name in old.keys().chain(new.keys().filter(|&name| !old.contains_key(name))) {
        let [old, new]: [BTreeMap<_, _>; 2] = [old, new].map(|side| {
            side.get(name)
                .unwrap_or(&none)
                .iter()
                .map(|(file, function)| (*file, function))
                .collect()
        });
        let files: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        // Files with other names on the other side were renamed, or are codegen units.
        let shares_a_file = files.len() < old.len() + new.len();
        if files.len() > 1 && shares_a_file {
            diffs.extend(files.into_iter().filter_map(|&file| {
                let diff = function(
                    name,
                    &sum(old.get(file).copied()),
                    &sum(new.get(file).copied()),
                    is_across_versions,
                )?;
                Some(FunctionDiff { file: Some(file.to_owned()), ..diff })
            }));
        } else {
            diffs.extend(function(
                name,
                &sum(old.into_values()),
                &sum(new.into_values()),
                is_across_versions,
            ));
        }
    }
    fn order(diff: &FunctionDiff) -> (i64, &String, &Option<String>) {
        (-diff.change().abs(), &diff.name, &diff.file)
    }
    diffs.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    diffs
}

fn sum<'f>(functions: impl IntoIterator<Item = &'f Function>) -> Function {
    let mut sum = Function::default();
    for function in functions {
        sum.size.add(function.size);
        sum.instances += function.instances;
        sum.growth_by_pass.add_all(&function.growth_by_pass);
        sum.inherited.add_all(&function.inherited);
    }
    sum
}

fn function(
    name: &str,
    old: &Function,
    new: &Function,
    is_across_versions: bool,
) -> Option<FunctionDiff> {
    let status = match (old.size.end, new.size.end) {
        (old, new) if old == new => return None,
        (0, _) => FunctionStatus::Appeared,
        (_, 0) => FunctionStatus::Vanished,
        (old, new) if new > old => FunctionStatus::Grew,
        _ => FunctionStatus::Shrank,
    };
    let [before, after] =
        [old, new].map(|function| (function.size, nets(&function.growth_by_pass)));
    let sign = figures::difference(old.size.end, new.size.end).signum();
    // No pass is to blame for a function that the compiler is no longer given.
    let left_the_input = new.size.peak == 0 && old.size.start > 0;
    let blame = match left_the_input {
        true => {
            Contribution { pass: INPUT.into(), old: figures::difference(0, old.size.end), new: 0 }
        }
        false => contributions([before, after], is_across_versions)
            .into_iter()
            .find(|at| at.change().signum() == sign)?,
    };
    let [before, after] = [old, new].map(|function| (Size::default(), nets(&function.inherited)));
    let origin = contributions([before, after], is_across_versions)
        .into_iter()
        .find(|contribution| {
            contribution.change().signum() == sign && contribution.pass != blame.pass
        })
        .filter(|contribution| {
            old.size.end.min(new.size.end) > 0
                && contribution.change().abs() > blame.change().abs() / 2
        });
    Some(FunctionDiff {
        origin,
        name: name.to_owned(),
        file: None,
        status,
        old: old.size.end,
        new: new.size.end,
        instances: (old.instances, new.instances),
        blame,
    })
}

fn nets(growth_by_pass: &GrowthByPass) -> impl Iterator<Item = (&Name, i64)> {
    growth_by_pass.all().iter().map(|share| (&share.pass, share.net))
}
