//! Which calls were inlined, why the others were not, and what the callees added.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::sums::Sums;
use super::table::{Cell, Layout};

pub(super) const CALLS: Layout = Layout {
    name: "calls",
    title: "Calls",
    columns: &["count", "outcome", "kind", "executions", "unit"],
    columns_in_text: 4,
    limit_in_text: None,
};

pub(super) const REASONS: Layout = Layout {
    name: "not_inlined",
    title: "Why not inlined",
    columns: &["count", "frequency", "executions", "reason", "unit"],
    columns_in_text: 4,
    limit_in_text: None,
};

pub(super) const FIGURES: Layout = Layout {
    name: "inliner_figures",
    title: "Inliner figures",
    columns: &["value", "description", "unit"],
    columns_in_text: 2,
    limit_in_text: None,
};

/// The callees of each caller, by the instructions that they added.
pub const CALLEES: Layout = Layout {
    name: "inlined_callees",
    title: "Callees that added most to each caller",
    columns: &[
        "added",
        "count",
        "cost",
        "threshold",
        "caller",
        "callee",
        "caller_symbol",
        "callee_symbol",
        "module",
        "unit",
    ],
    columns_in_text: 6,
    // Five for each `caller_symbol` and `module`.
    limit_in_text: Some((5, &[6, 8])),
};

/// The same by their bytes in the program. Only the command can fill it, from debug info.
pub const BYTES: Layout = Layout {
    name: "inlined_bytes",
    title: "Bytes of the callees in each caller, by debug info",
    columns: &["bytes", "copies", "caller", "callee", "caller_symbol", "callee_symbol", "unit"],
    columns_in_text: 4,
    limit_in_text: Some((5, &[4])),
};
/// The callees over all callers, by an estimate of what lasted.
pub const TOTALS: Layout = Layout {
    name: "callee_totals",
    title: "Callees that added most in all",
    columns: &["lasting", "in_all", "calls", "callers", "callee", "callee_symbol", "unit"],
    columns_in_text: 5,
    limit_in_text: Some((20, &[6])),
};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Caller {
    pub(super) name: String,
    pub(super) symbol: String,
    pub(super) module: String,
}

/// A readable name and a symbol.
pub(super) type Callee = (String, String);

#[derive(Clone, Copy, Debug, Default)]
struct Inlined {
    calls: i64,
    added: Option<i64>,
    /// Its share of the growth that its caller never lost again.
    lasting: i64,
    /// The cost and threshold of the costliest call.
    price: Option<(i64, i64)>,
}

impl Inlined {
    fn merge(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.added = self.added.into_iter().chain(other.added).reduce(i64::saturating_add);
        self.lasting = self.lasting.saturating_add(other.lasting);
        self.price = self.price.max(other.price);
    }
}

#[derive(Debug, Default)]
pub(super) struct Inlining {
    /// By outcome and kind.
    pub(super) calls: Sums<(String, String), 2>,
    pub(super) reasons: Sums<String, 3>,
    pub(super) figures: Sums<String, 1>,
    callees: BTreeMap<Caller, BTreeMap<Callee, Inlined>>,
}

impl Inlining {
    pub(super) fn add_callee(
        &mut self,
        caller: Caller,
        callee: Callee,
        values: &[i64],
        lasting: i64,
    ) {
        let value = |index: usize| values.get(index).copied();
        let inlined = Inlined {
            calls: value(0).unwrap_or(0),
            added: value(1),
            lasting,
            price: value(2).zip(value(3)),
        };
        self.callees.entry(caller).or_default().entry(callee).or_default().merge(inlined);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.calls.merge(other.calls);
        self.reasons.merge(other.reasons);
        self.figures.merge(other.figures);
        for (caller, callees) in other.callees {
            let known = self.callees.entry(caller).or_default();
            for (callee, inlined) in callees {
                known.entry(callee).or_default().merge(inlined);
            }
        }
    }

    pub(super) fn call_rows(&self) -> Vec<Vec<Cell>> {
        let rows = self.calls.iter().map(|((outcome, kind), [count, executions])| {
            vec![count.into(), outcome.into(), kind.into(), executions.into()]
        });
        rows.collect()
    }

    /// The commonest reason first.
    pub(super) fn reason_rows(&self) -> Vec<Vec<Cell>> {
        let mut reasons: Vec<_> = self.reasons.iter().collect();
        reasons.sort_by_key(|&(_, [count, ..])| Reverse(count));
        let rows = reasons.into_iter().map(|(reason, [count, frequency, executions])| {
            vec![count.into(), thousandths(frequency), executions.into(), reason.into()]
        });
        rows.collect()
    }

    pub(super) fn figure_rows(&self) -> Vec<Vec<Cell>> {
        self.figures.iter().map(|(what, [value])| vec![thousandths(value), what.into()]).collect()
    }

    pub(super) fn total_rows(&self) -> Vec<Vec<Cell>> {
        let mut totals: BTreeMap<&Callee, (Inlined, i64)> = BTreeMap::new();
        for (callee, inlined) in self.callees.values().flatten() {
            let (sum, callers) = totals.entry(callee).or_default();
            sum.merge(*inlined);
            *callers += 1;
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|(_, (sum, _))| Reverse((sum.lasting, sum.added)));
        let row = |((name, symbol), (sum, callers)): (&Callee, (Inlined, i64))| {
            let numbers =
                [sum.added.map(|_| sum.lasting), sum.added, Some(sum.calls), Some(callers)];
            numbers.map(Cell::from).into_iter().chain([name.into(), symbol.into()]).collect()
        };
        totals.into_iter().map(row).collect()
    }

    /// The caller that kept most first, and within it the callee that added most of that.
    pub(super) fn callee_rows(&self) -> Vec<Vec<Cell>> {
        let mut callers: Vec<_> = self.callees.iter().collect();
        callers.sort_by_cached_key(|(_, callees)| {
            let mut sum = Inlined::default();
            callees.values().for_each(|callee| sum.merge(*callee));
            Reverse((sum.lasting, sum.added))
        });
        let mut rows = Vec::new();
        for (caller, callees) in callers {
            let mut callees: Vec<_> = callees.iter().collect();
            callees.sort_by_key(|(_, inlined)| Reverse((inlined.lasting, inlined.added)));
            for ((name, symbol), inlined) in callees {
                let (cost, threshold) = inlined.price.unzip();
                let numbers = [inlined.added, Some(inlined.calls), cost, threshold].map(Cell::from);
                let texts = [&caller.name, name, &caller.symbol, symbol, &caller.module];
                rows.push(numbers.into_iter().chain(texts.map(Cell::from)).collect());
            }
        }
        rows
    }
}

fn thousandths(number: Option<i64>) -> Cell {
    number.map_or(Cell::Empty, Cell::Thousandths)
}
