//! Which bytes of a program the user wrote: what the build compiled, without downloaded crates and
//! without the instances of other people's generics.

use foldhash::HashSet;
use passdelta::engine::module_info::LtoPhase;

use super::crates::{self, Crate};
use super::program::{Program, Programs};
use crate::artifacts::contents::{Contents, Owner};
use crate::support::{demangle, library_paths};

/// How the symbols start that rustc's runtime and C++'s standard library define in the user's objects.
const RUNTIME_PREFIXES: [&str; 12] = [
    "rust_",
    "__rust",
    "_ZSt",
    "_ZNSt",
    "_ZNKSt",
    "_ZNSa",
    "_ZTSSt",
    "_ZTISt",
    "_ZTVSt",
    "_ZN9__gnu_cxx",
    "__clang_call_terminate",
    "DW.ref.",
];

pub struct OwnCode<'p> {
    contents: &'p Contents,
    crates: HashSet<&'p str>,
    is_known: bool,
    has_lto: bool,
}

impl<'p> OwnCode<'p> {
    pub fn new(programs: &Programs<'p>, program: &'p Program) -> Self {
        let modules = programs.recording.modules();
        let own = modules.iter().filter(|module| {
            matches!(module.info.lto_phase(), LtoPhase::None | LtoPhase::PreLink)
                && !library_paths::is_library(&module.in_directory("."))
        });
        let contents = &program.contents;
        Self {
            contents,
            crates: own.filter_map(Crate::of_module).map(|own| own.name).collect(),
            is_known: contents.origins.iter().any(|origin| !origin.path.is_empty()),
            has_lto: modules.iter().any(|module| module.info.lto_phase() != LtoPhase::None),
        }
    }

    /// False if the program's link was not seen.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether any compile of the build was for link-time optimization.
    pub fn has_lto(&self) -> bool {
        self.has_lto
    }

    pub fn has(&self, owner: Owner) -> bool {
        let (symbol, origin) = match owner {
            Owner::Symbol(symbol) => {
                let symbol = &self.contents.symbols[symbol as usize];
                (&*symbol.name, symbol.origin)
            }
            Owner::Origin(origin) => ("", Some(origin)),
            Owner::Nobody => return false,
        };
        let origin = origin.map(|origin| &self.contents.origins[origin as usize]);
        let Some(origin) = origin.filter(|origin| self.is_known && !origin.is_prebuilt) else {
            return false;
        };
        let compiled_in = Crate::of_origin(origin).map(|own| own.name);
        let path = demangle::rust_path(symbol);
        let defined_in = path.as_deref().and_then(|path| crates::of_name(path, compiled_in));
        !RUNTIME_PREFIXES.iter().any(|prefix| symbol.starts_with(prefix))
            && defined_in.or(compiled_in).is_none_or(|name| self.crates.contains(name))
    }
}
