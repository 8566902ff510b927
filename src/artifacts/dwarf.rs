//! Opens an artifact's DWARF, and follows the references between its entries.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gimli::{
    AttributeValue, Dwarf, DwarfPackageSections, DwarfSections, EndianSlice, UnitOffset, UnitRef,
    UnitType,
};

use super::debug_files::{self, DebugFile, Search};
pub(super) use super::debug_sections::Reader;
use super::debug_sections::{Loader, endian};
use super::image::Image;
use super::split_dwarf::{self, SplitFiles};
use super::{file, measure};

pub type CompileUnit<'d> = gimli::Unit<Reader<'d>>;
pub type Entry<'d> = gimli::DebuggingInformationEntry<Reader<'d>>;

/// The most declarations that are followed from a function's entry to its name.
pub const MAX_REFERENCES: usize = 16;

/// The units that an entry can refer to.
#[derive(Clone, Copy)]
pub struct Units<'u, 'd> {
    own: &'u [CompileUnit<'d>],
    /// The units in the supplementary file that `dwz` has made.
    supplementary: &'u [CompileUnit<'d>],
}

/// What reading an artifact has shown, besides its debug info.
pub struct Reading {
    pub code_hash: String,
    /// The files that should hold some of the debug info, but are missing or from another build.
    pub missing_files: Vec<PathBuf>,
}

/// Calls `visit` with each compile unit and its image, whichever file the unit is kept in. If the
/// file of a split unit is missing, `visit` gets the skeleton unit.
pub(super) fn for_each_unit(
    path: &Path,
    mut visit: impl for<'d> FnMut(&Image, UnitRef<Reader<'d>>, Units<'_, 'd>) -> Result<()>,
) -> Result<Reading> {
    let mut missing_files = Vec::new();
    let (code_hash, _) = measure::for_each_image(path, |_, data, image| {
        visit_image(path, data, &image, &mut missing_files, &mut visit)
    })?;
    Ok(Reading { code_hash, missing_files })
}

fn visit_image(
    path: &Path,
    own_data: &[u8],
    image: &Image,
    missing_files: &mut Vec<PathBuf>,
    visit: &mut impl for<'d> FnMut(&Image, UnitRef<Reader<'d>>, Units<'_, 'd>) -> Result<()>,
) -> Result<()> {
    let mut required = |search| match search {
        Search::Found(found) => Some(Some(found)),
        Search::NoneIsNamed => Some(None),
        Search::Missing(name) => {
            missing_files.push(name);
            None
        }
    };
    let Some(separate) = required(debug_files::separate(path, own_data)) else { return Ok(()) };
    let (debug_path, data) = match &separate {
        Some(DebugFile { path, data }) => (&**path, &**data),
        None => (path, own_data),
    };
    let Some(common) = required(debug_files::supplementary(debug_path, data)) else {
        return Ok(());
    };
    let load = |data| {
        let loader = Loader::new(data, image)?;
        DwarfSections::load(|id| loader.load(id))
    };
    let sections = load(data)?;
    let common_sections = common.as_ref().map(|common| load(&common.data)).transpose()?;
    let dwarf = sections
        .borrow_with_sup(common_sections.as_ref(), |bytes| EndianSlice::new(bytes, endian(image)));
    let own = all_units(&dwarf)?;
    let supplementary = dwarf.sup().map(all_units).transpose()?.unwrap_or_default();

    let is_split = own.iter().any(|unit| unit.dwo_id.is_some());
    let package_paths = [Some(path), separate.is_some().then_some(debug_path)];
    let package_files: Vec<_> = package_paths
        .into_iter()
        .flatten()
        .filter(|_| is_split)
        .filter_map(|path| file::map(&path.with_added_extension("dwp")).ok())
        .collect();
    let load_package = |data| {
        let loader = Loader::new(data, image).ok()?;
        DwarfPackageSections::load(|id| loader.load_split(id)).ok()
    };
    let package_sections: Vec<_> =
        package_files.iter().filter_map(|data| load_package(data)).collect();
    let packages = package_sections.iter().filter_map(|sections| {
        let empty = EndianSlice::new(&[], endian(image));
        sections.borrow(|bytes| EndianSlice::new(bytes, endian(image)), empty).ok()
    });
    let packages: Vec<_> = packages.collect();
    let split_files = SplitFiles { image, own_data, own_path: path, packages: &packages };

    // A type unit has no code, and shares its table of lines with a compile unit.
    for unit in own.iter().filter(|unit| !matches!(unit.header.type_(), UnitType::Type { .. })) {
        let unit = unit.unit_ref(&dwarf);
        if let Some(id) = unit.dwo_id {
            let was_found = split_files.open(unit, id, |dwarf, own, position| {
                visit(image, own[position].unit_ref(dwarf), Units { own, supplementary: &[] })
            })?;
            if was_found {
                continue;
            }
            missing_files.push(split_dwarf::named_path(unit));
        }
        visit(image, unit, Units { own: &own, supplementary: &supplementary })?;
    }
    Ok(())
}

fn all_units<'d>(dwarf: &Dwarf<Reader<'d>>) -> Result<Vec<CompileUnit<'d>>> {
    let (mut headers, mut units) = (dwarf.units(), Vec::new());
    while let Some(header) = headers.next()? {
        units.push(dwarf.unit(header)?);
    }
    Ok(units)
}

/// A number that tells apart the units that one visit can reach. Offsets would not, since the units
/// may be in different files.
pub fn identity(unit: UnitRef<Reader>) -> usize {
    std::ptr::from_ref(unit.unit).addr()
}

/// The addresses of a function, as far as they can be read. A range of discarded code may run past
/// the highest address, which ends the list.
pub fn ranges<'d>(unit: UnitRef<Reader<'d>>, entry: &Entry<'d>) -> Vec<Range<u64>> {
    let mut listed = unit.die_ranges(entry).unwrap_or_default();
    let all = std::iter::from_fn(|| listed.next().ok()?).map(|range| range.begin..range.end);
    all.filter(|range| !range.is_empty()).collect()
}

/// The symbol of a function or variable, or else its name.
pub fn symbol_name<'d>(
    unit: UnitRef<Reader<'d>>,
    offset: UnitOffset,
    units: Units<'_, 'd>,
) -> Option<String> {
    [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name]
        .into_iter()
        .find_map(|name| inherited_text(unit, offset, units, name))
}

/// The entry that this one is a copy or the definition of.
pub fn declaration_of<'u, 'd>(
    unit: UnitRef<'u, Reader<'d>>,
    entry: &Entry<'d>,
    units: Units<'u, 'd>,
) -> Option<(UnitRef<'u, Reader<'d>>, UnitOffset)> {
    let names = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
    entry_at(unit, names.iter().find_map(|&name| entry.attr_value(name))?, units)
}

pub fn entry_at<'u, 'd>(
    unit: UnitRef<'u, Reader<'d>>,
    reference: AttributeValue<Reader<'d>>,
    units: Units<'u, 'd>,
) -> Option<(UnitRef<'u, Reader<'d>>, UnitOffset)> {
    let (dwarf, candidates, offset) = match reference {
        AttributeValue::UnitRef(offset) => return Some((unit, offset)),
        AttributeValue::DebugInfoRefSup(offset) => (unit.dwarf.sup()?, units.supplementary, offset),
        AttributeValue::DebugInfoRef(offset) => {
            let is_supplementary = unit.dwarf.sup().is_none() && !units.supplementary.is_empty();
            (unit.dwarf, if is_supplementary { units.supplementary } else { units.own }, offset)
        }
        _ => return None,
    };
    let after = candidates.partition_point(|other| other.header.offset().0 <= offset.0);
    let other = candidates[..after].last()?;
    Some((other.unit_ref(dwarf), offset.to_unit_offset(&other.header)?))
}

/// An attribute of an entry, or of the declaration that it refers to.
pub fn inherited<'u, 'd>(
    mut unit: UnitRef<'u, Reader<'d>>,
    mut offset: UnitOffset,
    units: Units<'u, 'd>,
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
    units: Units<'_, 'd>,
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
        // Directory 0 repeats the unit's own directory, which a unit from `dwz` may lack.
        let is_new = file.directory_index() != 0 || unit.comp_dir.is_none();
        let directory = file.directory(header).filter(|_| is_new);
        for part in directory.into_iter().chain([file.path_name()]) {
            path.push(&*unit.attr_string(part)?.to_string_lossy());
        }
    }
    Ok(path.components().collect())
}
