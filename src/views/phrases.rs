//! Phrases that several views use.

use crate::model::function::Callee;
use crate::model::growth::PassGrowth;
use crate::support::{figures, shorten};

const CALLEE_CHARS: usize = 40;

/// `UnswitchPass +77 in 7 runs`.
pub fn growth(share: &PassGrowth) -> String {
    let amount = format!("{} {}", share.pass, figures::change(share.net));
    if share.runs > 1 { format!("{amount} in {} runs", share.runs) } else { amount }
}

/// `grow +120, push +31`, short enough for one line.
pub fn callees(callees: &[Callee]) -> String {
    let describe = |callee: &Callee| {
        format!("{} {}", shorten::fitted(&callee.name, CALLEE_CHARS), figures::change(callee.added))
    };
    callees.iter().map(describe).collect::<Vec<_>>().join(", ")
}

/// `+120 instr.`, for a table of bytes, where a bare number would read as bytes.
pub fn instructions(net: i64) -> String {
    format!("{} instr.", figures::change(net))
}

/// What a pass ran on.
pub fn unit(functions: &[String], module: &str) -> String {
    match functions {
        [] => format!("all of {module}"),
        [only] => only.clone(),
        cycle => format!("cycle of {}: {}", cycle.len(), cycle.join(", ")),
    }
}
