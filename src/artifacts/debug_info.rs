//! Reads from DWARF which function or line each byte of code came from.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;
use gimli::{AttributeValue, UnitOffset, UnitRef};

use super::contents::{Contents, Kind};
use super::coverage::Coverage;
use super::debug_addresses::{AddressMap, Holders, Place, code_address};
use super::dwarf::{self, MAX_REFERENCES, Reader, Reading, Units, declaration_of, file_path};
use super::image::Image;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// The innermost function, inlined or not: its symbol, or else its name.
    Function,
    /// `FILE:LINE`.
    Line,
}

pub struct Span {
    pub place: Place,
    /// An index into `Answers::names`.
    pub name: u32,
    /// A number that all spans of one copy of a function, or of one sequence of lines, share.
    pub instance: u32,
}

#[derive(Default)]
pub struct Answers {
    pub names: Vec<String>,
    /// The spans do not overlap, and lie in code sections.
    pub spans: Vec<Span>,
}

/// Answers `question` for the code of the file at `path`, which has these `contents`.
pub fn read(path: &Path, contents: &Contents, question: Question) -> Result<(Answers, Reading)> {
    let mut walk = Walk::new(contents);
    let reading = dwarf::for_each_unit(path, |image, unit, units| match question {
        Question::Function => walk.functions(image, unit, units),
        Question::Line => walk.lines(image, unit, units),
    })?;
    walk.claim_doubtful_lines();
    Ok((walk.answers, reading))
}

/// A function, or an inlined copy of one, whose entry has not ended yet.
struct OpenFunction {
    depth: isize,
    name: Option<u32>,
    places: Vec<Place>,
}

/// One row of a table of lines.
struct LineRow {
    /// The address in the artifact, which may differ from that in the debug info.
    address: u64,
    name: u32,
    line: u64,
}

/// A section that a sequence of lines at a doubtful address may be in.
struct Possibility {
    doubt: Doubt,
    section: u32,
    /// An index into `Walk::doubtful_sequences`.
    sequence: usize,
}

/// What speaks against a possibility. The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Doubt {
    /// The sequence's unit describes no function that starts at this address in this section.
    lacks_function: bool,
    ends_inside_symbol: bool,
    /// The distance between the function's line and the first line of the sequence.
    line_distance: u64,
}

/// The start of a function at a doubtful address.
struct FunctionStart {
    address: u64,
    /// `None` if the function was discarded.
    section: Option<u32>,
    line: u64,
}

struct Walk<'c> {
    map: AddressMap<'c>,
    answers: Answers,
    positions: HashMap<String, u32>,
    instances: u32,
    /// The bytes of each section that no span has claimed yet.
    free: Vec<Coverage>,
    /// The name of each function, by its unit's identity and its offset, while one unit is read.
    known: HashMap<(usize, UnitOffset), Option<u32>>,
    doubtful_sequences: Vec<Vec<LineRow>>,
    possibilities: Vec<Possibility>,
}

impl<'c> Walk<'c> {
    fn new(contents: &'c Contents) -> Self {
        let code = contents.sections.iter().map(|section| {
            Coverage::new(if section.kind == Kind::Code { section.range() } else { 0..0 })
        });
        Self {
            map: AddressMap::new(contents),
            answers: Answers::default(),
            positions: HashMap::default(),
            instances: 0,
            free: code.collect(),
            known: HashMap::default(),
            doubtful_sequences: Vec::new(),
            possibilities: Vec::new(),
        }
    }

    fn name(&mut self, text: String) -> u32 {
        *self.positions.entry(text).or_insert_with_key(|text| {
            self.answers.names.push(text.clone());
            self.answers.names.len() as u32 - 1
        })
    }

    /// Gives `name` the bytes of a place that are still free. The first to claim a byte keeps it.
    fn claim(&mut self, Place { section, range }: Place, name: u32) {
        let instance = self.instances;
        self.free[section as usize].claim_parts(range, |range| {
            self.answers.spans.push(Span { place: Place { section, range }, name, instance });
        });
    }

    fn functions<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        units: Units<'_, 'd>,
    ) -> Result<()> {
        self.known.clear();
        // The functions around the current entry. Each claims its bytes when it ends, so the copies
        // that were inlined into it claim theirs first.
        let mut open: Vec<OpenFunction> = Vec::new();
        let mut entries = unit.entries();
        loop {
            let entry = entries.next_dfs()?;
            let depth = entry.map_or(isize::MIN, |entry| entry.depth());
            while let Some(ended) = open.pop_if(|outer| outer.depth >= depth) {
                self.instances += 1;
                let Some(name) = ended.name else { continue };
                for place in ended.places {
                    self.claim(place, name);
                }
            }
            let Some(entry) = entry else { return Ok(()) };
            let places: Vec<_> = match (entry.tag(), open.last()) {
                (gimli::DW_TAG_subprogram, _) => {
                    let name = || dwarf::symbol_name(unit, entry.offset(), units);
                    let ranges = dwarf::ranges(unit, entry);
                    ranges
                        .iter()
                        .filter_map(|range| self.map.function(image, range, name))
                        .collect()
                }
                (gimli::DW_TAG_inlined_subroutine, Some(outer)) if !outer.places.is_empty() => {
                    let ranges = dwarf::ranges(unit, entry);
                    ranges
                        .iter()
                        .filter_map(|range| self.place_inside(image, range, outer))
                        .collect()
                }
                _ => continue,
            };
            let name = if places.is_empty() {
                None
            } else {
                self.function_name(unit, entry.offset(), units, MAX_REFERENCES)?
            };
            open.push(OpenFunction { depth, name, places });
        }
    }

    fn place_inside(
        &self,
        image: &Image,
        listed: &Range<u64>,
        outer: &OpenFunction,
    ) -> Option<Place> {
        let range = code_address(image, listed.start)..code_address(image, listed.end);
        let section = match self.map.code_holders(image, listed.start) {
            Holders::Sure(section) => section,
            Holders::Doubtful(_) => {
                outer.places.iter().find(|outer| outer.range.contains(&range.start))?.section
            }
        };
        Some(Place { section, range })
    }

    fn function_name<'d>(
        &mut self,
        unit: UnitRef<Reader<'d>>,
        offset: UnitOffset,
        units: Units<'_, 'd>,
        references_left: usize,
    ) -> Result<Option<u32>> {
        let key = (dwarf::identity(unit), offset);
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let entry = unit.entry(offset)?;
        let value = |names: &[gimli::DwAt]| names.iter().find_map(|&name| entry.attr_value(name));
        let symbol = value(&[gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name]);
        let declaration =
            declaration_of(unit, &entry, units).filter(|_| symbol.is_none() && references_left > 0);
        let name = match (declaration, symbol.or(value(&[gimli::DW_AT_name]))) {
            (Some((unit, offset)), _) => {
                self.function_name(unit, offset, units, references_left - 1)?
            }
            (None, Some(name)) => {
                Some(self.name(unit.attr_string(name)?.to_string_lossy().into_owned()))
            }
            (None, None) => None,
        };
        if references_left < MAX_REFERENCES {
            self.known.insert(key, name);
        }
        Ok(name)
    }

    fn lines<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        units: Units<'_, 'd>,
    ) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut names) = (program.rows(), HashMap::default());
        let (mut sequence, mut listed_start, mut function_starts) = (Vec::new(), None, None);
        while let Some((header, row)) = rows.next_row()? {
            let line = row.line().map_or(0, u64::from);
            let name = match names.get(&(row.file_index(), line)) {
                Some(&name) => name,
                None => self.name(format!(
                    "{}:{line}",
                    file_path(unit, header, row.file(header))?.display()
                )),
            };
            names.insert((row.file_index(), line), name);
            sequence.push(LineRow { address: code_address(image, row.address()), name, line });
            let start = *listed_start.get_or_insert(row.address());
            if !row.end_sequence() {
                continue;
            }
            let sequence = std::mem::take(&mut sequence);
            listed_start = None;
            match self.map.code_holders(image, start) {
                Holders::Sure(section) => self.claim_lines(section, &sequence),
                Holders::Doubtful(sections) if sections.is_empty() => {}
                Holders::Doubtful(sections) => {
                    let starts = function_starts
                        .get_or_insert_with(|| self.doubtful_starts(image, unit, units));
                    self.put_off(sequence, &sections, starts, is_assembly(unit));
                }
            }
        }
        Ok(())
    }

    fn claim_lines(&mut self, mut section: u32, sequence: &[LineRow]) {
        self.instances += 1;
        let sections = &self.map.contents.sections;
        for pair in sequence.windows(2) {
            // A table in the middle of assembly cuts a section, so go on to the next cut.
            while let [current, next, ..] = &sections[section as usize..]
                && current.name == next.name
                && current.range().end == next.address
                && next.address <= pair[0].address
            {
                section += 1;
            }
            self.claim(Place { section, range: pair[0].address..pair[1].address }, pair[0].name);
        }
    }

    fn doubtful_starts<'d>(
        &self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        units: Units<'_, 'd>,
    ) -> Vec<FunctionStart> {
        let (mut entries, mut starts) = (unit.entries(), Vec::new());
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag() != gimli::DW_TAG_subprogram {
                continue;
            }
            for range in dwarf::ranges(unit, entry) {
                if let Holders::Doubtful(_) = self.map.code_holders(image, range.start) {
                    let name = || dwarf::symbol_name(unit, entry.offset(), units);
                    let line =
                        dwarf::inherited(unit, entry.offset(), units, gimli::DW_AT_decl_line);
                    starts.push(FunctionStart {
                        address: code_address(image, range.start),
                        section: self.map.function(image, &range, name).map(|place| place.section),
                        line: line.and_then(|(_, line)| line.udata_value()).unwrap_or(0),
                    });
                }
            }
        }
        starts
    }

    /// Notes which of the `sections` a sequence may be in, by the functions of its unit.
    fn put_off(
        &mut self,
        rows: Vec<LineRow>,
        sections: &[u32],
        starts: &[FunctionStart],
        is_assembly: bool,
    ) {
        let [first, .., last] = &rows[..] else { return };
        let starts: Vec<_> = starts.iter().filter(|start| start.address == first.address).collect();
        for &section in sections {
            let function = starts.iter().find(|start| start.section == Some(section));
            let doubt = Doubt {
                lacks_function: function.is_none(),
                ends_inside_symbol: !self.map.is_end_of_symbol(section, last.address),
                line_distance: function.map_or(0, |function| function.line.abs_diff(first.line)),
            };
            // Assembly and `-g1` may describe no function, and assembly may have no sized symbol.
            let fits_symbols = self.map.symbol_starting(section, first.address).is_some()
                && !doubt.ends_inside_symbol;
            let is_unnamed_assembly =
                is_assembly && self.map.contents.symbol_at(section, first.address).is_none();
            if function.is_some() || (starts.is_empty() && (fits_symbols || is_unnamed_assembly)) {
                let sequence = self.doubtful_sequences.len();
                self.possibilities.push(Possibility { doubt, section, sequence });
            }
        }
        self.doubtful_sequences.push(rows);
    }

    /// Places the doubtful sequences, the likeliest first. Sequences of real code do not overlap,
    /// so a section is ruled out if the sequence's bytes there are already claimed.
    fn claim_doubtful_lines(&mut self) {
        self.possibilities.sort_by_key(|possibility| possibility.doubt);
        let mut sequences = std::mem::take(&mut self.doubtful_sequences);
        for Possibility { section, sequence, .. } in std::mem::take(&mut self.possibilities) {
            let [first, .., last] = &sequences[sequence][..] else { continue };
            let end = last.address.min(self.map.contents.sections[section as usize].range().end);
            if self.free[section as usize].is_free(first.address..end) {
                self.claim_lines(section, &std::mem::take(&mut sequences[sequence]));
            }
        }
    }
}

fn is_assembly(unit: UnitRef<Reader>) -> bool {
    let root = unit.entry(unit.header.root_offset());
    let language = root.ok().and_then(|root| root.attr_value(gimli::DW_AT_language));
    language == Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
}
