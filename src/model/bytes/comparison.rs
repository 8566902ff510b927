//! The change in bytes between two recordings, by artifact, crate or file, generic and symbol.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::program::Programs;
use super::rows::{self, Key, UNATTRIBUTED};
use super::sources::source_name;
use crate::artifacts::contents::{Bytes, Kind, Owner, Role};
use crate::model::causes::Causes;
use crate::model::causes::cause::Cause;
use crate::model::causes::inputs::InputChanges;
use crate::model::growth::Name;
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
    /// Of a group, the one that accounts for most of its change.
    pub cause: Option<Cause>,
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

/// All that has one name.
#[derive(Default)]
struct Namesakes {
    /// It is the constants that have no symbol.
    is_anonymous: bool,
    generic: Option<Box<str>>,
    by_group: Vec<(Name, Sizes)>,
}

#[derive(Default)]
struct Sum {
    sizes: Sizes,
    change_by_cause: BTreeMap<Cause, i64>,
}

impl Sum {
    fn add(&mut self, sizes: Sizes, cause: Option<&Cause>) {
        self.sizes.add(sizes);
        if let Some(cause) = cause {
            *self.change_by_cause.entry(cause.clone()).or_default() += sizes.change();
        }
    }

    fn into_diff(self, name: &str) -> ByteDiff {
        let sign = self.sizes.change().signum();
        let causes = self.change_by_cause.into_iter().filter(|(_, change)| sign * change > 0);
        let cause = causes.max_by_key(|(_, change)| sign * change).map(|(cause, _)| cause);
        ByteDiff { name: name.to_owned(), sizes: self.sizes, cause }
    }
}

fn gather(programs: &Programs, side: usize, key: Key, all: &mut HashMap<String, Namesakes>) {
    let mut group_names = HashMap::<String, Name>::default();
    for program in &programs.all {
        let (contents, namer) = (&program.contents, programs.namer(program, key));
        let mut add =
            |name: &str, symbol: Option<&str>, is_anonymous: bool, group: Option<String>, bytes| {
                let namesakes = all.entry(name.to_owned()).or_insert_with(|| {
                    let generic = symbol.map(rows::generic_of).filter(|generic| generic != name);
                    Namesakes { generic: generic.map(Into::into), ..Namesakes::default() }
                });
                namesakes.is_anonymous |= is_anonymous;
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
            if contents.kind(symbol.section) == Kind::Bss {
                continue;
            }
            let name = rows::readable(&symbol.name);
            add(
                symbols::without_clone_marks(&name),
                Some(&symbol.name),
                false,
                namer(Owner::Symbol(index)),
                symbol.bytes,
            );
        }
        for share in
            contents.shares.iter().filter(|share| contents.kind(share.section) != Kind::Bss)
        {
            let kind = contents.kind(share.section);
            let name = rows::role_name(share.role, kind);
            let group = if share.owner == Owner::Nobody {
                Some(name.to_owned())
            } else {
                namer(share.owner)
            };
            add(name, None, share.role == Role::Anonymous, group, share.bytes);
        }
        let rests = contents.sections.iter().zip(contents.unattributed().unwrap_or_default());
        let rest: Bytes = rests.map(|(section, rest)| (section.kind, rest)).collect();
        add(UNATTRIBUTED, None, false, None, rest.total());
    }
}

/// The two builds may have been in different folders. A file that only one side has is the same
/// as the other side's one file whose path ends most like it.
fn match_moved_files(groups: &mut HashMap<Name, Sum>) {
    for parts in (1..=MATCHED_PARTS).rev() {
        let mut by_ending: HashMap<Vec<&str>, [Vec<&Name>; 2]> = HashMap::default();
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
            for (cause, change) in old.change_by_cause {
                *new.change_by_cause.entry(cause).or_default() += change;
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
    /// By crate if either side has Rust, and else by file.
    pub fn key_for(old: &Programs, new: &Programs) -> Key {
        if old.natural_key() == Key::Crate { Key::Crate } else { new.natural_key() }
    }

    pub fn new(old: &Programs, new: &Programs, causes: &Causes, inputs: &InputChanges) -> Self {
        let (key, of_constants) = (Self::key_for(old, new), causes.of_constants(inputs));
        let (mut all, mut artifacts) = (HashMap::default(), HashMap::<&str, Sum>::default());
        for (side, programs) in [old, new].into_iter().enumerate() {
            gather(programs, side, key, &mut all);
            for program in &programs.all {
                let sum = artifacts.entry(&program.artifact.label).or_default();
                sum.sizes.bytes[side] = program.contents.bytes().total();
            }
        }
        let (mut groups, mut generics, mut symbols) =
            (HashMap::<Name, Sum>::default(), HashMap::<Box<str>, Sum>::default(), Vec::new());
        for (name, Namesakes { is_anonymous, generic, by_group }) in all {
            let (own_cause, mut sum) =
                (causes.by_symbol.get(&name).map(|symbol| &symbol.cause), Sum::default());
            for (group, part) in by_group {
                let of_group = of_constants.get(source_name(&group)).filter(|_| is_anonymous);
                let cause = of_group.map(|(cause, _)| cause).or(own_cause);
                sum.add(part, cause);
                groups.entry(group).or_default().add(part, cause);
            }
            let sizes = sum.sizes;
            if generic.is_some() || sizes.copies.iter().any(|&copies| copies > 1) {
                generics
                    .entry(generic.unwrap_or_else(|| (&*name).into()))
                    .or_default()
                    .add(sizes, own_cause);
            }
            symbols.extend((sizes.change() != 0).then(|| sum.into_diff(&name)));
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
