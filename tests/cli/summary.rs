//! The summary's arithmetic, on recordings written by hand.

use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, assert_line, fields, json_of, record, recorded};
use crate::common::{CommandExt, Sandbox};

fn units(sandbox: &Sandbox) -> Value {
    json_of(sandbox, "summary r")["units"].take()
}

fn text(sandbox: &Sandbox) -> String {
    sandbox.passdelta("summary r").ok().stdout
}

#[test]
fn passes_and_stages_add_up() {
    let first = Trace::new("a.c", IR, &[("f", 10), ("g", 20)])
        .pass("Grow", &[("f", 50), ("g", 18)])
        .pass("Grow", &[])
        .stage("Late")
        .pass("Clean", &[("f", 30)]);
    let sandbox = recorded([first, Trace::new("b.c", IR, &[("h", 5)]).pass("Grow", &[("h", 6)])]);
    let units = units(&sandbox);
    assert_eq!(fields(&units, &["modules", "start", "peak", "end"]), json!([[2, 35, 74, 54]]));
    let effect = ["added", "removed", "net", "moved", "duration", "runs", "unchanged_runs"];
    let expected = json!([[41, 2, 39, 0, 3000, 3, 1], [0, 20, -20, 0, 1000, 1, 0]]);
    assert_eq!(fields(&units[0]["passes"], &effect), expected);
    assert_eq!(fields(&units[0]["stages"], &effect), expected);
    assert_line(&text(&sandbox), "start 35, peak 74, end 54 (+19, +54.3%)");
    assert_line(&text(&sandbox), "Grow 41 2 +39 3.0 µs 3 33%");
    assert_eq!(sandbox.passdelta("r").ok().stdout, text(&sandbox));
}

#[test]
fn many_small_steps_outweigh_one_larger_step() {
    let trace = Trace::new("a.c", IR, &[("f", 10)]).pass("Once", &[("f", 30)]);
    let trace = (1..=7).fold(trace, |trace, step| trace.pass("Often", &[("f", 30 + 10 * step)]));
    assert_line(&text(&recorded([trace])), "f 10 100 100 +90 Often +70 in 7 runs");
}

#[test]
fn growth_that_was_undone_is_not_listed() {
    let trace = Trace::new("a.c", IR, &[("brief", 6), ("lasting", 5), ("idle", 9)])
        .pass("Split", &[("brief", 400), ("lasting", 7)])
        .pass("Clean", &[("brief", 4)]);
    let functions = &units(&recorded([trace]))[0]["functions"];
    let expected = json!([["lasting", 7, 2]]);
    assert_eq!(fields(functions, &["name", "peak", "change"]), expected);
}

#[test]
fn moved_code_is_not_new_and_keeps_its_past() {
    let trace = Trace::new("a.c", IR, &[("main", 2), ("helper", 10), ("big", 90), ("other", 5)])
        .pass("Unroll", &[("helper", 200)])
        .inlines("main", "_Z6helperi", 203)
        .pass("Inline", &[("main", 205), ("helper", 0)])
        .pass("Outline", &[("big", 60), ("big.cold", 32)])
        .pass("Unrelated", &[("big", 50), ("other", 9)]);
    let sandbox = recorded([trace]);
    let unit = &units(&sandbox)[0];
    let moved = json!([["Unroll", 0], ["Inline", 200], ["Outline", 30], ["Unrelated", 0]]);
    assert_eq!(fields(&unit["passes"], &["pass", "moved"]), moved);
    assert_line(&text(&sandbox), "main 2 205 205 +203 200 Inline +203");
    assert_line(&text(&sandbox), "the moved code had been grown by Unroll +190");
    assert_line(&text(&sandbox), "inlined: helper +203");
}

#[test]
fn a_slow_run_names_the_pass_that_grew_its_input() {
    let trace = Trace::new("a.c", IR, &[("f", 10)])
        .on("f")
        .pass("Unroll", &[("f", 900)])
        .slow_pass("Victim", 2_000_000_000, &[("f", 800)]);
    assert_line(&text(&recorded([trace])), "Victim 2.0 s f 900 Unroll +890");
}

#[test]
fn instances_of_a_generic_are_grouped_but_overloads_and_copies_are_not() {
    let rust = |hash: u8| format!("_ZN4demo4sort17h{hash:016x}E");
    let (first, second, copied) = (rust(1), rust(2), "_ZN4demo4once17h0000000000000003E");
    let input = [
        ("_Z3maxIiET_S0_S0_", 10),
        ("_Z3maxIdET_S0_S0_", 12),
        ("_Z4areai", 50),
        ("_Z4aread", 50),
        (&first, 30),
        (copied, 70),
    ];
    let other = Trace::new("b", IR, &[(&second, 5), (copied, 70)]).pass("Grow", &[(&second, 9)]);
    let generics = &units(&recorded([Trace::new("a", IR, &input), other]))[0]["generics"];
    let expected = json!([["demo::sort", 2, 39, "Grow"], ["max<…>", 2, 22, null]]);
    assert_eq!(fields(generics, &["name", "instances", "end", "blame/pass"]), expected);
}

#[test]
fn code_that_thin_lto_optimizes_twice_counts_once() {
    // Older versions of LLVM do not mark the first run.
    for phase in ["pre-link", "unknown"] {
        let first =
            Trace::new("a", IR, &[("f", 10)]).fact("lto", phase).pass("Early", &[("f", 40)]);
        let second = Trace::new("a", IR, &[("f.llvm.77", 40), ("imported", 100)])
            .fact("lto", "thin")
            .pass("Late", &[("f.llvm.77", 45)])
            .pass("Drop", &[("imported", 0)]);
        let units = units(&recorded([first, second, Trace::new("plain", IR, &[("g", 1)])]));
        assert_eq!(fields(&units, &["start", "end", "total/net"]), json!([[11, 46, 35]]));
        let functions = fields(&units[0]["functions"], &["name", "start", "end", "blame/pass"]);
        assert_eq!(functions, json!([["f", 10, 45, "Early"]]));
    }
}

#[test]
fn full_lto_continues_only_what_was_compiled_for_it() {
    for (key, text) in [("lto", "pre-link"), ("argument", "-flto")] {
        let traces = [
            Trace::new("a.c", IR, &[("init", 10), ("dead", 3)]).fact(key, text),
            Trace::new("z.c", IR, &[("init", 20)]).fact(key, text),
            Trace::new("plain.c", IR, &[("g", 100)]).fact("argument", "-O2"),
            Trace::new("merged", IR, &[("init", 20), ("init.1", 10)])
                .fact("lto", "full")
                .pass("Grow", &[("init.1", 15)]),
        ];
        let units = units(&recorded(traces));
        assert_eq!(fields(&units, &["start", "end"]), json!([[133, 135]]));
        let passes = fields(&units[0]["passes"], &["pass", "net"]);
        assert_eq!(passes, json!([["Grow", 5], ["(linking)", -3]]));
        assert_eq!(fields(&units[0]["functions"], &["module", "end"]), json!([["a.c", 15]]));
    }
}

#[test]
fn units_stay_apart_and_what_was_not_measured_is_not_zero() {
    let machine = Trace::untimed("a.c", "machine instructions", &[("f", 900)])
        .fact("part", "machine code")
        .lines("n 8\n")
        .pass("Spill", &[("f", 950)]);
    let sandbox = recorded([machine, Trace::new("a.c", IR, &[("f", 10)]).pass("Idle", &[])]);
    let found =
        fields(&units(&sandbox), &["unit", "end", "total/duration", "total/unchanged_runs"]);
    assert_eq!(found, json!([[IR, 10, 1000, 1], ["machine instructions", 950, null, null]]));
    assert_line(&text(&sandbox), "1 pass run; this input leaves out runs that changed nothing");
}

#[test]
fn merged_loop_passes_are_pointed_out() {
    let trace = Trace::new("a.c", IR, &[("f", 10)]).pass("(merged loop passes)", &[("f", 20)]);
    let sandbox = recorded([trace]);
    assert_line(&text(&sandbox), "--no-merge-loop-passes");
    assert_eq!(units(&sandbox)[0]["merged_loop_passes"], true);
}

#[test]
fn a_large_recording_with_hostile_names_fits_one_screen() {
    let module = |index: u64| {
        let name = format!("\x1b[2J{}{index}", "long".repeat(500));
        (0..40).fold(Trace::new(&name, IR, &[(&name, 1)]).on(&name), |trace, step| {
            let trace = trace.stage(&format!("{step}{name}"));
            trace.slow_pass(&format!("{name}{step}"), 10_u64.pow(18) - 1, &[(&name, 2 + step)])
        })
    };
    let sandbox = recorded((0..20).map(module));
    let text = text(&sandbox);
    assert!(text.lines().count() <= 45 && !text.contains('\x1b'), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    let top = &json_of(&sandbox, "summary r --top 7")["units"][0]["functions"];
    assert_eq!(top.as_array().unwrap().len(), 7);
}

#[test]
fn incomplete_input_is_marked_and_filtered_input_is_refused() {
    let sandbox = Sandbox::new();
    let trace = || Trace::new("a.c", IR, &[("f", 10)]).pass("Grow", &[("f", 20)]);
    record(&sandbox, "r", [trace().cut_off()]);
    assert_line(&text(&sandbox), "The recording is incomplete");
    assert_eq!(json_of(&sandbox, "summary r")["complete"], false);
    record(&sandbox, "r", [trace().fact("filtered", "thresholds hid some").finished()]);
    sandbox.passdelta("summary r").exits(1).assert_says("thresholds hid some");
}
