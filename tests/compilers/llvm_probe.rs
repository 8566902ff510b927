//! The LLVM probe in one compiler: right counts, and a compile that is otherwise the same.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{
    CommandExt, Row, Sandbox, assert_chains_and_sums, fixture, llvm_oracle, modules, names_in,
    stable,
};
use crate::faulty;

const ALL: &str = "--route probe --stats-dump-all --stats-output-file s.csv";

#[test]
fn function_rows_equal_the_printed_ir() {
    let sandbox = Sandbox::with_fixture("cases/arg_promotion");
    let command = "clang-22 -O3 -c input.c";
    sandbox.passdelta(&format!("{ALL} -- {command}")).ok();
    let expected = llvm_oracle::true_changes(&sandbox, command);
    assert!(expected.len() > 3);
    assert_eq!(llvm_oracle::reported_changes(&sandbox.rows("s.csv")), expected);
}

#[test]
fn blocks_and_opcodes_equal_the_final_ir() {
    let sandbox = Sandbox::with_fixture("cases/unswitch");
    let compile = "clang-22 -O3 -S -emit-llvm input.c";
    sandbox.passdelta(&format!("{ALL} --stats-only-instructions all -- {compile}")).ok();
    let (rows, ir) = (sandbox.rows("s.csv"), sandbox.read("input.ll"));
    let last = |counter| rows.iter().rfind(|row| row.is("module", counter)).unwrap().new as usize;
    assert_eq!(last("inst_call"), ir.matches(" call ").count());
    assert_eq!(last("inst_phi"), ir.matches(" = phi ").count());
    assert_eq!(last("block"), ir.matches("; preds = ").count() + 1);
    assert_eq!(last("functions"), 1);
    assert_chains_and_sums(&rows);
}

#[test]
fn rows_have_stage_duration_memory_and_readable_names() {
    let sandbox = Sandbox::with_fixture("cases/coro_split");
    sandbox.passdelta(&format!("{ALL} -- clang++-22 -std=c++20 -O2 -c input.cpp")).ok();
    let rows = sandbox.rows("s.csv");
    let split = rows.iter().find(|row| row.symbol == "_Z5blinki.resume").unwrap();
    assert_eq!((&*split.stage, &*split.name), ("Inliner pipeline", "blink(int).resume"));
    assert!(split.duration.unwrap() > 0);
    let memory = rows.iter().find(|row| row.is("module", "memory")).unwrap();
    assert!((10 << 20..2 << 30).contains(&memory.new), "{memory:?}");
}

#[test]
fn debug_info_changes_no_count() {
    let sandbox = Sandbox::with_fixture("cases/unswitch");
    let rows = |flags: &str| {
        sandbox.passdelta(&format!("{ALL} -- clang-22 -O3 {flags} -c input.c")).ok();
        let rows = sandbox.rows("s.csv").into_iter().filter(|row| row.kind != "module");
        rows.map(|row| (row.counter, row.transform, row.old, row.new)).collect::<Vec<_>>()
    };
    assert_eq!(rows("-g"), rows(""));
}

#[test]
fn a_plugins_pass_is_recounted_whatever_it_reports() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("is_changed_in_secret"));
    for flag in ["", "--stats-constants"] {
        sandbox.passdelta(&format!("{flag} {ALL} -- {}", faulty::compile("a.c"))).ok();
        let rows = sandbox.rows("s.csv");
        assert!(
            rows.iter().any(|row| row.transform == "FaultyPass" && (row.old, row.new) == (48, 49))
        );
    }
}

#[test]
fn verify_fails_when_a_pass_changes_another_function() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("innocent") + &faulty::victim("changes_the_first"));
    let run = sandbox.passdelta(&format!("--verify {ALL} -- {}", faulty::compile("a.c"))).exits(1);
    run.assert_says("FaultyPass").assert_says("innocent").assert_says("cached 48, recounted 49");
}

#[test]
fn streams_and_status_pass_through() {
    let sandbox = Sandbox::new();
    sandbox.write("warns.c", "int f(void) { int unused; return 1; }\n");
    sandbox.write("fails.c", "int f(void) { return missing; }\n");
    let command = "clang-22 -O2 -Wall -S -o - warns.c";
    // The first run may say that it builds the probe.
    sandbox.passdelta(&format!("{ALL} -- {command}")).ok();
    let (plain, observed) =
        (sandbox.line(command).ok(), sandbox.passdelta(&format!("{ALL} -- {command}")).ok());
    assert!(plain.stderr.contains("unused"));
    assert_eq!((observed.stdout, observed.stderr), (plain.stdout, plain.stderr));

    let plain = sandbox.line("clang-22 -c fails.c").exits(1);
    let observed = sandbox.passdelta(&format!("{ALL} -- clang-22 -c fails.c")).exits(1);
    assert!(observed.stderr.starts_with(&plain.stderr));
    sandbox.passdelta("-- sh -c").arg("clang-22 -O2 -c warns.c; exit 7").exits(7);
}

#[test]
fn rows_go_to_stderr_unless_stdout_is_asked_for() {
    let sandbox = Sandbox::with_fixture("cases/unroll_full");
    let run = sandbox.passdelta("--stats-modules -- clang-22 -O2 -c input.c").ok();
    assert_eq!(run.assert_says("\"LoopFullUnrollPass\"").stdout, "");
    let run = sandbox.passdelta("--stats-modules --stats-output-file - -- clang-22 -O2 -c input.c");
    assert!({ run }.ok().rows().iter().any(|row| row.transform == "LoopFullUnrollPass"));
}

#[test]
fn outputs_are_identical_even_where_flags_are_recorded_in_them() {
    let sandbox = Sandbox::with_fixture("demo");
    sandbox.copy_in(&fixture("cases/unswitch"));
    for (command, output) in [
        ("clang-22 -O2 -g -grecord-command-line -frecord-command-line -c input.c", "input.o"),
        ("clang-22 -O2 -fno-integrated-cc1 -c input.c", "input.o"),
        (
            "rustc --edition=2021 --crate-type=rlib -O -g -Ccodegen-units=8 packet.rs",
            "libpacket.rlib",
        ),
    ] {
        sandbox.line(command).ok();
        let plain = sandbox.bytes(output);
        fs::remove_file(sandbox.path(output)).unwrap();
        sandbox.passdelta(&format!("{ALL} -- {command}")).ok();
        assert!(sandbox.bytes(output) == plain, "{command}");
    }
}

#[test]
fn each_run_of_each_codegen_unit_is_a_module() {
    let sandbox = Sandbox::new();
    let module =
        |name| format!("pub mod {name} {{ pub fn f(v: &[u8]) -> Vec<u8> {{ v.repeat(3) }} }}");
    sandbox.write("units.rs", module("a") + &module("b"));
    let command =
        format!("--verify {ALL} -- rustc --crate-type=lib -O -Ccodegen-units=16 units.rs");
    let rows = || {
        sandbox.passdelta(&command).ok();
        stable(sandbox.rows("s.csv"))
    };
    let first = rows();
    let (thin, pre_link): (Vec<_>, Vec<_>) =
        modules(&first).into_iter().partition(|name| name.ends_with(" (ThinLTO)"));
    assert!(!thin.is_empty() && thin.len() == pre_link.len(), "{thin:?} {pre_link:?}");
    assert!(first.iter().any(|row| row.name == "units::a::f"));
    assert_chains_and_sums(&first);
    assert_eq!(first, rows());
}

#[test]
fn a_replay_gives_the_rows_of_a_live_run_under_any_flags() {
    let sandbox = Sandbox::with_fixture("cases/inline_exponential");
    sandbox.passdelta("--record kept --stats-modules -- clang-22 -O2 -c input.c").ok();
    for flags in [
        "--stats-modules --stats-functions",
        "--stats-only-function cascade --stats-only-instructions call,xor",
        "--stats-functions --stats-func-inst-count-min-threshold 1",
    ] {
        let flags = format!("{flags} --stats-output-file -");
        let live = sandbox.passdelta(&format!("{flags} -- clang-22 -O2 -c input.c")).ok().rows();
        assert!(!live.is_empty());
        assert_eq!(stable(sandbox.passdelta(&format!("{flags} kept")).ok().rows()), stable(live));
    }
}

#[test]
fn a_source_file_is_compiled_elsewhere() {
    for (case, source, pass) in [
        ("unroll_full", "input.c", "LoopFullUnrollPass"),
        ("coro_split", "input.cpp", "CoroSplitPass"),
        ("sroa_aggregate", "input.ll", "SROAPass"),
        ("rust_iterator", "input.rs", "LoopFullUnrollPass"),
    ] {
        let sandbox = Sandbox::with_fixture(&format!("cases/{case}"));
        let run = sandbox.passdelta(&format!("--stats-modules {source}")).ok();
        assert!(run.assert_says("running ").rows().iter().any(|row| row.transform == pass));
        assert_eq!(names_in(sandbox.root()), ["expected.json", source]);
    }
}

#[test]
fn merged_loop_passes_keep_exact_totals_and_can_be_turned_off() {
    let sandbox = Sandbox::new();
    // 300 dead loops in a function of 40,000 instructions.
    let padding = "  call void @sink()\n".repeat(40_000);
    let one = |n: u32| {
        format!(
            "loop{n}:\n  %i{n} = phi i32 [0, %before{n}], [%next{n}, %loop{n}]\n  %next{n} = add i32 %i{n}, 1\n  \
             %more{n} = icmp ult i32 %next{n}, 3\n  br i1 %more{n}, label %loop{n}, label %before{0}\n\
             before{0}:\n  br label %loop{0}\n",
            n + 1
        )
    };
    let loops: String = (0..300).map(one).collect();
    let body = format!("before0:\n  br label %loop0\n{loops}loop300:\n{padding}  ret void\n");
    sandbox.write("loops.ll", format!("declare void @sink()\ndefine void @many() {{\n{body}}}\n"));
    let rows = |flag: &str| {
        let opt = "opt-22 -passes=loop-deletion -disable-output loops.ll";
        sandbox.passdelta(&format!("{flag} {ALL} -- {opt}")).ok();
        sandbox.rows("s.csv")
    };
    let (merged, apart) = (rows(""), rows("--no-merge-loop-passes"));
    let has_merged = |rows: &[Row]| rows.iter().any(|row| row.transform == "(merged loop passes)");
    assert!(has_merged(&merged) && !has_merged(&apart));
    let end = |rows: &[Row]| rows.iter().rfind(|row| row.is("module", "inst")).unwrap().new;
    assert_eq!(end(&merged), end(&apart));
    assert_chains_and_sums(&merged);
}

#[test]
fn a_cache_that_others_can_write_to_is_not_used() {
    let sandbox = Sandbox::with_fixture("cases/unroll_full");
    fs::create_dir(sandbox.path("open")).unwrap();
    fs::set_permissions(sandbox.path("open"), fs::Permissions::from_mode(0o777)).unwrap();
    let mut command = sandbox.passdelta("--route dump --stats-modules -- clang-22 -O2 -c input.c");
    command
        .env("PASSDELTA_CACHE_DIR", sandbox.path("open"))
        .ok()
        .assert_says("other users can write");
    assert!(names_in(sandbox.path("open")).is_empty());
}
