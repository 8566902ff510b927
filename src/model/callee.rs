//! The inlined callees that added to a function.

use std::collections::BTreeMap;

use passdelta::engine::event::TextId;
use passdelta::engine::names::Names;

use crate::support::demangle;

#[derive(Clone, serde::Serialize)]
pub struct Callee {
    pub name: String,
    pub added: i64,
}

impl Callee {
    /// Those that added code, the most first.
    pub fn named(added_by_symbol: BTreeMap<TextId, i64>, names: &Names) -> Vec<Self> {
        let callee = |(symbol, added)| Self { name: demangle::short(names.text(symbol)), added };
        Self::leading(added_by_symbol.into_iter().map(callee).collect())
    }

    pub fn leading(mut callees: Vec<Self>) -> Vec<Self> {
        callees.retain(|callee| callee.added > 0);
        callees.sort_by(|a, b| b.added.cmp(&a.added).then_with(|| a.name.cmp(&b.name)));
        callees
    }
}
