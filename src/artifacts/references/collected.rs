//! What relocations say, before their targets are joined to the program's symbols.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use foldhash::HashMap;

use super::RootKind;
use crate::artifacts::contents::{Contents, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SectionId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NameId(pub usize);

/// A stretch of the program that the linker keeps or removes as a whole.
pub struct InputSection {
    pub name: String,
    /// The name of the program's section that holds it.
    pub output: String,
    pub range: Range<u64>,
    pub kind: Kind,
    pub origin: Option<u32>,
    pub root: Option<RootKind>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub section: SectionId,
    /// `None` if it may be anywhere in the section.
    pub offset: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Target {
    Place(Place),
    /// Whichever definition of this symbol the linker has chosen.
    Name(NameId),
    /// An index into `Collected::pooled`.
    Pooled(usize),
}

#[derive(Clone, Copy)]
pub enum Source {
    /// A relocation at this place.
    Relocation(Place),
    /// A table that describes the code at this place.
    TableOf(Place),
    /// The common entry of an object's unwind table, which some linkers never remove.
    UnwindTable { origin: u32 },
    /// Some part of this object that the linker has removed.
    RemovedCode { origin: u32 },
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub target: Target,
    pub is_weak: bool,
}

pub struct Use {
    pub source: Source,
    pub target: Target,
}

#[derive(Default)]
pub struct Collected {
    pub sections: Vec<InputSection>,
    pub uses: Vec<Use>,
    pub names: HashMap<String, NameId>,
    /// The definition of each name, indexed by `NameId`.
    pub definitions: Vec<Option<Definition>>,
    /// The size of each pooled constant.
    pub pooled: Vec<u64>,
    pooled_by_hash: HashMap<u64, usize>,
    hasher: RandomState,
    pub is_from_output: bool,
}

impl Collected {
    pub fn name(&mut self, name: &str) -> NameId {
        // Drop the symbol's version, which follows the `@`.
        let name = name.split('@').next().unwrap_or(name);
        if let Some(&id) = self.names.get(name) {
            return id;
        }
        self.names.insert(name.to_owned(), NameId(self.definitions.len()));
        self.definitions.push(None);
        NameId(self.definitions.len() - 1)
    }

    pub fn define(&mut self, name: &str, definition: Definition) {
        let id = self.name(name);
        let known = &mut self.definitions[id.0];
        if known.is_none_or(|known| known.is_weak && !definition.is_weak) {
            *known = Some(definition);
        }
    }

    /// The addresses of all relocations, in order.
    pub fn relocated(&self) -> Vec<u64> {
        let address = |used: &Use| match used.source {
            Source::Relocation(place) => {
                Some(self.sections[place.section.0].range.start.wrapping_add(place.offset?))
            }
            _ => None,
        };
        let mut addresses: Vec<_> = self.uses.iter().filter_map(address).collect();
        addresses.sort_unstable();
        addresses
    }

    /// Makes roots of the sections that define these symbols.
    pub fn require(&mut self, names: &[String]) {
        for id in names.iter().filter_map(|name| self.names.get(name)) {
            if let Some(Definition { target: Target::Place(place), .. }) = self.definitions[id.0] {
                self.sections[place.section.0].root = Some(RootKind::Keep);
            }
        }
    }

    pub fn pool(&mut self, content: &[u8], alignment: u64) -> Target {
        let index =
            *self.pooled_by_hash.entry(self.hasher.hash_one(content)).or_insert_with(|| {
                self.pooled.push((content.len() as u64).next_multiple_of(alignment.clamp(1, 64)));
                self.pooled.len() - 1
            });
        Target::Pooled(index)
    }

    pub fn add_section(&mut self, section: InputSection) -> SectionId {
        self.sections.push(section);
        SectionId(self.sections.len() - 1)
    }

    /// Makes up input sections for a program whose inputs are not known. Each symbol stands for
    /// one, and so does each stretch between symbols that starts at one of the `targets`. Returns
    /// the new sections in the order of their addresses.
    pub fn cut_at_symbols(
        &mut self,
        contents: &Contents,
        output: &str,
        targets: &BTreeSet<u64>,
    ) -> Vec<SectionId> {
        let mut ids = Vec::new();
        let cuts = (0..).zip(&contents.sections).filter(|(_, section)| section.name == output);
        for (index, section) in cuts {
            let is_free = |address: &&u64| contents.symbol_at(index, **address).is_none();
            let mut starts: BTreeSet<u64> =
                targets.range(section.range()).filter(is_free).copied().collect();
            let symbols = &contents.symbols[contents.symbols_in(index, section.range())];
            starts.extend(symbols.iter().flat_map(|symbol| [symbol.address, symbol.range().end]));
            starts.extend([section.range().start, section.range().end]);
            for (&start, &end) in starts.iter().zip(starts.iter().skip(1)) {
                ids.push(self.add_section(InputSection {
                    name: output.to_owned(),
                    output: output.to_owned(),
                    range: start..end,
                    kind: section.kind,
                    origin: None,
                    root: super::keep::by_name(output),
                }));
            }
        }
        ids
    }

    /// Finds `address` in `sections`, which must be in the order of their addresses.
    pub fn place_at(&self, sections: &[SectionId], address: u64) -> Option<Place> {
        let start = |id: &SectionId| self.sections[id.0].range.start;
        let section = sections[..sections.partition_point(|id| start(id) <= address)].last()?;
        Some(Place { section: *section, offset: Some(address - start(section)) })
    }
}
