//! What each pass contributed to a size, on the two sides of a comparison.

use std::collections::BTreeMap;

use passdelta::engine::event::INPUT;

use super::growth::Name;
use super::totals::Size;
use crate::compilers::registry;
use crate::support::figures;

/// What a pass, or the input itself, contributed on each side.
#[derive(Clone)]
pub struct Contribution {
    pub pass: Name,
    pub old: i64,
    pub new: i64,
}

impl Contribution {
    pub fn change(&self) -> i64 {
        self.new.saturating_sub(self.old).max(-i64::MAX)
    }

    /// Both grow code or both shrink it, and one does about as much more as the other does less.
    fn trades_work_with(&self, other: &Self) -> bool {
        let effect = |at: &Self| at.old.saturating_add(at.new).signum();
        let rest = self.change().saturating_add(other.change());
        effect(self) == effect(other)
            && rest.unsigned_abs() <= self.change().unsigned_abs() / 10
            && [self, other].iter().all(|at| !at.pass.starts_with('('))
    }
}

/// What the spellings of one pass in different versions have in common. GCC numbers a pass's runs.
fn versionless(pass: &str) -> String {
    let plain: String =
        registry::present_name(pass).chars().filter(char::is_ascii_alphanumeric).collect();
    let is_gccs = !pass.contains(|c: char| c.is_ascii_uppercase() || c == ' ');
    let plain = if is_gccs { plain.trim_end_matches(|c: char| c.is_ascii_digit()) } else { &plain };
    plain.trim_end_matches("Pass").to_lowercase()
}

/// The ones that differ, largest difference first. The size at the start is the input's.
pub fn contributions<'n, Nets: Iterator<Item = (&'n Name, i64)>>(
    sides: [(Size, Nets); 2],
    is_across_versions: bool,
) -> Vec<Contribution> {
    let (mut sums, input) = (BTreeMap::<Name, (Name, [i64; 2])>::new(), Name::from(INPUT));
    for (side, (size, nets)) in sides.into_iter().enumerate() {
        let mut add = |pass: &Name, net: i64| {
            let key = if is_across_versions { versionless(pass).into() } else { pass.clone() };
            let sum = sums.entry(key).or_insert_with(|| (pass.clone(), [0; 2]));
            (sum.0, sum.1[side]) = (pass.clone(), sum.1[side].saturating_add(net));
        };
        add(&input, figures::difference(0, size.start));
        nets.for_each(|(pass, net)| add(pass, net));
    }
    let mut all: Vec<_> =
        sums.into_values().map(|(pass, [old, new])| Contribution { pass, old, new }).collect();
    let rank = |all: &mut Vec<Contribution>| {
        all.retain(|contribution| contribution.old != contribution.new);
        all.sort_by_key(|contribution| -contribution.change().abs());
    };
    rank(&mut all);
    let mut next = 0;
    while is_across_versions && next < all.len() {
        if let Some(at) = (next + 1..all.len()).find(|&at| all[next].trades_work_with(&all[at])) {
            let (other, own) = (all.remove(at), &mut all[next]);
            own.pass = format!("({} with {})", own.pass, other.pass).into();
            (own.old, own.new) =
                (own.old.saturating_add(other.old), own.new.saturating_add(other.new));
        }
        next += 1;
    }
    rank(&mut all);
    all
}
