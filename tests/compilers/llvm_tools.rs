//! Which route each LLVM tool gets, with and without headers.

use crate::common::{CommandExt, Sandbox, fixture};
use crate::faulty;

const ROWS: &str = "--stats-dump-all --stats-output-file s.csv";

fn unrolls(sandbox: &Sandbox) -> bool {
    let rows = sandbox.rows("s.csv");
    rows.iter().any(|row| row.transform == "LoopFullUnrollPass" && row.change > 0)
}

fn with_source() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", faulty::victim("f"));
    sandbox.line("clang-22 -O2 -Xclang -disable-llvm-passes -S -emit-llvm a.c").ok();
    sandbox
}

#[test]
fn nothing_needs_to_be_installed() {
    let sandbox = with_source();
    sandbox.copy_in(&fixture("demo"));
    for command in [
        "clang-22 -O2 -c a.c",
        "opt-22 -O2 a.ll -o a.bc",
        "clang-22 -O2 -flto=thin -fuse-ld=lld -shared a.c",
        "rustc -O --crate-type=lib --edition=2021 packet.rs",
    ] {
        let run =
            sandbox.bare_passdelta(&format!("--verify --record kept {ROWS} -- {command}")).ok();
        let said =
            run.assert_says("verified").stderr.lines().filter(|line| !line.contains("baseline"));
        assert_eq!(said.count(), 1, "{}", run.stderr);
        assert!(unrolls(&sandbox), "{command}");
    }
    assert!(
        sandbox.bare_passdelta("explain kept checksum").ok().stdout.contains("LoopFullUnrollPass")
    );
}

#[test]
fn machine_passes_need_no_headers() {
    let sandbox = with_source();
    sandbox.bare_passdelta(&format!("--backend {ROWS} -- clang-22 -O2 -c a.c")).ok();
    let rows = sandbox.rows("s.csv");
    assert!(rows.iter().any(|row| row.transform.contains("Instruction Selection")));
}

#[test]
fn a_capture_that_needs_headers_says_so_and_keeps_the_sizes() {
    let sandbox = with_source();
    let run =
        sandbox.bare_passdelta(&format!("--stats-inlining {ROWS} -- clang-22 -O2 -c a.c")).ok();
    run.assert_says("cannot give --stats-inlining").assert_says("llvm-22-dev");
    assert!(unrolls(&sandbox));
}

#[test]
fn a_wrong_layout_falls_back_and_leaves_the_compile_intact() {
    let sandbox = with_source();
    sandbox.line("clang-22 -O2 -c a.c").ok();
    let plain = sandbox.bytes("a.o");
    // The probe takes its layouts and opcodes from what LLVM says.
    for lie in [
        "void LLVMGetVersion(unsigned *major) { *major = 14; }",
        "void LLVMGetVersion(unsigned *major) { *major = 23; }",
        "int LLVMGetInstructionOpcode(void) { return 8; }",
    ] {
        sandbox.write("lie.c", lie);
        sandbox.line("gcc -shared -fPIC lie.c -o lie.so").ok();
        let script = "rm -rf cache; mkdir -m 700 cache; cp \"$0\"/llvm-probe-*.so cache";
        sandbox.passdelta("--stats-constants -- clang-22 -c a.c -o other.o").ok();
        sandbox.line("sh -ec").arg(script).arg(crate::common::probe_cache()).ok();
        let words = format!("{ROWS} -- clang-22 -O2 -c a.c");
        for (mut command, route) in [
            (sandbox.passdelta(&words), "using the probe built from headers"),
            (sandbox.bare_passdelta(&words), "reading the IR dumps"),
        ] {
            command.env("LD_PRELOAD", sandbox.path("lie.so"));
            let run = command.env("PASSDELTA_CACHE_DIR", sandbox.path("cache")).ok();
            assert_eq!(run.assert_says(route).stderr.lines().count(), 1, "{}", run.stderr);
            assert!(sandbox.bytes("a.o") == plain && unrolls(&sandbox), "{lie}");
        }
    }
}

#[test]
fn a_copy_under_another_name_is_observed_once_it_is_named() {
    let sandbox = with_source();
    for (tool, words) in [("clang", "-O2 -c a.c"), ("opt", "-O2 a.ll -o a.bc")] {
        sandbox.line(&format!("cp /usr/lib/llvm-22/bin/{tool} mine")).ok();
        sandbox.passdelta(&format!("-- ./mine {words}")).exits(1).assert_says("--compiler");
        let flags = format!("--compiler ./mine --verify {ROWS} -- env ./mine {words}");
        sandbox.bare_passdelta(&flags).ok().assert_says("verified");
        assert!(unrolls(&sandbox), "{tool}");
    }
}

#[test]
fn a_home_built_tool_needs_no_callbacks_of_its_own() {
    let sandbox = with_source();
    let flags = "-std=c++17 -fno-rtti -DNDEBUG -isystem /usr/lib/llvm-22/include -L/usr/lib/llvm-22/lib -lLLVM";
    sandbox.line(&format!("g++ {} {flags} -o tool", fixture("faulty/tool.cpp").display())).ok();
    let run =
        sandbox.bare_passdelta(&format!("--compiler ./tool --verify {ROWS} -- ./tool a.ll")).ok();
    assert_eq!(run.assert_says("verified").stdout, sandbox.line("env ./tool a.ll").ok().stdout);
    assert!(unrolls(&sandbox));
}

#[test]
fn llc_is_read_from_its_dumps() {
    let sandbox = Sandbox::with_fixture("counters");
    sandbox.line("clang-22 -O2 -S -emit-llvm calls.c").ok();
    sandbox.line("llc-22 calls.ll").ok();
    let plain = sandbox.bytes("calls.s");
    let run = sandbox.passdelta(&format!("{ROWS} -- llc-22 calls.ll")).ok();
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    assert!(sandbox.bytes("calls.s") == plain);
    assert!(sandbox.rows("s.csv").iter().any(|row| row.transform == "codegenprepare"));
}

#[test]
fn a_tool_that_cannot_be_observed_is_named_with_what_works() {
    let sandbox = Sandbox::new();
    for (command, advice) in
        [("zig cc a.c", "build with clang"), ("mlir-opt a.mlir", "mlir-translate")]
    {
        sandbox.line(&format!("cp /bin/true {}", command.split(' ').next().unwrap())).ok();
        let run = sandbox.passdelta(&format!("-- ./{command}")).exits(1);
        run.assert_says(command.split(" a.").next().unwrap()).assert_says(advice);
    }
}

#[test]
fn headers_are_found_in_fedoras_layout() {
    let sandbox = Sandbox::new();
    sandbox.write("include/llvm/Passes/PassBuilder.h", "");
    sandbox.write("include/llvm/Config/llvm-config.h", "#include \"llvm-config-64.h\"\n");
    let doctor = || {
        sandbox
            .passdelta("doctor")
            .env("PASSDELTA_LLVM_INCLUDE", sandbox.path("include"))
            .ok()
            .stdout
    };
    assert!(doctor().contains("dnf install 'llvm-devel(major) = 22'"));
    sandbox.write("include/llvm/Config/llvm-config-64.h", "#define LLVM_VERSION_MAJOR 22\n");
    assert!(!doctor().contains("llvm-22-dev"));
}

#[test]
fn a_cross_gcc_is_told_its_own_package() {
    let sandbox = with_source();
    let package = "gcc-12-plugin-dev-aarch64-linux-gnu";
    sandbox.passdelta("-- aarch64-linux-gnu-gcc-12 -c a.c").exits(1).assert_says(package);
    assert!(sandbox.passdelta("doctor").ok().stdout.contains(package));
}
