//! Hands out the bytes of one image, each byte to the first owner that claims it.

use std::cmp::Reverse;
use std::ops::Range;

use super::contents::{Contents, Kind, Owner, Role, Section, Share, Symbol};
use super::coverage::Coverage;
use super::image::ImageSymbol;
use super::section_names;

/// A part of a section that came from one input section.
pub struct Extent {
    pub section: u32,
    pub range: Range<u64>,
    pub owner: Owner,
}

pub struct Ledger {
    pub contents: Contents,
    free: Vec<Coverage>,
    /// Sorted by section and address.
    pub extents: Vec<Extent>,
    /// The sections that have bytes in the file, by address. Zero-filled sections may overlap them.
    by_address: Vec<u32>,
}

impl Ledger {
    pub fn new(sections: Vec<Section>) -> Self {
        let free = sections.iter().map(|section| Coverage::new(section.range())).collect();
        let has_bytes = |&at: &u32| {
            let section = &sections[at as usize];
            section.kind != Kind::Bss && section.size > 0
        };
        let mut by_address: Vec<_> = (0..sections.len() as u32).filter(has_bytes).collect();
        by_address.sort_by_key(|&at| sections[at as usize].address);
        let contents = Contents { sections, ..Contents::default() };
        Self { contents, free, extents: Vec::new(), by_address }
    }

    /// Must be called once, before any other claim. Where several symbols share an address, the
    /// most public of them names the bytes.
    pub fn add_symbols(
        &mut self,
        mut found: Vec<ImageSymbol>,
        origin: impl Fn(&ImageSymbol) -> Option<u32>,
    ) {
        found.retain(|symbol| !section_names::is_anonymous(&symbol.name));
        let place = |symbol: &ImageSymbol| (symbol.section, symbol.address);
        let rank = |symbol: &ImageSymbol| {
            let underscores = symbol.name.len() - symbol.name.trim_start_matches('_').len();
            (place(symbol), Reverse(symbol.size), symbol.is_local, underscores)
        };
        found.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.name.cmp(&b.name)));
        found.dedup_by(|a, b| place(a) == place(b) && a.name == b.name);
        let mut symbols = Vec::with_capacity(found.len());
        // Going backwards, a symbol inside another claims its bytes first.
        for namesakes in found.chunk_by(|a, b| place(a) == place(b)).rev() {
            let first = &namesakes[0];
            let range = first.address..first.address.saturating_add(first.size);
            symbols.push(Symbol {
                name: first.name.to_string(),
                section: first.section,
                address: first.address,
                bytes: self.free[first.section as usize].claim(range),
                origin: namesakes.iter().find_map(&origin),
                aliases: namesakes[1..].iter().map(|alias| alias.name.to_string()).collect(),
                checksum: None,
                plain_checksum: None,
            });
        }
        symbols.reverse();
        self.contents.symbols = symbols;
    }

    pub fn share(&mut self, section: u32, range: Range<u64>, role: Role, owner: Owner) {
        let bytes = self.free[section as usize].claim(range);
        if bytes > 0 {
            self.contents.shares.push(Share { section, role, owner, bytes });
        }
    }

    pub fn gaps(&self, section: u32) -> Vec<Range<u64>> {
        self.free[section as usize].gaps()
    }

    pub fn owner_in(&self, section: u32, address: u64) -> Owner {
        let of_extent = || extent_at(&self.extents, section, address).map(|extent| extent.owner);
        let symbol = self.contents.symbol_at(section, address);
        symbol.map(Owner::Symbol).or_else(of_extent).unwrap_or(Owner::Nobody)
    }

    pub fn owner_at(&self, address: u64) -> Owner {
        let starts_before = |&at: &u32| self.contents.sections[at as usize].address <= address;
        let before = &self.by_address[..self.by_address.partition_point(starts_before)];
        before.last().map_or(Owner::Nobody, |&section| self.owner_in(section, address))
    }

    /// Gives each gap that is shorter than the section's alignment to the owner of the bytes after
    /// it, which needed the padding.
    pub fn share_padding(&mut self, section: u32, alignment: u64) {
        for gap in self.gaps(section) {
            let (length, owner) = (gap.end - gap.start, self.owner_in(section, gap.end));
            let aligns_next = length.ilog2() < gap.end.trailing_zeros();
            if length < alignment && aligns_next && owner != Owner::Nobody {
                self.share(section, gap, Role::Padding, owner);
            }
        }
    }

    pub fn finish(mut self) -> Contents {
        let key = |share: &Share| (share.section, share.role, share.owner);
        let shares = &mut self.contents.shares;
        shares.sort_unstable_by_key(key);
        shares.dedup_by(|next, kept| {
            let is_same = key(next) == key(kept);
            kept.bytes += if is_same { next.bytes } else { 0 };
            is_same
        });
        self.contents
    }
}

pub fn extent_at(extents: &[Extent], section: u32, address: u64) -> Option<&Extent> {
    let after = extents.partition_point(|at| (at.section, at.range.start) <= (section, address));
    extents[..after].last().filter(|at| at.section == section && at.range.contains(&address))
}
