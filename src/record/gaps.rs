//! Checks a recording against what the build has made: code that is new must have a trace.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use passdelta::engine::module_info::fact;

use super::server::ShimReports;
use crate::artifacts::contents::Origin;
use crate::compilers::arguments::is_listed;
use crate::recording;
use crate::support::figures::count;

const NAMED: usize = 5;
/// What assemblers and linkers put where compilers name their source.
const NO_SOURCES: &str = "s S sx asm nasm o obj";

/// What an object and its module have in common, even if the compiler was given preprocessed
/// source. Of a crate, not every codegen unit is optimized.
fn key(source: &str) -> &str {
    let name = source.rsplit('/').next().unwrap_or(source);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// For each archive that the build wrote, the names of the files that it was told to put in.
type Archives<'r> = HashMap<PathBuf, HashSet<&'r OsStr>>;

fn archives(reports: &ShimReports) -> Archives<'_> {
    let mut archives = Archives::new();
    for writes in &reports.writes {
        for path in writes.outputs.iter().filter_map(|path| std::fs::canonicalize(path).ok()) {
            let names = writes.inputs.iter().filter_map(|input| Path::new(input).file_name());
            archives.entry(path).or_default().extend(names);
        }
    }
    archives
}

/// rustc copies std and all other crates that a static library needs into it.
fn is_bundled(object: &Origin, codegen_unit: &str) -> bool {
    let name = object.path.rsplit('/').next().unwrap_or_default();
    let library = name.strip_suffix(".a").map(|name| name.strip_prefix("lib").unwrap_or(name));
    library.is_some_and(|library| library.split('-').next() != codegen_unit.split('.').next())
}

/// Whether a compiler has made it in this build, as far as its kind and place tell.
fn was_compiled(object: &Origin, source: &str, archives: &Archives) -> bool {
    let was_added = |member: &String| {
        let added = archives.get(Path::new(&object.path)).zip(Path::new(member).file_name());
        added.is_some_and(|(added, name)| added.contains(name))
    };
    let is_rust = object.member.as_ref().unwrap_or(&object.path).ends_with(".rcgu.o");
    match source.rsplit_once('.') {
        _ if is_rust => source.contains("-cgu.") && !is_bundled(object, source),
        // Any other member may be a copy, as is the C runtime in rustc's static libraries.
        _ if !object.member.iter().all(was_added) => false,
        Some((_, ending)) => !is_listed(NO_SOURCES, ending),
        None => false,
    }
}

/// `products` has the new objects of each artifact.
pub fn find(
    products: &[Vec<Origin>],
    reports: &ShimReports,
    folder: &Path,
) -> Result<Option<String>> {
    if products.iter().all(Vec::is_empty) {
        return Ok(None);
    }
    let mut outputs_by_key: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for module in recording::modules_in(folder)? {
        let output = module.object();
        let outputs = outputs_by_key.entry(key(module.info.name()).to_owned()).or_default();
        if module.info.get(fact::PART).is_none() {
            outputs.push(output.canonicalize().unwrap_or(output));
        }
    }
    let traced: HashSet<_> = outputs_by_key.values().flatten().map(PathBuf::as_path).collect();
    let prebuilt: HashSet<_> = reports.prebuilt_sources.iter().map(|source| key(source)).collect();
    let archives = archives(reports);
    let paths: HashSet<_> = products.iter().flatten().map(|at| Path::new(&at.path)).collect();

    let mut untraced = BTreeSet::new();
    for object in products.iter().flatten() {
        let Some(source) = object.source.as_deref() else { continue };
        // The output of a namesake may have been moved, or put into an archive.
        let has_namesake = outputs_by_key
            .get(key(source))
            .is_some_and(|outputs| outputs.iter().any(|output| !paths.contains(&**output)));
        if was_compiled(object, source, &archives)
            && !traced.contains(Path::new(&object.path))
            && !has_namesake
            && !prebuilt.contains(key(source))
        {
            let member = object.member.as_ref().map(|member| format!("({member})"));
            untraced.insert(format!("{}{} from {source}", object.path, member.unwrap_or_default()));
        }
    }
    let more = untraced.len().saturating_sub(NAMED) as u64;
    let mut names: Vec<_> = untraced.into_iter().take(NAMED).collect();
    names.extend((more > 0).then(|| format!("and {} more", count(more))));
    Ok((!names.is_empty()).then(|| {
        format!(
            "no pass was recorded for code that this build compiled: {}. If its compiler is built \
             on LLVM, name it with --compiler",
            names.join(", ")
        )
    }))
}
