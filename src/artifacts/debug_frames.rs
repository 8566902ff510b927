//! Reads from DWARF which calls were inlined into some functions, and which line each byte is from.

use std::collections::hash_map;

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use gimli::{AttributeValue, UnitRef};

use super::contents::Contents;
use super::debug_addresses::{AddressMap, Holders, code_address};
use super::dwarf::{self, Entry, Reader, Reading, Units};
use super::image::Image;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub file: Rc<Path>,
    pub number: u64,
}

/// A function itself, or one call that was inlined into it.
pub struct Frame {
    /// The callee's symbol, or else its name.
    pub name: String,
    /// The index of the enclosing frame, which comes earlier among the function's frames.
    pub parent: Option<usize>,
    pub call: Option<Line>,
    /// The frame's addresses, clipped to its function's symbol.
    pub ranges: Vec<Range<u64>>,
}

/// What debug info says about one symbol.
#[derive(Default)]
pub struct Frames {
    pub frames: Vec<Frame>,
    /// The line of each range of code, sorted by address.
    pub lines: Vec<(Range<u64>, Line)>,
}

impl Frames {
    /// The line of this byte, and then the lines of the inlined calls around it, innermost first.
    pub fn lines_at(&self, address: u64) -> impl Iterator<Item = &Line> {
        let holds = |frame: &Frame| frame.ranges.iter().any(|range| range.contains(&address));
        self.lines_in(address, self.frames.iter().rposition(holds))
    }

    /// Like `lines_at`, for a caller that already knows the byte's innermost frame.
    pub fn lines_in(&self, address: u64, frame: Option<usize>) -> impl Iterator<Item = &Line> {
        let before = &self.lines[..self.lines.partition_point(|(range, _)| range.start <= address)];
        let own = before.last().filter(|(range, _)| range.contains(&address)).map(|(_, line)| line);
        let frames = std::iter::successors(frame, |&frame| self.frames[frame].parent);
        own.into_iter().chain(frames.filter_map(|frame| self.frames[frame].call.as_ref()))
    }
}

struct Walk<'c> {
    map: AddressMap<'c>,
    /// The wanted symbols, by address.
    wanted: Vec<u32>,
    found: HashMap<u32, Frames>,
    /// The files of the unit that is being read, by their numbers.
    files: HashMap<u64, Rc<Path>>,
}

/// A function or inlined call whose entry has not ended yet.
struct Open {
    depth: isize,
    /// Pairs of a symbol and this entry's frame in it. There can be several, since a function may
    /// have a cold part with a symbol of its own.
    frames: Vec<(u32, usize)>,
}

/// Reads the frames of `symbols` from the file at `path`, which has these `contents`. A symbol
/// without debug info is left out.
pub fn read(
    path: &Path,
    contents: &Contents,
    symbols: &[u32],
) -> Result<(HashMap<u32, Frames>, Reading)> {
    let mut wanted = symbols.to_vec();
    wanted.sort_by_key(|&symbol| (contents.symbols[symbol as usize].address, symbol));
    wanted.dedup();
    let mut walk = Walk {
        map: AddressMap::new(contents),
        wanted,
        found: HashMap::default(),
        files: HashMap::default(),
    };
    let reading =
        dwarf::for_each_unit(path, |image, unit, units| walk.read_unit(image, unit, units))?;
    for frames in walk.found.values_mut() {
        frames.lines.sort_by_key(|(range, _)| range.start);
    }
    Ok((walk.found, reading))
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Walk<'_> {
    fn range(&self, symbol: u32) -> Range<u64> {
        self.map.contents.symbols[symbol as usize].range()
    }

    fn wanted_in(&self, range: &Range<u64>) -> Vec<u32> {
        let first = self.wanted.partition_point(|&symbol| self.range(symbol).end <= range.start);
        let later = self.wanted[first..].iter().copied();
        later.take_while(|&symbol| self.range(symbol).start < range.end).collect()
    }

    fn read_unit<'d>(
        &mut self,
        image: &Image,
        unit: UnitRef<Reader<'d>>,
        units: Units<'_, 'd>,
    ) -> Result<()> {
        let real =
            |range: &Range<u64>| code_address(image, range.start)..code_address(image, range.end);
        let all = dwarf::ranges(unit, &unit.entry(unit.header.root_offset())?);
        if !all.is_empty() && all.iter().all(|range| self.wanted_in(&real(range)).is_empty()) {
            return Ok(());
        }
        self.files.clear();
        let (mut open, mut symbols) = (Vec::<Open>::new(), Vec::new());
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            while open.pop_if(|outer| outer.depth >= entry.depth()).is_some() {}
            let name = || dwarf::symbol_name(unit, entry.offset(), units);
            let parents: Vec<(u32, Option<usize>)> = match (entry.tag(), open.last()) {
                (gimli::DW_TAG_subprogram, _) => {
                    let listed = dwarf::ranges(unit, entry);
                    let places =
                        listed.iter().filter_map(|range| self.map.function(image, range, name));
                    let mut own: Vec<_> =
                        places.flat_map(|place| self.wanted_in(&place.range)).collect();
                    own.dedup();
                    // Folded functions share a symbol, and the first of them describes it.
                    own.retain(|symbol| !self.found.contains_key(symbol));
                    symbols.extend(&own);
                    own.into_iter().map(|symbol| (symbol, None)).collect()
                }
                (gimli::DW_TAG_inlined_subroutine, Some(outer)) => {
                    outer.frames.iter().map(|&(symbol, frame)| (symbol, Some(frame))).collect()
                }
                _ => continue,
            };
            let mut frames = Vec::new();
            for (symbol, parent) in parents {
                let listed = dwarf::ranges(unit, entry);
                let ranges =
                    listed.iter().filter_map(|range| overlap(&real(range), &self.range(symbol)));
                let (ranges, name) = (ranges.collect(), name().unwrap_or_default());
                let frame = Frame { name, parent, call: self.call_line(unit, entry), ranges };
                let all = &mut self.found.entry(symbol).or_default().frames;
                frames.push((symbol, all.len()));
                all.push(frame);
            }
            open.push(Open { depth: entry.depth(), frames });
        }
        symbols.sort_unstable();
        self.read_lines(image, unit, &symbols)
    }

    fn line(&mut self, unit: UnitRef<Reader>, file: u64, number: u64) -> Option<Line> {
        if let hash_map::Entry::Vacant(entry) = self.files.entry(file) {
            let header = unit.line_program.as_ref()?.header();
            entry.insert(dwarf::file_path(unit, header, header.file(file)).ok()?.into());
        }
        (number > 0).then(|| Line { file: Rc::clone(&self.files[&file]), number })
    }

    fn call_line<'d>(&mut self, unit: UnitRef<Reader<'d>>, entry: &Entry<'d>) -> Option<Line> {
        let AttributeValue::FileIndex(file) = entry.attr_value(gimli::DW_AT_call_file)? else {
            return None;
        };
        self.line(unit, file, entry.attr_value(gimli::DW_AT_call_line)?.udata_value()?)
    }

    /// Reads the lines of `symbols`, which are sorted and are the ones that this unit describes.
    fn read_lines(&mut self, image: &Image, unit: UnitRef<Reader>, symbols: &[u32]) -> Result<()> {
        let Some(program) = unit.line_program.clone().filter(|_| !symbols.is_empty()) else {
            return Ok(());
        };
        let (mut rows, mut sequence) = (program.rows(), Vec::new());
        while let Some((_, row)) = rows.next_row()? {
            sequence.push(*row);
            if !row.end_sequence() {
                continue;
            }
            let (start, end) = (sequence[0].address(), code_address(image, row.address()));
            // Discarded code is at address 0 too. Only real code there ends where a symbol ends.
            let is_real = match self.map.code_holders(image, start) {
                Holders::Sure(_) => true,
                Holders::Doubtful(sections) => {
                    sections.iter().any(|&section| self.map.is_end_of_symbol(section, end))
                }
            };
            for pair in sequence.windows(2).filter(|_| is_real) {
                let range =
                    code_address(image, pair[0].address())..code_address(image, pair[1].address());
                for symbol in self.wanted_in(&range) {
                    let number = pair[0].line().map_or(0, u64::from);
                    if symbols.binary_search(&symbol).is_ok()
                        && let Some(own) = overlap(&range, &self.range(symbol))
                        && let Some(line) = self.line(unit, pair[0].file_index(), number)
                    {
                        self.found.entry(symbol).or_default().lines.push((own, line));
                    }
                }
            }
            sequence.clear();
        }
        Ok(())
    }
}
