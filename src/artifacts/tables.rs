//! Charges each entry of a program's unwind and relocation tables to the code or data it describes.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};

use super::contents::{Owner, Role};
use super::debug_sections::endian;
use super::image::{Image, ImageSection};
use super::ledger::Ledger;

/// The sizes of the header of `.eh_frame_hdr`, and of its entry for each function.
const SEARCH_TABLE: (u64, u64) = (12, 8);

/// One entry of a table.
pub struct Entry {
    pub section: u32,
    pub range: Range<u64>,
    pub role: Role,
    /// The address that the entry describes or patches.
    pub target: u64,
    /// The address that a relocation writes at `target`, if the entry itself holds it.
    pub pointee: Option<u64>,
}

pub fn share(image: &Image, ledger: &mut Ledger) {
    for_each_entry(image, |Entry { section, range, role, target, .. }| {
        let owner = ledger.owner_at(target);
        if owner != Owner::Nobody || role == Role::Unwind {
            ledger.share(section, range, role, owner);
        }
    });
}

pub fn for_each_entry(image: &Image, mut visit: impl FnMut(Entry)) {
    let word = if image.is_64 { 8 } else { 4 };
    for (section, table) in (0..).zip(&image.sections) {
        let (size, role) = match &*table.section.name {
            ".rela.dyn" => (3 * word, Role::Relocations),
            ".rel.dyn" => (2 * word, Role::Relocations),
            ".ARM.exidx" | ".ARM" => (8, Role::Unwind),
            ".eh_frame" => {
                visit_frames(image, section, table, &mut visit);
                continue;
            }
            _ => continue,
        };
        for (address, data) in
            table.section.range().step_by(size).zip(table.data.chunks_exact(size))
        {
            let target = if role == Role::Unwind {
                // A signed offset of 31 bits.
                let offset = ((image.word(data, 4) as i32) << 1) >> 1;
                address.wrapping_add_signed(offset.into()) & !1
            } else {
                image.word(data, word)
            };
            let addend = (size == 3 * word).then(|| image.word(&data[2 * word..], word));
            let pointee = addend.filter(|&addend| addend != 0);
            visit(Entry { section, range: address..address + size as u64, role, target, pointee });
        }
    }
}

fn visit_frames(image: &Image, index: u32, table: &ImageSection, visit: &mut impl FnMut(Entry)) {
    let mut frames = EhFrame::new(table.data, endian(image));
    frames.set_address_size(if image.is_64 { 8 } else { 4 });
    let bases = BaseAddresses::default().set_eh_frame(table.section.address);
    let search_table =
        (0..).zip(&image.sections).find(|(_, at)| at.section.name == ".eh_frame_hdr");
    let (mut offset, entry_size) = SEARCH_TABLE;
    let (mut entries, mut last_common) = (frames.entries(&bases), None);
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let common = |frames: &EhFrame<_>, bases: &BaseAddresses, offset| match &last_common {
            Some((known, common)) if *known == offset => Ok(Clone::clone(common)),
            _ => frames.cie_from_offset(bases, offset),
        };
        let Ok(frame) = partial.parse(common) else { continue };
        last_common = Some((partial.cie_offset(), frame.cie().clone()));
        let target = frame.initial_address();
        let entry =
            |section, range| Entry { section, range, role: Role::Unwind, target, pointee: None };
        let start = table.section.address + frame.offset() as u64;
        // The length leaves out its own four bytes.
        visit(entry(index, start..start + frame.entry_len() as u64 + 4));
        if let Some((index, table)) = search_table {
            let start = table.section.address.saturating_add(offset);
            visit(entry(index, start..start.saturating_add(entry_size)));
            offset += entry_size;
        }
    }
}
