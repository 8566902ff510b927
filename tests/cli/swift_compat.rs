//! `--swift-compat` for a compiler other than Swift.

use crate::common::{CommandExt, Run, Sandbox};

/// `f` goes from 100 to 107 instructions and loses two variables. `g` appears with 400, and then
/// grows to 1300.
const TRACE: &str = "passdelta-trace 1\nh name a.c\nh unit LLVM IR instructions\nh route probe\n\
    h capture opcodes\nh capture variables\n\
    F f\nF g\nP (input)\nP Wrap<A, B>\nP Grow\nO add\nO mul\nT early\nT lostvars\n\
    s 0 2 100 0 5\ng 0\np 0\n\
    s 0 2 107 1 3\ns 1 1 400\nc 1 1 0 2\np 1 30\n\
    s 1 1 1300\np 2 40\ne\n";

fn run(flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("a.trace", TRACE);
    sandbox.passdelta(&format!("a.trace {flags}")).ok()
}

fn compat(flags: &str) -> String {
    run(&format!("--swift-compat {flags}")).stdout
}

const G_GROWS: &str = "\nfunction, inst, early, Grow, 2, 225.00000000, 400, 1300, 40, g\n";

#[test]
fn functions_have_history_and_no_absolute_threshold() {
    let history = "\
        function_history, block, early, (input), 0, 2, 0, f\n\
        function_history, inst, early, (input), 0, 100, 0, f\n\
        function_history, inst_add, early, (input), 0, 5, 0, f\n\
        function_history, block, early, Wrap<A,B>, 1, 2, 30, f\n\
        function_history, inst, early, Wrap<A,B>, 1, 107, 30, f\n\
        function_history, block, early, Wrap<A,B>, 1, 1, 30, g\n\
        function_history, inst, early, Wrap<A,B>, 1, 400, 30, g\n\
        function_history, block, early, Grow, 2, 1, 40, g\n\
        function_history, inst, early, Grow, 2, 1300, 40, g\n";
    assert_eq!(
        compat("--stats-functions --stats-only-instructions add"),
        [history, G_GROWS].concat()
    );
}

#[test]
fn dump_all_has_history_only_with_functions_and_then_for_all() {
    let expected = "\n\
        module, block, early, (input), 0, 0.00000000, 0, 2, 0, \n\
        module, inst, early, (input), 0, 0.00000000, 0, 100, 0, \n\
        module, functions, early, (input), 0, 0.00000000, 0, 1, 0, \n\n\
        function, inst, early, Wrap<A,B>, 1, 7.00000000, 100, 107, 30, f\n\n\
        module, block, early, Wrap<A,B>, 1, 50.00000000, 2, 3, 30, \n\
        module, inst, early, Wrap<A,B>, 1, 407.00000000, 100, 507, 30, \n\
        module, functions, early, Wrap<A,B>, 1, 100.00000000, 1, 2, 30, \n\n\
        module, inst, early, Grow, 2, 177.51479290, 507, 1407, 40, \n";
    assert_eq!(compat("--stats-dump-all --stats-only-function f"), expected);
    let more = compat("--stats-dump-all --stats-only-function f --stats-functions");
    assert!(more.contains("function_history, inst, early, Grow, 2, 1300, 40, g\n"), "{more}");
    assert!(!more.contains(G_GROWS), "{more}");
}

#[test]
fn a_name_filter_implies_nothing() {
    assert!(!compat("--stats-modules --stats-only-function g").contains(", g\n"));
}

#[test]
fn lost_variables_come_with_thresholded_function_rows() {
    let lost = "function, lostvars, early, Wrap<A,B>, 1, 2, 30, f\n";
    assert_eq!(compat("--stats-lost-variables"), ["\n", lost, G_GROWS].concat());
    // In Swift's arithmetic, 7 of 100 is above 7%.
    let low = "--stats-func-inst-count-min-threshold 0 --stats-func-inst-count-delta-threshold 7";
    let grows = "\nfunction, inst, early, Wrap<A,B>, 1, 7.00000000, 100, 107, 30, f\n";
    assert_eq!(compat(&format!("--stats-lost-variables {low}")), [grows, lost, G_GROWS].concat());
}

#[test]
fn opcode_rows_start_at_the_baseline_and_open_no_group() {
    let rows = compat("--stats-modules --stats-only-instructions add");
    assert!(
        rows.starts_with("module, inst_add, early, (input), 0, 0.00000000, 0, 5, 0, \n\n"),
        "{rows}"
    );
}

#[test]
fn dump_all_says_that_churn_was_not_measured() {
    run("--stats-dump-all").assert_says("created_inst and deleted_inst were not measured");
    assert_eq!(run("--stats-modules").stderr, "");
}
