//! The allocated sections and sized symbols of one object or program, in any format.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use object::{
    Architecture, BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionFlags,
    SectionIndex, SectionKind, SymbolKind, elf,
};

use super::contents::{Kind, MAX_BYTES, Section};
use super::section_names::{self, Pieces};
use super::wasm_memory::Memory;

/// Where an object's sections start. Debug info gives discarded code the addresses 0 and 1.
pub const FIRST_ADDRESS: u64 = 0x1000;

#[derive(Clone)]
pub struct ImageSection<'d> {
    pub section: Section,
    /// The section's index in its file.
    pub index: SectionIndex,
    pub data: &'d [u8],
    pub alignment: u64,
    pub is_writable: bool,
    pub pieces: Option<Pieces>,
}

impl<'d> ImageSection<'d> {
    /// The bytes at these addresses. Empty if the file does not have all of them.
    pub fn bytes(&self, range: Range<u64>) -> &'d [u8] {
        let offset = |address: u64| address.wrapping_sub(self.section.address) as usize;
        self.data.get(offset(range.start)..offset(range.end)).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct ImageSymbol<'d> {
    pub name: Cow<'d, str>,
    pub section: u32,
    pub address: u64,
    pub size: u64,
    /// Only ELF is trusted to tell functions from data.
    pub kind: SymbolKind,
    pub is_local: bool,
    /// An index into the image's `sources`. Only local symbols have one.
    pub source: Option<u32>,
}

#[derive(Default)]
pub struct Image<'d> {
    pub sections: Vec<ImageSection<'d>>,
    pub symbols: Vec<ImageSymbol<'d>>,
    /// The names of the source files that the symbol table lists.
    pub sources: Vec<String>,
    pub is_linked: bool,
    pub is_64: bool,
    pub is_big_endian: bool,
    /// The lowest bit of a function's address says whether it is Thumb code.
    pub is_arm: bool,
    /// The object has GCC's intermediate code, and no machine code.
    pub is_slim_lto: bool,
    /// Present only for WebAssembly.
    pub wasm_memory: Option<Memory>,
}

/// Classifies a section as `llvm-size` does. Returns `None` for a section that is not loaded.
fn kind_of(section: &object::Section) -> Option<Kind> {
    if let SectionFlags::Elf { sh_type, sh_flags } = section.flags() {
        let has = |flag| sh_flags.contains(flag);
        return has(elf::SHF_ALLOC).then(|| match () {
            () if has(elf::SHF_EXECINSTR) => Kind::Code,
            () if !has(elf::SHF_WRITE) => Kind::Rodata,
            () if sh_type == elf::SHT_NOBITS => Kind::Bss,
            () => Kind::Data,
        });
    }
    match section.kind() {
        SectionKind::Text => Some(Kind::Code),
        SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => Some(Kind::Rodata),
        SectionKind::ReadOnlyDataWithRel | SectionKind::Data => Some(Kind::Data),
        SectionKind::Tls | SectionKind::TlsVariables => Some(Kind::Data),
        SectionKind::UninitializedData | SectionKind::UninitializedTls => Some(Kind::Bss),
        // Mach-O has sections of many names in the segments that are loaded.
        _ => match section.segment_name() {
            Ok(Some("__TEXT")) => Some(Kind::Rodata),
            Ok(Some("__DATA" | "__DATA_CONST")) => Some(Kind::Data),
            _ => None,
        },
    }
}

/// Returns each loaded section's position among the loaded sections, and its address. An object's
/// sections are laid out from `base`.
pub fn lay_out(file: &object::File, mut base: u64) -> HashMap<SectionIndex, (u32, u64)> {
    let loaded = file.sections().filter(|section| kind_of(section).is_some());
    let place = |(position, section): (usize, object::Section)| {
        let address = if file.kind() == ObjectKind::Relocatable { base } else { section.address() };
        base = base.saturating_add(section.size());
        (section.index(), (position as u32, address))
    };
    loaded.enumerate().map(place).collect()
}

impl<'d> Image<'d> {
    /// Parses an object or a program. An object's sections are laid out from `base`.
    pub fn parse(data: &'d [u8], base: u64) -> Result<Self> {
        let file = object::File::parse(data)?;
        ensure!(file.sections().next().is_some(), "it has no section headers");
        let layout = lay_out(&file, base);
        let mut image = Self {
            is_linked: file.kind() != ObjectKind::Relocatable,
            is_64: file.is_64(),
            is_big_endian: !file.is_little_endian(),
            is_arm: file.architecture() == Architecture::Arm,
            ..Self::default()
        };
        for section in file.sections() {
            let Some(kind) = kind_of(&section) else { continue };
            let (address, size) = (layout[&section.index()].1, section.size());
            ensure!(size < MAX_BYTES && address < !size, "a section has an impossible size");
            let name = String::from_utf8_lossy(section.name_bytes()?).into_owned();
            image.sections.push(ImageSection {
                pieces: section_names::pieces(&name).filter(|_| !image.is_linked),
                section: Section { name, kind, address, size },
                index: section.index(),
                is_writable: matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_WRITE)),
                data: section.data()?,
                alignment: section.align(),
            });
        }
        image.read_symbols(&file, &layout)?;
        if file.format() != BinaryFormat::Elf {
            image.size_symbols_by_the_next();
        }
        image.symbols.retain(|symbol| symbol.size > 0);
        Ok(image)
    }

    fn read_symbols(
        &mut self,
        file: &object::File<'d>,
        layout: &HashMap<SectionIndex, (u32, u64)>,
    ) -> Result<()> {
        let is_tls = |section: &object::Section| {
            matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls)
        };
        let tls_start = file.sections().find(is_tls).map_or(0, |section| section.address());
        let is_elf = file.format() == BinaryFormat::Elf;
        let has_table = file.symbols().next().is_some();
        let mut source = None;
        for symbol in if has_table { file.symbols() } else { file.dynamic_symbols() } {
            let mut name = String::from_utf8_lossy(symbol.name_bytes()?);
            self.is_slim_lto |= name == "__gnu_lto_slim";
            if symbol.kind() == SymbolKind::File {
                source = (!name.is_empty()).then_some(self.sources.len() as u32);
                self.sources.extend(source.map(|_| name.into_owned()));
                continue;
            }
            let Some(index) = symbol.section_index() else { continue };
            let Some(&(section, start)) = layout.get(&index) else { continue };
            if symbol.kind() == SymbolKind::Section || name.is_empty() {
                continue;
            }
            let mut address = symbol.address();
            match symbol.kind() {
                SymbolKind::Tls if is_elf && self.is_linked => {
                    address = address.wrapping_add(tls_start);
                }
                SymbolKind::Text if self.is_arm => address &= !1,
                _ => {}
            }
            if file.format() == BinaryFormat::MachO {
                // Mach-O puts `_` before each name from the source. Other names are mere labels.
                let Some(plain) = name.strip_prefix('_') else { continue };
                name = plain.to_owned().into();
            }
            let offset = address.wrapping_sub(file.section_by_index(index)?.address());
            let Some(room) = self.sections[section as usize].section.size.checked_sub(offset)
            else {
                continue;
            };
            self.symbols.push(ImageSymbol {
                name,
                section,
                address: start + offset,
                size: if is_elf { symbol.size().min(room) } else { room },
                kind: if is_elf { symbol.kind() } else { SymbolKind::Unknown },
                is_local: symbol.is_local(),
                source: source.filter(|_| is_elf && symbol.is_local()),
            });
        }
        Ok(())
    }

    /// Ends each symbol where the next starts, since only ELF says where a symbol ends.
    fn size_symbols_by_the_next(&mut self) {
        self.symbols.sort_by_key(|symbol| (symbol.section, symbol.address));
        let mut next = None;
        let same_place =
            |a: &ImageSymbol, b: &ImageSymbol| (a.section, a.address) == (b.section, b.address);
        for aliases in self.symbols.chunk_by_mut(same_place).rev() {
            let (section, address) = (aliases[0].section, aliases[0].address);
            if let Some((_, end)) = next.filter(|&(of_next, _)| of_next == section) {
                aliases.iter_mut().for_each(|symbol| symbol.size = end - address);
            }
            next = Some((section, address));
        }
    }

    /// What to add to the addresses of code in the debug info. In wasm, those addresses count from
    /// the start of the code section.
    pub fn code_base(&self) -> u64 {
        if self.wasm_memory.is_some() { self.sections[0].section.address } else { 0 }
    }

    /// Takes the symbol table of this image's separate debug file, which has the same sections but
    /// not their bytes.
    pub fn take_symbols_from(&mut self, debug_file: &[u8]) -> Result<()> {
        let full = Image::parse(debug_file, 0)?;
        let position = |wanted: &ImageSection| {
            let is_same = |own: &ImageSection| {
                own.section.name == wanted.section.name
                    && own.section.range() == wanted.section.range()
            };
            self.sections.iter().position(is_same)
        };
        let positions: Vec<_> = full.sections.iter().map(position).collect();
        self.symbols.extend(full.symbols.into_iter().filter_map(|symbol| {
            let section = positions[symbol.section as usize]? as u32;
            Some(ImageSymbol { name: symbol.name.into_owned().into(), section, ..symbol })
        }));
        self.sources = full.sources;
        Ok(())
    }

    pub fn symbols_by_section(&self) -> Vec<Vec<&ImageSymbol<'d>>> {
        let mut by_section = vec![Vec::new(); self.sections.len()];
        for symbol in &self.symbols {
            by_section[symbol.section as usize].push(symbol);
        }
        by_section
    }

    /// Reads a number that is `size` bytes long from the start of `data`.
    pub fn word(&self, data: &[u8], size: usize) -> u64 {
        let shift_in = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        match self.is_big_endian {
            true => data[..size].iter().fold(0, shift_in),
            false => data[..size].iter().rev().fold(0, shift_in),
        }
    }
}
