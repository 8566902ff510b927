//! Groups the instances of each generic or template.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;

use super::function::FunctionSummary;
use super::growth::GrowthByPass;
use super::totals::Size;
use crate::support::symbols;

/// The instances that remain at the end. A copy in another module counts as one more.
pub struct Generic {
    pub name: String,
    pub instances: u64,
    pub size: Size,
    /// Of the pass that added most in each instance.
    pub growth_by_pass: GrowthByPass,
}

/// Most candidates never get a second instance, so they are known by hashes until they do.
#[derive(Default)]
pub struct Generics(HashMap<u64, (u64, Generic)>);

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Generics {
    pub fn add(&mut self, summary: &FunctionSummary) {
        let Some(name) = summary.generic.as_ref().filter(|_| summary.size.end > 0) else { return };
        let symbol = hash(symbols::unnumbered(&summary.symbol));
        let (first_symbol, generic) = self.0.entry(hash(name)).or_insert_with(|| {
            let (size, growth_by_pass) = Default::default();
            (symbol, Generic { name: String::new(), instances: 0, size, growth_by_pass })
        });
        if symbol != *first_symbol && generic.name.is_empty() {
            generic.name.clone_from(name);
        }
        generic.instances += 1;
        generic.size.add(summary.size);
        if let Some(share) = summary.growth_by_pass.most_added() {
            generic.growth_by_pass.add(&share.pass, share.net, share.runs);
        }
    }

    /// Those with several instances, largest first.
    pub fn finish(self) -> Vec<Generic> {
        let all = self.0.into_values().map(|(_, generic)| generic);
        let mut generics: Vec<_> = all.filter(|generic| !generic.name.is_empty()).collect();
        generics
            .sort_by(|a, b| (Reverse(a.size.end), &a.name).cmp(&(Reverse(b.size.end), &b.name)));
        generics
    }
}
