//! Says by DWARF which function, line or file each byte of code came from.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use gimli::{UnitOffset, UnitRef};

use super::contents::Kind;
use super::coverage::Coverage;
use super::dwarf::{
    CompileUnit, MAX_REFERENCES, Reader, declaration_of, file_path, for_each_dwarf,
};
use super::image::Image;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    /// The innermost function, inlined or not: its symbol, or else its name.
    Function,
    /// `FILE:LINE`.
    Line,
    /// The source file that was compiled.
    CompileUnit,
}

pub struct Span {
    pub range: Range<u64>,
    /// Among the answers' names.
    pub name: u32,
    /// The same for all spans of one copy of a function, or of one sequence of lines.
    pub instance: u32,
}

#[derive(Default)]
pub struct Answers {
    pub names: Vec<String>,
    /// They do not overlap, and lie in code sections.
    pub spans: Vec<Span>,
    /// Some units keep their functions in `.dwo` files, which are not read.
    pub is_split: bool,
    pub code_hash: String,
    positions: HashMap<String, u32>,
    instances: u32,
}

pub fn read(path: &Path, question: Question) -> Result<Answers> {
    let mut answers = Answers::default();
    let code_hash = for_each_dwarf(path, |image, shift, dwarf, units| {
        let mut walk = Walk::new(image, shift, &mut answers);
        for unit in units.iter().map(|unit| unit.unit_ref(dwarf)) {
            walk.answers.is_split |= unit.dwo_id.is_some();
            match question {
                Question::Function => walk.functions(unit, units)?,
                Question::Line => walk.lines(unit)?,
                Question::CompileUnit => walk.unit(unit)?,
            }
        }
        Ok(())
    })?;
    Ok(Answers { code_hash, ..answers })
}

struct Walk<'a> {
    answers: &'a mut Answers,
    free: Coverage,
    shift: u64,
    /// Assemblers leave the Thumb bit in the addresses of functions.
    address_mask: u64,
    /// The size of the function at address 0, if there is one.
    size_at_zero: Option<u64>,
    /// The name of each function, by its unit's and its own offset.
    known: HashMap<(usize, usize), Option<u32>>,
}

impl<'a> Walk<'a> {
    fn new(image: &Image, shift: u64, answers: &'a mut Answers) -> Self {
        let is_code = |section: u32| image.sections[section as usize].section.kind == Kind::Code;
        let (mut outside, mut free) = (Coverage::new(0..u64::MAX), Coverage::new(0..u64::MAX));
        for (_, section) in (0..).zip(&image.sections).filter(|&(at, _)| is_code(at)) {
            outside.claim(section.section.range());
        }
        outside.gaps().into_iter().for_each(|gap| _ = free.claim(gap));
        let at_zero =
            image.symbols.iter().find(|symbol| symbol.address == 0 && is_code(symbol.section));
        Self {
            answers,
            free,
            shift,
            address_mask: !u64::from(image.is_arm),
            size_at_zero: at_zero.map(|symbol| symbol.size),
            known: HashMap::new(),
        }
    }

    /// Linkers give the code that they have discarded the address 0 or 1, or the highest.
    fn was_discarded(&self, range: &Range<u64>) -> bool {
        range.start <= 1 && Some(range.end.wrapping_sub(range.start)) != self.size_at_zero
    }

    fn name(&mut self, text: String) -> u32 {
        let Answers { names, positions, .. } = &mut *self.answers;
        *positions.entry(text).or_insert_with_key(|text| {
            names.push(text.clone());
            names.len() as u32 - 1
        })
    }

    /// The first to claim a byte keeps it.
    fn claim(&mut self, range: &Range<u64>, name: u32) {
        let place = |address: u64| (address & self.address_mask).saturating_add(self.shift);
        let shifted = place(range.start)..place(range.end);
        let instance = self.answers.instances;
        self.free
            .claim_parts(shifted, |range| self.answers.spans.push(Span { range, name, instance }));
    }

    fn ranges(&self, mut listed: gimli::RangeIter<Reader>) -> Result<Vec<Range<u64>>> {
        let mut ranges = Vec::new();
        while let Some(range) = listed.next()? {
            ranges.push(range.begin..range.end);
        }
        Ok(ranges)
    }

    fn unit(&mut self, unit: UnitRef<Reader>) -> Result<()> {
        let Some(name) =
            unit.name.map(|name| name.to_string_lossy()).filter(|name| name != "<artificial>")
        else {
            return Ok(());
        };
        let name = self.name(name.into_owned());
        for range in self.ranges(unit.unit_ranges()?)? {
            if !self.was_discarded(&range) {
                self.claim(&range, name);
            }
        }
        Ok(())
    }

    fn functions<'d>(
        &mut self,
        unit: UnitRef<Reader<'d>>,
        units: &[CompileUnit<'d>],
    ) -> Result<()> {
        // The functions around the current entry. Each claims when it ends, so after those within.
        let mut open: Vec<(isize, Option<u32>, Vec<Range<u64>>)> = Vec::new();
        let mut entries = unit.entries();
        loop {
            let entry = entries.next_dfs()?;
            let depth = entry.map_or(isize::MIN, |entry| entry.depth());
            while let Some((_, name, ranges)) = open.pop_if(|(outer, ..)| *outer >= depth) {
                self.answers.instances += 1;
                name.into_iter()
                    .for_each(|name| ranges.iter().for_each(|range| self.claim(range, name)));
            }
            let Some(entry) = entry else { return Ok(()) };
            let is_wanted = match entry.tag() {
                gimli::DW_TAG_subprogram => true,
                gimli::DW_TAG_inlined_subroutine => {
                    open.last().is_some_and(|(.., ranges)| !ranges.is_empty())
                }
                _ => false,
            };
            if is_wanted {
                // The end of discarded code may be past the highest address.
                let mut ranges =
                    unit.die_ranges(entry).map_or(Ok(Vec::new()), |listed| self.ranges(listed))?;
                if entry.tag() == gimli::DW_TAG_subprogram {
                    ranges.retain(|range| !self.was_discarded(range));
                }
                let name = match ranges.is_empty() {
                    true => None,
                    false => self.function_name(unit, entry.offset(), units, MAX_REFERENCES)?,
                };
                open.push((depth, name, ranges));
            }
        }
    }

    fn function_name<'d>(
        &mut self,
        unit: UnitRef<Reader<'d>>,
        offset: UnitOffset,
        units: &[CompileUnit<'d>],
        references_left: usize,
    ) -> Result<Option<u32>> {
        let key = (unit.header.offset().0, offset.0);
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

    fn lines(&mut self, unit: UnitRef<Reader>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut names) = (program.rows(), HashMap::new());
        let mut sequence: Vec<(u64, u32)> = Vec::new();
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
            sequence.push((row.address(), name));
            if row.end_sequence() {
                if !self.was_discarded(&(sequence[0].0..row.address())) {
                    self.answers.instances += 1;
                    sequence
                        .windows(2)
                        .for_each(|pair| self.claim(&(pair[0].0..pair[1].0), pair[0].1));
                }
                sequence.clear();
            }
        }
        Ok(())
    }
}
