//! Counts MIR by its indentation, in a way that shares nothing with passdelta's reader.

use std::collections::{BTreeMap, HashMap};

use crate::common::Row;

/// Blocks, and statements with terminators.
pub type Size = (i64, i64);

pub fn count(mir: &str) -> Size {
    let code = mir.find("\n    bb0: {").map_or("", |start| &mir[start..]);
    let code = code.split("\n}\n").next().unwrap();
    let starting =
        |start: &'static str| code.lines().filter_map(move |line| line.strip_prefix(start));
    let statements = starting("        ").filter(|line| !line.trim_start().starts_with("//"));
    (starting("    bb").count() as i64, statements.count() as i64)
}

/// The sizes of the functions in the output of `--emit=mir`, sorted.
pub fn emitted_functions(mir: &str) -> Vec<Size> {
    let for_code = mir.replace("// MIR FOR CTFE\nfn ", "");
    let mut sizes: Vec<_> = for_code.split("\nfn ").skip(1).map(count).collect();
    sizes.sort();
    sizes
}

pub fn of_mir(mut rows: Vec<Row>) -> Vec<Row> {
    rows.retain(|row| row.module.contains("(MIR)"));
    rows
}

/// By symbol, the last size in the history rows.
pub fn final_sizes(rows: &[Row]) -> BTreeMap<&str, Size> {
    let mut sizes = BTreeMap::new();
    for row in rows.iter().filter(|row| row.kind == "function_history") {
        let size: &mut Size = sizes.entry(&*row.symbol).or_default();
        match &*row.counter {
            "block" => size.0 = row.new,
            "inst" => size.1 = row.new,
            _ => {}
        }
    }
    sizes
}

/// Asserts that each function that rustc emitted has a body of its size at the end of the rows.
pub fn assert_ends_as_emitted(rows: &[Row], mir: &str) {
    let mut unmatched: HashMap<Size, i64> = HashMap::new();
    emitted_functions(mir).into_iter().for_each(|size| *unmatched.entry(size).or_default() += 1);
    assert!(unmatched.len() > 5);
    final_sizes(rows).into_values().for_each(|size| *unmatched.entry(size).or_default() -= 1);
    unmatched.retain(|_, left| *left > 0);
    assert!(unmatched.is_empty(), "no body ends with these sizes: {unmatched:?}");
}
