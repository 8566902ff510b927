//! Swift's CSV as users save, cut and mangle it.

use std::fmt::Write as _;

use proptest::prelude::*;

use crate::common::{CommandExt, PASSDELTA, Run, Sandbox, assert_chains_and_sums, seeded};
use crate::swift_output::SMALL;

fn run_on(csv: impl AsRef<[u8]>, words: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", csv);
    sandbox.passdelta(words).env("PATH", "").run()
}

fn all_rows(csv: impl AsRef<[u8]>) -> Run {
    run_on(csv, "in.csv --stats-dump-all")
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let warning = "a.swift:2:7: warning: 'x' was never used\n2 |   let x = [3, 5, 8, 13]\n\n";
    let clean = all_rows(SMALL);
    assert_eq!(clean.rows().len(), 18);
    for variant in [
        SMALL.replace('\n', "\r\n"),
        format!("\u{feff}{SMALL}"),
        SMALL.replace(" \n", "\n"),
        SMALL.trim_end().to_owned(),
        SMALL.replace("\n\n", "\n"),
        format!(
            "{warning}{}function without a body",
            SMALL.replace("\n\n", &format!("\n{warning}"))
        ),
        format!("\x1b[1mwarning: bold\n\x1b[0m{SMALL}"),
    ] {
        let run = all_rows(&variant);
        assert_eq!((run.status, &run.stdout, &*run.stderr), (0, &clean.stdout, ""), "{variant}");
    }
}

#[test]
fn a_mangled_file_gets_its_cause() {
    let quoted = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let mut sorted: Vec<_> = SMALL.lines().collect();
    sorted.sort_unstable();
    let wide = "\u{feff}".encode_utf16().chain(SMALL.encode_utf16()).flat_map(u16::to_le_bytes);
    let cases = [
        (SMALL.replace(',', ";"), "semicolons"),
        (SMALL.replace(", ", "\t"), "tabs"),
        (SMALL.replace(", ", ","), "the space after a comma is gone"),
        (SMALL.replace(", 0,", ",0,"), "the space after a comma is gone"),
        (SMALL.lines().map(quoted).collect(), "in quotes"),
        (SMALL.replace("\n\n", "\n,,,,,,,,,,\n"), "filled with commas"),
        (SMALL.replace(", 900,", ", 9E+02,"), "scientific notation"),
        (SMALL.replace('\n', "\r"), "bare CR"),
        (sorted.join("\n"), "sorted or edited"),
        (SMALL.replace("function, inst, MidLevel,Fun", ""), "overwrite one another's file"),
        (all_rows(SMALL).stdout, "passdelta's own CSV"),
    ];
    let cases = cases.map(|(text, cause)| (text.into_bytes(), cause));
    for (csv, cause) in cases.into_iter().chain([(wide.collect(), "UTF-16")]) {
        let run = all_rows(csv);
        assert_eq!((run.assert_says(cause).status, &*run.stdout), (1, ""));
    }
}

#[test]
fn a_cut_file_gives_its_whole_passes_and_passes_no_gate() {
    for end in ["9, -100.000", "\nmodule, block, LateLoopOpt", "9, 0, 70, $s4demo1gyyF\n\n"] {
        let cut = &SMALL[..SMALL.find(end).unwrap() + if end.starts_with('\n') { 0 } else { 9 }];
        let run = all_rows(cut);
        run.assert_says("in.csv stops in the middle of a pass, at line");
        assert_eq!(run.rows().last().unwrap().transform, "PerfInliner");
        assert_ne!(run_on(cut, "diff in.csv in.csv --fail-on-growth 5").status, 0);
    }
}

#[test]
fn rows_removed_from_the_middle_are_noticed() {
    let kept: Vec<_> = SMALL.lines().filter(|line| !line.contains("PerfInliner")).collect();
    run_on(kept.join("\n"), "summary in.csv").assert_says("has lost rows near line 11");
}

#[test]
fn symbols_stay_text() {
    let long = "x".repeat(20_000);
    for (symbol, shown) in [
        (&b"a, \"b\", 3, 4"[..], "a, \"b\", 3, 4"),
        (b"=1+1", "'=1+1"),
        ("関数".as_bytes(), "関数"),
        (b"bad\xff", "bad\\xFF"),
        (long.as_bytes(), &long),
    ] {
        let pieces: Vec<_> = SMALL.split("$s4demo1fyyF").map(str::as_bytes).collect();
        assert_eq!(all_rows(pieces.join(symbol)).rows()[0].symbol, shown);
    }
}

#[test]
fn files_joined_together_are_modules_of_their_own() {
    let rows = all_rows([SMALL, &SMALL.replace("4demo", "5other"), SMALL].concat()).rows();
    assert_chains_and_sums(&rows);
    let baselines = rows.iter().filter(|row| row.is("module", "inst") && row.old == 0);
    assert_eq!(Vec::from_iter(baselines.map(|row| &row.module)), ["demo", "demo #2", "other"]);
}

#[test]
fn a_change_between_pass_managers_is_blamed_on_no_pass() {
    let recount = "function_history, block, Lowering, First, 0, 1, 5, h\n\
        function_history, inst, Lowering, First, 0, 3, 5, h\n\
        module, inst, Lowering, First, 0, 0.00000000, 0, 3, 5, \n\
        module, functions, Lowering, First, 0, 0.00000000, 0, 1, 5, \n";
    let rows = all_rows([SMALL, recount].concat()).rows();
    assert_chains_and_sums(&rows);
    let late = rows.iter().filter(|row| row.is("function", "inst") && row.stage == "Lowering");
    let late: Vec<_> = late.map(|row| (&*row.transform, row.pass_number, row.change)).collect();
    assert_eq!(late, [("(unattributed)", 11, 3), ("(unattributed)", 11, -14)]);
}

#[test]
fn subpasses_and_newer_counters_are_kept() {
    let newer = "\nfunction, lostvars, Late, SILCombine alloc_stack, 12.7, 1, 0, f\n\
        function, killedvars, Late, SILCombine alloc_stack, 12.7, 2, 0, f\n\
        \nfunction, degradedvars, Late, SILCombine, 12, 3, 80, f\n";
    let csv = [SMALL, newer].concat();
    assert_eq!(run_on(&csv, "in.csv --stats-lost-variables --swift-compat").stdout, newer);
    let rows = run_on(&csv, "in.csv --stats-lost-variables").rows();
    let rows: Vec<_> = rows.iter().map(|row| (&*row.counter, row.new, row.duration)).collect();
    assert_eq!(
        rows,
        [("lostvars", 1, None), ("killedvars", 2, None), ("degradedvars", 3, Some(80))]
    );
}

#[test]
fn names_are_demangled_on_import_and_never_on_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SMALL);
    let script = r#"#!/bin/sh
[ "$1" = demangle ] && echo >>calls && exec /bin/sed -E 's/^\$s4demo1(.)yyF/demo.\1() -> ()/'"#;
    sandbox.write_script("bin/swift", script);
    for input in ["in.csv --record kept", "kept"] {
        let mut command = sandbox.passdelta(&format!("{input} --stats-only-function demo.f"));
        let rows = command.env("PATH", sandbox.path("bin")).ok().rows();
        assert_eq!((&*rows[0].symbol, &*rows[0].name), ("$s4demo1fyyF", "demo.f() -> ()"));
    }
    assert_eq!(sandbox.read("calls"), "\n");

    sandbox.write_script("bin/swift", "#!/bin/sh\nexit 3\n");
    let run = sandbox.passdelta("in.csv --stats-history").env("PATH", sandbox.path("bin")).ok();
    assert_eq!(run.assert_says("names stay mangled").rows()[0].name, "$s4demo1fyyF");
}

#[test]
fn endless_input_is_refused_in_bounded_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", SMALL);
    let row = "function, lostvars, S, T, 20, 1, 5, $(printf %01000000d 0)";
    for (endless, refusal) in [
        ("cat /dev/zero".to_owned(), "line 24: it is over the limit of 2 MiB"),
        (format!("row=\"{row}\"; while echo \"$row\"; do :; done"), "over the limit of 256 MiB"),
    ] {
        let script = format!("ulimit -d 600000 -t 60; (cat in.csv; {endless}) | \"$0\" -");
        sandbox.command("bash").args(["-c", &script, PASSDELTA]).exits(1).assert_says(refusal);
    }
}

/// Passes that each list some functions with their new sizes, as Swift would write them.
fn as_swift_writes(passes: &[Vec<(usize, u32)>]) -> (String, [u32; 4]) {
    let (mut csv, mut sizes) = (SMALL.to_owned(), [0; 4]);
    for (number, listed) in (10..).zip(passes) {
        let (before, place) = (14 + sizes.iter().sum::<u32>(), format!("S,T, P, {number}"));
        for &(function, size) in listed {
            writeln!(csv, "function_history, block, {place}, {}, 1, f{function}", size.min(1))
                .unwrap();
            writeln!(csv, "function_history, inst, {place}, {size}, 1, f{function}").unwrap();
            sizes[function] = size;
        }
        let after = 14 + sizes.iter().sum::<u32>();
        writeln!(csv, "\nmodule, inst, {place}, 0.00000000, {before}, {after}, 1, ").unwrap();
    }
    (csv, sizes)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_history_chains_and_ends_at_its_last_sizes(
        passes in prop::collection::vec(prop::collection::vec((0..4_usize, 0..5_u32), 0..5), 0..12),
    ) {
        let (csv, sizes) = as_swift_writes(&passes);
        let rows = all_rows(csv).rows();
        assert_chains_and_sums(&rows);
        let end = rows.iter().rfind(|row| row.is("module", "inst")).unwrap().new;
        prop_assert_eq!(end, i64::from(14 + sizes.iter().sum::<u32>()));
    }

    #[test]
    fn a_file_cut_at_any_byte_invents_no_row(end in 0..SMALL.len()) {
        let (cut, whole) = (all_rows(&SMALL[..end]), all_rows(SMALL).rows());
        prop_assert!(cut.status <= 1, "{}", cut.stderr);
        prop_assert!(whole.starts_with(&cut.rows()), "{}", cut.stdout);
    }

    #[test]
    fn damage_never_panics(
        edits in prop::collection::vec((0..SMALL.len(), prop::sample::select(vec![
            &b"-"[..], b"\n", b", ", b"\0", b"\xff", b".1", b"4294967295", b"9999999999999999", b"",
        ])), 1..4),
        is_compat: bool,
    ) {
        let mut csv = SMALL.as_bytes().to_vec();
        for (at, bytes) in edits {
            let at = at % csv.len();
            csv.splice(at..=at, bytes.iter().copied());
        }
        let run = run_on(csv, if is_compat { "in.csv --swift-compat --stats-dump-all" } else { "in.csv" });
        prop_assert!(run.status <= 1, "{}", run.stderr);
    }
}

#[test]
fn a_file_that_is_cut_between_passes_passes_no_gate() {
    let (sandbox, whole) =
        (Sandbox::new(), crate::common::unpacked_fixture("swift/closures/all.csv"));
    sandbox.write("cut.csv", whole.split_inclusive('\n').take(290).collect::<String>());
    sandbox
        .passdelta("diff cut.csv cut.csv --fail-on-growth 2")
        .exits(3)
        .assert_says("seems to be cut");
}

#[test]
fn a_file_without_lost_variables_gives_its_other_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", crate::common::unpacked_fixture("swift/closures/modules.csv"));
    let run = sandbox.passdelta("--stats-modules --stats-lost-variables a.csv").ok();
    assert!(!run.assert_says("no variable was lost").rows().is_empty());
}
