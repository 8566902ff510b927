//! Changes on which instructions and bytes disagree.

use serde_json::Value;

use crate::common::byte_oracle::llvm_size;
use crate::common::{CommandExt, Sandbox};

fn diff(sandbox: &Sandbox, flags: &str, status: i32) -> Value {
    let run = sandbox.passdelta(&format!("diff old new --json {flags}")).exits(status);
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn splitting_a_file_passes_both_gates() {
    let sandbox = Sandbox::with_fixture("bytes/templates");
    sandbox.write(
        "both.cpp",
        sandbox.read("first.cpp") + &sandbox.read("second.cpp").replace("#include", "//"),
    );
    let compile = "clang++-22 -O2 -fPIC -shared";
    sandbox.passdelta(&format!("--record old -- {compile} both.cpp -o one.so")).ok();
    sandbox.passdelta(&format!("--record new -- {compile} first.cpp second.cpp -o two.so")).ok();
    let diff = diff(&sandbox, "--fail-on-growth 2 --fail-on-byte-growth 2%", 0);
    assert!(diff["units"][0]["percent"].as_f64().unwrap() > 50.0, "{diff:#}");
    assert_eq!(diff["bytes"]["old"], llvm_size(&sandbox, "one.so").0);
    assert_eq!(diff["bytes"]["new"], llvm_size(&sandbox, "two.so").0);
}

#[test]
fn a_table_fails_the_gate_at_its_exact_size() {
    let sandbox = Sandbox::new();
    sandbox.write("table.c", "const char table[SIZE] = {1};\nint at(int i) { return table[i]; }");
    sandbox.passdelta("--record old -- clang-22 -O2 -DSIZE=512 -c table.c").ok();
    sandbox.passdelta("--record new -- clang-22 -O2 -DSIZE=1024 -c table.c").ok();
    diff(&sandbox, "--fail-on-byte-growth 512", 0);
    let symbol = &diff(&sandbox, "--fail-on-byte-growth 511", 3)["bytes"]["symbols"][0];
    assert_eq!((&symbol["name"], &symbol["change"]), (&"table".into(), &512.into()));
    let text = sandbox.passdelta("diff old new --fail-on-growth 2").ok().stdout;
    assert!(text.contains("--fail-on-byte-growth judges those"), "{text}");
    for wrong in ["two", "-1", "2 %%", "1.5"] {
        sandbox.passdelta("diff old new --fail-on-byte-growth").arg(wrong).exits(2);
    }
}

#[test]
fn grown_code_is_blamed_on_its_pass() {
    let sandbox = Sandbox::new();
    sandbox
        .write("f.c", "void use(int);\nvoid f(int x) { for (int i = 0; i < 16; i++) use(x ^ i); }");
    sandbox.passdelta("--record old -- clang-22 -O2 -fno-unroll-loops -c f.c").ok();
    sandbox.passdelta("--record new -- clang-22 -O2 -c f.c").ok();
    let bytes = &diff(&sandbox, "--fail-on-byte-growth 2%", 3)["bytes"];
    for (list, name) in [("symbols", "f"), ("groups", "f.c")] {
        assert_eq!(bytes[list][0]["name"], name, "{bytes:#}");
        assert_eq!(bytes[list][0]["blame"], "LoopFullUnrollPass", "{bytes:#}");
    }
}

#[test]
fn objects_that_await_lto_cannot_pass() {
    let sandbox = Sandbox::with_fixture("bytes/program");
    for (side, compiler) in [("old", "clang-22"), ("new", "gcc-12")] {
        sandbox.passdelta(&format!("--record {side} -- {compiler} -O2 -flto -c main.c")).ok();
    }
    let failures = &diff(&sandbox, "--fail-on-byte-growth 50%", 3)["byte_gate"]["failures"];
    assert_eq!(failures.as_array().unwrap().len(), 2, "{failures:#}");
}

#[test]
fn debug_info_changes_no_count() {
    let sandbox = Sandbox::with_fixture("bytes");
    let riscv = "clang-22 --target=riscv32 -march=rv32imc";
    for compiler in [riscv, "clang-22 --target=thumbv7m-none-eabi", "clang-22", "gcc-12"] {
        for (side, flag) in [("old", ""), ("new", "-g")] {
            let compile = format!("{compiler} {flag} -O2 -ffreestanding -c firmware.c");
            sandbox.passdelta(&format!("--backend --record {side} -- {compile}")).ok();
        }
        let diff = diff(&sandbox, "--fail-on-growth 0 --fail-on-byte-growth 0", 0);
        let units = diff["units"].as_array().unwrap();
        assert_eq!(units.len(), 2, "{compiler}");
        assert!(units.iter().all(|unit| unit["old"] == unit["new"]), "{compiler}: {diff:#}");
    }
}
