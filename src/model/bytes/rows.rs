//! Groups a program's bytes. Under every key, its rows add up to its size.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::cmp::Reverse;

use foldhash::HashMap;

use super::owners::{self, Owners};
use super::program::{Program, Programs, Recorded};
use crate::artifacts::contents::{Bytes, Kind, Owner, Role, Symbol};
use crate::model::growth::{GrowthByPass, PassGrowth};
use crate::support::{demangle, symbols};

pub const UNATTRIBUTED: &str = "(unattributed)";

/// What the recording alone can group by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Symbol,
    Section,
    Crate,
    File,
    Generic,
}

impl Key {
    pub fn name(self) -> &'static str {
        ["symbol", "section", "crate", "file", "generic"][self as usize]
    }
}

pub struct Row<'p> {
    pub program: &'p Program<'p>,
    /// Unless the row is one symbol.
    label: Box<str>,
    /// Among the program's, if the row is one symbol.
    index: Option<u32>,
    pub bytes: Bytes,
    /// By kind: how many symbols, or inlined copies, it has.
    copies: [u32; 4],
    /// The pass that added most to its functions.
    pub blame: Option<PassGrowth>,
    /// The pass of code generation that made it, if the row is one function.
    pub made_by: Option<&'static str>,
    /// It has functions, and the build compiled none of them.
    pub is_foreign: bool,
}

pub fn readable(symbol: &str) -> Cow<'_, str> {
    demangle::symbol(symbol).map_or(symbol.into(), |name| name.full.into())
}

impl<'p> Row<'p> {
    pub fn symbol(&self) -> Option<&'p Symbol> {
        Some(&self.program.contents.symbols[self.index? as usize])
    }

    pub fn name(&self) -> Cow<'_, str> {
        self.symbol().map_or(Cow::from(&*self.label), |symbol| readable(&symbol.name))
    }

    pub fn copies(&self, kind: Kind) -> u64 {
        self.copies[kind as usize].into()
    }

    pub fn all_copies(&self) -> u64 {
        Kind::ALL.into_iter().map(|kind| self.copies(kind)).sum()
    }

    pub fn blamed_pass(&self) -> Option<&str> {
        self.blame.as_ref().map(|blame| &*blame.pass).or(self.made_by)
    }

    pub fn is_function(&self) -> bool {
        self.index.is_some() && self.copies(Kind::Code) > 0
    }
}

#[derive(Default)]
struct Group {
    bytes: Bytes,
    copies: [u32; 4],
    growth: GrowthByPass,
    is_compiled: bool,
}

/// The groups are boxed, because about half of a hash table's slots can be empty.
#[derive(Default)]
pub(super) struct Groups(HashMap<Box<str>, Box<Group>>);

impl Groups {
    fn group(&mut self, name: &str) -> &mut Group {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), Box::default());
        }
        self.0.get_mut(name).expect("it was just inserted")
    }

    pub fn add(&mut self, name: &str, kind: Kind, bytes: u64, copies: u32) {
        if bytes > 0 {
            let group = self.group(name);
            group.bytes.add(kind, bytes);
            group.copies[kind as usize] += copies;
        }
    }

    pub fn add_symbol(&mut self, name: &str, kind: Kind, bytes: u64, recorded: &Recorded) {
        self.add(name, kind, bytes, 1);
        if let Some(group) = self.0.get_mut(name) {
            group.is_compiled |= recorded.is_compiled;
            if let Some(blame) = &recorded.blame {
                group.growth.add(&blame.pass, blame.net, blame.runs);
            }
        }
    }

    pub fn into_rows<'p>(
        self,
        program: &'p Program,
        is_joined: bool,
    ) -> impl Iterator<Item = Row<'p>> {
        self.0.into_iter().map(move |(label, group)| Row {
            program,
            label,
            index: None,
            bytes: group.bytes,
            copies: group.copies,
            blame: group.growth.most_added().cloned(),
            made_by: None,
            is_foreign: is_joined && group.copies[Kind::Code as usize] > 0 && !group.is_compiled,
        })
    }
}

pub fn role_name(role: Role, kind: Kind) -> &'static str {
    match role {
        Role::Anonymous if kind == Kind::Code => "(code without a symbol)",
        Role::Anonymous if kind == Kind::Bss => "(data without a symbol)",
        Role::Anonymous => "(anonymous constants)",
        Role::Padding => "(padding)",
        Role::Unwind => "(unwind tables)",
        Role::Relocations => "(relocations)",
        Role::Linker => "(linker tables)",
    }
}

/// The name that a symbol shares with the other instances and clones of its function.
pub fn generic_of(symbol: &str) -> String {
    let plain = symbols::base_name(symbol);
    let short = demangle::symbol(plain).map_or(plain.to_owned(), |name| name.short);
    symbols::generic_name(plain, &short).unwrap_or_else(|| readable(plain).into_owned())
}

/// Largest first.
pub fn sort(rows: &mut [Row]) {
    fn order<'r>(row: &'r Row) -> impl Ord + use<'r> {
        let size = Reverse((row.bytes.total(), row.bytes.of(Kind::Bss)));
        (
            size,
            &*row.program.artifact.label,
            row.symbol().map_or(&*row.label, |symbol| &symbol.name),
            row.index,
        )
    }
    rows.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
}

/// Leaves only what is in RAM, the largest first.
pub fn keep_only_ram(rows: &mut Vec<Row>) {
    rows.retain(|row| row.bytes.ram() > 0);
    for row in rows.iter_mut() {
        row.bytes = Kind::IN_RAM.map(|kind| (kind, row.bytes.of(kind))).into_iter().collect();
    }
    rows.sort_by_key(|row| Reverse(row.bytes.ram()));
}

impl<'p> Programs<'p> {
    /// By crate if there is any Rust, and else by file.
    pub fn natural_key(&self) -> Key {
        if self.all.iter().any(owners::has_rust) { Key::Crate } else { Key::File }
    }

    /// Names the owners of one program's bytes, by crate if that is the key, and else by file.
    pub fn namer<'s>(
        &'s self,
        program: &'s Program<'p>,
        key: Key,
    ) -> impl Fn(Owner) -> Option<String> + use<'s, 'p> {
        let owners = LazyCell::new(|| Owners::of(program, &self.sources));
        move |owner| if key == Key::Crate { owners.crate_of(owner) } else { owners.file_of(owner) }
    }

    /// Of all programs, largest first.
    pub fn rows(&self, key: Key) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for program in &self.all {
            self.add_rows(program, key, &mut rows);
        }
        sort(&mut rows);
        rows
    }

    pub fn ram_rows(&self, key: Key) -> Vec<Row<'_>> {
        let mut rows = self.rows(key);
        keep_only_ram(&mut rows);
        rows
    }

    fn add_rows<'s>(&self, program: &'s Program<'p>, key: Key, rows: &mut Vec<Row<'s>>) {
        let (contents, mut groups) = (&program.contents, Groups::default());
        let namer = self.namer(program, key);
        let section_name = |section: u32| &*contents.sections[section as usize].name;
        // Each symbol's, to save naming it again for its shares.
        let mut places: Vec<Option<std::rc::Rc<str>>> = Vec::new();
        for (index, (symbol, recorded)) in (0..).zip(contents.symbols.iter().zip(&program.recorded))
        {
            let kind = contents.kind(symbol.section);
            let name: Cow<str> = match key {
                Key::Symbol if !program.selects(Owner::Symbol(index), "") => continue,
                Key::Symbol => {
                    rows.push(Row {
                        program,
                        label: "".into(),
                        index: Some(index),
                        bytes: Bytes::from_iter([(kind, symbol.bytes)]),
                        copies: Kind::ALL.map(|other| u32::from(other == kind)),
                        blame: recorded.blame.clone(),
                        made_by: recorded.made_by,
                        is_foreign: self.is_joined && kind == Kind::Code && !recorded.is_compiled,
                    });
                    continue;
                }
                Key::Section => section_name(symbol.section).into(),
                Key::Generic => generic_of(&symbol.name).into(),
                Key::Crate | Key::File => {
                    let name = namer(Owner::Symbol(index));
                    let same = places
                        .last()
                        .cloned()
                        .flatten()
                        .filter(|last| Some(&**last) == name.as_deref());
                    places.push(same.or(name.as_deref().map(Into::into)));
                    name.map_or(UNATTRIBUTED.into(), Cow::from)
                }
            };
            if program.selects(Owner::Symbol(index), &name) {
                groups.add_symbol(&name, kind, symbol.bytes, recorded);
            }
        }
        for share in &contents.shares {
            let kind = contents.kind(share.section);
            let role = role_name(share.role, kind);
            let name: Cow<str> = match (key, share.owner) {
                (Key::Section, _) => section_name(share.section).into(),
                (Key::Symbol | Key::Generic, _) | (_, Owner::Nobody) => role.into(),
                (_, Owner::Symbol(at)) => {
                    places[at as usize].as_deref().unwrap_or(UNATTRIBUTED).into()
                }
                (_, origin) => namer(origin).map_or(UNATTRIBUTED.into(), Cow::from),
            };
            if program.selects(share.owner, &name) {
                groups.add(&name, kind, share.bytes, 0);
            }
        }
        for (section, rest) in
            contents.sections.iter().zip(contents.unattributed().unwrap_or_default())
        {
            let name = if key == Key::Section { &section.name } else { UNATTRIBUTED };
            if program.selects(Owner::Nobody, name) {
                groups.add(name, section.kind, rest, 0);
            }
        }
        rows.extend(groups.into_rows(program, self.is_joined));
    }
}
