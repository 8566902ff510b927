//! Finds, for each recorded function, the symbols that it became.
//!
//! Names alone are not enough: files may have static functions of one name, and of the copies of
//! an inline function the linker keeps one. So a symbol's object must be from the function's source.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashSet;
use passdelta::engine::module_info::{LtoPhase, fact};

use super::program::{Programs, Recorded};
use super::same_names::{ObjectId, SameNames};
use super::sources::source_name;
use super::unrecorded;
use crate::artifacts::contents::{Kind, Origin};
use crate::compilers::registry;
use crate::model::function::{Fate, FunctionSummary};
use crate::recording::Module;
use crate::support::symbols::{base_name, before_linking};

/// One name of one symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// Of its base name, and of its source if it can be from only one.
    hash: u64,
    program: u32,
    symbol: u32,
    /// From 1, or 0 for the symbol's own name.
    alias: u32,
}

pub struct Join<'a> {
    programs: Programs<'a>,
    hasher: RandomState,
    entries: Vec<Entry>,
    /// For each entry, whether a function has taken it.
    is_taken: Vec<bool>,
    outputs: HashSet<PathBuf>,
    same_names: SameNames,
    /// If not, a function without a symbol may still have shipped.
    has_every_name: bool,
}

impl<'a> Join<'a> {
    pub fn new(programs: Programs<'a>) -> Self {
        let modules = programs.recording.modules();
        let sources: HashSet<_> =
            modules.iter().map(|module| source_name(module.info.name())).collect();
        let (hasher, mut entries) = (RandomState::new(), Vec::new());
        for (program, contents) in (0..).zip(programs.all.iter().map(|program| &program.contents)) {
            for (index, symbol) in (0..).zip(&contents.symbols) {
                let origin = symbol.origin.map(|origin| &contents.origins[origin as usize]);
                let source = origin
                    .filter(|origin| !origin.is_merged)
                    .and_then(|origin| origin.source.as_deref());
                let source = source.map(source_name).filter(|name| sources.contains(name));
                let is_foreign =
                    source.is_none() && origin.is_some_and(|origin| origin.is_prebuilt);
                if contents.kind(symbol.section) == Kind::Code && !is_foreign {
                    let names = (0..).zip([&symbol.name].into_iter().chain(&symbol.aliases));
                    entries.extend(names.map(|(alias, name)| Entry {
                        hash: hasher.hash_one((base_name(name), source)),
                        program,
                        symbol: index,
                        alias,
                    }));
                }
            }
        }
        entries.sort_unstable();
        let artifacts = programs.recording.artifacts();
        Self {
            has_every_name: programs.all.iter().all(|program| !program.contents.is_stripped)
                && artifacts.iter().all(|artifact| {
                    artifact.header.problem.is_none() && !artifact.header.awaits_lto
                }),
            outputs: modules.iter().filter_map(Module::output).collect(),
            is_taken: vec![false; entries.len()],
            same_names: SameNames::find(&programs),
            programs,
            hasher,
            entries,
        }
    }

    fn name(&self, entry: Entry) -> &str {
        let symbol =
            &self.programs.all[entry.program as usize].contents.symbols[entry.symbol as usize];
        entry.alias.checked_sub(1).map_or(&symbol.name, |alias| &symbol.aliases[alias as usize])
    }

    fn origin(&self, entry: Entry) -> Option<&Origin> {
        let contents = &self.programs.all[entry.program as usize].contents;
        Some(&contents.origins[contents.symbols[entry.symbol as usize].origin? as usize])
    }

    fn object(&self, index: usize) -> Option<ObjectId> {
        let Entry { program, symbol, .. } = self.entries[index];
        let origin = self.programs.all[program as usize].contents.symbols[symbol as usize].origin?;
        Some(ObjectId { program, origin })
    }

    fn with_hash(&self, hash: u64) -> Range<usize> {
        let start = self.entries.partition_point(|entry| entry.hash < hash);
        start..start + self.entries[start..].partition_point(|entry| entry.hash == hash)
    }

    /// The entries that may be the function or a clone of it, by program.
    fn candidates(&self, function: &FunctionSummary) -> Vec<usize> {
        let (module, base) = (function.module, base_name(&function.symbol));
        let sources = [Some(source_name(module.info.name())), None];
        let mut found: Vec<_> = sources
            .into_iter()
            .flat_map(|source| self.with_hash(self.hasher.hash_one((base, source))))
            .collect();
        let output =
            (!found.is_empty() && !is_post_link(module)).then(|| module.output()).flatten();
        // Where an object is one compile's output, no other compile made it.
        found.retain(|&at| {
            let path =
                self.origin(self.entries[at]).map(|origin| std::path::Path::new(&origin.path));
            path.zip(output.as_deref())
                .is_none_or(|(path, own)| path == own || !self.outputs.contains(path))
        });
        found.retain(|&index| {
            !self.object(index).is_some_and(|object| self.same_names.rules_out(function, object))
        });
        found.sort_by_key(|&at| self.entries[at].program);
        found
    }

    /// Takes all functions of some modules, and gives each its fate.
    pub fn add_modules(&mut self, functions: &mut [FunctionSummary<'a>]) {
        let mistaken = self.same_names.compare(functions);
        if !mistaken.is_empty() {
            for index in 0..self.entries.len() {
                if self.object(index).is_some_and(|object| mistaken.contains(&object)) {
                    self.is_taken[index] = false;
                    *self.recorded(index) = Recorded::default();
                }
            }
        }
        for function in functions {
            function.fate = self.add(function);
        }
    }

    /// Takes the function's symbols. `None` if its fate cannot be known.
    fn add(&mut self, function: &FunctionSummary<'a>) -> Option<Fate> {
        let (module, unit) = (function.module, function.module.info.ir_kind());
        let route = registry::routes().find(|route| route.unit == unit);
        if route.is_some_and(|route| !route.has_linker_symbols) {
            return None;
        }
        // Machine code is a second account of the same functions.
        let may_take = route.is_some() || module.info.get(fact::PART).is_none();
        let candidates = self.candidates(function);
        let home = (module.info.lto_phase() != LtoPhase::Full).then_some(module);
        for &at in candidates.iter().filter(|_| may_take) {
            let recorded = self.recorded(at);
            (recorded.module, recorded.is_compiled) = (recorded.module.or(home), true);
        }
        if function.size.end == 0 {
            return Some(Fate::Inlined);
        }
        let mut bytes = None;
        let by_program =
            candidates.chunk_by(|&a, &b| self.entries[a].program == self.entries[b].program);
        let parts: Vec<_> =
            by_program.flat_map(|of_program| self.parts(function, of_program, may_take)).collect();
        for at in parts {
            let Entry { program, symbol, alias, .. } = self.entries[at];
            *bytes.get_or_insert(0) +=
                self.programs.all[program as usize].contents.symbols[symbol as usize].bytes;
            self.is_taken[at] |= may_take;
            let recorded = self.recorded(at);
            if may_take && (alias == 0 || recorded.blame.is_none()) {
                recorded.module = home.or(recorded.module);
                recorded.blame = function.cause();
            }
        }
        bytes.map(Fate::Shipped).or(self.has_every_name.then_some(Fate::Dropped))
    }

    fn recorded(&mut self, at: usize) -> &mut Recorded<'a> {
        let Entry { program, symbol, .. } = self.entries[at];
        &mut self.programs.all[program as usize].recorded[symbol as usize]
    }

    /// Of one program's candidates: the function's own, and the cold part that GCC split from it.
    fn parts(
        &self,
        function: &FunctionSummary,
        candidates: &[usize],
        may_take: bool,
    ) -> Vec<usize> {
        let wanted = function.linked_symbol.as_ref().unwrap_or(&function.symbol);
        let free = || {
            let free = candidates.iter().filter(|&&at| !(may_take && self.is_taken[at]));
            free.map(|&at| (at, self.name(self.entries[at])))
        };
        let exact = free().find(|(_, name)| name == wanted);
        let own = exact
            .or_else(|| free().find(|(_, name)| before_linking(name) == before_linking(wanted)));
        let cold = own
            .and_then(|(_, own)| free().find(|(_, name)| name.strip_suffix(".cold") == Some(own)));
        own.into_iter().chain(cold).map(|(at, _)| at).collect()
    }

    pub fn finish(mut self) -> Programs<'a> {
        // Of a symbol's names, the first that is a recorded function's comes first.
        let taken = self.entries.iter().zip(&self.is_taken).filter(|(_, is_taken)| **is_taken);
        let mut taken: Vec<_> = taken.map(|(at, _)| (at.program, at.symbol, at.alias)).collect();
        taken.sort_unstable();
        taken.dedup_by_key(|&mut (program, symbol, _)| (program, symbol));
        for (program, symbol, alias) in taken.into_iter().filter(|&(.., alias)| alias > 0) {
            let symbol = &mut self.programs.all[program as usize].contents.symbols[symbol as usize];
            std::mem::swap(&mut symbol.name, &mut symbol.aliases[alias as usize - 1]);
        }
        for program in &mut self.programs.all {
            unrecorded::mark_compiled(program, &self.outputs);
        }
        Programs { is_joined: !self.programs.recording.modules().is_empty(), ..self.programs }
    }
}

fn is_post_link(module: &Module) -> bool {
    matches!(module.info.lto_phase(), LtoPhase::Thin | LtoPhase::Full)
}
