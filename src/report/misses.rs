//! Warns of a name filter that selects no function.

use std::collections::BTreeSet;

use anyhow::Result;
use passdelta::engine::names::Names;
use passdelta::engine::rows::NameFilter;

use crate::recording::Recording;
use crate::{demangle, message, suggest};

/// What a filter found in some modules.
#[derive(Default)]
pub struct Misses {
    has_hit: bool,
    near_names: BTreeSet<String>,
}

impl Misses {
    pub fn in_module(names: &Names, filter: &NameFilter) -> Self {
        let hit = Self { has_hit: true, ..Self::default() };
        let Some(wanted) = filter.wanted() else { return hit };
        let mut candidates = Vec::new();
        for function in names.functions() {
            let name = demangle::function(names, function);
            if filter.selects(names.symbol(function), &name) {
                return hit;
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

    pub fn warn(&self, filter: &NameFilter) {
        if let Some(wanted) = filter.wanted().filter(|_| !self.has_hit) {
            let hint = suggest::did_you_mean(wanted, self.near_names.iter().map(String::as_str));
            message::warn(format_args!("no function matches `{wanted}`.{hint}"));
        }
    }
}

/// For a view whose own replay does not show whether the filter selects anything.
pub fn check(recording: &Recording, filter: &NameFilter) -> Result<()> {
    let mut misses = Misses::default();
    for module in recording.modules() {
        if misses.has_hit || filter.wanted().is_none() {
            break;
        }
        misses.add(Misses::in_module(module.replay(|_| {})?.names(), filter));
    }
    misses.warn(filter);
    Ok(())
}
