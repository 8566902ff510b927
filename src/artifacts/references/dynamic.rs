//! What a program exports and imports, and what each of those symbols costs in the linker's tables.

use foldhash::HashMap;
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget};

pub struct DynamicSymbol {
    pub name: String,
    /// `None` for an import.
    pub address: Option<u64>,
    pub table_bytes: u64,
}

pub fn symbols(file: &File) -> Vec<DynamicSymbol> {
    let section = |name: &str| file.section_by_name(name);
    let size = |name: &str| section(name).map_or(0, |section| section.size());
    let word = if file.is_64() { 8 } else { 4 };
    let is_in = |name: &str, address: u64| {
        section(name).is_some_and(|table| address.wrapping_sub(table.address()) < table.size())
    };
    let has_addends = size(".rela.plt") + size(".rela.dyn") > 0;
    let relocation = if has_addends { 3 * word } else { 2 * word };
    let stubs = (size(".rela.plt") + size(".rel.plt")) / relocation;
    // The PLT starts with a header of about one entry's size.
    let stub = (size(".plt") + size(".plt.sec")) / (stubs + 1);
    let mut slots: HashMap<usize, u64> = HashMap::default();
    let mut relocations: Vec<_> = file.dynamic_relocations().into_iter().flatten().collect();
    relocations.retain(|(_, entry)| matches!(entry.target(), RelocationTarget::Symbol(_)));
    for (address, entry) in relocations {
        let RelocationTarget::Symbol(symbol) = entry.target() else { continue };
        if is_in(".got.plt", address) {
            *slots.entry(symbol.0).or_default() += relocation + word + stub;
        } else if is_in(".got", address) {
            *slots.entry(symbol.0).or_default() += relocation + word;
        }
    }
    let entry = if file.is_64() { 24 } else { 16 } + 2 * u64::from(size(".gnu.version") > 0);
    let describe = |symbol: object::Symbol| {
        let name = symbol.name().ok().filter(|name| !name.is_empty())?.to_owned();
        let address = symbol.section_index().map(|_| symbol.address());
        let hash = if address.is_some() { 4 } else { 0 };
        let slot = slots.get(&symbol.index().0).unwrap_or(&0);
        Some(DynamicSymbol {
            table_bytes: entry + name.len() as u64 + 1 + hash + slot,
            name,
            address,
        })
    };
    file.dynamic_symbols().filter_map(describe).collect()
}
