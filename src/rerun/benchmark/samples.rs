//! Reads what native/overlay/sampling.c writes.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;

use crate::artifacts::contents::Kind;
use crate::artifacts::measure::{self, Thoroughness};
use crate::support::symbols;

/// The sampled addresses, by the path at which the benchmark found their program.
#[derive(Default)]
pub struct Samples(HashMap<PathBuf, Vec<u64>>);

impl Samples {
    pub fn add(&mut self, mut text: &[u8]) {
        while let Some((address, rest)) = text.split_first_chunk()
            && let Some(end) = memchr::memchr(0, rest)
        {
            let path = OsStr::from_bytes(&rest[..end]).into();
            self.0.entry(path).or_default().push(u64::from_ne_bytes(*address));
            text = &rest[end + 1..];
        }
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// The functions with a sample in the program at `path`. `with_symbols` is a file that has the
    /// same code, and its symbols.
    pub fn functions(&self, path: &Path, with_symbols: &Path) -> Result<BTreeSet<String>> {
        let Some(addresses) = self.0.get(path) else { return Ok(BTreeSet::new()) };
        let contents = measure::file(with_symbols, None, Thoroughness::BytesOnly)?.contents;
        let symbol = |address: &u64| {
            let mut sections = contents.sections.iter();
            let section = sections.position(|section| {
                section.kind == Kind::Code && section.range().contains(address)
            })?;
            Some(&contents.symbols[contents.symbol_at(section as u32, *address)? as usize])
        };
        let names = addresses
            .iter()
            .filter_map(symbol)
            .flat_map(|symbol| symbol.aliases.iter().chain([&symbol.name]));
        Ok(names.map(|name| symbols::base_name(name).to_owned()).collect())
    }
}
