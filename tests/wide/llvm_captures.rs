//! The optional captures on older compilers and on real sources.

use std::collections::{BTreeMap, BTreeSet};

use crate::common::counter_tables::*;
use crate::common::{CommandExt, Sandbox, real_source};

fn has_every_capture(version: u32) {
    let sandbox = Sandbox::with_fixture("counters");
    let clang = format!("clang-{version} -O2 -c");
    let source = real_source("lua").join("ltable.c");
    let command = format!("{clang} -g {} -Rpass=inline {SAVE_REMARKS}", source.display());
    sandbox.line(&command).ok();
    let remarks = remarks(&sandbox.read("ltable.opt.yaml"));
    assert_churn_balances(&observe_unchanged(&sandbox, &command, &["ltable.o", "ltable.opt.yaml"]));
    assert_callees_match(&table(&sandbox, "inlining"), &remarks);
    let attributes = lines(&table(&sandbox, "attributes"), "", "pass attribute");
    assert!(attributes.contains(&"PostOrderFunctionAttrsPass|norecurse".into()));

    let command = format!("{clang} calls.c");
    let rows = observe_unchanged(&sandbox, &command, &["calls.o"]);
    assert_machine_changes_are_printed(&sandbox, &rows, &command);
    let calls = lines(&table(&sandbox, "inlining"), "calls", "count outcome kind");
    assert_eq!(calls[..2], ["4|inlined|direct", "2|inlined|formerly indirect"]);
    let constants = lines(&table(&sandbox, "constants"), "", "count value type count_at_start");
    assert!(constants.contains(&"1|puts|external symbol|1".into()));

    record(&sandbox, "--stats-lost-variables --verify", &format!("{clang} -g variables.c"));
    let lost = lines(&table(&sandbox, "variables"), "variables", "count variable");
    assert_eq!(lost, ["1|spare", "2|half"]);
}

#[test]
fn llvm_14_has_every_capture() {
    has_every_capture(14);
}

#[test]
fn llvm_16_has_every_capture() {
    has_every_capture(16);
}

#[test]
fn llvm_19_has_every_capture() {
    has_every_capture(19);
}

/// LLVM's own count differs in two ways. It sees no location that became poison, and it takes the
/// copies of a variable that were inlined into one scope for one variable.
#[test]
fn deleted_records_are_those_of_dropped_variable_stats() {
    let sandbox = Sandbox::new();
    for file in ["lcode.c", "lgc.c", "lparser.c", "lstrlib.c"] {
        let mut clang = sandbox.line("clang-22 -O2 -g -Xclang -disable-llvm-passes -emit-llvm -c");
        clang.arg(real_source("lua").join(file)).args(["-o", "input.bc"]).ok();
        let command = "opt-22 -O2 -disable-output input.bc";
        let mut expected = BTreeMap::new();
        for line in sandbox.line(command).arg("-dropped-variable-stats").ok().stdout.lines().skip(1)
        {
            let [_, pass, count, function] = line.split(", ").collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            *expected.entry(format!("{pass}|{function}")).or_insert(0) +=
                count.parse::<usize>().unwrap();
        }
        record(&sandbox, "--stats-lost-variables --verify", command);
        let mut rows = table(&sandbox, "variables");
        rows.retain(|row| row["loss"] == "record deleted");
        let places = lines(&rows, "variables", "pass symbol");
        let variables = lines(&rows, "variables", "variable location");
        let mut found = BTreeMap::new();
        let mut distinct = BTreeSet::new();
        for ((place, variable), row) in places.into_iter().zip(variables).zip(&rows) {
            let is_first_copy = distinct.insert((place.clone(), variable));
            *found.entry(place).or_insert(0) += match file {
                "lparser.c" => usize::from(is_first_copy),
                _ => row["count"].parse().unwrap(),
            };
        }
        assert!(!expected.is_empty());
        assert_eq!(found, expected, "{file}");
    }
}
