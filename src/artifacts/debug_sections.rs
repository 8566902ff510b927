//! Loads DWARF sections. An object's get the addresses at which its sections were laid out.

use std::borrow::Cow;

use anyhow::Result;
use gimli::{DwarfSections, SectionId};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationKind,
    RelocationTarget, elf,
};

use super::image::{Image, lay_out};
use super::wasm;

/// Also returns what to add to the addresses in them.
pub fn load<'d>(data: &'d [u8], image: &Image) -> Result<(DwarfSections<Cow<'d, [u8]>>, u64)> {
    let base = image.sections.first().map_or(0, |first| first.section.address);
    if data.starts_with(wasm::MAGIC) {
        let sections = wasm::custom_sections(data);
        let load =
            |id: SectionId| anyhow::Ok(Cow::from(*sections.get(id.name()).unwrap_or(&&[][..])));
        return Ok((DwarfSections::load(load)?, base));
    }
    let file = object::File::parse(data)?;
    let layout = lay_out(&file, base);
    let address = |target| {
        let RelocationTarget::Symbol(index) = target else { return 0 };
        let Ok(symbol) = file.symbol_by_index(index) else { return 0 };
        let section = symbol.section_index().and_then(|section| layout.get(&section));
        section.map_or(0, |&(_, start)| start).wrapping_add(symbol.address())
    };
    let load = |id: SectionId| {
        // Location lists are large, and say nothing about code.
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let Some(section) = file.section_by_name(id.name()).filter(|_| is_needed) else {
            return anyhow::Ok(Cow::from(&[][..]));
        };
        let mut bytes = section.uncompressed_data()?;
        for (offset, relocation) in
            section.relocations().filter(|_| file.kind() == ObjectKind::Relocatable)
        {
            let value = address(relocation.target()).wrapping_add_signed(relocation.addend());
            let Some(place) = bytes.to_mut().get_mut(offset as usize..) else { continue };
            match relocation.flags() {
                _ if relocation.kind() == RelocationKind::Absolute => {
                    let kept = if relocation.has_implicit_addend() { u64::MAX } else { 0 };
                    patch(image, place, relocation.size(), |old| (old & kept).wrapping_add(value));
                }
                RelocationFlags::Elf { r_type }
                    if matches!(
                        file.architecture(),
                        Architecture::Riscv32 | Architecture::Riscv64
                    ) =>
                {
                    patch_difference(image, place, r_type, value);
                }
                _ => {}
            }
        }
        Ok(bytes)
    };
    Ok((DwarfSections::load(load)?, 0))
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
