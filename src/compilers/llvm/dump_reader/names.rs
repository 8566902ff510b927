//! Numbers the names in a dump, which are bytes and need not be text.

use hashbrown::HashMap;

#[derive(Default)]
pub struct Names {
    indexes: HashMap<Box<[u8]>, usize>,
    names: Vec<Box<[u8]>>,
    bytes: usize,
}

impl Names {
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.indexes.get(name).copied()
    }

    pub fn intern(&mut self, name: &[u8]) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.indexes.insert(name.into(), self.names.len());
            self.names.push(name.into());
            self.bytes += 2 * (name.len() + size_of::<(Box<[u8]>, usize)>());
            self.names.len() - 1
        })
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.names[index]
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Roughly the memory in use.
    pub fn held_bytes(&self) -> usize {
        self.bytes
    }
}

/// A global's name within one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub usize);

impl Names {
    /// A leading `\x01` tells the back end to leave a name alone, and is no part of the symbol.
    pub fn symbol(&mut self, name: &[u8]) -> Symbol {
        Symbol(self.intern(name.strip_prefix(b"\x01").unwrap_or(name)))
    }
}
