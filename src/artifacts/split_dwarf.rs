//! Opens the `.dwo` or `.dwp` file in which `-gsplit-dwarf` has left all of a unit but its lines.
//!
//! The program keeps a skeleton of the unit, with the addresses. An id ties the two together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gimli::{Dwarf, DwarfPackage, DwarfSections, DwoId, EndianSlice, UnitRef};

use super::debug_files::as_path;
use super::debug_sections::{Loader, Reader, endian};
use super::file;
use super::image::Image;

/// The places where the split units of one object may be.
pub struct SplitFiles<'s, 'd> {
    pub image: &'s Image<'s>,
    /// The object itself, which holds the split units after `-gsplit-dwarf=single`.
    pub own_data: &'s [u8],
    pub own_path: &'s Path,
    pub packages: &'s [DwarfPackage<Reader<'d>>],
}

/// The path of the `.dwo` file that a skeleton names.
pub fn named_path(skeleton: UnitRef<Reader>) -> PathBuf {
    let name = skeleton.dwo_name().ok().flatten().and_then(|name| skeleton.attr_string(name).ok());
    [skeleton.comp_dir, name].into_iter().flatten().map(|part| as_path(part.slice())).collect()
}

impl<'d> SplitFiles<'_, 'd> {
    /// Finds the file that has the split unit `id`, and calls `visit` with that file's units and
    /// the position of the split unit among them. Returns whether any file has it.
    pub fn open(
        &self,
        skeleton: UnitRef<Reader<'d>>,
        id: DwoId,
        mut visit: impl for<'e> FnMut(
            &Dwarf<Reader<'e>>,
            &[gimli::Unit<Reader<'e>>],
            usize,
        ) -> Result<()>,
    ) -> Result<bool> {
        // Taken apart, the two can be borrowed for just as long as a `.dwo` file is open.
        let UnitRef { dwarf: parent, unit } = skeleton;
        for package in self.packages {
            if let Ok(Some(dwarf)) = package.find_cu(id, skeleton.dwarf)
                && complete(dwarf, skeleton, id, &mut visit)?
            {
                return Ok(true);
            }
        }
        let mut search = |data: &[u8]| {
            let Ok(loader) = Loader::new(data, self.image) else { return Ok(false) };
            let Ok(sections) = DwarfSections::load(|section| loader.load_split(section)) else {
                return Ok(false);
            };
            let mut dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, endian(self.image)));
            dwarf.make_dwo(parent);
            complete(dwarf, UnitRef::new(parent, unit), id, &mut visit)
        };
        let named = named_path(skeleton);
        let beside = self.own_path.with_file_name(named.file_name().unwrap_or_default());
        for data in [named, beside].iter().filter_map(|path| file::map(path).ok()) {
            if search(&data)? {
                return Ok(true);
            }
        }
        Ok(!self.image.is_linked && search(self.own_data)?)
    }
}

/// Looks for the split unit `id` in `dwarf`, adds what only its skeleton has, and visits it.
/// Returns whether the unit was there.
fn complete<'e>(
    mut dwarf: Dwarf<Reader<'e>>,
    skeleton: UnitRef<Reader<'e>>,
    id: DwoId,
    visit: &mut impl for<'f> FnMut(&Dwarf<Reader<'f>>, &[gimli::Unit<Reader<'f>>], usize) -> Result<()>,
) -> Result<bool> {
    dwarf.debug_line_str = skeleton.dwarf.debug_line_str;
    let (mut headers, mut units) = (dwarf.units(), Vec::new());
    // A damaged file counts as missing, which leaves the skeleton's lines.
    while let Ok(Some(header)) = headers.next() {
        units.extend(dwarf.unit(header));
    }
    let Some(position) = units.iter().position(|unit| unit.dwo_id == Some(id)) else {
        return Ok(false);
    };
    let unit = &mut units[position];
    unit.copy_relocated_attributes(&skeleton);
    unit.comp_dir = skeleton.comp_dir.or(unit.comp_dir);
    unit.line_program = skeleton.line_program.clone();
    visit(&dwarf, &units, position)?;
    Ok(true)
}
