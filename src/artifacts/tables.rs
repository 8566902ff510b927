//! Gives each entry of a program's unwind and relocation tables to what it describes.

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};

use super::contents::{Owner, Role};
use super::debug_sections::endian;
use super::image::{Image, ImageSection};
use super::ledger::Ledger;

/// `.eh_frame_hdr` has a header, and then two words for each function.
const SEARCH_TABLE: (u64, u64) = (12, 8);

pub fn share(image: &Image, ledger: &mut Ledger) {
    let word = if image.is_64 { 8 } else { 4 };
    for (index, table) in (0..).zip(&image.sections) {
        let mut share_entries = |size: usize, role, target: &dyn Fn(u64, &[u8]) -> u64| {
            let entries = table.data.chunks_exact(size);
            for (address, entry) in table.section.range().step_by(size).zip(entries) {
                match ledger.owner_at(target(address, entry)) {
                    Owner::Nobody => {}
                    owner => ledger.share(index, address..address + size as u64, role, owner),
                }
            }
        };
        let place = |_, entry: &[u8]| image.word(entry, word);
        match &*table.section.name {
            ".rela.dyn" => share_entries(3 * word, Role::Relocations, &place),
            ".rel.dyn" => share_entries(2 * word, Role::Relocations, &place),
            ".ARM.exidx" | ".ARM" => share_entries(8, Role::Unwind, &|address, entry| {
                // A signed offset of 31 bits.
                let offset = ((image.word(entry, 4) as i32) << 1) >> 1;
                address.wrapping_add_signed(offset.into()) & !1
            }),
            ".eh_frame" => share_frames(image, index, table, ledger),
            _ => {}
        }
    }
}

fn share_frames(image: &Image, index: u32, table: &ImageSection, ledger: &mut Ledger) {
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
        let owner = ledger.owner_at(frame.initial_address());
        let start = table.section.address + frame.offset() as u64;
        // The length leaves out its own four bytes.
        ledger.share(index, start..start + frame.entry_len() as u64 + 4, Role::Unwind, owner);
        if let Some((index, table)) = search_table {
            let start = table.section.address.saturating_add(offset);
            ledger.share(index, start..start.saturating_add(entry_size), Role::Unwind, owner);
            offset += entry_size;
        }
    }
}
