//! The row rules and the CSV's syntax, at their boundaries.

use crate::common::{CommandExt, Row, Run, Sandbox, assert_chains_and_sums};
use crate::traces::trace;

fn run(sizes: &[(u64, u64)], flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("m.trace", trace("m", sizes));
    sandbox.passdelta(&format!("{flags} m.trace")).ok()
}

/// Each row as `kind counter pass old new`.
fn rows(sizes: &[(u64, u64)], flags: &str) -> Vec<String> {
    let brief = |row: Row| {
        format!("{} {} {} {} {}", row.kind, row.counter, row.transform, row.old, row.new)
    };
    run(sizes, flags).rows().into_iter().map(brief).collect()
}

#[test]
fn the_csv_is_spelled_as_documented() {
    assert_eq!(
        run(&[(1, 300), (1, 100)], "--stats-modules --stats-functions").stdout,
        "\"kind\",\"counter\",\"stage\",\"transform\",\"pass_number\",\"delta\",\"old\",\"new\",\
         \"duration\",\"symbol\",\"change\",\"module\",\"name\"\n\
         \"function\",\"inst\",\"stage\",\"p1\",1,-66.67,300,100,100,\"f\",-200,\"m\",\"f\"\n\
         \"module\",\"inst\",\"stage\",\"p1\",1,-15.38,1300,1100,100,\"\",-200,\"m\",\"\"\n"
    );
}

#[test]
fn a_module_row_needs_more_than_its_threshold() {
    let sizes = [(90, 1000), (91, 1020), (93, 1041), (0, 0)];
    assert_eq!(
        rows(&sizes, "--stats-modules"),
        [
            "module block p2 101 103",
            "module inst p2 2020 2041",
            "module block p3 103 10",
            "module inst p3 2041 1000",
            "module functions p3 2 1"
        ]
    );
    let raised = "--stats-modules --stats-block-count-delta-threshold=95 \
                  --stats-inst-count-delta-threshold 51.5 --stats-function-count-delta-threshold 50";
    assert_eq!(rows(&sizes, raised), [""; 0]);
}

#[test]
fn swifts_function_rule_is_strict_in_both_of_its_parts() {
    let flags = "--stats-functions --stats-func-abs-threshold 0";
    assert_eq!(rows(&[(50, 300), (500, 3000)], flags), [""; 0]);
    assert_eq!(rows(&[(51, 301), (153, 903)], flags), [""; 0]);
    assert_eq!(
        rows(&[(51, 301), (154, 904)], flags),
        ["function block p1 51 154", "function inst p1 301 904"]
    );
}

#[test]
fn the_absolute_threshold_is_on_until_one_of_swifts_is_given() {
    let sizes = [(0, 0), (1, 100), (1, 199), (1, 6)];
    let expected = ["function inst p1 0 100", "function inst p3 199 6"];
    assert_eq!(rows(&sizes, "--stats-functions"), expected);
    for flag in ["block-count-delta", "inst-count-delta", "block-count-min", "inst-count-min"] {
        let flags = format!("--stats-functions --stats-func-{flag}-threshold 300");
        assert_eq!(rows(&sizes, &flags), [""; 0]);
        assert_eq!(rows(&sizes, &format!("{flags} --stats-func-abs-threshold 100")), expected);
    }
}

#[test]
fn memory_rows_have_their_own_thresholds() {
    let sandbox = Sandbox::new();
    let text = trace("m", &[(1, 1); 3]).replace("p 0 ", "m 1000\np 0 ");
    sandbox.write("m.trace", text.replace("p 1 ", "m 1020\np 1 ").replace("p 2 ", "m 1100\np 2 "));
    let memory = |flags: &str| {
        let rows = sandbox.passdelta(&format!("{flags} m.trace")).ok().rows().into_iter();
        rows.filter(|row| row.counter == "memory").map(|row| row.new).collect::<Vec<_>>()
    };
    assert_eq!(memory("--stats-modules"), [1100]);
    assert_eq!(memory("--stats-modules --stats-used-memory-delta-threshold 1"), [1020, 1100]);
    assert_eq!(memory("--stats-dump-all"), [1000, 1020, 1100]);
    assert_eq!(memory("--stats-dump-all --stats-used-memory-min-threshold 2"), [1000, 1100]);
}

#[test]
fn dump_all_starts_from_zero_and_chains_through_deletion() {
    let flags = "--stats-dump-all --stats-only-instructions all";
    let all = run(&[(2, 8), (2, 1), (0, 0), (3, 30)], flags).rows();
    assert_chains_and_sums(&all);
    let first = all.iter().find(|row| row.is("module", "inst")).unwrap();
    assert_eq!(
        (&*first.transform, first.pass_number, first.old, first.new),
        ("(input)", 0, 0, 1008)
    );
    assert_eq!(first.delta, 0.0);
    assert!(!all.iter().any(|row| row.kind == "function" && row.pass_number == 0));
}

#[test]
fn opcode_rows_are_written_on_any_change() {
    let flags = "--stats-modules --stats-only-instructions add";
    assert_eq!(rows(&[(1, 1000), (1, 1002)], flags), ["module inst_add p1 500 501"]);
}

#[test]
fn a_name_filter_follows_functions_and_leaves_module_rows_alone() {
    let sizes = [(1, 5), (1, 500)];
    let other = ["function_history block (input) 0 10", "function_history inst (input) 0 1000"];
    for filter in [
        "--stats-only-function _ZN2ns5otherEi",
        "--stats-only-function ns::other",
        "--stats-only-function ns::other --stats-only-functions f",
        "--stats-only-functions s::oth",
        "--stats-only-functions 5other",
        "--stats-only-functions-regex ^ns.*\\(int\\)$",
    ] {
        assert_eq!(rows(&sizes, filter), other, "{filter}");
    }
    let with_modules = rows(&sizes, "--stats-modules --stats-only-function ns::other");
    assert_eq!(with_modules[2..], ["module inst p1 1005 1500"]);
    assert!(rows(&sizes, "--stats-only-function f").contains(&"function inst p1 5 500".to_owned()));
    assert_eq!(rows(&sizes, "--stats-history").len(), 6);
}

#[test]
fn a_filter_that_matches_nothing_suggests_near_names() {
    let run = run(&[(1, 5)], "--stats-only-function ns::othr");
    assert!(run.assert_says("no function matches").assert_says("`ns::other`").rows().is_empty());
}

#[test]
fn what_was_not_measured_is_empty_or_refused() {
    let sandbox = Sandbox::new();
    let text = trace("m", &[(1, 5), (1, 500)]);
    sandbox.write("m.trace", text.replace("h capture opcodes\n", "").replace("p 1 100", "p 1"));
    assert!(sandbox.passdelta("--stats-modules m.trace").ok().stdout.contains(",1500,,\"\","));
    sandbox.passdelta("--stats-only-instructions add m.trace").exits(1).assert_says("opcode");
}

#[test]
fn more_rows_than_a_sheet_holds_give_a_warning() {
    let sandbox = Sandbox::new();
    let swings = "s 0 2 2\np 0\ns 0 1 1\np 0\n".repeat(90_000);
    sandbox.write("m.trace", format!("passdelta-trace 1\nF f\nP p\nT s\ng 0\n{swings}e\n"));
    let flags = "--stats-dump-all --stats-output-file /dev/null m.trace";
    sandbox.passdelta(flags).ok().assert_says("1,048,576");
}
