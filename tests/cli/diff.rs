//! Matching, blame and the gate of `diff`, on recordings written by hand.

use serde_json::{Value, json};

use crate::common::trace_builder::{IR, Trace, assert_line, fields, json_of, record};
use crate::common::{CommandExt, Sandbox};

fn pair(old: impl IntoIterator<Item = Trace>, new: impl IntoIterator<Item = Trace>) -> Sandbox {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", old.into_iter().map(Trace::finished));
    record(&sandbox, "new", new.into_iter().map(Trace::finished));
    sandbox
}

fn main_unit(sandbox: &Sandbox) -> Value {
    json_of(sandbox, "diff old new")["units"][0].take()
}

fn sized(size: u64) -> Trace {
    Trace::new("a.c", IR, &[("f", size)])
}

#[test]
fn each_fate_has_its_pass() {
    let old = Trace::new("a.c", IR, &[("up", 10), ("down", 50), ("gone", 5), ("inlined", 20)])
        .pass("Unroll", &[("up", 12), ("gone", 35)]);
    let new = Trace::new("a.c", IR, &[("up", 11), ("down", 50), ("fresh", 7), ("inlined", 20)])
        .pass("Fold", &[("down", 10)])
        .pass("Inline", &[("inlined", 0)])
        .pass("Unroll", &[("up", 112)]);
    let unit = main_unit(&pair([old], [new]));
    let expected = json!([
        ["up", "grew", 100, "Unroll"],
        ["down", "shrank", -40, "Fold"],
        ["gone", "vanished", -35, "(input)"],
        ["inlined", "vanished", -20, "Inline"],
        ["fresh", "appeared", 7, "(input)"],
    ]);
    assert_eq!(fields(&unit["functions"], &["name", "status", "change", "blame/pass"]), expected);
    let expected = json!([["Unroll", 69], ["Fold", -40], ["Inline", -20], ["(input)", 3]]);
    assert_eq!(fields(&unit["passes"], &["pass", "change"]), expected);
    assert_eq!(unit["change"], 12);
}

#[test]
fn growth_in_an_inlined_callee_is_traced_to_its_pass() {
    let build = |unrolled| {
        Trace::new("a.c", IR, &[("main", 2), ("helper", 10)])
            .pass("Unroll", &[("helper", unrolled)])
            .pass("Inline", &[("main", 2 + unrolled), ("helper", 0)])
    };
    let text = pair([build(10)], [build(90)]).passdelta("diff old new").ok().stdout;
    assert_line(&text, "main 12 92 +80 Inline +80 Unroll +80");
}

#[test]
fn hashes_module_names_and_pass_numbers_do_not_matter() {
    let build = |seed: u8, idle_passes| {
        let legacy = format!("_ZN4demo3run17h{seed:016x}E.llvm.{seed}");
        let (v0, clone) = (format!("_RNvCs{seed}_4demo4walk"), format!("f.constprop.{seed}"));
        let input = [(&*legacy, 10), (&*v0, 20), (&*clone, 5), ("exported", 3)];
        let trace = Trace::new(&format!("/build{seed}/demo.{seed}-cgu.0"), IR, &input);
        let trace = (0..idle_passes).fold(trace, |trace, _| trace.pass("Idle", &[]));
        trace.pass("Grow", &[(&legacy, 30)])
    };
    let run = pair([build(1, 0)], [build(2, 5)]).passdelta("diff old new --fail-on-growth 0").ok();
    assert_line(&run.stdout, "No differences");
}

#[test]
fn static_functions_of_one_name_are_told_apart_by_their_files() {
    let build = |folder: &str, sizes: [u64; 2]| {
        let file = |name, size| Trace::new(&format!("{folder}/{name}"), IR, &[("init", size)]);
        [file("a.c", sizes[0]), file("b.c", sizes[1])]
    };
    let unit = main_unit(&pair(build("/x", [10, 20]), build("/y", [15, 15])));
    assert_eq!(fields(&unit["functions"], &["file", "change"]), json!([["a.c", 5], ["b.c", -5]]));
}

#[test]
fn the_gate_fails_only_above_its_limit() {
    let sandbox = pair([sized(200)], [sized(210)]);
    sandbox.passdelta("diff old new").ok();
    sandbox.passdelta("diff new old --fail-on-growth 0").ok();
    assert_line(&sandbox.passdelta("diff old new --fail-on-growth 5").ok().stdout, "Gate passed");
    for format in ["", "--json", "--markdown"] {
        let run =
            sandbox.passdelta(&format!("diff old new --fail-on-growth 4.9 {format}")).exits(3);
        assert_line(&run.stdout, "grew (+10, +5.0%) by more than 4.9%");
    }
    pair([sized(0)], [sized(1)]).passdelta("diff old new --fail-on-growth 1000").exits(3);
}

#[test]
fn the_gate_takes_the_size_after_linking() {
    let build = |first, last| {
        let second = sized(first).fact("lto", "thin").pass("Late", &[("f", last)]);
        [sized(first).fact("lto", "pre-link"), second]
    };
    pair(build(100, 50), build(900, 50)).passdelta("diff old new --fail-on-growth 0").ok();
    pair(build(900, 50), build(100, 60)).passdelta("diff old new --fail-on-growth 10").exits(3);
}

#[test]
fn each_unit_is_gated_alone() {
    let machine = |size| Trace::new("a.c", "machine instructions", &[("f", size)]);
    let gate = "diff old new --fail-on-growth 1";
    pair([sized(900), machine(10)], [sized(100), machine(20)]).passdelta(gate).exits(3);
    let run = pair([sized(10)], [sized(10), machine(20)]).passdelta(gate).ok();
    assert_line(&run.stdout, "only the new recording has machine instructions");
    pair([sized(10)], [machine(5)]).passdelta(gate).exits(3);
}

#[test]
fn an_incomplete_recording_never_passes() {
    let sandbox = pair([sized(10)], [sized(10)]);
    record(&sandbox, "torn", [sized(10).cut_off()]);
    record(&sandbox, "crashed", [sized(10).cut_off() + "i 0\n"]);
    record(&sandbox, "gap", [sized(10).finished(), "damaged".to_owned()]);
    for inputs in ["old torn", "torn new", "old crashed", "old gap"] {
        let run = sandbox.passdelta(&format!("diff {inputs} --fail-on-growth 50")).exits(3);
        assert_line(&run.stdout, "recording is incomplete");
    }
}

#[test]
fn a_closed_pipe_does_not_open_the_gate() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = pair([sized(10)], [sized(20)]);
    sandbox.passdelta("diff old new --fail-on-growth 1").stdout(writer).exits(3);
}

#[test]
fn names_stay_text_in_markdown() {
    let build = |size| Trace::new("a.c", IR, &[("a|b `c` <img> @team", size)]);
    let text = pair([build(1)], [build(2)]).passdelta("diff old new --markdown").ok().stdout;
    assert_line(&text, r"| `` a\|b `c` <img> @team `` | 1 | 2 | +1 | `(input) +1` |");
}
