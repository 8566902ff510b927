//! The crate and the file that some bytes came from.

use std::cell::OnceCell;
use std::ptr;

use foldhash::HashSet;

use super::crates::{self, Crate, Versions};
use super::program::Program;
use super::sources::{Sources, source_name};
use crate::artifacts::contents::{Origin, Owner};
use crate::recording::Module;
use crate::support::demangle;

/// Follows the name of a crate of the standard library's that the build has too, such as memchr.
pub const PREBUILT: &str = " (prebuilt)";

/// What says where some bytes came from.
#[derive(Clone, Copy)]
struct Evidence<'p, 'a> {
    symbol: Option<&'p str>,
    module: Option<&'a Module>,
    /// The object, unless that is merged.
    origin: Option<&'p Origin>,
    /// The index of that object, if the bytes are from the same file as the object itself.
    same_as_origin: Option<usize>,
}

pub struct Owners<'p, 'a> {
    program: &'p Program<'a>,
    versions: &'p Versions<'a>,
    /// For each origin.
    modules: Vec<Option<&'a Module>>,
    /// For each origin, since naming it takes long and all its symbols and shares ask.
    files: Vec<OnceCell<Option<String>>>,
    /// The crates with objects that the build has compiled.
    compiled: HashSet<&'p str>,
}

impl<'p, 'a> Owners<'p, 'a> {
    pub fn of(program: &'p Program<'a>, sources: &'p Sources<'a>) -> Self {
        let origins = &program.contents.origins;
        let mut modules: Vec<_> = origins.iter().map(|origin| sources.module_of(origin)).collect();
        for (symbol, recorded) in program.contents.symbols.iter().zip(&program.recorded) {
            if let Some(origin) = symbol.origin {
                modules[origin as usize] = modules[origin as usize].or(recorded.module);
            }
        }
        let compiled = origins.iter().filter(|origin| !origin.is_prebuilt);
        let compiled = compiled.filter_map(Crate::of_origin).map(|own| own.name).collect();
        let files = vec![OnceCell::new(); origins.len()];
        Self { program, versions: &sources.versions, modules, files, compiled }
    }

    /// Tells apart the crates of one name.
    fn label(&self, name: &str, hints: [Option<Crate>; 2], origin: Option<&Origin>) -> String {
        if origin.is_some_and(|origin| origin.is_prebuilt)
            && self.compiled.contains(name)
            && !crates::STANDARD.contains(&name)
        {
            return format!("{name}{PREBUILT}");
        }
        self.versions.label(name, hints)
    }

    fn evidence(&self, owner: Owner) -> Evidence<'p, 'a> {
        let contents = &self.program.contents;
        let (name, module, origin) = match owner {
            Owner::Symbol(at) => {
                let symbol = &contents.symbols[at as usize];
                (Some(&*symbol.name), self.program.recorded[at as usize].module, symbol.origin)
            }
            Owner::Origin(origin) => (None, None, Some(origin)),
            Owner::Nobody => (None, None, None),
        };
        let origin = origin.map(|at| at as usize).filter(|&at| !contents.origins[at].is_merged);
        let module = module.or(origin.and_then(|at| self.modules[at]));
        let has_same_module =
            |&at: &usize| module.map(ptr::from_ref) == self.modules[at].map(ptr::from_ref);
        Evidence {
            symbol: name,
            module,
            origin: origin.map(|at| &contents.origins[at]),
            same_as_origin: origin.filter(has_same_module),
        }
    }

    /// The crate whose source has it. For other languages, the archive or else the file.
    pub fn crate_of(&self, owner: Owner) -> Option<String> {
        let Evidence { symbol, module, origin, .. } = self.evidence(owner);
        let hints = [module.and_then(Crate::of_module), origin.and_then(Crate::of_origin)];
        let compiled_in = hints[0].or(hints[1]).map(|hint| hint.name);
        let name = symbol.and_then(demangle::rust_path);
        match name.as_deref().and_then(|name| crates::of_name(name, compiled_in)).or(compiled_in) {
            Some(name) => Some(self.label(name, hints, origin)),
            None => match origin.filter(|origin| origin.member.is_some()) {
                Some(origin) => Some(source_name(&origin.path).to_owned()),
                None => self.file_of(owner),
            },
        }
    }

    /// The source that was compiled to it, or else the object. rustc compiles whole crates.
    pub fn file_of(&self, owner: Owner) -> Option<String> {
        let evidence = self.evidence(owner);
        match evidence.same_as_origin {
            Some(origin) => self.files[origin].get_or_init(|| self.file_from(evidence)).clone(),
            None => self.file_from(evidence),
        }
    }

    fn file_from(&self, Evidence { symbol, module, origin, .. }: Evidence) -> Option<String> {
        let hints = [module.and_then(Crate::of_module), origin.and_then(Crate::of_origin)];
        if let Some(compiled_in) = hints[0].or(hints[1]) {
            return Some(self.label(compiled_in.name, hints, origin));
        }
        let of_origin = |origin: &Origin| match (&origin.member, &origin.source) {
            (Some(member), _) => match origin.earlier_namesakes {
                0 => format!("{}({member})", source_name(&origin.path)),
                earlier => {
                    format!("{}({member} #{})", source_name(&origin.path), u64::from(earlier) + 1)
                }
            },
            (None, Some(source)) if !origin.is_prebuilt => source.clone(),
            (None, _) => source_name(&origin.path).to_owned(),
        };
        let by_name = || Some(crates::of_name(&demangle::rust_path(symbol?)?, None)?.to_owned());
        module
            .map(|module| module.info.name().to_owned())
            .or(origin.map(of_origin))
            .or_else(by_name)
    }
}

pub fn has_rust(program: &Program) -> bool {
    let contents = &program.contents;
    contents.origins.iter().any(|origin| Crate::of_origin(origin).is_some())
        || (contents.origins.is_empty()
            && contents.symbols.iter().any(|symbol| demangle::rust_path(&symbol.name).is_some()))
}
