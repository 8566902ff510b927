//! The guides and the README are true: their commands run, and print what they show.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::common::{CommandExt, Row, Sandbox, manual, names_in, real_source};

/// A sandbox in which the blocks under one heading have been run, and the text under it.
fn follow(heading: &str) -> (Sandbox, &'static str) {
    let section = manual::section(heading);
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
fn the_slow_header() {
    follow("A header that");
}

#[test]
fn the_case_in_the_readme() {
    let sandbox = Sandbox::with_real_source("lua");
    let mut sections = include_str!("../../README.md").split("\n## ");
    manual::follow(&sandbox, sections.find(|section| section.starts_with("One case")).unwrap());
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![root.join("README.md"), root.join("CONTRIBUTING.md")];
    for folder in ["docs", "docs/guides", "docs/reference"].map(|folder| root.join(folder)) {
        pages.extend(
            names_in(&folder)
                .iter()
                .filter(|name| name.ends_with(".md"))
                .map(|name| folder.join(name)),
        );
    }
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let (link, mut broken) =
        (regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap(), Vec::new());
    for page in &pages {
        for found in link.captures_iter(&fs::read_to_string(page).unwrap()) {
            let file = if found[1].is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(&found[1])
            };
            let has_heading = |name: regex::Match| {
                let text = fs::read_to_string(&file).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };
            if !file.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(pages.len() > 25 && broken.is_empty(), "{broken:#?}");
}
