//! Opens an artifact's DWARF, and follows the references between its entries.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gimli::{AttributeValue, EndianSlice, RunTimeEndian, UnitOffset, UnitRef};

use super::image::Image;
use super::{debug_sections, measure};

pub type Reader<'d> = EndianSlice<'d, RunTimeEndian>;
pub type CompileUnit<'d> = gimli::Unit<Reader<'d>>;

/// How many declarations lie between a function and its name at most.
pub const MAX_REFERENCES: usize = 16;

/// Gives each object's DWARF, with what to add to its addresses. Returns the hash of the code.
pub fn for_each_dwarf(
    path: &Path,
    mut visit: impl for<'d> FnMut(
        &Image,
        u64,
        &gimli::Dwarf<Reader<'d>>,
        &[CompileUnit<'d>],
    ) -> Result<()>,
) -> Result<String> {
    let (code_hash, _) = measure::for_each_image(path, |_, data, image| {
        let (sections, shift) = debug_sections::load(data, &image)?;
        let endian = if image.is_big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let dwarf = sections.borrow(|section| EndianSlice::new(section, endian));
        let (mut headers, mut units) = (dwarf.units(), Vec::new());
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        visit(&image, shift, &dwarf, &units)
    })?;
    Ok(code_hash)
}

/// The entry that this one is a copy or the definition of.
pub fn declaration_of<'u, 'd>(
    unit: UnitRef<'u, Reader<'d>>,
    entry: &gimli::DebuggingInformationEntry<Reader<'d>>,
    units: &'u [CompileUnit<'d>],
) -> Option<(UnitRef<'u, Reader<'d>>, UnitOffset)> {
    let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
    entry_at(unit, names.iter().find_map(|&name| entry.attr_value(name))?, units)
}

pub fn entry_at<'u, 'd>(
    unit: UnitRef<'u, Reader<'d>>,
    reference: AttributeValue<Reader<'d>>,
    units: &'u [CompileUnit<'d>],
) -> Option<(UnitRef<'u, Reader<'d>>, UnitOffset)> {
    match reference {
        AttributeValue::UnitRef(offset) => Some((unit, offset)),
        AttributeValue::DebugInfoRef(offset) => {
            let other =
                units[..units.partition_point(|at| at.header.offset().0 <= offset.0)].last()?;
            Some((other.unit_ref(unit.dwarf), offset.to_unit_offset(&other.header)?))
        }
        _ => None,
    }
}

/// An attribute of an entry, or of the declaration that it refers to.
pub fn inherited<'u, 'd>(
    mut unit: UnitRef<'u, Reader<'d>>,
    mut offset: UnitOffset,
    units: &'u [CompileUnit<'d>],
    name: gimli::DwAt,
) -> Option<(UnitRef<'u, Reader<'d>>, AttributeValue<Reader<'d>>)> {
    for _ in 0..MAX_REFERENCES {
        let entry = unit.entry(offset).ok()?;
        if let Some(value) = entry.attr_value(name) {
            return Some((unit, value));
        }
        (unit, offset) = declaration_of(unit, &entry, units)?;
    }
    None
}

pub fn inherited_text<'d>(
    unit: UnitRef<Reader<'d>>,
    offset: UnitOffset,
    units: &[CompileUnit<'d>],
    name: gimli::DwAt,
) -> Option<String> {
    let (unit, value) = inherited(unit, offset, units, name)?;
    Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned())
}

pub fn file_path<'d>(
    unit: UnitRef<Reader<'d>>,
    header: &gimli::LineProgramHeader<Reader<'d>>,
    file: Option<&gimli::FileEntry<Reader<'d>>>,
) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    path.extend(unit.comp_dir.map(|folder| folder.to_string_lossy().into_owned()));
    if let Some(file) = file {
        // The first directory is that of the compile again.
        let directory = file.directory(header).filter(|_| file.directory_index() != 0);
        for part in directory.into_iter().chain([file.path_name()]) {
            path.push(&*unit.attr_string(part)?.to_string_lossy());
        }
    }
    Ok(path.components().collect())
}
