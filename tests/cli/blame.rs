//! Blame goes to growth that lasts, and survives a change of compiler.

use serde_json::json;

use crate::common::trace_builder::{IR, Trace, assert_line, fields, json_of, record, recorded};
use crate::common::{CommandExt, Sandbox};

fn looped(unrolled: u64) -> Trace {
    let trace = Trace::new("a.c", IR, &[("f", 10)]);
    let trace = (0..5).fold(trace, |trace, _| {
        trace.pass("LCSSAPass", &[("f", 40)]).pass("InstCombinePass", &[("f", 10)])
    });
    trace.pass("LoopUnrollPass", &[("f", unrolled)])
}

fn pair(old: Trace, new: Trace) -> Sandbox {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", [old.finished()]);
    record(&sandbox, "new", [new.finished()]);
    sandbox
}

#[test]
fn what_only_prepared_for_other_passes_is_not_blamed() {
    let sandbox = recorded([looped(30)]);
    let unit = json_of(&sandbox, "summary r")["units"][0].take();
    let expected =
        json!([["LCSSAPass", 150, 0], ["LoopUnrollPass", 20, 20], ["InstCombinePass", -150, 0]]);
    assert_eq!(fields(&unit["passes"], &["pass", "net", "lasting"]), expected);
    let text = sandbox.passdelta("r").ok().stdout;
    assert!(text.find("\nLoopUnrollPass") < text.find("\nLCSSAPass"), "{text}");
    assert_line(&text, "f 10 40 30 +20 LoopUnrollPass +20");
    assert_line(&sandbox.passdelta("show r f").ok().stdout, "grown by LoopUnrollPass +20");
    let rows = sandbox.passdelta("--stats-dump-all r").ok().rows();
    assert_eq!(rows.iter().filter(|row| row.is("function", "inst") && row.change == 30).count(), 5);

    let sandbox = pair(Trace::new("a.c", IR, &[("f", 10)]), looped(30));
    let passes = &json_of(&sandbox, "diff old new")["units"][0]["passes"];
    assert_eq!(fields(passes, &["pass", "change"]), json!([["LoopUnrollPass", 20]]));
}

#[test]
fn wrappers_and_functions_that_shrank_did_not_grow_and_large_input_is_named() {
    let trace =
        Trace::new("a.c", IR, &[("wrapper", 2), ("body", 500), ("table", 3000), ("small", 5)])
            .pass("Inline", &[("wrapper", 501), ("body", 0)])
            .pass("Prologue", &[("table", 3003), ("small", 9)])
            .pass("Fold", &[("table", 2002)]);
    let sandbox = recorded([trace]);
    let unit = json_of(&sandbox, "summary r")["units"][0].take();
    assert_eq!(fields(&unit["functions"], &["name"]), json!([["small"]]));
    let text = sandbox.passdelta("r").ok().stdout;
    assert_line(
        text.split("Arrived large from the front end").nth(1).unwrap(),
        "table 3,000 2,002",
    );
}

#[test]
fn machine_code_starts_at_instruction_selection() {
    let trace = Trace::untimed("a.c", "machine instructions", &[]).fact("part", "machine code");
    let trace = trace.pass("Selection", &[("f", 100), ("g", 50)]).pass("Allocator", &[("f", 130)]);
    let functions = &json_of(&recorded([trace]), "summary r")["units"][0]["functions"];
    assert_eq!(
        fields(functions, &["name", "start", "blame/pass"]),
        json!([["f", 100, "Allocator"]])
    );
}

#[test]
fn across_versions_renamed_passes_moved_work_and_clones_are_no_change() {
    let start =
        |version| Trace::new("a.c", IR, &[("f", 900), ("arith", 20)]).fact("compiler", version);
    let old = start("clang 16")
        .pass("RISCV DAG->DAG", &[("f", 1900)])
        .pass("Simple Register Coalescing", &[("f", 1500)]);
    let new = start("clang 22")
        .pass("RISC-V DAG->DAG", &[("f", 1900)])
        .pass("Register Coalescer", &[("f", 1500)]);
    let old = old.pass("Combine", &[("f", 1000)]).pass("Simplify", &[("f", 990)]);
    let new = new
        .pass("Combine", &[("f", 1400)])
        .pass("Simplify", &[("f", 995)])
        .pass("Unroll", &[("f", 1035)]);
    let sandbox = pair(old, new.pass("Clone", &[("arith", 0), ("arith.isra.0", 20)]));
    let unit = json_of(&sandbox, "diff old new")["units"][0].take();
    assert_eq!(
        fields(&unit["passes"], &["pass", "change"]),
        json!([["Unroll", 40], ["(Combine with Simplify)", 5]])
    );
    assert_eq!(fields(&unit["functions"], &["name", "blame/pass"]), json!([["f", "Unroll"]]));
}

#[test]
fn diff_tells_more_instances_from_larger_ones() {
    let side = |repeats: u64, size: u64| {
        let repeated = (0..repeats).map(|at| (format!("_Z6repeatILi{at}EEvv"), 10));
        let all: Vec<_> =
            repeated.chain((0..4).map(|at| (format!("_Z6encodeILi{at}EEvv"), size))).collect();
        Trace::new(
            "a.cpp",
            IR,
            &all.iter().map(|(name, size)| (&**name, *size)).collect::<Vec<_>>(),
        )
    };
    let text = pair(side(3, 5), side(9, 12)).passdelta("diff old new").ok().stdout;
    assert_line(&text, "repeat<…> 30 90 +60 3 → 9 10 → 10 more instances");
    assert_line(&text, "encode<…> 20 48 +28 4 → 4 5 → 12 larger instances: (input)");
}

#[test]
fn a_callee_whose_code_was_deleted_ranks_last_and_callees_have_totals() {
    let trace = Trace::new("a.c", IR, &[("f", 5), ("g", 5), ("h", 5)]).fact("capture", "inlining");
    let trace =
        trace.inlines("f", "checks", 900).pass("Inline", &[("f", 905)]).pass("Fold", &[("f", 5)]);
    let trace = trace
        .inlines("g", "push", 40)
        .inlines("h", "push", 30)
        .pass("Inline", &[("g", 45), ("h", 35)]);
    let text = recorded([trace]).passdelta("counters r --table inlining").ok().stdout;
    assert!(text.find("push") < text.find("checks"), "{text}");
    assert_line(&text, "70 70 2 2 push");
    assert_line(&text, "0 900 1 1 checks");
}

#[test]
fn a_filtered_csv_says_how_much_it_left_out() {
    let sandbox = recorded([looped(300)]);
    let run = sandbox.passdelta("--stats-functions r").ok();
    assert_eq!(run.rows().len(), 1);
    run.assert_says("left out 10 smaller changes").assert_says("--stats-dump-all");
    assert_eq!(sandbox.passdelta("--stats-dump-all r").ok().stderr, "");
}
