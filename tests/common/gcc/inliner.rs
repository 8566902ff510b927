//! Compares `--stats-inlining` with `-fdump-ipa-inline-details`.

use std::collections::BTreeMap;

use regex::Regex;

use crate::common::counter_tables::{Fields, table};
use crate::common::{CommandExt, Sandbox};

/// In the order of GCC's two lines of counts.
const KINDS: [(&str, &str); 12] = [
    ("inlined", "direct"),
    ("inlined", "speculative"),
    ("inlined", "speculative, polymorphic"),
    ("inlined", "formerly indirect"),
    ("inlined", "virtual"),
    ("inlined", "virtual, formerly indirect"),
    ("not inlined", "direct"),
    ("not inlined", "formerly indirect"),
    ("not inlined", "virtual"),
    ("not inlined", "virtual, formerly indirect"),
    ("not inlined", "still indirect"),
    ("not inlined", "still indirect, polymorphic"),
];

fn number(record: &Fields, column: &str) -> f64 {
    record[column].parse().unwrap_or(0.0)
}

fn numbers(line: &str) -> Vec<f64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// Each function's share is rounded to a thousandth.
#[track_caller]
fn assert_near(reported: f64, dumped: f64) {
    assert!((reported - dumped).abs() < 0.01 + dumped * 1e-7, "{reported} is not {dumped}");
}

/// On `fixtures/gcc/shapes`. `flags` may ask for LTO.
pub fn assert_figures_agree(compiler: &str, flags: &str, has_profile: bool) {
    let sandbox = Sandbox::with_fixture("gcc/shapes");
    // Constant propagation would leave the inliner no indirect call to resolve.
    let mut command = format!("{compiler} -O2 -fno-ipa-cp {flags} shapes.cpp -o shapes");
    if has_profile {
        sandbox.line(&format!("{command} -fprofile-generate")).ok();
        sandbox.command(sandbox.path("shapes")).ok();
        command += " -fprofile-use";
    }
    sandbox.passdelta(&format!("--stats-inlining --stats-modules --record rec -- {command}")).ok();
    sandbox.line(&format!("{command} -fdump-ipa-inline-details")).ok();
    let files = std::fs::read_dir(sandbox.root()).unwrap().map(|file| file.unwrap().path());
    let dumps =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "inline"));
    let mut dumps = dumps.map(|path| sandbox.read(path));
    let dump = dumps.find(|text| text.contains("Why inlining failed?")).unwrap();
    let records = table(&sandbox, "inlining");

    assert_reasons_agree(&records, &dump);
    let figure = |description: &str| {
        let found = records.iter().find(|record| record["description"] == description);
        found.map(|record| number(record, "value"))
    };
    let estimates: Vec<_> = dump.lines().filter(|line| line.starts_with("Overall time")).collect();
    assert_eq!(estimates.len(), 2);
    for (when, line) in ["before", "after"].into_iter().zip(estimates) {
        let description = format!("overall time estimate {when} inlining");
        assert_near(figure(&description).unwrap(), numbers(line)[0]);
        let weighted = figure(&format!("{description}, weighted by profile"));
        assert_eq!(weighted.is_some(), has_profile);
        assert_near(weighted.unwrap_or(0.0), numbers(line)[1]);
    }
    assert!(figure("calls inlined earlier, by einline").unwrap() >= 1.0);

    let calls = |(outcome, kind): (&str, &str)| {
        records.iter().find(|record| record["outcome"] == outcome && record["kind"] == kind)
    };
    if !has_profile {
        assert_eq!(calls(("inlined", "formerly indirect")).unwrap()["executions"], "");
        return;
    }
    let is_kinds = |line: &&str| line.contains("+ previously indirect");
    let dumped: Vec<_> = dump.lines().filter(is_kinds).flat_map(numbers).collect();
    assert_eq!(
        KINDS.map(|kind| calls(kind).map_or(0.0, |record| number(record, "executions"))),
        *dumped
    );
    if !flags.is_empty() {
        // With the whole program in view, GCC resolves some kinds before the inliner meets them.
        return;
    }
    assert!(dumped.iter().all(|&executions| executions > 0.0), "{dumped:?}");
    // The one guess that is of no use: its target is too large to inline, in all 2000 calls.
    let is_removed = Regex::new("Removing speculative call .*guessHugeStep").unwrap();
    assert!(is_removed.is_match(&dump));
    assert_eq!(figure("removed speculations"), Some(1.0));
    assert_eq!(figure("removed speculations, weighted by profile"), Some(2000.0));
}

fn assert_reasons_agree(records: &[Fields], dump: &str) {
    let line = Regex::new(r"(?m)^(.+?) *: +(\d+ calls, +[\d.]+ freq, \d+ count)$").unwrap();
    let dumped: BTreeMap<_, _> =
        line.captures_iter(dump).map(|found| (found[1].to_owned(), numbers(&found[2]))).collect();
    let reasons: Vec<_> = records.iter().filter(|record| !record["reason"].is_empty()).collect();
    assert!(dumped.len() >= 2, "{dumped:?}");
    assert_eq!(reasons.len(), dumped.len(), "{reasons:?} {dumped:?}");
    for record in reasons {
        for (column, &value) in
            ["count", "frequency", "executions"].iter().zip(&dumped[&record["reason"]])
        {
            assert_near(number(record, column), value);
        }
    }
}
