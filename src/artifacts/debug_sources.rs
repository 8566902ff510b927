//! Reads from DWARF which source file each function and variable is from.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use gimli::{AttributeValue, DwarfFileType, UnitOffset, UnitRef};

use super::contents::{Contents, Kind};
use super::coverage::Coverage;
use super::debug_addresses::{AddressMap, Holders, Place, code_address};
use super::debug_data::{self, Location};
use super::dwarf::{self, Entry, Reader, Reading, Units};
use super::image::Image;
use crate::support::symbols::base_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// The file that has the definition, which may be a header.
    DefiningFile,
    /// The file that the compiler was given.
    CompiledFile,
}

/// A function or variable without a symbol. In a wasm module, no variable has one.
pub struct Nameless {
    pub section: u32,
    pub bytes: u64,
    pub file: u32,
}

pub struct SourceFiles {
    pub names: Vec<String>,
    /// The file of each symbol, as an index into `names`.
    pub by_symbol: Vec<Option<u32>>,
    pub nameless: Vec<Nameless>,
}

pub fn read(path: &Path, contents: &Contents, naming: Naming) -> Result<(SourceFiles, Reading)> {
    let mut walk = Walk::new(contents, naming);
    let reading = dwarf::for_each_unit(path, |image, unit, units| {
        walk.known_files.clear();
        walk.definitions(image, unit, units)?;
        walk.first_lines(image, unit)
    })?;
    Ok((walk.finish(), reading))
}

struct Walk<'c> {
    map: AddressMap<'c>,
    naming: Naming,
    found: SourceFiles,
    positions: HashMap<String, u32>,
    /// Indices into `found.names`, keyed by a unit's identity and a number in its table of files.
    /// Cleared for each unit.
    known_files: HashMap<(usize, u64), u32>,
    /// For each section, the bytes that belong to no symbol and no definition.
    free: Vec<Coverage>,
    /// For each symbol, the file of its first line. Assembly and `-g1` may give nothing better.
    by_first_line: Vec<Option<u32>>,
    /// The files of the thread-local variables, by name.
    thread_locals: HashMap<String, Vec<u32>>,
}

impl<'c> Walk<'c> {
    fn new(contents: &'c Contents, naming: Naming) -> Self {
        let mut free: Vec<_> =
            contents.sections.iter().map(|section| Coverage::new(section.range())).collect();
        for symbol in &contents.symbols {
            free[symbol.section as usize].claim(symbol.range());
        }
        let by_symbol = vec![None; contents.symbols.len()];
        Self {
            map: AddressMap::new(contents),
            naming,
            by_first_line: by_symbol.clone(),
            found: SourceFiles { names: Vec::new(), by_symbol, nameless: Vec::new() },
            positions: HashMap::default(),
            known_files: HashMap::default(),
            free,
            thread_locals: HashMap::default(),
        }
    }

    fn definitions<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        units: Units<'_, 'd>,
    ) -> Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            match entry.tag() {
                gimli::DW_TAG_subprogram => self.function(image, unit, entry, units),
                gimli::DW_TAG_variable => _ = self.variable(image, unit, entry, units),
                _ => {}
            }
        }
        Ok(())
    }

    fn function<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        entry: &Entry<'d>,
        units: Units<'_, 'd>,
    ) {
        for range in dwarf::ranges(unit, entry) {
            let name = || dwarf::symbol_name(unit, entry.offset(), units);
            if let Some(place) = self.map.function(image, &range, name)
                && let Some(file) = self
                    .file_of_entry(unit, entry.offset(), units)
                    .or_else(|| self.file_of_calls(unit, entry.offset()))
            {
                // A wasm function's symbol starts before its code, at its length.
                match self.map.contents.symbol_at(place.section, place.range.start) {
                    Some(symbol) => _ = self.found.by_symbol[symbol as usize].get_or_insert(file),
                    None => self.add_nameless(place, file),
                }
            }
        }
    }

    /// Notes the file of a variable. Returns `None` if the variable has no bytes or no file.
    fn variable<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        entry: &Entry<'d>,
        units: Units<'_, 'd>,
    ) -> Option<()> {
        let location = debug_data::location(image, unit, entry)?;
        let name = || dwarf::symbol_name(unit, entry.offset(), units);
        let Location::Fixed(address) = location else {
            let file = self.file_of_entry(unit, entry.offset(), units)?;
            self.thread_locals.entry(name()?).or_default().push(file);
            return Some(());
        };
        let section = self.map.variable(address, name)?;
        let file = self.file_of_entry(unit, entry.offset(), units)?;
        if self.map.symbol_starting(section, address).is_some() {
            let symbol = self.map.contents.symbol_at(section, address)?;
            self.found.by_symbol[symbol as usize].get_or_insert(file);
        } else {
            let end = address.checked_add(debug_data::size(unit, entry.offset(), units)?)?;
            self.add_nameless(Place { section, range: address..end }, file);
        }
        Some(())
    }

    fn add_nameless(&mut self, Place { section, range }: Place, file: u32) {
        let bytes = self.free[section as usize].claim(range);
        if bytes > 0 {
            self.found.nameless.push(Nameless { section, bytes, file });
        }
    }

    fn first_lines(&mut self, image: &Image, unit: UnitRef<Reader>) -> Result<()> {
        // Without its split unit, a skeleton does not show which lines were inlined.
        let is_skeleton = unit.dwo_id.is_some() && unit.dwarf.file_type == DwarfFileType::Main;
        let Some(program) = unit.line_program.clone().filter(|_| !is_skeleton) else {
            return Ok(());
        };
        let (mut rows, mut holders) = (program.rows(), None);
        while let Some((_, row)) = rows.next_row()? {
            if row.end_sequence() {
                holders = None;
            } else if let Holders::Sure(section) =
                *holders.get_or_insert_with(|| self.map.code_holders(image, row.address()))
                && let Some(symbol) =
                    self.map.contents.symbol_at(section, code_address(image, row.address()))
                && self.found.by_symbol[symbol as usize]
                    .or(self.by_first_line[symbol as usize])
                    .is_none()
            {
                self.by_first_line[symbol as usize] = match self.naming {
                    Naming::DefiningFile => self.listed_file(unit, row.file_index()),
                    Naming::CompiledFile => self.compiled_file(unit),
                };
            }
        }
        Ok(())
    }

    fn file_of_entry<'d>(
        &mut self,
        unit: UnitRef<Reader<'d>>,
        offset: UnitOffset,
        units: Units<'_, 'd>,
    ) -> Option<u32> {
        let declared = || dwarf::inherited(unit, offset, units, gimli::DW_AT_decl_file);
        match self.naming {
            // After GCC's LTO, only the declaration is in a unit that names a source file.
            Naming::CompiledFile => {
                self.compiled_file(unit).or_else(|| self.compiled_file(declared()?.0))
            }
            Naming::DefiningFile => match declared()? {
                (owner, AttributeValue::FileIndex(index)) => self.listed_file(owner, index),
                _ => None,
            },
        }
    }

    /// Finds a function's file from the calls that were inlined into it. With `-g1`, only those
    /// calls name the file.
    fn file_of_calls(&mut self, unit: UnitRef<Reader>, function: UnitOffset) -> Option<u32> {
        let mut tree = unit.entries_tree(Some(function)).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            if child.entry().tag() == gimli::DW_TAG_inlined_subroutine
                && let Some(AttributeValue::FileIndex(index)) =
                    child.entry().attr_value(gimli::DW_AT_call_file)
            {
                return self
                    .listed_file(unit, index)
                    .filter(|_| self.naming == Naming::DefiningFile);
            }
        }
        None
    }

    fn compiled_file(&mut self, unit: UnitRef<Reader>) -> Option<u32> {
        let name = unit.name?.to_string_lossy();
        (name != "<artificial>").then(|| self.number(&name))
    }

    fn listed_file(&mut self, unit: UnitRef<Reader>, index: u64) -> Option<u32> {
        let key = (dwarf::identity(unit), index);
        if let Some(&known) = self.known_files.get(&key) {
            return Some(known);
        }
        let header = unit.line_program.as_ref()?.header();
        let path = dwarf::file_path(unit, header, Some(header.file(index)?)).ok()?;
        let number = self.number(&without_detours(path).to_string_lossy());
        self.known_files.insert(key, number);
        Some(number)
    }

    fn number(&mut self, name: &str) -> u32 {
        if let Some(&known) = self.positions.get(name) {
            return known;
        }
        let number = self.found.names.len() as u32;
        self.found.names.push(name.to_owned());
        self.positions.insert(name.to_owned(), number);
        number
    }

    fn finish(mut self) -> SourceFiles {
        let contents = self.map.contents;
        // A thread-local symbol gets a file only if no other symbol has its name, and all variables
        // of that name are in one file.
        let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::default();
        for (index, symbol) in contents.symbols.iter().enumerate() {
            let file = &mut self.found.by_symbol[index];
            *file = file.or(self.by_first_line[index]);
            if file.is_none() && contents.kind(symbol.section) != Kind::Code {
                namesakes.entry(base_name(&symbol.name)).or_default().push(index);
            }
        }
        for (name, files) in &self.thread_locals {
            if let Some([symbol]) = namesakes.get(base_name(name)).map(Vec::as_slice)
                && files.iter().all(|&file| file == files[0])
            {
                self.found.by_symbol[*symbol] = Some(files[0]);
            }
        }
        self.found
    }
}

/// Resolves `..`, since sources reach one header by several paths. Only the disk can tell what `..`
/// means after a symbolic link.
fn without_detours(path: PathBuf) -> PathBuf {
    if path.is_absolute() && path.components().any(|part| part == Component::ParentDir) {
        path.canonicalize().unwrap_or(path)
    } else {
        path
    }
}
