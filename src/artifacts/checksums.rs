//! Gives each symbol checksums, by which `diff` finds code that changed but kept its size.

use foldhash::HashMap;
use object::{Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget};

use super::contents::{Contents, Kind, Role};
use super::image::ImageSection;
use super::references::{PieceName, References, calls};
use super::section_names;
use crate::support::demangle;

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// For each symbol, a checksum of the names that it takes from shared libraries.
fn imports(references: &References) -> HashMap<u32, u32> {
    let mut sums: HashMap<u32, u32> = HashMap::default();
    for reference in &references.references {
        let [from, to] =
            [reference.from, reference.to].map(|id| &references.pieces[id.0 as usize].name);
        if let (PieceName::Symbol(symbol), PieceName::Import(name)) = (from, to) {
            let sum = sums.entry(*symbol).or_default();
            *sum = sum.wrapping_add(name_checksum(name, reference.offset.unwrap_or(0).into()));
        }
    }
    sums
}

/// For each symbol of an object, a checksum of the names that it takes from other objects.
fn undefined_symbols(
    contents: &Contents,
    sections: &[ImageSection],
    file: &object::File,
) -> HashMap<u32, u32> {
    let mut by_address: Vec<_> =
        (0..).zip(&contents.symbols).map(|(index, symbol)| (symbol.range(), index)).collect();
    by_address.sort_unstable_by_key(|(range, _)| range.start);
    let mut sums: HashMap<u32, u32> = HashMap::default();
    for section in sections {
        for (offset, relocation) in
            file.section_by_index(section.index).iter().flat_map(ObjectSection::relocations)
        {
            let RelocationTarget::Symbol(target) = relocation.target() else { continue };
            let target = file.symbol_by_index(target).ok().filter(ObjectSymbol::is_undefined);
            let address = section.section.address.wrapping_add(offset);
            let before =
                &by_address[..by_address.partition_point(|(range, _)| range.start <= address)];
            if let (Some(target), Some((range, index))) =
                (target, before.last().filter(|(range, _)| range.contains(&address)))
            {
                let sum = sums.entry(*index).or_default();
                *sum = sum.wrapping_add(name_checksum(
                    target.name().unwrap_or_default(),
                    address - range.start,
                ));
            }
        }
    }
    sums
}

/// Rust's hashes are left out, since they change with a crate's metadata.
fn name_checksum(name: &str, offset: u64) -> u32 {
    checksum(format!("{} {offset}", demangle::short(name)).as_bytes())
}

/// Adds the checksums to `contents`. `relocated` has the addresses that the linker has patched, in
/// order, if they are known.
pub fn add(
    contents: &mut Contents,
    sections: &[ImageSection],
    data: &[u8],
    relocated: Option<&[u64]>,
    references: Option<&References>,
) {
    let file = object::File::parse(data).ok();
    let architecture = file.as_ref().map_or(Architecture::Unknown, Object::architecture);
    let word = if file.as_ref().is_some_and(|file| file.is_64()) { 8 } else { 4 };
    // A call on RISC-V is two instructions with one relocation.
    let in_code =
        if matches!(architecture, Architecture::Riscv32 | Architecture::Riscv64) { 8 } else { 4 };
    let mut by_name: HashMap<&str, Vec<&ImageSection>> = HashMap::default();
    let mut all_data = flate2::Crc::new();
    for section in sections {
        by_name.entry(&section.section.name).or_default().push(section);
        // Where a program's link was not seen, `.dynstr` is the only sign of its imports.
        if section.section.kind != Kind::Code
            && (section_names::role(&section.section.name) == Role::Anonymous
                || section.section.name == ".dynstr")
        {
            all_data.update(section.data);
        }
    }
    contents.data_checksum = Some(all_data.sum());
    let outside = match (references, &file) {
        (Some(references), _) => imports(references),
        (None, Some(file)) if file.kind() == ObjectKind::Relocatable => {
            undefined_symbols(contents, sections, file)
        }
        _ => HashMap::default(),
    };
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
            checksum(&plain).wrapping_add(outside.get(&(index as u32)).copied().unwrap_or(0))
        });
        let symbol = &mut contents.symbols[index];
        (symbol.checksum, symbol.plain_checksum) = (Some(checksum(bytes)), plain_checksum);
    }
}
