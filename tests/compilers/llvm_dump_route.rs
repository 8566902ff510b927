//! The dump route with clang, opt and lld, judged by the cases, the probe and the oracle.

use std::collections::BTreeSet;

use crate::case::Case;
use crate::common::llvm_oracle::{Change, reported_changes, true_changes};
use crate::common::{
    CommandExt, Row, Sandbox, UNATTRIBUTED, assert_chains_and_sums, modules, odd_text, real_source,
    time_out_in,
};
use crate::faulty;

fn flags(route: &str) -> String {
    format!("--route {route} --stats-dump-all --stats-output-file s.csv")
}

/// The rows that both routes give, without what only the probe measures.
fn record(sandbox: &Sandbox, route: &str, command: &str) -> Vec<Row> {
    let opcodes = "--stats-only-instructions all";
    sandbox.passdelta(&format!("{} {opcodes} -- {command}", flags(route))).ok();
    let mut rows = sandbox.rows("s.csv");
    rows.retain(|row| !["memory", "created_inst", "deleted_inst"].contains(&&*row.counter));
    rows.iter_mut().for_each(|row| (row.duration, row.stage) = (None, String::new()));
    rows
}

#[track_caller]
fn assert_routes_agree(sandbox: &Sandbox, command: &str) -> Vec<Row> {
    let [dump, probe] = ["dump", "probe"].map(|route| record(sandbox, route, command));
    let lines =
        |rows: &[Row]| -> BTreeSet<_> { rows.iter().map(|row| format!("{row:?}")).collect() };
    let (dumped, right) = (lines(&dump), lines(&probe));
    let differing: Vec<_> = dumped.symmetric_difference(&right).take(6).collect();
    assert!(differing.is_empty() && !dump.is_empty(), "{differing:#?}");
    dump
}

/// Each named change is one of the true ones, or several in a row by the same pass.
#[track_caller]
fn assert_never_wrong(reported: &[Change], truth: &[Change], what: &str) {
    let named: Vec<_> = reported.iter().filter(|change| change.0 != UNATTRIBUTED).collect();
    assert!(!named.is_empty(), "{what}");
    for (pass, symbol, old, new) in named {
        let true_steps: Vec<_> = truth.iter().filter(|change| change.1 == *symbol).collect();
        // A log does not tell that the inliner leaves a stub, which is erased between passes.
        let is_by_pass = |change: &&&Change| {
            change.0 == *pass || (pass == "InlinerPass" && (change.2, change.3) == (1, 0))
        };
        let is_true =
            (0..true_steps.len()).filter(|&start| true_steps[start].2 == *old).any(|start| {
                true_steps[start..].iter().take_while(is_by_pass).any(|change| change.3 == *new)
            });
        assert!(
            is_true,
            "{what}: {pass} took {symbol} from {old} to {new}, against {true_steps:?}"
        );
    }
}

fn check_case(name: &str) {
    let (case, sandbox) = Case::open(name);
    let run = case.observe_unchanged(&sandbox, &[&flags("dump")]);
    assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
    let rows = sandbox.rows("s.csv");
    case.assert_blamed(&rows);
    assert_chains_and_sums(&rows);
    assert!(rows.iter().all(|row| row.transform != UNATTRIBUTED));
}

#[test]
fn the_cases_give_their_expected_rows() {
    let names = "arg_promotion coro_split dead_arg_elim inline_exponential lost_debug_var mergefunc \
                 rust_derive rust_iterator sroa_aggregate unroll_full unswitch";
    names.split(' ').for_each(check_case);
}

#[test]
fn both_routes_give_the_same_rows() {
    for name in ["arg_promotion", "coro_split", "mergefunc", "sroa_aggregate", "unswitch"] {
        let (case, sandbox) = Case::open(name);
        assert_routes_agree(&sandbox, &case.command.join(" "));
    }
    let source = real_source("lua").join("lstring.c");
    assert_routes_agree(&Sandbox::new(), &format!("clang-22 -O2 -g -c {}", source.display()));
}

#[test]
fn both_routes_agree_on_link_time_optimization() {
    let sandbox = Sandbox::with_fixture("logs");
    let main = "void ramp(int); volatile int last; void set(int i, int v) { last = i + v; }\n\
                int main(int count, char **all) { for (int i = 0; i < 3; i++) ramp(count); }";
    sandbox.write("main.c", main);
    for (kind, label) in [("thin", "main.c (ThinLTO)"), ("full", "ld-temp.o (full LTO)")] {
        sandbox.line(&format!("clang-22 -O2 -flto={kind} -c main.c input.c")).ok();
        let link = format!("clang-22 -O2 -flto={kind} -fuse-ld=lld main.o input.o");
        assert!(modules(&assert_routes_agree(&sandbox, &link)).contains(&label));
        record(&sandbox, "dump", &link);
        let observed = sandbox.bytes("a.out");
        sandbox.line(&link).ok();
        assert!(observed == sandbox.bytes("a.out"));
    }
}

#[test]
fn the_compilers_own_output_passes_through_exactly() {
    let sandbox = Sandbox::with_fixture("logs");
    // Remarks come between the dumps, and these source lines look like IR.
    let source = sandbox.read("input.c") + "int f(int ret) { int\n  unused;\n  ret = 1;\n}\n";
    sandbox.write("input.c", source);
    for extra in [
        "-fno-diagnostics-show-line-numbers",
        "-fcolor-diagnostics",
        "-Xclang -fdebug-pass-manager",
        "-mllvm -print-after=sroa",
    ] {
        let clang = format!("clang-22 -O2 -Wall -Rpass=.* {extra} -S -o - -- input.c");
        let plain = sandbox.line(&clang).ok();
        plain.assert_says("remark").assert_says("warning");
        let run = sandbox.passdelta(&format!("{} -- {clang}", flags("dump"))).ok();
        let lines = run.stderr.split_inclusive('\n');
        let theirs: String = lines.filter(|line| !line.starts_with("passdelta: ")).collect();
        assert_eq!((run.stdout, theirs), (plain.stdout, plain.stderr), "{extra}");
    }
}

#[test]
fn odd_symbols_stay_text() {
    let sandbox = Sandbox::new();
    let function = |(symbol, _): &(&[u8], _)| {
        let escaped: String = symbol.iter().map(|byte| format!("\\{byte:02X}")).collect();
        format!("define i32 @\"{escaped}\"(i32 %x) {{\n%y = add i32 %x, 0\nret i32 %y\n}}\n")
    };
    sandbox.write("odd.ll", odd_text::SYMBOLS.iter().map(function).collect::<String>());
    for command in ["opt-22 -O2 -disable-output odd.ll", "clang-22 -O2 -w -c odd.ll"] {
        let run = sandbox.passdelta(&format!("{} -- {command}", flags("dump"))).ok();
        assert_eq!(run.stderr, "");
        let rows = sandbox.rows("s.csv");
        for (_, cell) in odd_text::SYMBOLS {
            let is_folded =
                |row: &Row| row.is("function", "inst") && row.transform == "EarlyCSEPass";
            assert!(rows.iter().any(|row| row.symbol == cell && is_folded(row)), "{cell}");
        }
    }
}

#[test]
fn a_compiler_that_dies_or_hangs_gets_a_verdict() {
    for name in ["segfaults", "is_killed", "hangs"] {
        let sandbox = Sandbox::new();
        sandbox.write("victim.c", faulty::victim(name));
        let compile = faulty::compile("victim.c");
        let record =
            |limit: &str| sandbox.passdelta(&format!("{} {limit} -- {compile}", flags("dump")));
        let run = match name {
            "segfaults" => record("").exits(sandbox.line(&compile).run().status),
            "is_killed" => record("").exits(137),
            _ => time_out_in("FaultyPass", record),
        };
        run.assert_says("stopped inside a pass").assert_says("pass           FaultyPass");
        run.assert_says(&format!("function       {name}")).assert_says("LoopFullUnrollPass +40");
        assert!(!run.stderr.contains("IR Dump"));
        assert_chains_and_sums(&sandbox.rows("s.csv"));
    }
    let (case, sandbox) = Case::open("crash_in_pass");
    let run = sandbox.passdelta(&(flags("dump") + " --")).args(&case.command).exits(134);
    run.assert_says("pass           TriggerCrashFunctionPass").assert_says("function       f\n");
}

#[test]
fn a_saved_log_never_blames_the_wrong_pass() {
    for (case, symbol) in
        [("arg_promotion", "two_areas"), ("unroll_full", "ramp"), ("unswitch", "run_filters")]
    {
        let sandbox = Sandbox::with_fixture(&format!("cases/{case}"));
        let clang = "clang-22 -O3 -fno-vectorize -fno-slp-vectorize -c input.c";
        let truth = true_changes(&sandbox, clang);
        for options in [
            "-print-changed",
            "-print-changed=quiet",
            "-print-changed -print-module-scope",
            "-print-changed -print-after=loop-unroll-full",
            "-print-changed -print-before-changed -print-loop-func-scope",
            &format!("-print-changed -filter-print-funcs={symbol}"),
            "-print-after-all",
            "-print-before-all",
            "-print-after-all -print-before-all",
            &format!("-print-after-all -print-module-scope -filter-print-funcs={symbol}"),
        ] {
            let spelled: Vec<_> =
                options.split(' ').flat_map(|option| ["-mllvm", option]).collect();
            let command = format!("{clang} -emit-llvm {}", spelled.join(" "));
            let log = std::fs::File::create(sandbox.path("saved.log")).unwrap();
            sandbox.line(&command).stderr(log).ok();
            let rows = sandbox.passdelta("--stats-dump-all saved.log").ok().rows();
            assert_never_wrong(&reported_changes(&rows), &truth, &format!("{case} {options}"));
            assert_chains_and_sums(&rows);
            if options.starts_with("-print-changed -filter-print-funcs") {
                sandbox.passdelta("diff saved.log saved.log --fail-on-growth 0").exits(3);
            }
        }
    }
}

#[test]
fn a_saved_log_that_cannot_tell_says_why() {
    let sandbox = Sandbox::with_fixture("cases/unswitch");
    let read = |option: &str| {
        let log = sandbox.line(&format!("clang-22 -O3 -c input.c -mllvm {option}")).ok().stderr;
        sandbox.write("saved.log", log);
        sandbox.passdelta("--stats-dump-all saved.log").run()
    };
    for form in ["diff", "cdiff", "diff-quiet"] {
        assert_eq!(read(&format!("-print-changed={form}")).assert_says("=diff").status, 1);
    }
    let chosen = reported_changes(&read("-print-after=instcombine").assert_says("chosen").rows());
    assert!(!chosen.is_empty() && chosen.iter().all(|change| change.0 == UNATTRIBUTED));
}
