//! Reads from DWARF which variables a debugger can show in each function.

use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::dwarf::{self, inherited};

/// For each function's symbol, the name and line of each variable that has a location somewhere in
/// that function.
pub type Located = HashMap<String, HashSet<(String, u64)>>;

pub fn read(path: &Path, located: &mut Located) -> Result<()> {
    dwarf::for_each_unit(path, |_, unit, units| {
        let text = |offset, name| dwarf::inherited_text(unit, offset, units, name);
        let (mut entries, mut open) = (unit.entries(), Vec::<(isize, Option<String>)>::new());
        while let Some(entry) = entries.next_dfs()? {
            while open.pop_if(|(depth, _)| *depth >= entry.depth()).is_some() {}
            let has =
                |names: [gimli::DwAt; 2]| names.iter().any(|&at| entry.attr_value(at).is_some());
            let name = || text(entry.offset(), gimli::DW_AT_name);
            match (entry.tag(), open.last()) {
                (gimli::DW_TAG_subprogram, _) => {
                    let has_code = has([gimli::DW_AT_low_pc, gimli::DW_AT_ranges]);
                    let symbol = || text(entry.offset(), gimli::DW_AT_linkage_name).or_else(name);
                    let symbol = has_code.then(symbol).flatten();
                    symbol.iter().for_each(|symbol| _ = located.entry(symbol.clone()).or_default());
                    open.push((entry.depth(), symbol));
                }
                (
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter,
                    Some((_, Some(symbol))),
                ) if has([gimli::DW_AT_location, gimli::DW_AT_const_value]) => {
                    let line = inherited(unit, entry.offset(), units, gimli::DW_AT_decl_line);
                    let line = line.and_then(|(_, line)| line.udata_value()).unwrap_or(0);
                    located
                        .entry(symbol.clone())
                        .or_default()
                        .insert((name().unwrap_or_default(), line));
                }
                _ => {}
            }
        }
        Ok(())
    })
    .map(drop)
}
