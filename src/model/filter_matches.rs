//! Whether a name filter selects any function, and if not, what may have been meant.

use std::collections::BTreeSet;

use passdelta::engine::names::Names;
use passdelta::engine::rows::NameFilter;

use super::lookup;
use crate::support::message::printable;
use crate::support::{demangle, name_parts, suggest};

const SPELLINGS: usize = 3;

/// What a filter found in some modules.
#[derive(Default)]
pub struct FilterMatches {
    has_hit: bool,
    near_names: BTreeSet<String>,
    /// Of the functions that `show` would take the name for.
    spellings: BTreeSet<String>,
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
        let is_meant = |name: &&String| {
            name.ends_with(&format!("::{wanted}"))
                || lookup::ends_plain_path(wanted, name)
                || name_parts::is_shortened_from(wanted, name)
        };
        let spellings = candidates.iter().filter(is_meant).take(SPELLINGS).cloned().collect();
        Self {
            has_hit: false,
            spellings,
            near_names: near.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.has_hit |= other.has_hit;
        self.spellings.extend(other.spellings);
        self.near_names.extend(other.near_names);
    }

    /// `None` unless the filter selects nothing.
    pub fn warning(&self, filter: &NameFilter) -> Option<String> {
        let wanted = filter.wanted().filter(|_| !self.has_hit)?;
        let quoted: Vec<_> = self
            .spellings
            .iter()
            .take(SPELLINGS)
            .map(|name| format!("`{}`", printable(name, 2000)))
            .collect();
        let hint = match quoted.is_empty() {
            true => suggest::did_you_mean(wanted, self.near_names.iter().map(String::as_str)),
            false => format!(" Did you mean {}?", quoted.join(" or ")),
        };
        Some(format!("no function matches `{wanted}`.{hint}"))
    }
}
