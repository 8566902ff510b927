//! Gives each symbol checksums, by which `diff` finds code of one size and other content.

use std::collections::HashMap;

use object::{Architecture, Object};

use super::contents::{Contents, Kind, Role};
use super::image::ImageSection;
use super::references::calls;
use super::section_names;

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// `relocated` has the addresses that the linker has patched, in order, if those are known.
pub fn add(
    contents: &mut Contents,
    sections: &[ImageSection],
    data: &[u8],
    relocated: Option<&[u64]>,
) {
    let file = object::File::parse(data).ok();
    let architecture = file.as_ref().map_or(Architecture::Unknown, Object::architecture);
    let word = if file.is_some_and(|file| file.is_64()) { 8 } else { 4 };
    // A call on RISC-V is two instructions with one relocation.
    let in_code =
        if matches!(architecture, Architecture::Riscv32 | Architecture::Riscv64) { 8 } else { 4 };
    let mut by_name: HashMap<&str, Vec<&ImageSection>> = HashMap::new();
    let mut all_data = flate2::Crc::new();
    for section in sections {
        by_name.entry(&section.section.name).or_default().push(section);
        if section.section.kind != Kind::Code
            && section_names::role(&section.section.name) == Role::Anonymous
        {
            all_data.update(section.data);
        }
    }
    contents.data_checksum = Some(all_data.sum());
    let mut plain = Vec::new();
    for index in 0..contents.symbols.len() {
        let symbol = &contents.symbols[index];
        let (own, range) = (&contents.sections[symbol.section as usize], symbol.range());
        let mut namesakes = by_name.get(&*own.name).into_iter().flatten();
        let section = namesakes.find(|section| section.section.range().contains(&range.start));
        let bytes = section.map_or(&[][..], |section| section.bytes(range.clone()));
        let plain_checksum = relocated.map(|relocated| {
            bytes.clone_into(&mut plain);
            let mut erase = |offset: usize, length: usize| {
                let end = (offset + length).min(plain.len());
                plain[offset.min(end)..end].fill(0);
            };
            let sites = &relocated[relocated.partition_point(|&address| address < range.start)..];
            for site in sites.iter().take_while(|&&address| address < range.end) {
                erase(
                    (site - range.start) as usize,
                    if own.kind == Kind::Code { in_code } else { word },
                );
            }
            for call in
                calls::find(architecture, bytes, range.start).filter(|_| own.kind == Kind::Code)
            {
                let callee = contents
                    .symbol_at(symbol.section, call.target)
                    .filter(|&callee| callee as usize != index);
                if callee
                    .is_some_and(|callee| contents.symbols[callee as usize].address == call.target)
                {
                    erase(call.offset, call.length);
                }
            }
            checksum(&plain)
        });
        let symbol = &mut contents.symbols[index];
        (symbol.checksum, symbol.plain_checksum) = (Some(checksum(bytes)), plain_checksum);
    }
}
