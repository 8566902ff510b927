//! The dump route on older versions of LLVM, whose options and banners differ, and at its limits.

use std::io::Write;
use std::process::Stdio;

use crate::common::llvm_oracle::{reported_changes, true_changes};
use crate::common::{
    CommandExt, PASSDELTA, Sandbox, assert_chains_and_sums, modules, real_source, time_out_in,
};

const VERSIONS: [u32; 3] = [14, 16, 19];
const RECORD: &str = "--route dump --stats-dump-all --stats-output-file s.csv --";

#[test]
fn small_cases_match_the_oracle() {
    for version in VERSIONS {
        for case in ["arg_promotion", "inline_exponential", "unroll_full", "unswitch"] {
            let sandbox = Sandbox::with_fixture(&format!("cases/{case}"));
            let clang = format!("clang-{version} -O3 -c input.c");
            sandbox.line(&clang).ok();
            let plain = sandbox.bytes("input.o");
            assert_eq!(sandbox.passdelta(&format!("{RECORD} {clang}")).ok().stderr, "");
            assert!(sandbox.bytes("input.o") == plain);
            let reported = reported_changes(&sandbox.rows("s.csv"));
            assert_eq!(reported, true_changes(&sandbox, &clang), "{case} on {version}");
        }
    }
}

#[test]
fn a_real_file_ends_at_its_true_size() {
    for version in VERSIONS {
        let sandbox = Sandbox::new();
        let source = real_source("lua").join("lstring.c");
        let clang = format!("clang-{version} -O2 -S -emit-llvm {}", source.display());
        let run = sandbox.passdelta(&format!("{RECORD} {clang}")).ok();
        assert_eq!(run.assert_says("--no-merge-loop-passes").stderr.lines().count(), 1);
        let rows = sandbox.rows("s.csv");
        assert_chains_and_sums(&rows);
        let is_instruction =
            |line: &&str| line.strip_prefix("  ").is_some_and(|rest| !rest.starts_with([' ', ']']));
        let true_size = sandbox.read("lstring.ll").lines().filter(is_instruction).count();
        let last = rows.iter().rfind(|row| row.is("module", "inst")).unwrap();
        assert_eq!(last.new, true_size as i64, "{version}");
    }
}

#[test]
fn thin_links_are_recorded() {
    for version in VERSIONS {
        let sandbox = Sandbox::with_fixture("logs");
        sandbox
            .write("main.c", "void ramp(int); void set(int i, int v) {} int main() { ramp(1); }");
        let link = format!("clang-{version} -O2 -flto=thin -fuse-ld=lld main.c input.c");
        sandbox.line(&link).ok();
        let plain = sandbox.bytes("a.out");
        let run = sandbox.passdelta(&format!("{RECORD} {link}")).ok();
        assert!(run.stderr.lines().all(|line| line.starts_with("passdelta: ")), "{}", run.stderr);
        assert!(sandbox.bytes("a.out") == plain);
        let expected = ["input.c", "input.c (ThinLTO)", "main.c", "main.c (ThinLTO)"];
        assert_eq!(modules(&sandbox.rows("s.csv")), expected, "{version}");
    }
}

#[test]
fn a_compile_that_never_ends_gets_a_verdict() {
    let sandbox = Sandbox::with_fixture("cases/oom_inline");
    let compile = "-O2 -fno-crash-diagnostics -c input.c";
    sandbox.write("capped", format!("ulimit -c 0; ulimit -v 450000; exec \"$1\" {compile}"));
    let record = |limit: &str, clang: &str| {
        sandbox.passdelta(&format!("{limit} {RECORD} sh capped {clang}"))
    };
    // Before LLVM 17 the functions are inlined one by one, and printing them takes too long. The
    // time may run out in the inliner, or in a later pass on a function that it has grown.
    time_out_in("InlinerPass ", |limit| record(limit, "clang-14"))
        .assert_says("stopped inside a pass");
    let out_of_memory = record("", "clang-22").run();
    assert_ne!(out_of_memory.status, 0);
    out_of_memory.assert_says("stopped inside a pass").assert_says("AlwaysInlinerPass (number");
}

#[test]
fn an_endless_module_is_refused_within_a_cap_on_memory() {
    let sandbox = Sandbox::new();
    let mut capped = sandbox.command("sh");
    capped.args(["-c", "ulimit -v 1500000; exec \"$0\" -", PASSDELTA]);
    let mut child = capped.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"*** IR Dump At Start ***\n").unwrap();
    let name = "x".repeat(1 << 20);
    let function = |number| format!("define void @\"{number}{name}\"() {{\n  ret void\n}}\n");
    let taken =
        (0..1000).take_while(|&number| input.write_all(function(number).as_bytes()).is_ok());
    assert!(taken.count() < 1000);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("exceed the limit of 512 MiB"));
}

#[test]
fn polly_does_not_crash_the_compile() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "product.c",
        "float A[256][256], B[256][256], C[256][256];\nvoid product(void) { for (int i = 0; i < 256; i++)\n\
         for (int j = 0; j < 256; j++) for (int k = 0; k < 256; k++) C[i][j] += A[i][k] * B[k][j]; }",
    );
    for version in [14, 16, 19, 22] {
        let compile = format!("clang-{version} -O3 -mllvm -polly -c product.c");
        sandbox.line(&compile).ok();
        let plain = sandbox.bytes("product.o");
        sandbox.passdelta(&format!("--route dump -- {compile}")).ok().assert_says("product");
        assert!(sandbox.bytes("product.o") == plain);
    }
}
