//! Finds the origins of the strings and constants that a linker has pooled, by their content.

use std::hash::{BuildHasher, RandomState};

use foldhash::HashMap;

use super::contents::{Owner, Role};
use super::image::ImageSection;
use super::ledger::Ledger;
use super::section_names::Pieces;

const CONSTANT_SIZES: [usize; 5] = [64, 32, 16, 8, 4];

/// The first origin of each piece, by the hash of its bytes.
#[derive(Default)]
pub struct Pool {
    hasher: RandomState,
    origins: HashMap<u64, u32>,
}

impl Pool {
    /// Adds the pieces of a mergeable section. `origin` gives the origin of the piece at an
    /// address.
    pub fn add(&mut self, section: &ImageSection, origin: impl Fn(u64) -> u32) {
        let mut address = section.section.address;
        let add = |piece: &[u8]| {
            if piece.iter().any(|&byte| byte != 0) {
                self.origins.entry(self.hasher.hash_one(piece)).or_insert_with(|| origin(address));
            }
            address += piece.len() as u64;
        };
        match section.pieces {
            Some(Pieces::Strings) => section.data.split_inclusive(|&byte| byte == 0).for_each(add),
            Some(Pieces::Constants(size)) => section.data.chunks(size).for_each(add),
            None => {}
        }
    }

    /// The length and origin of the piece that `data` starts with.
    fn find(&self, data: &[u8], address: u64, may_be_string: bool) -> Option<(usize, u32)> {
        let string = may_be_string.then(|| memchr::memchr(0, data).map(|end| end + 1)).flatten();
        let aligned = CONSTANT_SIZES.into_iter().filter(|_| address.is_multiple_of(4));
        let known =
            |size| Some((size, *self.origins.get(&self.hasher.hash_one(data.get(..size)?))?));
        // Take the longest match, since a constant may well start with a short string.
        aligned.chain(string).filter_map(known).max()
    }

    /// Gives the unclaimed bytes of a section to the origins of the pieces that they match.
    pub fn share(&self, index: u32, section: &ImageSection, ledger: &mut Ledger) {
        for gap in if self.origins.is_empty() { Vec::new() } else { ledger.gaps(index) } {
            let offset = |address| (address - section.section.address) as usize;
            let Some(mut data) = section.data.get(offset(gap.start)..offset(gap.end)) else {
                return;
            };
            let (mut address, mut may_be_string, mut last) = (gap.start, true, None);
            while let [first, ..] = *data {
                let found = self.find(data, address, may_be_string);
                // Zeros after a piece are padding, and go to the same origin.
                last = found.map(|(_, origin)| origin).or(last.filter(|_| first == 0));
                let length = found.map_or(1, |(length, _)| length);
                let end = address + length as u64;
                if let Some(origin) = last {
                    ledger.share(index, address..end, Role::Anonymous, Owner::Origin(origin));
                }
                (data, address, may_be_string) =
                    (&data[length..], end, found.is_some() || first == 0);
            }
        }
    }
}
