//! A folder written by `-Zdump-mir` as an input.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::mir_oracle::{assert_ends_as_emitted, count, final_sizes};
use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums, seeded};

const EVERYTHING: &str = "mir_dump --stats-dump-all --stats-only-instructions all";

fn dumped(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_fixture("mir");
    let line = format!("rustc --edition=2021 -O --crate-type=lib --emit=mir,obj demo.rs {flags}");
    sandbox.line(&line).env("RUSTC_BOOTSTRAP", "1").ok();
    sandbox
}

fn files(sandbox: &Sandbox) -> BTreeSet<String> {
    let entries = fs::read_dir(sandbox.path("mir_dump")).unwrap();
    entries.map(|entry| format!("mir_dump/{}", entry.unwrap().file_name().display())).collect()
}

fn changes(rows: &[Row]) -> impl Iterator<Item = &Row> {
    rows.iter().filter(|row| row.is("function", "inst"))
}

#[test]
fn each_change_is_that_between_the_dumps_of_its_pass() {
    let sandbox = dumped("-Zdump-mir=all");
    let files = files(&sandbox);
    let run = sandbox.passdelta(EVERYTHING).ok();
    assert_eq!(self::files(&sandbox), files);
    run.assert_says("overwrites").assert_says("core.clone-Clone-clone").assert_says("demo.located");
    let rows = run.rows();
    assert_chains_and_sums(&rows);
    assert_ends_as_emitted(&rows, &sandbox.read("demo.mir"));

    let mut expected = Vec::new();
    for before in files.iter().filter(|file| file.starts_with("mir_dump/demo.")) {
        let parts: Vec<_> = before["mir_dump/".len()..].split('.').collect();
        let [_, item, place, pass, "before", "mir"] = parts[..] else { continue };
        let after = match pass {
            "StateTransform" => files
                .iter()
                .find(|file| {
                    file.contains(&format!(".{item}."))
                        && file.ends_with(".StateTransform.after.mir")
                })
                .unwrap()
                .clone(),
            _ => before.replace(".before.mir", ".after.mir"),
        };
        let (old, new) = (count(&sandbox.read(before)).1, count(&sandbox.read(after)).1);
        let is_of_shim = item == "located" && place.starts_with("1-1");
        if old != new && !is_of_shim && (item, pass) != ("double", "CtfeLimit") {
            expected.push((format!("demo.{item}"), pass.to_owned(), old, new));
        }
    }
    let demo_rows = changes(&rows).filter(|row| row.symbol.starts_with("demo.") && row.old > 0);
    let mut found: Vec<_> = demo_rows
        .map(|row| (row.symbol.clone(), row.transform.clone(), row.old, row.new))
        .collect();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);

    let stage_of = |pass| &*changes(&rows).find(|row| row.transform == pass).unwrap().stage;
    assert_eq!(
        ["PromoteTemps", "StateTransform", "Inline"].map(stage_of),
        ["built", "analysis-post-cleanup", "runtime-post-cleanup"]
    );
    assert!(changes(&rows).any(|row| row.name == "demo::sum::promoted[0]"
        && row.transform == "PromoteTemps"
        && row.old == 0));
    assert!(
        rows.iter().all(|row| row.transform != "(unattributed)" && row.counter != "inst_Other")
    );

    let names: BTreeSet<_> = rows.iter().map(|row| &*row.name).collect();
    for name in [
        "<demo::Label as core::fmt::Debug>::fmt",
        "demo::shapes::Pair<T>::first",
        "demo::shapes::<impl core::convert::From<Pair<u8>> for u16>::from",
        "demo::later::{closure#0}",
        "demo::größe",
        "core::ptr::drop_in_place<String>",
    ] {
        assert!(names.contains(name), "{name} is not in {names:#?}");
    }
    assert!(sandbox.passdelta("show mir_dump demo::sum").ok().stdout.contains("Inline"));
}

#[test]
fn changes_by_passes_that_were_not_dumped_are_blamed_on_none() {
    let sandbox = dumped("-Zdump-mir=sum&Inline|sum&PreCodegen");
    let rows =
        sandbox.passdelta("mir_dump --stats-dump-all --stats-only-function demo::sum").ok().rows();
    assert_eq!(
        Vec::from_iter(changes(&rows).map(|row| &row.transform)),
        ["Inline", "(unattributed)"]
    );
}

#[test]
fn dumps_without_pass_numbers_are_refused() {
    let sandbox = dumped("-Zdump-mir=double -Zdump-mir-exclude-pass-number");
    sandbox.passdelta("mir_dump").exits(1).assert_says("-Zdump-mir-exclude-pass-number");
}

#[test]
fn line_endings_a_byte_order_mark_and_spans_change_nothing() {
    let sandbox = dumped("-Zdump-mir=sum");
    let clean = sandbox.passdelta(EVERYTHING).ok().stdout;
    for file in files(&sandbox) {
        sandbox.write(&file, format!("\u{feff}{}", sandbox.read(&file).replace('\n', "\r\n")));
    }
    assert_eq!(sandbox.passdelta(EVERYTHING).ok().stdout, clean);
    assert_eq!(
        dumped("-Zdump-mir=sum -Zmir-include-spans").passdelta(EVERYTHING).ok().stdout,
        clean
    );
}

#[test]
fn a_file_past_the_limit_is_named_and_the_rest_is_read_but_passes_no_gate() {
    let sandbox = dumped("-Zdump-mir=sum");
    let file = files(&sandbox).into_iter().find(|file| file.ends_with(".GVN.after.mir")).unwrap();
    fs::File::create(sandbox.path(&file)).unwrap().set_len(1 << 40).unwrap();
    let run = sandbox.passdelta(EVERYTHING).run();
    run.assert_says(&file["mir_dump/".len()..])
        .assert_says("limit of 256 MiB")
        .assert_says("incomplete");
    assert!(changes(&run.rows()).any(|row| row.transform == "Inline"));
    assert_ne!(sandbox.passdelta("diff mir_dump mir_dump --fail-on-growth 5").run().status, 0);
}

const STATEMENTS: [(&str, &str); 7] = [
    ("_1 = const \"};\\n    bb9: { // scope 1 at\";", "Assign"),
    ("((*_1).0: u8) = const '\"';", "Assign"),
    ("StorageLive(_2);", "StorageLive"),
    ("discriminant((*_3)) = 1;", "SetDiscriminant"),
    ("assume(move _4);", "Intrinsic"),
    ("// DBG: _2 = &_1;\n        nop;", "Nop"),
    ("Coverage::VirtualCounter(bcb0);", "Coverage"),
];
const TERMINATORS: [(&str, &str); 6] = [
    ("return;", "Return"),
    ("_0 = f(move _1) -> [return: bb0, unwind continue];", "Call"),
    ("_0 = panic(const \"no\") -> bb0;", "Call"),
    ("_2 = yield(move _1) -> [resume: bb0, drop: bb0];", "Yield"),
    ("terminate(cleanup);", "UnwindTerminate"),
    ("asm!(\"nop\n    }\n    bb7: {\n}\", in(reg) copy _1, options()) -> bb0;", "InlineAsm"),
];

type Line = (&'static str, &'static str);
type Blocks = Vec<(Vec<Line>, Line)>;

fn blocks() -> impl Strategy<Value = Blocks> {
    let select = prop::sample::select;
    vec((vec(select(&STATEMENTS[..]), 0..5), select(&TERMINATORS[..])), 1..4)
}

fn print(blocks: &Blocks) -> String {
    let mut text = "// MIR for `f` after Pass\n\nfn f(_1: u8) -> u8 {\n    debug x => _1;\n    scope 1 {\n        debug y => _2;\n    }\n".to_owned();
    for (index, (statements, terminator)) in blocks.iter().enumerate() {
        text += &format!("\n    bb{index}{}: {{\n", if index == 1 { " (cleanup)" } else { "" });
        statements
            .iter()
            .chain([terminator])
            .for_each(|(line, _)| text += &format!("        {line}\n"));
        text += "    }\n";
    }
    text + "}\n"
}

/// A body that goes through these states, with file names of today's kind or the older one.
fn write_history(sandbox: &Sandbox, states: &[Blocks], phase: &str) {
    for (index, pair) in states.windows(2).enumerate() {
        for (side, state) in ["before", "after"].iter().zip(pair) {
            sandbox.write(
                format!("mir_dump/c.f.{phase}-{:03}.P{index}.{side}.mir", index + 998),
                print(state),
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn printed_bodies_are_read_back(states in vec(blocks(), 2..6), phase in "3-2|005") {
        let sandbox = Sandbox::new();
        write_history(&sandbox, &states, &phase);
        let rows = sandbox.passdelta(EVERYTHING).ok().rows();
        let mut found = BTreeMap::new();
        for (number, state) in (0..).zip(&states) {
            let history = rows.iter().filter(|row| row.kind == "function_history" && row.pass_number == number);
            found.extend(history.map(|row| (row.counter.clone(), row.new)));
            found.retain(|_, count| *count > 0);
            let mut expected = BTreeMap::from([("block".to_owned(), state.len() as i64)]);
            for (_, kind) in state.iter().flat_map(|(lines, last)| lines.iter().chain([last])) {
                for counter in ["inst".to_owned(), format!("inst_{kind}")] {
                    *expected.entry(counter).or_default() += 1;
                }
            }
            prop_assert_eq!(&found, &expected);
        }
    }

    #[test]
    fn a_torn_dump_is_named_and_never_counted(
        states in vec(blocks(), 3),
        cut: prop::sample::Index,
        noise in vec(128..=255_u8, 0..3),
    ) {
        let sandbox = Sandbox::new();
        write_history(&sandbox, &states, "3-2");
        let whole = sandbox.passdelta(EVERYTHING).ok().rows();
        let text = print(&states[1]);
        let torn = [&text.as_bytes()[..cut.index(text.len() - 1)], &noise].concat();
        sandbox.write("mir_dump/c.f.3-2-998.P0.after.mir", torn);
        let run = sandbox.passdelta(EVERYTHING).ok();
        run.assert_says("998.P0.after.mir").assert_says("incomplete");
        let rows = run.rows();
        prop_assert!(rows.iter().all(|row| row.transform != "P0"));
        prop_assert_eq!(final_sizes(&rows), final_sizes(&whole));
    }
}
