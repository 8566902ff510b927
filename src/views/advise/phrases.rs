//! The words that the text and the JSON of `advise` share.

use std::path::Path;

use crate::rerun::advice::candidates::Candidate;
use crate::rerun::advice::findings::{Budget, Refusal};
use crate::rerun::benchmark::speed::{Meter, Slowdown};
use crate::support::demangle;
use crate::support::figures::counted;

pub fn file_of(candidate: &Candidate, root: &Path) -> String {
    below(&candidate.edit.file, root)
}

pub fn below(file: &Path, root: &Path) -> String {
    file.strip_prefix(root).unwrap_or(file).to_string_lossy().into_owned()
}

pub fn meter(meter: Meter) -> &'static str {
    match meter {
        Meter::Instructions => "executed instructions",
        Meter::CpuTime => "CPU time",
    }
}

pub fn slowdown(slowdown: &Slowdown) -> String {
    let Slowdown { estimate, low, high, pairs, .. } = slowdown;
    let interval = format!("95% sure: {low:+.1}% to {high:+.1}%, from {pairs} pairs of runs");
    if slowdown.is_noise() {
        format!("no difference in {} beyond noise ({interval})", meter(slowdown.meter))
    } else {
        format!("{estimate:+.1}% {} ({interval})", meter(slowdown.meter))
    }
}

/// `limit` is that of `--max-slowdown`.
pub fn refusal(refusal: &Refusal, limit: f64) -> String {
    match refusal {
        Refusal::OutOfTime => "time ran out".into(),
        Refusal::Interrupted => "the search was interrupted".into(),
        Refusal::BuildFailed(error) => format!("its build failed: {error}"),
        Refusal::TimedOut => "its build or its run timed out".into(),
        Refusal::NoCode => {
            "not measured, as its objects have no machine code until a later link".into()
        }
        Refusal::ChangesExports(symbol) => {
            format!("it changes what is exported, such as {}", demangle::short(symbol))
        }
        Refusal::NoSmaller => "no smaller".into(),
        Refusal::NoFaster => "no faster, beyond noise".into(),
        Refusal::TooLarge(excess) => format!("it is {} too large", counted(*excess, "byte")),
        Refusal::RunFailed(how) => format!("the benchmark failed: {how}"),
        Refusal::TooSlow(found) if found.low > limit => format!("too slow: {}", slowdown(found)),
        Refusal::TooSlow(found) => format!("not shown to be within {limit}%: {}", slowdown(found)),
    }
}

pub fn larger_budget(budget: Budget) -> String {
    let (given, spent) = (budget.given.as_secs_f64().ceil(), budget.spent.as_secs_f64().ceil());
    let overrun =
        if spent > given { format!(", and the search took {spent} s") } else { String::new() };
    let more = (given * 3.0).max(spent * 2.0).max(60.0);
    format!("The budget was {given} s{overrun}. For more, use --budget {more}.\n")
}
