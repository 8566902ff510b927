//! Traces data back through link-time optimization, which makes one object of many.
//!
//! Functions need none of this, since the recording says which module each came from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use object::{Object, ObjectSection};

use super::contents::Origin;
use super::file::{self, BITCODE};

/// A name that is shorter than this could turn up in a string table by chance.
const SHORTEST_NAME: usize = 4;

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn is_merged(origin: &Origin) -> bool {
    let name = file_name(Path::new(&origin.path));
    name.ends_with(".lto.o")
        || name.ends_with(".ltrans.o")
        || name == "lto.tmp"
        || matches!(origin.source.as_deref(), Some("ld-temp.o" | "<artificial>"))
}

/// Whether the inputs show rustc's fat LTO, after which it links one codegen unit and leaves the
/// standard library out.
pub fn is_one_unit(inputs: &[PathBuf]) -> bool {
    let names = || inputs.iter().map(|input| file_name(input));
    (1..=2).contains(&names().filter(|name| name.ends_with(".rcgu.o")).count())
        && !names().any(|name| name.starts_with("libcore-") || name.starts_with("libstd-"))
}

/// The rlibs that may have gone into a fat LTO unit. They lie beside that unit's object, and beside
/// the rlibs that are still linked.
pub fn rlibs_beside(inputs: &[PathBuf]) -> Vec<PathBuf> {
    let is_rust =
        |input: &&PathBuf| [".rlib", ".rcgu.o"].iter().any(|end| file_name(input).ends_with(end));
    let folders: BTreeSet<_> =
        inputs.iter().filter(is_rust).filter_map(|input| input.parent()).collect();
    let entries = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| file_name(path).ends_with(".rlib")).collect()
}

/// For each name, the input whose intermediate code has that name, or `None` unless exactly one
/// does. The names must be distinct.
pub fn sole_holders(names: &[&str], inputs: &[PathBuf]) -> Vec<Option<Origin>> {
    let Ok(searcher) = AhoCorasick::new(names) else { return vec![None; names.len()] };
    let positions: HashMap<_, _> = names.iter().copied().zip(0..).collect();
    let mut holders: Vec<Option<Option<usize>>> = vec![None; names.len()];
    let mut objects = Vec::new();
    for input in inputs.iter().filter(|_| !names.is_empty()) {
        let mut seen: HashMap<Option<String>, u32> = HashMap::default();
        let visit = |member: Option<&str>, data: &[u8]| {
            let this = Some(objects.len());
            let path = input.to_string_lossy().into_owned();
            let member = member.map(str::to_owned);
            let count = seen.entry(member.clone()).or_default();
            objects.push(Origin { path, member, earlier_namesakes: *count, ..Origin::default() });
            *count += 1;
            let mut hold = |name: usize| {
                holders[name] =
                    Some(this.filter(|_| holders[name].is_none_or(|known| known == this)));
            };
            let mut bitcode = if data.starts_with(BITCODE) { data } else { &[] };
            let object = object::File::parse(data);
            for section in object.iter().flat_map(|object| object.sections()) {
                let name = section.name().unwrap_or_default();
                if name == ".llvmbc" || name == ".llvm.lto" {
                    bitcode = section.data().unwrap_or_default();
                }
                // GCC has a section `.gnu.lto_NAME.NUMBER.ID` for each definition.
                let defined =
                    name.strip_prefix(".gnu.lto_").and_then(|rest| rest.rsplitn(3, '.').nth(2));
                defined.and_then(|name| positions.get(name)).into_iter().for_each(|&at| hold(at));
            }
            let found = searcher
                .find_overlapping_iter(bitcode)
                .filter(|found| found.len() >= SHORTEST_NAME);
            found.for_each(|found| hold(found.pattern().as_usize()));
            Ok(())
        };
        // An input that cannot be read holds nothing.
        let _ = file::for_each_object(input, |member| !member.ends_with(".rmeta"), visit);
    }
    holders.into_iter().map(|holder| Some(objects[holder??].clone())).collect()
}
