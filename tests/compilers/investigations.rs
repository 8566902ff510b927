//! docs/investigations.md is true: its commands run, and print what it shows.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;

use crate::common::{CommandExt, PASSDELTA, Row, Sandbox, real_source};

const PAGE: &str = include_str!("../../docs/investigations.md");

/// A sandbox in which the blocks under one heading have been run, and the text under it.
fn follow(heading: &str) -> (Sandbox, &'static str) {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let sandbox = Sandbox::with_fixture("investigations");
    std::os::unix::fs::symlink(real_source("lua"), sandbox.path("lua")).unwrap();
    let folder = Path::new(PASSDELTA).parent().unwrap().display();
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let shell = |flags, script: &str| {
        sandbox.command("sh").env("PATH", &path).args([flags, script]).ok().stdout
    };
    let mut compared = 0;
    for block in section.split("```").skip(1).step_by(2) {
        if let Some(script) = block.strip_prefix("sh\n") {
            shell("-ec", script);
            continue;
        }
        for session in block.strip_prefix("console").unwrap().split("\n$ ").skip(1) {
            // A command ends with the first line that leaves no quotation open.
            let mut ends = session.match_indices('\n').map(|(at, _)| at);
            let end = ends.find(|&at| session[..at].matches('"').count() % 2 == 0).unwrap();
            let (command, shown) = session.split_at(end);
            let printed = shell("-c", command);
            assert_eq!(words(&printed), words(shown), "{command} printed:\n{printed}");
            compared += 1;
        }
    }
    assert!(compared > 0);
    (sandbox, section)
}

/// Without times, and without the spacing that they affect.
fn words(text: &str) -> Vec<String> {
    let untimed = Regex::new(r"[\d.]+ (µs|ms|s)\b").unwrap().replace_all(text, "");
    untimed.split_whitespace().map(str::to_owned).collect()
}

/// The first lines of a pivot table, in Markdown.
fn pivot(rows: &[Row], key: fn(&Row) -> &str, lines: usize) -> String {
    let mut sums: BTreeMap<&str, i64> = BTreeMap::new();
    rows.iter().for_each(|row| *sums.entry(key(row)).or_default() += row.change);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, sum)| -sum);
    sums.iter().take(lines).map(|(name, sum)| format!("| {name} | {sum} |\n")).collect()
}

#[test]
fn the_pivot_table() {
    let (sandbox, section) = follow("What does -O3 add");
    let mut rows = sandbox.passdelta("--stats-dump-all strings.rec").ok().rows();
    rows.retain(|row| row.is("function", "inst"));
    let by_pass = pivot(&rows, |row| &row.transform, 4);
    rows.retain(|row| row.transform == "LoopUnrollPass");
    for table in [by_pass, pivot(&rows, |row| &row.name, 3)] {
        assert!(section.contains(&format!("--:|\n{table}\n")), "the page lacks:\n{table}");
    }
}

#[test]
fn the_queries() {
    follow("Is that growth new code?");
}

#[test]
fn the_regression() {
    follow("Why did a cleanup");
}
