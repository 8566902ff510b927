//! Finds the module that an object was compiled from.

use std::ffi::{OsStr, OsString};

use foldhash::HashMap;

use super::crates::Versions;
use crate::artifacts::contents::Origin;
use crate::recording::Module;

/// What an object calls its source.
pub fn source_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What all programs of a recording look up.
pub struct Sources<'a> {
    pub(super) versions: Versions<'a>,
    /// `None` where several modules have it.
    by_output: HashMap<OsString, Option<&'a Module>>,
    by_name: HashMap<&'a str, Option<&'a Module>>,
}

impl<'a> Sources<'a> {
    pub fn of(modules: impl Iterator<Item = &'a Module> + Clone) -> Self {
        let mut sources = Self {
            versions: Versions::of(modules.clone()),
            by_output: HashMap::default(),
            by_name: HashMap::default(),
        };
        for module in modules {
            let keep_if_alike = |known: &mut Option<&Module>| {
                known.take_if(|known| known.info.name() != module.info.name());
            };
            if let Some(output) = module.output() {
                keep_if_alike(sources.by_output.entry(output.into()).or_insert(Some(module)));
            }
            keep_if_alike(
                sources.by_name.entry(source_name(module.info.name())).or_insert(Some(module)),
            );
        }
        sources
    }

    /// Without a path, as for a program's symbol table, its source alone decides.
    pub(super) fn module_of(&self, origin: &Origin) -> Option<&'a Module> {
        let by_name = || {
            self.by_name.get(source_name(origin.source.as_ref()?)).filter(|_| !origin.is_prebuilt)
        };
        *self.by_output.get(OsStr::new(&origin.path)).or_else(by_name)?
    }
}
