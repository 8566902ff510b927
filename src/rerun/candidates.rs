//! The edits that `advise` may try. Estimates here only decide their order.

use std::collections::BTreeSet;
use std::path::Path;

use super::edits::{Edit, Inlining, Sources};
use super::sizes::Sizes;
use super::survey::Survey;
use crate::artifacts::debug_calls::Uses;
use crate::compilers::arguments::is_listed;
use crate::support::demangle;

/// Where projects keep code that is not theirs, or that their build makes.
const FOREIGN_FOLDERS: &str = ".cargo .rustup 3rdparty _deps deps extern external node_modules subprojects \
    target third-party third_party thirdparty vcpkg_installed vendor";
/// About what a call and a function's own frame take.
const CALL_BYTES: i64 = 10;
const FUNCTION_BYTES: i64 = 30;
const LARGE_BYTES: i64 = 700;

#[derive(Clone)]
pub struct Candidate {
    pub edit: Edit,
    /// `None` for a loop.
    pub inlining: Option<Inlining>,
    /// The instances of the function that it is on, or in.
    pub symbols: BTreeSet<String>,
    /// In bytes.
    pub estimated_saving: i64,
}

impl Candidate {
    pub fn function(&self) -> String {
        self.symbols.first().map(|symbol| demangle::short(symbol)).unwrap_or_default()
    }
}

/// Whether a real path is one of the user's own files.
pub fn is_own(file: &Path, root: &Path, system_folders: &[std::path::PathBuf]) -> bool {
    let is_foreign = |part: &std::ffi::OsStr| is_listed(FOREIGN_FOLDERS, &part.to_string_lossy());
    file.strip_prefix(root).is_ok_and(|rest| !rest.iter().any(is_foreign))
        && !system_folders.iter().any(|folder| file.starts_with(folder))
}

/// Those with the largest estimated saving come first.
pub fn gather(
    survey: &Survey,
    sizes: &Sizes,
    sources: &mut Sources,
    is_own: &dyn Fn(&Path) -> bool,
) -> Vec<Candidate> {
    let mut all: Vec<Candidate> = Vec::new();
    let definitions: Vec<_> = survey
        .graph
        .definitions
        .iter()
        .filter(|(definition, _)| is_own(&definition.file))
        .collect();
    // The instances of a template have one line.
    for instances in definitions.chunk_by(|a, b| (&a.0.file, a.0.line) == (&b.0.file, b.0.line)) {
        let symbols: BTreeSet<_> =
            instances.iter().flat_map(|(_, symbols)| *symbols).cloned().collect();
        let (mut never, mut always) = (None::<i64>, None::<i64>);
        for symbol in &symbols {
            let uses =
                survey.graph.uses.get(symbol).into_iter().flat_map(|callers| callers.values());
            let sum = |part: fn(&Uses) -> u64| uses.clone().map(part).sum::<u64>() as i64;
            let (copies, bytes, calls) =
                (sum(|uses| uses.copies), sum(|uses| uses.bytes), sum(|uses| uses.calls));
            let own = sizes.functions.get(symbol).map(|&bytes| bytes as i64);
            if copies > 1 || (copies == 1 && (own.is_some() || bytes > LARGE_BYTES)) {
                let new_body = if own.is_some() { 0 } else { bytes / copies + FUNCTION_BYTES };
                // A large body may get better registers on its own.
                *never.get_or_insert(0) += bytes + bytes / 16 - copies * CALL_BYTES - new_body;
            }
            if let Some(own) = own.filter(|_| calls > 0) {
                *always.get_or_insert(0) +=
                    own - calls * (own * 3 / 4 - FUNCTION_BYTES - CALL_BYTES).max(0);
            }
        }
        for (inlining, estimated_saving) in [(Inlining::Never, never), (Inlining::Always, always)] {
            let Some(estimated_saving) =
                estimated_saving.filter(|&estimated_saving| estimated_saving > -2 * FUNCTION_BYTES)
            else {
                continue;
            };
            let edit = sources.attribute(instances[0].0, inlining);
            all.extend(edit.map(|edit| Candidate {
                edit,
                inlining: Some(inlining),
                symbols: symbols.clone(),
                estimated_saving,
            }));
        }
    }
    for ((file, line), pragmas) in survey.loops.iter().filter(|((file, _), _)| is_own(file)) {
        let symbols: BTreeSet<_> = survey.around(file, *line).cloned().collect();
        let edits = pragmas
            .iter()
            .filter_map(|pragma| sources.pragma(file, *line, pragma))
            .filter(|_| !symbols.is_empty());
        all.extend(edits.map(|edit| Candidate {
            edit,
            inlining: None,
            symbols: symbols.clone(),
            estimated_saving: 200,
        }));
    }
    all.sort_by_key(|candidate| -candidate.estimated_saving);
    all
}
