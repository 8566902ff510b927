//! A name filter, as it applies to one module.

use super::name_filter::NameFilter;
use crate::engine::event::FunctionId;
use crate::engine::names::{Demangled, Demangler, Names};

/// Demangling is slow, so each function's waits until it is needed, and is done once.
pub struct Selection {
    filter: NameFilter,
    demangler: Demangler,
    /// By function: its name, and whether the filter selects it.
    known: Vec<Option<(Demangled, bool)>>,
}

impl Selection {
    /// Starts a module.
    pub fn new(filter: NameFilter, demangler: Demangler) -> Self {
        Self { filter, demangler, known: Vec::new() }
    }

    /// Whether every function is selected, whatever its name.
    pub fn is_everything(&self) -> bool {
        self.filter.wanted().is_none()
    }

    /// A function's readable name, and whether it is selected.
    pub fn look_up(&mut self, names: &Names, function: FunctionId) -> (&str, bool) {
        if self.known.len() <= function.index() {
            self.known.resize(function.index() + 1, None);
        }
        let (name, is_selected) = self.known[function.index()].get_or_insert_with(|| {
            let name = (self.demangler)(names, function);
            let is_selected = self.filter.selects(names.symbol(function), &name);
            (name, is_selected)
        });
        (&name.full, *is_selected)
    }

    /// The readable name of a function that has been looked up.
    pub(super) fn known_name(&self, function: FunctionId) -> Option<&str> {
        self.known.get(function.index())?.as_ref().map(|(name, _)| &*name.full)
    }
}
