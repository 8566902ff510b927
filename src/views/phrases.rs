//! Phrases that several views use.

use passdelta::engine::module_info::LtoPhase;

use super::text_table::NAME_CHARS;
use crate::model::callee::Callee;
use crate::model::growth::PassGrowth;
use crate::model::summary::IrKindSummary;
use crate::recording::Module;
use crate::support::message::printable;
use crate::support::{figures, shorten};

pub const CALLEES_NAMED: usize = 3;
pub const CALLEE_CHARS: usize = 40;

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
    callees.iter().take(CALLEES_NAMED).map(describe).collect::<Vec<_>>().join(", ")
}

/// `40 only moved here from put and 2 others`. The amount is negative if the code left.
pub fn moved(amount: i64, partner: &str, other_partners: u64) -> String {
    let direction = if amount > 0 { "here from" } else { "to" };
    let mut text = format!(
        "{} only moved {direction} {}",
        figures::count(amount.unsigned_abs()),
        printable(partner, NAME_CHARS)
    );
    text.extend(
        (other_partners > 0).then(|| format!(" and {}", figures::counted(other_partners, "other"))),
    );
    text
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

/// What the change between a compile and its link-time optimization is.
pub fn linking(unit: &IrKindSummary) -> &'static str {
    let full = unit
        .modules
        .iter()
        .map(|summary| summary.module)
        .find(|at| at.info.lto_phase() == LtoPhase::Full);
    match full.map(Module::crate_name) {
        Some(Some(_)) => {
            "LTO took in the standard library, and other code that was compiled before"
        }
        Some(None) => "LTO took in libraries that were compiled before, and dropped unused code",
        None => "ThinLTO lent modules copies of one another's functions, to inline and then drop",
    }
}

/// `ring.c:12`. A path below the working folder is given from there.
pub fn place(file: &std::path::Path, line: u64) -> String {
    let folder = std::env::current_dir().unwrap_or_default();
    format!("{}:{line}", file.strip_prefix(folder).unwrap_or(file).display())
}

pub fn line(line: &crate::artifacts::debug_frames::Line) -> String {
    place(&line.file, line.number)
}
