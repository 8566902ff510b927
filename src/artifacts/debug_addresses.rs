//! Finds the section of an artifact that an address from its debug info is in.
//!
//! An address alone does not always tell. Overlays share their addresses, and linkers give what
//! they have discarded the address 0 or 1, where firmware has real code. In those cases, a symbol
//! must confirm the section.

use std::ops::Range;

use super::contents::{Contents, Kind, Symbol};
use super::image::Image;
use crate::support::symbols::base_name;

/// The addresses that linkers give to discarded code are below this.
const FIRST_SURE_ADDRESS: u64 = 2;

pub struct AddressMap<'c> {
    pub contents: &'c Contents,
    /// The sections by address.
    order: Vec<u32>,
    /// For each position in `order`, the highest end of any section up to there.
    reach: Vec<u64>,
}

/// The sections that an address may be in.
pub enum Holders {
    Sure(u32),
    /// The possible sections. There may be none.
    Doubtful(Vec<u32>),
}

/// A range within one section, in the artifact's addresses.
#[derive(Clone)]
pub struct Place {
    pub section: u32,
    pub range: Range<u64>,
}

/// Translates an address of code in the image's debug info to an address in the artifact.
pub fn code_address(image: &Image, address: u64) -> u64 {
    // Assemblers leave the Thumb bit in the addresses of functions.
    (address & !u64::from(image.is_arm)).saturating_add(image.code_base())
}

impl<'c> AddressMap<'c> {
    pub fn new(contents: &'c Contents) -> Self {
        let section = |index: u32| &contents.sections[index as usize];
        // Zero-filled thread-local memory shares its addresses with the section after it.
        let has_addresses = |&index: &u32| !section(index).name.starts_with(".tbss");
        let mut order: Vec<_> = (0..contents.sections.len() as u32).filter(has_addresses).collect();
        order.sort_by_key(|&index| section(index).address);
        let reach = order.iter().scan(0, |reach, &index| {
            *reach = section(index).range().end.max(*reach);
            Some(*reach)
        });
        Self { contents, reach: reach.collect(), order }
    }

    fn sections_with(&self, address: u64) -> impl Iterator<Item = u32> {
        let section = |index: u32| &self.contents.sections[index as usize];
        let after = self.order.partition_point(|&index| section(index).address <= address);
        let near = (0..after).rev().take_while(move |&position| self.reach[position] > address);
        near.map(|position| self.order[position])
            .filter(move |&index| section(index).range().contains(&address))
    }

    /// The code sections that may hold `address`, which is as the debug info gives it.
    pub fn code_holders(&self, image: &Image, address: u64) -> Holders {
        let all = self.sections_with(code_address(image, address));
        let code: Vec<_> =
            all.filter(|&section| self.contents.kind(section) == Kind::Code).collect();
        match code[..] {
            [only] if address >= FIRST_SURE_ADDRESS => Holders::Sure(only),
            _ => Holders::Doubtful(code),
        }
    }

    /// Where one range of a function is. `None` if it was discarded.
    pub fn function(
        &self,
        image: &Image,
        listed: &Range<u64>,
        name: impl FnOnce() -> Option<String>,
    ) -> Option<Place> {
        let range = code_address(image, listed.start)..code_address(image, listed.end);
        let mut sections = match self.code_holders(image, listed.start) {
            Holders::Sure(section) => return Some(Place { section, range }),
            Holders::Doubtful(sections) => sections,
        };
        let symbol = |section| self.symbol_starting(section, range.start);
        let size = range.end.checked_sub(range.start)?;
        sections.retain(|&section| symbol(section).is_some_and(|symbol| symbol.bytes == size));
        if sections.len() > 1 || (sections.len() == 1 && listed.start < FIRST_SURE_ADDRESS) {
            let name = name()?;
            sections
                .retain(|&section| symbol(section).is_some_and(|symbol| is_called(symbol, &name)));
        }
        Some(Place { section: *sections.first()?, range })
    }

    /// The section of the variable at one of the artifact's addresses. `None` if it was discarded.
    pub fn variable(&self, address: u64, name: impl FnOnce() -> Option<String>) -> Option<u32> {
        match self.sections_with(address).collect::<Vec<_>>()[..] {
            [] => None,
            [only] if address >= FIRST_SURE_ADDRESS => Some(only),
            ref several => {
                let name = name()?;
                let has_it = |&section: &u32| {
                    self.symbol_starting(section, address)
                        .is_some_and(|symbol| is_called(symbol, &name))
                };
                several.iter().copied().find(has_it)
            }
        }
    }

    pub fn symbol_starting(&self, section: u32, address: u64) -> Option<&'c Symbol> {
        let symbol = &self.contents.symbols[self.contents.symbol_at(section, address)? as usize];
        (symbol.address == address).then_some(symbol)
    }

    pub fn is_end_of_symbol(&self, section: u32, address: u64) -> bool {
        let last = address.checked_sub(1).and_then(|last| self.contents.symbol_at(section, last));
        last.is_some() && last != self.contents.symbol_at(section, address)
    }
}

/// Whether `symbol` has this name, which may be mangled or as in the source. For a static C++
/// function, GCC gives only the latter.
fn is_called(symbol: &Symbol, name: &str) -> bool {
    let plain = name.split('<').next().unwrap_or(name);
    let mangled = format!("{}{plain}", plain.len());
    let mut names = [&symbol.name].into_iter().chain(&symbol.aliases);
    names.any(|own| {
        base_name(own) == base_name(name) || (own.starts_with("_Z") && own.contains(&mangled))
    })
}
