//! Recording a Swift build, with a copy of the shell in the frontend's place. scripts/try-swift
//! does it with the real compiler.

use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, modules};
use crate::swift_output::SMALL;

/// Writes the saved rows once for each primary file, as a frontend does.
const FRONTEND: &str = r#"
echo "$*" >>calls
for word; do case $word in -sil-stats-output-file=*) out=${word#*=};; esac; done
for word; do case $word in *.swift) cat rows.csv >>"${out:-/dev/null}";; esac; done
"#;
/// The shell's `-c` is also the frontend's flag for compiling.
const CALL: &str = "./swift-frontend -c '. ./frontend.sh' -frontend -module-name demo";

fn toolchain(ending: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.line("cp /bin/sh swift-frontend").ok();
    sandbox.write("frontend.sh", [FRONTEND, ending].concat());
    sandbox.write("rows.csv", SMALL);
    sandbox
}

fn build(sandbox: &Sandbox, flags: &str, script: &str) -> std::process::Command {
    let mut command = sandbox.passdelta(&format!("{flags} -- sh -c"));
    command.arg(script);
    command
}

#[test]
fn parallel_and_batched_frontends_lose_no_file() {
    let sandbox = toolchain("echo out; echo err >&2");
    sandbox.write("long.resp", "-module-name \"whole\"");
    let script = format!(
        "{CALL} -primary-file a.swift & {CALL} -primary-file b.swift -primary-file c.swift & \
         {CALL} @long.resp d.swift & {CALL} -typecheck e.swift; wait"
    );
    let run = build(&sandbox, "--stats-dump-all --stats-output-file out.csv", &script).ok();
    assert_eq!((run.stdout, run.stderr), ("out\n".repeat(4), "err\n".repeat(4)));
    let rows = sandbox.rows("out.csv");
    assert_chains_and_sums(&rows);
    assert_eq!(modules(&rows), ["a.swift", "b.swift", "c.swift", "whole"]);
    let calls = sandbox.read("calls");
    assert_eq!((calls.lines().count(), calls.matches("-sil-stats-dump-all").count()), (4, 3));
}

#[test]
fn imports_compiled_from_their_interfaces_are_left_out() {
    let sandbox = toolchain("cat import.csv rows.csv import.csv >>$out");
    sandbox.write("import.csv", SMALL.replace("4demo", "10Foundation"));
    let script = format!("{CALL} -primary-file a.swift -primary-file b.input");
    build(&sandbox, "--stats-dump-all --stats-output-file out.csv", &script).ok();
    let rows = sandbox.rows("out.csv");
    assert_eq!(modules(&rows), ["a.swift", "b.input"]);
    assert!(rows.iter().all(|row| !row.symbol.contains("Foundation")));
}

#[test]
fn a_failed_frontend_keeps_its_status() {
    let script = format!("{CALL} -primary-file a.swift");
    build(&toolchain("exit 7"), "", &script).exits(7).assert_says("incomplete");
}

#[test]
fn a_killed_frontend_leaves_its_finished_passes() {
    let sandbox = toolchain("printf 'function_history, block, LateLo' >>$out; kill -KILL $$");
    let script = format!("{CALL} -primary-file a.swift");
    let run = build(&sandbox, "--stats-dump-all --stats-output-file out.csv", &script).exits(137);
    run.assert_says("the one that was running is unknown").assert_says("PerfInliner +4");
    assert!(sandbox.rows("out.csv").iter().any(|row| row.transform == "PerfInliner"));
}

#[test]
fn the_users_own_counters_are_left_alone() {
    let sandbox = toolchain("");
    let script = format!("{CALL} a.swift -Xllvm -sil-stats-output-file=own.csv; true");
    build(&sandbox, "", &script).exits(1).assert_says("-sil-stats-* flags of its own");
    assert_eq!(sandbox.read("own.csv"), SMALL);
}

#[test]
fn flags_that_cannot_work_are_named() {
    let sandbox = toolchain("");
    for flag in ["--verify", "--backend", "--route probe", "--mir", "--stats-inlining"] {
        let mut command = sandbox.passdelta(&format!("{flag} -- ./swift-frontend -c"));
        let name = flag.split(' ').next().unwrap();
        command
            .arg(". ./frontend.sh")
            .exits(1)
            .assert_says(&format!("{name} cannot work for Swift"));
    }
    assert!(!sandbox.path("calls").exists());
    // A larger build is not stopped.
    let run = build(&sandbox, "--backend", &format!("{CALL} -primary-file a.swift; true")).ok();
    run.assert_says("warning: --backend cannot work for Swift").assert_says("PerfInliner");
}
