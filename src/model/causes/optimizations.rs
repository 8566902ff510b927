//! The loops and calls that one of two builds optimized, and the other did not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Serialize;

use crate::compilers::remarks::{Optimization, Remark};
use crate::support::demangle;

#[derive(Serialize)]
pub struct OptimizationChange {
    pub optimization: Optimization,
    /// True if only the new build made the optimization, and false if only the old build did.
    pub has_started: bool,
    pub file: PathBuf,
    pub line: usize,
    pub callee: Option<String>,
    /// What the compiler said in the build that made the optimization.
    pub done: String,
    /// What the compiler said in the other build, if anything.
    pub reason: Option<String>,
}

/// A loop or call is found in both builds by the text of its line, since lines move.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    optimization: Optimization,
    file_name: PathBuf,
    text: Vec<u8>,
    /// How many earlier lines of the file have the same text.
    earlier_namesakes: usize,
    callee: Option<String>,
}

#[derive(Default)]
struct Outcome<'r> {
    done: Option<(&'r Path, &'r Remark)>,
    refused: Option<(&'r Path, &'r Remark)>,
}

fn outcomes<'r>(remarks: &[(&'r Path, &'r Remark)]) -> BTreeMap<Site, Outcome<'r>> {
    let mut files: HashMap<&Path, Vec<Vec<u8>>> = HashMap::default();
    let mut outcomes: BTreeMap<Site, Outcome> = BTreeMap::new();
    for &(file, remark) in remarks {
        let lines = files.entry(file).or_insert_with(|| {
            let text = std::fs::read(file).unwrap_or_default();
            text.split(|&byte| byte == b'\n').map(|line| line.trim_ascii().to_vec()).collect()
        });
        let Some((text, before)) = lines.get(..remark.line).and_then(<[_]>::split_last) else {
            continue;
        };
        let site = Site {
            optimization: remark.optimization,
            file_name: file.file_name().unwrap_or_default().into(),
            text: text.clone(),
            earlier_namesakes: before.iter().filter(|line| *line == text).count(),
            callee: remark.callee.as_deref().map(demangle::short),
        };
        let outcome = outcomes.entry(site).or_default();
        let slot = if remark.was_done { &mut outcome.done } else { &mut outcome.refused };
        // Prefer a remark that gives a reason to the bare "loop not vectorized" beside it.
        if slot.is_none_or(|(_, known)| !known.text.contains(':') && remark.text.contains(':')) {
            *slot = Some((file, remark));
        }
    }
    outcomes
}

/// Compares two builds' remarks, each given with the file that it is about. Loops come first in the
/// result.
pub fn compare(sides: [&[(&Path, &Remark)]; 2]) -> Vec<OptimizationChange> {
    let outcomes = sides.map(outcomes);
    let mut changes = Vec::new();
    for side in [0, 1] {
        for (site, outcome) in &outcomes[side] {
            let other = outcomes[1 - side].get(site);
            let Some(done) =
                outcome.done.filter(|_| other.is_none_or(|other| other.done.is_none()))
            else {
                continue;
            };
            let refused = other.and_then(|other| other.refused);
            // A call that only one build has is no decision of the inliner.
            if site.callee.is_some() && refused.is_none() {
                continue;
            }
            let (file, place) = refused.filter(|_| side == 0).unwrap_or(done);
            changes.push(OptimizationChange {
                optimization: site.optimization,
                has_started: side == 1,
                file: file.to_owned(),
                line: place.line,
                callee: site.callee.clone(),
                done: done.1.text.clone(),
                reason: refused.map(|(_, remark)| remark.text.clone()),
            });
        }
    }
    changes.sort_by(|a, b| {
        (a.optimization, a.has_started, &a.file, a.line).cmp(&(
            b.optimization,
            b.has_started,
            &b.file,
            b.line,
        ))
    });
    changes
}
