//! Reads the relocations of one ELF file: an input of a link, or a program that has kept its own.

use std::collections::BTreeSet;

use anyhow::Result;
use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation,
    RelocationFlags, RelocationKind, RelocationTarget, Section, SectionFlags, SectionIndex,
    SectionKind, Symbol, SymbolKind, elf,
};

use super::RootKind;
use super::collected::{Collected, Definition, Place, SectionId, Source, Target, Use};
use super::keep::LinkOptions;
use crate::artifacts::contents::Contents;
use crate::artifacts::section_names::{self, Pieces};

/// The facts about a link that are needed to read the references of one of its objects.
pub struct ObjectInLink<'l> {
    pub origin: u32,
    pub options: &'l LinkOptions,
    /// All linkers but GNU ld keep a personality routine for as long as its object is linked.
    pub keeps_personalities: bool,
}

struct Reader<'r, 'd> {
    file: &'r File<'d>,
    collected: &'r mut Collected,
    /// Where each of the file's sections is in the program, by section index. An object's section
    /// is in one place or in none.
    placed: Vec<Vec<SectionId>>,
    link: Option<&'r ObjectInLink<'r>>,
    /// The target of each global symbol that a relocation has named, by symbol index.
    names: Vec<Option<Target>>,
}

/// A relocation, at an offset in its section.
struct Site {
    offset: u64,
    relocation: Relocation,
}

/// Adds the references of the object in `data`. `placed` lists those of its sections that are in
/// the program.
pub fn read_object(
    collected: &mut Collected,
    data: &[u8],
    placed: &[(SectionIndex, SectionId)],
    link: &ObjectInLink,
) -> Result<()> {
    let file = File::parse(data)?;
    let mut reader = Reader::new(&file, collected, Some(link));
    for &(index, id) in placed {
        reader.placed[index.0].push(id);
        if has_flag(&file.section_by_index(index)?, elf::SHF_GNU_RETAIN) {
            reader.collected.sections[id.0].root = Some(RootKind::Keep);
        }
    }
    reader.read_sections()?;
    reader.read_symbols(link.origin);
    Ok(())
}

/// Reads a program's own relocations. Returns `None` unless it was linked with `--emit-relocs`.
pub fn read_program(data: &[u8], contents: &Contents) -> Result<Option<Collected>> {
    let file = File::parse(data)?;
    let mut collected = Collected::default();
    collected.is_from_output = true;
    let mut reader = Reader::new(&file, &mut collected, None);
    let loaded = || file.sections().filter(|section| has_flag(section, elf::SHF_ALLOC));
    let mut targets = BTreeSet::new();
    for section in loaded().filter(|section| !is_unwind_table(section)) {
        let sites = reader.sites(&section);
        targets.extend(sites.iter().filter_map(|site| reader.target_address(&section, site)));
    }
    if targets.is_empty() {
        return Ok(None);
    }
    for section in loaded().filter(|section| !is_unwind_table(section)) {
        let name = section.name()?;
        if section_names::role(name) != crate::artifacts::contents::Role::Linker {
            reader.placed[section.index().0] =
                reader.collected.cut_at_symbols(contents, name, &targets);
        }
    }
    reader.read_sections()?;
    Ok(Some(collected))
}

fn has_flag(section: &Section, flag: elf::SectionFlags) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(flag))
}

fn is_unwind_table(section: &Section) -> bool {
    section.name().is_ok_and(section_names::is_unwind_index)
}

impl<'r, 'd> Reader<'r, 'd> {
    fn new(
        file: &'r File<'d>,
        collected: &'r mut Collected,
        link: Option<&'r ObjectInLink<'r>>,
    ) -> Self {
        let placed = vec![Vec::new(); file.sections().count() + 1];
        Self { file, collected, placed, link, names: vec![None; file.symbols().count() + 1] }
    }

    fn sites(&self, section: &Section<'d, '_>) -> Vec<Site> {
        let start = section.address();
        let site = |(offset, relocation): (u64, Relocation)| Site {
            offset: offset.wrapping_sub(start),
            relocation,
        };
        section.relocations().map(site).collect()
    }

    /// `address` is an offset in an object's section, and a real address in a program.
    fn place(&self, section: SectionIndex, address: Option<u64>) -> Option<Place> {
        let sections = self.placed.get(section.0)?;
        if self.link.is_some() {
            Some(Place { section: *sections.first()?, offset: address })
        } else {
            self.collected.place_at(sections, address?)
        }
    }

    fn symbol_of(&self, site: &Site) -> Option<Symbol<'d, 'r>> {
        let RelocationTarget::Symbol(index) = site.relocation.target() else { return None };
        self.file.symbol_by_index(index).ok()
    }

    fn word(&self, section: &Section<'d, '_>, offset: u64) -> Option<u32> {
        let bytes = *section.data().ok()?.get(offset as usize..)?.first_chunk()?;
        Some(if self.file.is_little_endian() {
            u32::from_le_bytes(bytes)
        } else {
            u32::from_be_bytes(bytes)
        })
    }

    /// Where in the section of its symbol a relocation points. `None` if that cannot be told.
    fn target_address(&self, section: &Section<'d, '_>, site: &Site) -> Option<u64> {
        let (symbol, relocation) = (self.symbol_of(site)?, &site.relocation);
        let architecture = self.file.architecture();
        let is_code = section.kind() == SectionKind::Text;
        let address = if symbol.kind() != SymbolKind::Section {
            symbol.address()
        } else if relocation.has_implicit_addend() {
            self.implicit_target(section, site, &symbol)?
        } else {
            let is_relative = relocation.kind() != RelocationKind::Absolute;
            // A jump table's entries count from the start of the table, not from their own place.
            if is_relative && !is_code && !is_unwind_table(section) && self.link.is_some() {
                return None;
            }
            // On x86-64 a displacement counts from the end of its instruction.
            let bias =
                if is_relative && is_code && architecture == Architecture::X86_64 { 4 } else { 0 };
            symbol.address().wrapping_add_signed(relocation.addend()).wrapping_add(bias)
        };
        let is_thumb = architecture == Architecture::Arm && symbol.kind() == SymbolKind::Text;
        Some(address & !u64::from(is_thumb))
    }

    /// On Arm and i386 the addend is in the relocated word. Only whole words are read.
    fn implicit_target(
        &self,
        section: &Section<'d, '_>,
        site: &Site,
        symbol: &Symbol,
    ) -> Option<u64> {
        let RelocationFlags::Elf { r_type } = site.relocation.flags() else { return None };
        let word = self.word(section, site.offset)?;
        let is_linked = self.file.kind() != ObjectKind::Relocatable;
        let own_address = if is_linked { section.address().wrapping_add(site.offset) } else { 0 };
        let is_arm = self.file.architecture() == Architecture::Arm;
        match site.relocation.kind() {
            RelocationKind::Absolute if site.relocation.size() == 32 => Some(word.into()),
            _ if is_arm && r_type == elf::R_ARM_PREL31 => {
                Some(own_address.wrapping_add_signed((((word as i32) << 1) >> 1).into()))
            }
            _ if is_unwind_table(section) => {
                Some(own_address.wrapping_add_signed((word as i32).into()))
            }
            _ if !is_arm && !is_linked => Some(symbol.address().wrapping_add(word.into())),
            _ => None,
        }
    }

    fn target(&mut self, section: &Section<'d, '_>, site: &Site) -> Option<Target> {
        let symbol = self.symbol_of(site)?;
        // The linker may have chosen another object's definition of a weak symbol.
        let is_settled = self.link.is_none() || symbol.is_local();
        match symbol.section_index() {
            Some(home) if is_settled => self.target_in(home, self.target_address(section, site)),
            _ if symbol.is_local() => None,
            _ => Some(self.name_target(&symbol)),
        }
    }

    fn target_in(&mut self, section: SectionIndex, address: Option<u64>) -> Option<Target> {
        if let Some(place) = self.place(section, address) {
            return Some(Target::Place(place));
        }
        let own = self.file.section_by_index(section).ok()?;
        if has_flag(&own, elf::SHF_MERGE) {
            return self.pooled(&own, address.unwrap_or(0) as usize);
        }
        // The linker has folded the section into an equal section, so its symbol is now an alias.
        let name = section_names::symbol(own.name().ok()?)?;
        Some(Target::Name(self.collected.name(name)))
    }

    fn pooled(&mut self, section: &Section<'d, '_>, offset: usize) -> Option<Target> {
        let data = section.data().ok()?;
        let (before, after) = data.split_at_checked(offset)?;
        let content = match section_names::pieces(section.name().ok()?) {
            Some(Pieces::Strings) => {
                let start = memchr::memrchr(0, before).map_or(0, |zero| zero + 1);
                &data[start..=offset + memchr::memchr(0, after)?]
            }
            Some(Pieces::Constants(size)) => data.chunks(size).nth(offset / size)?,
            None => data,
        };
        Some(self.collected.pool(content, section.align()))
    }

    fn name_target(&mut self, symbol: &Symbol) -> Target {
        if let Some(known) = self.names[symbol.index().0] {
            return known;
        }
        let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
        let is_wrapped = |name: &str| {
            symbol.is_undefined()
                && self.link.is_some_and(|link| link.options.wrapped.iter().any(|own| own == name))
        };
        let id = match name.strip_prefix("__real_") {
            Some(real) if is_wrapped(real) => self.collected.name(real),
            _ if is_wrapped(&name) => self.collected.name(&format!("__wrap_{name}")),
            _ => self.collected.name(&name),
        };
        *self.names[symbol.index().0].insert(Target::Name(id))
    }

    fn add(&mut self, source: Source, section: &Section<'d, '_>, site: &Site) {
        if let Some(target) = self.target(section, site) {
            self.collected.uses.push(Use { source, target });
        }
    }

    fn read_sections(&mut self) -> Result<()> {
        for section in self.file.sections() {
            if !self.placed[section.index().0].is_empty() {
                for site in self.sites(&section) {
                    let address = section.address().wrapping_add(site.offset);
                    if let Some(place) = self.place(section.index(), Some(address)) {
                        self.add(Source::Relocation(place), &section, &site);
                    }
                }
            } else if section.name_bytes()? == b".eh_frame" {
                self.read_frames(&section);
            } else if section.name_bytes()?.starts_with(b".ARM.exidx") {
                let mut sites = self.sites(&section);
                sites.sort_by_key(|site| {
                    (site.offset, site.relocation.kind() == RelocationKind::None)
                });
                for entry in sites.chunk_by(|a, b| a.offset / 8 == b.offset / 8) {
                    self.read_entry(&section, entry, &[]);
                }
            }
        }
        Ok(())
    }

    /// Reads one entry of an unwind table. The first of its `sites` that points at code in this
    /// file names the entry's function. That function then refers to the targets of the other
    /// sites, and to those of the `common` entry.
    fn read_entry(&mut self, table: &Section<'d, '_>, sites: &[Site], common: &[Site]) {
        let described = |site: &Site| {
            let home = self.symbol_of(site)?.section_index()?;
            Some(self.place(home, self.target_address(table, site)))
        };
        let Some(Some(function)) = sites.iter().find_map(described) else { return };
        if sites.len() + common.len() > 1 {
            for site in sites.iter().chain(common) {
                self.add(Source::TableOf(function), table, site);
            }
        }
    }

    fn read_frames(&mut self, table: &Section<'d, '_>) {
        let mut sites = self.sites(table);
        sites.sort_by_key(|site| site.offset);
        let within = |start: u64, length: u32| {
            let before = |offset: u64| sites.partition_point(|site| site.offset < offset);
            &sites[before(start)..before(start + 4 + u64::from(length))]
        };
        let mut start = 0;
        // Each entry starts with its length, and with the distance back to its common entry.
        while let (Some(length @ 1..), Some(back)) =
            (self.word(table, start), self.word(table, start + 4))
        {
            if back > 0 {
                let common_start = (start + 4).saturating_sub(back.into());
                let common = within(common_start, self.word(table, common_start).unwrap_or(0));
                self.read_entry(table, within(start, length), common);
            } else if let Some(link) = self.link.filter(|link| link.keeps_personalities) {
                for site in within(start, length) {
                    self.add(Source::UnwindTable { origin: link.origin }, table, site);
                }
            }
            start += 4 + u64::from(length);
        }
    }

    /// Must run after the relocations are read, since it adds the symbols that no relocation named.
    fn read_symbols(&mut self, origin: u32) {
        for symbol in self.file.symbols().filter(|symbol| !symbol.is_local()) {
            if let Some(section) = symbol.section_index() {
                let is_thumb = self.file.architecture() == Architecture::Arm
                    && symbol.kind() == SymbolKind::Text;
                let address = symbol.address() & !u64::from(is_thumb);
                if let Some(place) = self.place(section, Some(address)) {
                    let name = String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default());
                    let (target, is_weak) = (Target::Place(place), symbol.is_weak());
                    self.collected.define(&name, Definition { target, is_weak });
                }
            } else if symbol.is_undefined()
                && !symbol.is_weak()
                && self.names[symbol.index().0].is_none()
            {
                let target = self.name_target(&symbol);
                self.collected.uses.push(Use { source: Source::RemovedCode { origin }, target });
            }
        }
    }
}
