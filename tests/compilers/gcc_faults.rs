//! A GCC that crashes, hangs, misbehaves or has no plugin headers.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::common::{CommandExt, Run, Sandbox, fixture, time_out_in};

static FAULTY_PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let sandbox = Sandbox::new();
    let folder = sandbox.line("gcc-12 -print-file-name=plugin").ok().stdout;
    let library = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("faulty.so");
    let mut build = sandbox.line("g++-12 -shared -fPIC -fno-rtti -isystem");
    build.arg(format!("{}/include", folder.trim_end()));
    build.arg(fixture("gcc/faulty_plugin/plugin.cpp")).arg("-o").arg(&library).ok();
    library
});

fn compile(sandbox: &Sandbox, flags: &str, fault: &str, after: &str) -> Command {
    let compile = "gcc-12 -O3 -fno-tree-vectorize -c input.c";
    let mut command = sandbox.passdelta(&format!("{flags} --stats-modules -- {compile}"));
    command.arg(format!("-fplugin={}", FAULTY_PLUGIN.display()));
    command.env("FAULT", fault).env("FAULT_AFTER", after);
    command
}

#[track_caller]
fn assert_one_verdict(run: &Run, module: &str) {
    assert_eq!(run.stderr.matches("stopped inside a pass").count(), 1, "{}", run.stderr);
    let lines: Vec<Vec<_>> =
        run.stderr.lines().map(|line| line.split_whitespace().collect()).collect();
    for expected in [&format!("module {module}"), "function victim", "pass faulty"] {
        let words: Vec<_> = expected.split(' ').collect();
        assert!(lines.iter().any(|line| line.starts_with(&words)), "{expected}:\n{}", run.stderr);
    }
}

#[test]
fn a_crash_in_a_gimple_pass_gets_a_verdict_that_the_recording_keeps() {
    let sandbox = Sandbox::with_fixture("gcc/faulty_plugin");
    let run = compile(&sandbox, "--record rec", "segfault", "cunroll").exits(1);
    assert_one_verdict(&run, "input.c");
    run.assert_says("internal compiler error")
        .assert_says("61 instructions")
        .assert_says("cunroll +54");
    assert_one_verdict(&sandbox.passdelta("--stats-modules rec").run(), "input.c");
}

#[test]
fn a_kill_in_an_rtl_pass_gets_a_verdict() {
    let sandbox = Sandbox::with_fixture("gcc/faulty_plugin");
    let run = compile(&sandbox, "", "kill", "combine").exits(1);
    assert_one_verdict(&run, "input.c (RTL)");
    assert!(!run.stderr.contains("(input) +"), "{}", run.stderr);
}

#[test]
fn a_hang_gets_a_verdict() {
    let sandbox = Sandbox::with_fixture("gcc/faulty_plugin");
    let run = time_out_in("faulty", |limit| compile(&sandbox, limit, "hang", "cunroll"));
    assert_one_verdict(&run, "input.c");
}

#[test]
fn verify_names_a_pass_that_edits_another_function() {
    let sandbox = Sandbox::with_fixture("gcc/faulty_plugin");
    let run = compile(&sandbox, "--verify", "meddle", "cunroll").exits(1);
    run.assert_says("verify: faulty")
        .assert_says("of bystander")
        .assert_says("cached 2, recounted 3");
}

#[test]
fn an_error_in_the_source_is_no_crash() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.c", "int good(void) { return 1; }\nint bad(void) { return missing; }\n");
    let run = sandbox.passdelta("--stats-modules -- gcc-12 -O2 -c bad.c").exits(1);
    run.assert_says("undeclared");
    assert!(!run.stderr.contains("stopped inside"), "{}", run.stderr);
}

#[test]
fn missing_headers_break_no_build() {
    let sandbox = Sandbox::with_fixture("gcc/faulty_plugin");
    let cc1 = sandbox.line("gcc-12 -print-prog-name=cc1").ok().stdout;
    sandbox.command("install").args(["-D", cc1.trim_end(), "bare/cc1"]).ok();
    let run = sandbox.passdelta("-- gcc-12 -Bbare/ -O2 -c input.c").exits(1);
    run.assert_says("install gcc-12-plugin-dev and libgmp-dev");
    assert!(sandbox.path("input.o").is_file());
}
