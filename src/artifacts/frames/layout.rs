//! What a file says about its code, besides the instructions: which bytes are data, where calls
//! that are not linked yet will lead, and what the global offset table holds.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, elf,
};

use super::machine::{Value, address};
use crate::artifacts::contents::Kind;
use crate::artifacts::image::ImageSection;

/// What follows a mapping symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mapping {
    Arm,
    Thumb,
    /// The only kind of code that AArch64 and RISC-V have.
    Code,
    Data,
}

pub enum Target {
    Address(u64),
    /// A symbol that another object defines.
    Named(String),
}

#[derive(Default)]
pub struct Layout {
    mappings: BTreeMap<u64, Mapping>,
    /// The target of each relocation, by the address that it patches.
    relocations: BTreeMap<u64, Target>,
    pub slots: HashMap<u64, Value>,
}

/// These relocations have no target. They mark calls and padding that a linker may shorten.
const RISCV_MARKS: [elf::RelocationType; 2] = [elf::R_RISCV_RELAX, elf::R_RISCV_ALIGN];

impl Layout {
    pub fn read(file: &object::File, sections: &[ImageSection], is_linked: bool) -> Self {
        let code = sections.iter().filter(|section| section.section.kind == Kind::Code);
        // In an object, a symbol's address counts from the start of its section.
        let bases: HashMap<SectionIndex, u64> = code
            .map(|section| (section.index, if is_linked { 0 } else { section.section.address }))
            .collect();
        let thumb_bit = u64::from(file.architecture() == Architecture::Arm);
        let place = |symbol: &object::Symbol| {
            Some(bases.get(&symbol.section_index()?)?.wrapping_add(symbol.address() & !thumb_bit))
        };
        let mut layout = Self::default();
        if file.architecture() != Architecture::X86_64 {
            for symbol in file.symbols() {
                let mapping = match symbol.name_bytes().unwrap_or_default() {
                    [b'$', b'a'] | [b'$', b'a', b'.', ..] => Mapping::Arm,
                    [b'$', b't'] | [b'$', b't', b'.', ..] => Mapping::Thumb,
                    [b'$', b'x', ..] => Mapping::Code,
                    [b'$', b'd'] | [b'$', b'd', b'.', ..] => Mapping::Data,
                    _ => continue,
                };
                layout.mappings.extend(place(&symbol).map(|address| (address, mapping)));
            }
        }
        if is_linked {
            layout.read_slots(file);
            return layout;
        }
        // On x86-64, a distance counts from the end of its four bytes.
        let bias = if file.architecture() == Architecture::X86_64 { 4 } else { 0 };
        let is_riscv = matches!(file.architecture(), Architecture::Riscv32 | Architecture::Riscv64);
        for section in file.sections() {
            let Some(base) = bases.get(&section.index()) else { continue };
            for (offset, relocation) in section.relocations() {
                let is_mark = matches!(relocation.flags(), RelocationFlags::Elf { r_type } if RISCV_MARKS.contains(&r_type));
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let Some(symbol) =
                    file.symbol_by_index(index).ok().filter(|_| !(is_riscv && is_mark))
                else {
                    continue;
                };
                let target = match place(&symbol) {
                    Some(start) => Target::Address(
                        start.wrapping_add_signed(relocation.addend()).wrapping_add(bias),
                    ),
                    None if symbol.is_undefined() => {
                        Target::Named(symbol.name().unwrap_or_default().to_owned())
                    }
                    None => continue,
                };
                layout.relocations.insert(base.wrapping_add(offset), target);
            }
        }
        layout
    }

    /// Reads the global offset table, through which rustc calls most functions.
    fn read_slots(&mut self, file: &object::File) {
        let is_x86 = file.architecture() == Architecture::X86_64;
        let Some(table) = file.section_by_name(".got").filter(|_| is_x86) else { return };
        let (words, _) = table.data().unwrap_or_default().as_chunks();
        for (index, word) in (0_u64..).zip(words) {
            let slot = table.address().wrapping_add(8 * index);
            self.slots.insert(slot, address(u64::from_le_bytes(*word)));
        }
        for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let Some(value) = self.slots.get_mut(&slot) else { continue };
            match relocation.flags() {
                RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE }
                    if relocation.has_implicit_addend() => {}
                RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE } => {
                    *value = Value::Number(relocation.addend())
                }
                _ => *value = Value::Import,
            }
        }
    }

    pub fn mapping_at(&self, address: u64) -> Option<Mapping> {
        self.mappings.range(..=address).next_back().map(|(_, &mapping)| mapping)
    }

    /// The data among the instructions of a function.
    pub fn data_in(&self, function: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let inside = self.mappings.range(function.clone());
        let ends = inside.clone().skip(1).map(|(&address, _)| address).chain([function.end]);
        let data = inside.zip(ends).filter(|((_, mapping), _)| **mapping == Mapping::Data);
        data.map(|((&start, _), end)| start..end)
    }

    pub fn relocation_in(&self, instruction: Range<u64>) -> Option<&Target> {
        self.relocations.range(instruction).next().map(|(_, target)| target)
    }
}
