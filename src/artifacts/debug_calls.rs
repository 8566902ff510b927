//! Reads from DWARF where functions are defined, and which functions call or have inlined which.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset, UnitRef};

use super::dwarf::{self, Reader, Units, inherited};
use super::image::Image;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definition {
    pub file: PathBuf,
    pub line: usize,
    /// The name as in the source, but perhaps with generic arguments.
    pub name: String,
}

/// How often one function inlines and calls another.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub copies: u64,
    /// The size of the inlined copies, including what was inlined into them.
    pub bytes: u64,
    pub calls: u64,
}

/// A call in the source that has been inlined.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    pub file: PathBuf,
    pub line: usize,
    /// The callee's symbol.
    pub callee: String,
}

/// The calls and inlined copies in a program. Functions are identified by their symbols, which
/// static functions may share.
#[derive(Default)]
pub struct CallGraph {
    pub definitions: BTreeMap<Definition, BTreeSet<String>>,
    /// Keyed by callee, and then by caller.
    pub uses: BTreeMap<String, BTreeMap<String, Uses>>,
    /// The total size of the inlined copies at each call site.
    pub inlined_calls: BTreeMap<CallSite, u64>,
}

/// A function, or an inlined copy of one.
struct Body {
    symbol: String,
    ranges: Vec<Range<u64>>,
}

impl CallGraph {
    pub fn read(&mut self, path: &Path) -> Result<()> {
        dwarf::for_each_unit(path, |image, unit, units| self.read_unit(unit, image, units))
            .map(drop)
    }

    fn uses(&mut self, callee: &str, caller: &str) -> &mut Uses {
        self.uses.entry(callee.to_owned()).or_default().entry(caller.to_owned()).or_default()
    }

    fn read_unit<'d>(
        &mut self,
        unit: UnitRef<Reader<'d>>,
        image: &Image,
        units: Units<'_, 'd>,
    ) -> Result<()> {
        let shift = image.code_base();
        let at_zero = LazyCell::new(|| {
            Vec::from_iter(image.symbols.iter().filter(|symbol| symbol.address == 0))
        });
        // `bodies` has every body so far, and `open` those around the current entry. `calls` has
        // each call, with the first body that it can be in.
        let (mut bodies, mut open, mut calls) =
            (Vec::<Body>::new(), Vec::<(isize, usize)>::new(), Vec::new());
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            while open.pop_if(|(depth, _)| *depth >= entry.depth()).is_some() {}
            let is_copy = entry.tag() == gimli::DW_TAG_inlined_subroutine;
            if is_copy || entry.tag() == gimli::DW_TAG_subprogram {
                let mut ranges = dwarf::ranges(unit, entry);
                // Discarded code is at address 0 or 1, but so may be a firmware's first function.
                let is_first = || {
                    let name = dwarf::symbol_name(unit, entry.offset(), units);
                    at_zero.iter().any(|symbol| Some(&*symbol.name) == name.as_deref())
                };
                ranges.retain(|range| shift > 0 || range.start > 1 || is_copy || is_first());
                let outer =
                    open.last().map(|&(_, body)| bodies[body].symbol.clone()).filter(|_| is_copy);
                let is_wanted = !ranges.is_empty() && outer.is_some() == is_copy;
                let Some(symbol) =
                    is_wanted.then(|| dwarf::symbol_name(unit, entry.offset(), units)).flatten()
                else {
                    continue;
                };
                if let Some(definition) = definition_of(unit, entry.offset(), units) {
                    self.definitions.entry(definition).or_default().insert(symbol.clone());
                }
                if let Some(outer) = outer {
                    let uses = self.uses(&symbol, &outer);
                    uses.copies += 1;
                    let bytes = ranges.iter().map(|range| range.end - range.start).sum::<u64>();
                    uses.bytes += bytes;
                    if let Some(site) = call_site(unit, entry, &symbol) {
                        *self.inlined_calls.entry(site).or_default() += bytes;
                    }
                }
                open.push((entry.depth(), bodies.len()));
                bodies.push(Body { symbol, ranges });
            } else if let (
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site,
                Some(&(_, first)),
            ) = (entry.tag(), open.last())
            {
                let value =
                    |names: &[gimli::DwAt]| names.iter().find_map(|&name| entry.attr_value(name));
                let origin = value(&[gimli::DW_AT_call_origin, gimli::DW_AT_abstract_origin]);
                let callee = origin.and_then(|at| dwarf::entry_at(unit, at, units));
                let place = value(&[gimli::DW_AT_call_return_pc, gimli::DW_AT_low_pc])
                    .and_then(|at| unit.attr_address(at).ok()?);
                calls.extend(
                    callee
                        .and_then(|(unit, at)| dwarf::symbol_name(unit, at, units))
                        .map(|callee| (callee, first, place)),
                );
            }
        }
        for (callee, first, place) in calls {
            let overlaps = |body: &&Body| {
                body.ranges
                    .iter()
                    .any(|at| bodies[first].ranges.iter().any(|own| own.contains(&at.start)))
            };
            let holds = |body: &&Body| {
                place.is_some_and(|after| {
                    body.ranges.iter().any(|at| at.start < after && after <= at.end)
                })
            };
            let caller = bodies[first..].iter().take_while(overlaps).filter(holds).last();
            self.uses(&callee, &caller.unwrap_or(&bodies[first]).symbol).calls += 1;
        }
        Ok(())
    }
}

fn call_site<'d>(
    unit: UnitRef<Reader<'d>>,
    copy: &DebuggingInformationEntry<Reader<'d>>,
    callee: &str,
) -> Option<CallSite> {
    let AttributeValue::FileIndex(file) = copy.attr_value(gimli::DW_AT_call_file)? else {
        return None;
    };
    let header = unit.line_program.as_ref()?.header();
    Some(CallSite {
        file: dwarf::file_path(unit, header, header.file(file)).ok()?,
        line: copy.attr_value(gimli::DW_AT_call_line)?.udata_value()? as usize,
        callee: callee.to_owned(),
    })
}

fn definition_of<'d>(
    unit: UnitRef<Reader<'d>>,
    at: UnitOffset,
    units: Units<'_, 'd>,
) -> Option<Definition> {
    let (owner, AttributeValue::FileIndex(file)) =
        inherited(unit, at, units, gimli::DW_AT_decl_file)?
    else {
        return None;
    };
    let header = owner.line_program.as_ref()?.header();
    Some(Definition {
        file: dwarf::file_path(owner, header, header.file(file)).ok()?,
        line: inherited(unit, at, units, gimli::DW_AT_decl_line)?.1.udata_value()? as usize,
        name: dwarf::inherited_text(unit, at, units, gimli::DW_AT_name)?,
    })
}
