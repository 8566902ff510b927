//! Loads DWARF sections. In an object, they are relocated to the addresses at which its sections
//! were laid out.

use std::borrow::Cow;

use anyhow::Result;
use foldhash::HashMap;
use gimli::{EndianSlice, RunTimeEndian, SectionId};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind,
    RelocationTarget, SectionIndex, elf,
};

use super::image::{Image, lay_out};
use super::wasm;

pub type Reader<'d> = EndianSlice<'d, RunTimeEndian>;

pub fn endian(image: &Image) -> RunTimeEndian {
    if image.is_big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little }
}

enum Container<'d> {
    Wasm(HashMap<&'d str, &'d [u8]>),
    Native(Box<object::File<'d>>),
}

/// The sections of one file that has debug info for an image.
pub struct Loader<'i, 'd> {
    image: &'i Image<'i>,
    container: Container<'d>,
    /// Where each section of an object starts: its address, or its offset among the sections of the
    /// same name.
    starts: HashMap<SectionIndex, u64>,
}

impl<'i, 'd> Loader<'i, 'd> {
    pub fn new(data: &'d [u8], image: &'i Image) -> Result<Self> {
        let mut starts = HashMap::default();
        if data.starts_with(wasm::MAGIC) {
            let container = Container::Wasm(wasm::custom_sections(data));
            return Ok(Self { image, container, starts });
        }
        let file = object::File::parse(data)?;
        let base = image.sections.first().map_or(0, |first| first.section.address);
        starts.extend(lay_out(&file, base).into_iter().map(|(index, (_, start))| (index, start)));
        let mut offset = 0_u64;
        for section in namesakes(&file, SectionId::DebugInfo.name()) {
            starts.insert(section.index(), offset);
            offset = offset.saturating_add(section.compressed_file_range()?.uncompressed_size);
        }
        Ok(Self { image, container: Container::Native(Box::new(file)), starts })
    }

    pub fn load(&self, id: SectionId) -> Result<Cow<'d, [u8]>> {
        self.load_named(id, id.name())
    }

    /// Loads a section of a `.dwo` or `.dwp` file.
    pub fn load_split(&self, id: SectionId) -> Result<Cow<'d, [u8]>> {
        id.dwo_name().map_or(Ok(Cow::default()), |name| self.load_named(id, name))
    }

    fn load_named(&self, id: SectionId, name: &str) -> Result<Cow<'d, [u8]>> {
        let file = match &self.container {
            Container::Wasm(sections) => {
                return Ok(sections.get(name).copied().unwrap_or_default().into());
            }
            Container::Native(file) => file,
        };
        // Location lists are large and say nothing about code, so they are skipped. Split DWARF
        // needs them all the same, because a package's index points into them.
        let is_needed =
            name.ends_with(".dwo") || !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let mut joined = Cow::default();
        // With type units an object has many sections of one name, which a linker would join.
        for section in namesakes(file, name).filter(|_| is_needed) {
            let mut bytes = section.uncompressed_data()?;
            if file.kind() == ObjectKind::Relocatable {
                self.relocate(file, &section, &mut bytes);
            }
            if <[u8]>::is_empty(&joined) {
                joined = bytes;
            } else {
                joined.to_mut().extend_from_slice(&bytes);
            }
        }
        Ok(joined)
    }

    fn relocate(&self, file: &object::File, section: &object::Section, bytes: &mut Cow<[u8]>) {
        let address = |target| {
            let RelocationTarget::Symbol(index) = target else { return 0 };
            let Ok(symbol) = file.symbol_by_index(index) else { return 0 };
            let start = symbol.section_index().and_then(|section| self.starts.get(&section));
            start.unwrap_or(&0).wrapping_add(symbol.address())
        };
        let is_riscv = matches!(file.architecture(), Architecture::Riscv32 | Architecture::Riscv64);
        for (offset, relocation) in section.relocations() {
            let value = address(relocation.target()).wrapping_add_signed(relocation.addend());
            let Some(place) = bytes.to_mut().get_mut(offset as usize..) else { continue };
            match relocation.flags() {
                _ if relocation.kind() == RelocationKind::Absolute => {
                    let kept = if relocation.has_implicit_addend() { u64::MAX } else { 0 };
                    patch(self.image, place, relocation.size(), |old| {
                        (old & kept).wrapping_add(value)
                    });
                }
                RelocationFlags::Elf { r_type } if is_riscv => {
                    patch_difference(self.image, place, r_type, value)
                }
                _ => {}
            }
        }
    }
}

/// All sections with this name. Formats spell names in their own ways, and only `section_by_name`
/// knows how, so the first match gives the spelling for the rest.
fn namesakes<'f, 'd>(
    file: &'f object::File<'d>,
    name: &str,
) -> impl Iterator<Item = object::Section<'d, 'f>> + use<'f, 'd> {
    let spelling = file.section_by_name(name).and_then(|first| first.name_bytes().ok());
    file.sections()
        .filter(move |section| spelling.is_some() && section.name_bytes().ok() == spelling)
}

fn patch(image: &Image, place: &mut [u8], bits: u8, change: impl Fn(u64) -> u64) {
    let size = usize::from(bits / 8).min(8);
    let Some(place) = place.get_mut(..size) else { return };
    place.copy_from_slice(&change(image.word(place, size)).to_le_bytes()[..size]);
    if image.is_big_endian {
        place.reverse();
    }
}

/// RISC-V leaves even the distance between two labels to the linker, which may shorten the code.
fn patch_difference(image: &Image, place: &mut [u8], kind: elf::RelocationType, value: u64) {
    for (bits, add, subtract) in [
        (8, elf::R_RISCV_ADD8, elf::R_RISCV_SUB8),
        (16, elf::R_RISCV_ADD16, elf::R_RISCV_SUB16),
        (32, elf::R_RISCV_ADD32, elf::R_RISCV_SUB32),
        (64, elf::R_RISCV_ADD64, elf::R_RISCV_SUB64),
    ] {
        if kind == add || kind == subtract {
            let value = if kind == add { value } else { value.wrapping_neg() };
            patch(image, place, bits, |old| old.wrapping_add(value));
        }
    }
    if kind == elf::R_RISCV_SET_ULEB128 || kind == elf::R_RISCV_SUB_ULEB128 {
        let length = 1 + place.iter().take(8).take_while(|&&byte| byte >= 0x80).count();
        let Some(place) = place.get_mut(..length) else { return };
        let old = place.iter().rev().fold(0, |old, &byte| old << 7 | u64::from(byte & 0x7f));
        let mut new =
            if kind == elf::R_RISCV_SET_ULEB128 { value } else { old.wrapping_sub(value) };
        for byte in place {
            (*byte, new) = (*byte & 0x80 | (new & 0x7f) as u8, new >> 7);
        }
    }
}
