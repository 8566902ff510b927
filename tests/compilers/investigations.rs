//! docs/investigations.md is true: its commands run, and print what it shows.

use std::collections::BTreeMap;

use crate::common::{CommandExt, Row, Sandbox, manual, real_source};

/// A sandbox in which the blocks under one heading have been run, and the text under it.
fn follow(heading: &str) -> (Sandbox, &'static str) {
    let section = manual::investigation(heading);
    let sandbox = Sandbox::with_fixture("investigations");
    std::os::unix::fs::symlink(real_source("lua"), sandbox.path("lua")).unwrap();
    manual::follow(&sandbox, section);
    (sandbox, section)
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

#[test]
fn the_run_in_the_readme() {
    let sandbox = Sandbox::with_real_source("lua");
    let first_screen = include_str!("../../README.md").split("\n## ").next().unwrap();
    manual::follow(
        &sandbox,
        &first_screen
            [first_screen.find("```console").unwrap()..first_screen.find("Run the tests").unwrap()],
    );
}
