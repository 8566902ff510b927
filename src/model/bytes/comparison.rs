//! The change in bytes between two recordings, and who is to blame for it.

use std::collections::{BTreeMap, HashMap};

use passdelta::engine::event::{CODE_GENERATION, INPUT};

use super::program::Programs;
use super::rows::{self, Directory, Key, UNATTRIBUTED};
use crate::artifacts::contents::{Bytes, Kind, Owner, Role};
use crate::model::growth::Name;
use crate::model::lto::LINKING;
use crate::support::{figures, symbols};

pub const NOT_COMPILED: &str = "(not compiled here)";
/// How much of two paths is compared.
const MATCHED_PARTS: usize = 8;

/// Old and new.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub bytes: [u64; 2],
    pub copies: [u64; 2],
}

impl Sizes {
    pub fn change(self) -> i64 {
        figures::difference(self.bytes[0], self.bytes[1])
    }

    fn add(&mut self, other: Self) {
        for side in [0, 1] {
            self.bytes[side] += other.bytes[side];
            self.copies[side] += other.copies[side];
        }
    }
}

pub struct ByteDiff {
    pub name: String,
    pub sizes: Sizes,
    pub blame: Option<Name>,
}

/// Each list has what changed, the largest change first.
pub struct ByteComparison {
    pub old: Bytes,
    pub new: Bytes,
    pub artifacts: Vec<ByteDiff>,
    /// Whether `groups` are crates or files.
    pub key: Key,
    pub groups: Vec<ByteDiff>,
    /// Only those with several instances.
    pub generics: Vec<ByteDiff>,
    pub symbols: Vec<ByteDiff>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Nature {
    /// Tables that follow from the rest.
    #[default]
    Derived,
    Data,
    ForeignCode,
    /// By the pass of code generation with this name.
    Made(&'static str),
    CompiledCode,
}

/// All that has one name.
#[derive(Default)]
struct Namesakes {
    nature: Nature,
    generic: Option<Box<str>>,
    by_group: Vec<(Name, Sizes)>,
}

#[derive(Default)]
struct Sum {
    sizes: Sizes,
    change_by_blame: BTreeMap<Name, i64>,
}

impl Sum {
    fn add(&mut self, sizes: Sizes, blame: Option<&Name>) {
        self.sizes.add(sizes);
        if let Some(blame) = blame {
            *self.change_by_blame.entry(blame.clone()).or_default() += sizes.change();
        }
    }

    fn into_diff(self, name: &str) -> ByteDiff {
        let sign = self.sizes.change().signum();
        let blamed = self.change_by_blame.into_iter().filter(|(_, change)| sign * change > 0);
        let blame = blamed.max_by_key(|(_, change)| sign * change).map(|(blame, _)| blame);
        ByteDiff { name: name.to_owned(), sizes: self.sizes, blame }
    }
}

fn gather(programs: &Programs, side: usize, key: Key, all: &mut HashMap<String, Namesakes>) {
    let (directory, mut group_names) = (Directory::of(programs), HashMap::<String, Name>::new());
    for program in &programs.all {
        let (contents, namer) = (&program.contents, directory.namer(program, key));
        let mut add = |name: &str, symbol: Option<&str>, nature, group: Option<String>, bytes| {
            let namesakes = all.entry(name.to_owned()).or_insert_with(|| {
                let generic = symbol.map(rows::generic_of).filter(|generic| generic != name);
                Namesakes { generic: generic.map(Into::into), ..Namesakes::default() }
            });
            namesakes.nature = namesakes.nature.max(nature);
            let group = group_names.entry(group.unwrap_or(UNATTRIBUTED.to_owned()));
            let group = group.or_insert_with_key(|name| Name::from(&**name));
            if namesakes.by_group.last().is_none_or(|(last, _)| last != group) {
                namesakes.by_group.reserve_exact(usize::from(namesakes.by_group.len() < 2));
                namesakes.by_group.push((group.clone(), Sizes::default()));
            }
            let (_, sizes) = namesakes.by_group.last_mut().expect("it was just pushed");
            sizes.bytes[side] += bytes;
            sizes.copies[side] += u64::from(symbol.is_some());
        };
        for (index, symbol) in (0..).zip(&contents.symbols) {
            let nature = match contents.kind(symbol.section) {
                Kind::Bss => continue,
                Kind::Code if let Some(pass) = program.recorded[index as usize].made_by => {
                    Nature::Made(pass)
                }
                Kind::Code if program.recorded[index as usize].is_compiled => Nature::CompiledCode,
                Kind::Code => Nature::ForeignCode,
                Kind::Rodata | Kind::Data => Nature::Data,
            };
            let name = rows::readable(&symbol.name);
            add(
                symbols::without_clone_marks(&name),
                Some(&symbol.name),
                nature,
                namer(Owner::Symbol(index)),
                symbol.bytes,
            );
        }
        for share in
            contents.shares.iter().filter(|share| contents.kind(share.section) != Kind::Bss)
        {
            let kind = contents.kind(share.section);
            let name = rows::role_name(share.role, kind);
            let nature = if share.role == Role::Anonymous && kind != Kind::Code {
                Nature::Data
            } else {
                Nature::Derived
            };
            let group = if share.owner == Owner::Nobody {
                Some(name.to_owned())
            } else {
                namer(share.owner)
            };
            add(name, None, nature, group, share.bytes);
        }
        let rests = contents.sections.iter().zip(contents.unattributed().unwrap_or_default());
        let rest: Bytes = rests.map(|(section, rest)| (section.kind, rest)).collect();
        add(UNATTRIBUTED, None, Nature::Derived, None, rest.total());
    }
}

/// The two builds may have been in different folders. A file that only one side has is the same
/// as the other side's one file whose path ends most like it.
fn match_moved_files(groups: &mut HashMap<Name, Sum>) {
    for parts in (1..=MATCHED_PARTS).rev() {
        let mut by_ending: HashMap<Vec<&str>, [Vec<&Name>; 2]> = HashMap::new();
        for (name, sum) in &*groups {
            if let Some(absent) = sum.sizes.bytes.iter().position(|&bytes| bytes == 0) {
                let ending = name.rsplit('/').take(parts).collect();
                by_ending.entry(ending).or_default()[1 - absent].push(name);
            }
        }
        let pairs = by_ending.values().filter(|sides| sides.iter().all(|names| names.len() == 1));
        let pairs: Vec<_> = pairs.map(|[old, new]| (old[0].clone(), new[0].clone())).collect();
        for (old, new) in pairs {
            let old = groups.remove(&old).unwrap_or_default();
            let new = groups.entry(new).or_default();
            new.sizes.add(old.sizes);
            for (blame, change) in old.change_by_blame {
                *new.change_by_blame.entry(blame).or_default() += change;
            }
        }
    }
}

fn ranked(mut diffs: Vec<ByteDiff>) -> Vec<ByteDiff> {
    diffs.retain(|diff| diff.sizes.change() != 0);
    diffs.sort_unstable_by(|a, b| {
        (-a.sizes.change().abs(), &a.name).cmp(&(-b.sizes.change().abs(), &b.name))
    });
    diffs
}

impl ByteComparison {
    /// `blamed` gives the pass that changed a function's instructions in the direction of a sign.
    pub fn of(old: &Programs, new: &Programs, blamed: impl Fn(&str, i64) -> Option<Name>) -> Self {
        let key = if old.natural_key() == Key::Crate { Key::Crate } else { new.natural_key() };
        let (mut all, mut artifacts) = (HashMap::new(), HashMap::<&str, Sum>::new());
        for (side, programs) in [old, new].into_iter().enumerate() {
            gather(programs, side, key, &mut all);
            for program in &programs.all {
                let sum = artifacts.entry(&program.artifact.label).or_default();
                sum.sizes.bytes[side] = program.contents.bytes().total();
            }
        }
        let [input, linking, code_generation, not_compiled] =
            [INPUT, LINKING, CODE_GENERATION, NOT_COMPILED].map(Name::from);
        let (mut groups, mut generics, mut symbols) =
            (HashMap::<Name, Sum>::new(), HashMap::<Box<str>, Sum>::new(), Vec::new());
        for (name, Namesakes { nature, generic, by_group }) in all {
            let mut sizes = Sizes::default();
            by_group.iter().for_each(|&(_, part)| sizes.add(part));
            let blame = match nature {
                _ if !old.is_joined || !new.is_joined => None,
                Nature::Derived => None,
                Nature::Data => Some(input.clone()),
                Nature::ForeignCode => Some(not_compiled.clone()),
                Nature::Made(pass) => Some(pass.into()),
                // It has moved to another crate or file.
                Nature::CompiledCode if sizes.change() == 0 => Some(input.clone()),
                Nature::CompiledCode => blamed(&name, sizes.change().signum()).or_else(|| {
                    Some(
                        if sizes.copies[0] == sizes.copies[1] {
                            &code_generation
                        } else {
                            &linking
                        }
                        .clone(),
                    )
                }),
            };
            for (group, part) in by_group {
                groups.entry(group).or_default().add(part, blame.as_ref());
            }
            if generic.is_some() || sizes.copies.iter().any(|&copies| copies > 1) {
                generics
                    .entry(generic.unwrap_or_else(|| (&*name).into()))
                    .or_default()
                    .add(sizes, blame.as_ref());
            }
            symbols.extend((sizes.change() != 0).then_some(ByteDiff { name, sizes, blame }));
        }
        match_moved_files(&mut groups);
        generics.retain(|_, sum| sum.sizes.copies.iter().any(|&copies| copies > 1));
        Self {
            old: old.bytes(),
            new: new.bytes(),
            artifacts: ranked(
                artifacts.into_iter().map(|(name, sum)| sum.into_diff(name)).collect(),
            ),
            key,
            groups: ranked(groups.into_iter().map(|(name, sum)| sum.into_diff(&name)).collect()),
            generics: ranked(
                generics.into_iter().map(|(name, sum)| sum.into_diff(&name)).collect(),
            ),
            symbols: ranked(symbols),
        }
    }
}
