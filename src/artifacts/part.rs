//! An input section, in a section of the output.

use std::ops::Range;

use super::contents::Kind;

#[derive(Clone, Copy)]
pub struct Part<'m> {
    pub section: u32,
    pub address: u64,
    pub size: u64,
    pub origin: u32,
    pub name: &'m str,
    /// The kind of the output's section, unless the part is data in a section of code.
    pub kind: Kind,
    /// The lines of the link's map that list the part's symbols.
    pub listing: &'m str,
}

impl Part<'_> {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}
