//! The symbols that a program or library offers to others, and those that it takes from them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectKind, ObjectSymbol};

use super::file;

#[derive(Clone, Default)]
pub struct Exports {
    pub strong: BTreeSet<String>,
    /// The weak symbols of a shared library. Each user of such a C++ function has its own copy.
    pub weak: BTreeSet<String>,
    pub imported: BTreeSet<String>,
}

impl Exports {
    /// Adds the symbols of a file. A file in an unknown format adds none.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        // Only rustc links an rlib, and it names its symbols afresh each time.
        let is_wanted = |member: &str| !member.ends_with(".rcgu.o");
        file::for_each_object(path, is_wanted, |_, data| {
            let Ok(object) = object::File::parse(data) else { return Ok(()) };
            let is_linked = object.kind() != ObjectKind::Relocatable;
            // A program exports some symbols only because a library of the system names them too.
            let is_library = is_linked && object.section_by_name(".interp").is_none();
            let symbols = if is_linked { object.dynamic_symbols() } else { object.symbols() };
            for symbol in symbols.filter(|symbol| !symbol.is_local()) {
                let names = match symbol.is_weak() {
                    _ if symbol.is_undefined() => &mut self.imported,
                    false
                        if is_library
                            || !is_linked
                            || symbol.kind() == object::SymbolKind::Text =>
                    {
                        &mut self.strong
                    }
                    true if is_library => &mut self.weak,
                    _ => continue,
                };
                names.extend(symbol.name().map(str::to_owned));
            }
            Ok(())
        })
    }

    /// The names that only one of `self` and `other` exports.
    pub fn differences<'e>(&'e self, other: &'e Self) -> impl Iterator<Item = &'e String> {
        self.strong
            .symmetric_difference(&other.strong)
            .chain(self.weak.symmetric_difference(&other.weak))
    }
}
