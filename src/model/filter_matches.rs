//! Whether a name filter selects any function, and if not, what may have been meant.

use std::collections::BTreeSet;

use anyhow::Result;
use passdelta::engine::names::Names;
use passdelta::engine::rows::NameFilter;

use super::lookup;
use crate::recording::Recording;
use crate::support::{demangle, message, suggest};

/// Lets `--stats-only-function` take any name that `show` takes. A name that fits several functions
/// equally well selects them all, and a warning lists them.
pub fn resolve(recording: &Recording, filter: &NameFilter) -> Result<NameFilter> {
    let Some(name) = &filter.exact else { return Ok(filter.clone()) };
    let meant_symbols = lookup::symbols_meant(recording, name)?;
    if meant_symbols.len() > 1
        && let Err(ambiguity) = lookup::find(recording, name, None)
    {
        message::warn(format_args!("{ambiguity}\nAll of them are selected."));
    }
    Ok(NameFilter { meant_symbols, ..filter.clone() })
}

/// What a filter found in some modules.
#[derive(Default)]
pub struct FilterMatches {
    has_hit: bool,
    near_names: BTreeSet<String>,
}

impl FilterMatches {
    pub fn hit() -> Self {
        Self { has_hit: true, ..Self::default() }
    }

    pub fn in_module(names: &Names, filter: &NameFilter) -> Self {
        let Some(wanted) = filter.wanted() else { return Self::hit() };
        let mut candidates = Vec::new();
        for function in names.functions() {
            let name = demangle::function(names, function);
            if filter.selects(names.symbol(function), &name) {
                return Self::hit();
            }
            candidates.push(name.short);
        }
        let near = suggest::near_names(wanted, candidates.iter().map(String::as_str));
        Self { has_hit: false, near_names: near.into_iter().map(str::to_owned).collect() }
    }

    pub fn add(&mut self, other: Self) {
        self.has_hit |= other.has_hit;
        self.near_names.extend(other.near_names);
    }

    /// `None` unless the filter selects nothing.
    pub fn warning(&self, filter: &NameFilter) -> Option<String> {
        let wanted = filter.wanted().filter(|_| !self.has_hit)?;
        let hint = suggest::did_you_mean(wanted, self.near_names.iter().map(String::as_str));
        Some(format!("no function matches `{wanted}`.{hint}"))
    }
}
