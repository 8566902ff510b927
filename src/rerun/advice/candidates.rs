//! The edits that `advise` may try. Estimates here only decide their order.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashMap;

use crate::artifacts::debug_calls::{CallSite, Uses};
use crate::compilers::dialect::{Dialect, Directive};
use crate::rerun::edits::edit::{Edit, Inlining};
use crate::rerun::edits::sources::Sources;
use crate::rerun::sizes::Sizes;
use crate::rerun::survey::Survey;
use crate::support::demangle;

/// About what a call and a function's own frame take.
const CALL_BYTES: i64 = 10;
const FUNCTION_BYTES: i64 = 30;
const LARGE_BYTES: i64 = 700;
const LOOP_BYTES: i64 = 200;
/// A smaller copy does not pay for the three lines that a call site takes.
const LEAST_COPY_BYTES: u64 = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum EditKind {
    Inlining(Inlining),
    Loop,
    CallSite,
    Cold,
}

#[derive(Clone)]
pub struct Candidate {
    pub edit: Edit,
    pub kind: EditKind,
    /// The instances of the function that it is on, or in.
    pub symbols: BTreeSet<String>,
    /// In bytes.
    pub estimated_saving: i64,
}

impl Candidate {
    pub fn function(&self) -> String {
        let first = self.symbols.first().map(|symbol| demangle::short(symbol)).unwrap_or_default();
        match self.symbols.len() {
            all @ 2.. if self.kind == EditKind::Cold => format!("{first} and {} more", all - 1),
            _ => first,
        }
    }
}

/// Those with the largest estimated saving come first.
pub fn gather(
    survey: &Survey,
    sizes: &Sizes,
    dialect: &Dialect,
    own_files: &BTreeSet<PathBuf>,
    sources: &mut Sources,
) -> Vec<Candidate> {
    let mut all = on_functions(survey, sizes, own_files, sources);
    all.extend(on_loops(survey, own_files, sources));
    if let Some(attribute) = &dialect.call_attribute {
        all.extend(on_calls(survey, sizes, attribute, own_files, sources));
    }
    all.sort_by_key(|candidate| -candidate.estimated_saving);
    all
}

fn on_functions(
    survey: &Survey,
    sizes: &Sizes,
    own_files: &BTreeSet<PathBuf>,
    sources: &mut Sources,
) -> Vec<Candidate> {
    let mut all = Vec::new();
    let definitions = survey.graph.definitions.iter();
    let definitions: Vec<_> =
        definitions.filter(|(definition, _)| own_files.contains(&definition.file)).collect();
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
        // An exported function stays in any case, and under `-fPIC` GCC refuses to force it inline.
        always.take_if(|_| symbols.iter().any(|symbol| sizes.exports.strong.contains(symbol)));
        for (inlining, estimated_saving) in [(Inlining::Never, never), (Inlining::Always, always)] {
            let Some(estimated_saving) =
                estimated_saving.filter(|&estimated_saving| estimated_saving > -2 * FUNCTION_BYTES)
            else {
                continue;
            };
            let edit = sources.inlining_attribute(instances[0].0, &symbols, inlining);
            let kind = EditKind::Inlining(inlining);
            all.extend(edit.map(|edit| Candidate {
                edit,
                kind,
                symbols: symbols.clone(),
                estimated_saving,
            }));
        }
    }
    all
}

fn on_loops(
    survey: &Survey,
    own_files: &BTreeSet<PathBuf>,
    sources: &mut Sources,
) -> Vec<Candidate> {
    let mut all = Vec::new();
    for ((file, line), pragmas) in
        survey.loops.iter().filter(|((file, _), _)| own_files.contains(file))
    {
        let symbols: BTreeSet<_> = survey.around(file, *line).cloned().collect();
        for pragma in pragmas.iter().filter(|_| !symbols.is_empty()) {
            all.extend(sources.above_loop(file, *line, pragma).map(|edit| Candidate {
                edit,
                kind: EditKind::Loop,
                symbols: symbols.clone(),
                estimated_saving: LOOP_BYTES,
            }));
        }
    }
    all
}

/// For a function whose own body is in the program anyway, so that a call costs nothing more.
fn on_calls(
    survey: &Survey,
    sizes: &Sizes,
    attribute: &Directive,
    own_files: &BTreeSet<PathBuf>,
    sources: &mut Sources,
) -> Vec<Candidate> {
    let definitions = survey.graph.definitions.iter();
    let names: HashMap<_, _> = definitions
        .flat_map(|(definition, symbols)| symbols.iter().map(|symbol| (symbol, &definition.name)))
        .collect();
    let mut all: Vec<Candidate> = Vec::new();
    for (CallSite { file, line, callee }, &bytes) in &survey.graph.inlined_calls {
        let is_taken =
            all.last().is_some_and(|last| (&last.edit.file, last.edit.line) == (file, *line));
        if bytes >= LEAST_COPY_BYTES
            && !is_taken
            && own_files.contains(file)
            && sizes.functions.contains_key(callee)
            && let Some(name) = names.get(callee)
            && let Some(edit) = sources.above_call(file, *line, name, attribute)
        {
            let symbols: BTreeSet<_> = survey.around(file, *line).cloned().collect();
            // An attribute on the callee does as much for all its calls, so it goes first.
            let estimated_saving = (bytes as i64 - CALL_BYTES) / 4;
            let candidate = Candidate { edit, kind: EditKind::CallSite, symbols, estimated_saving };
            all.extend((!candidate.symbols.is_empty()).then_some(candidate));
        }
    }
    all
}
