//! A cargo workspace with a build script and a proc macro, cold and warm.

use std::collections::BTreeSet;
use std::fs;

use crate::common::byte_oracle::{assert_matches_llvm, size_rows, sum};
use crate::common::{CommandExt, Sandbox, names_in, stable};

const ALL: &str = "--route probe --stats-dump-all --stats-output-file s.csv --record kept --";

/// Fails the build if it finds itself under a nightly compiler.
const BUILD_SCRIPT: &str = r##"
fn main() {
    assert!(std::env::var_os("RUSTC_BOOTSTRAP").is_none());
    let out = std::env::var("OUT_DIR").unwrap();
    let accepts = |code: &str| {
        let path = format!("{out}/attempt.rs");
        std::fs::write(&path, code).unwrap();
        let mut rustc = std::process::Command::new(std::env::var("RUSTC").unwrap());
        rustc.args(["--crate-type=lib", "-O", "--out-dir", &out, &path]).status().unwrap().success()
    };
    assert!(accepts("pub fn f(v: &[u8]) -> Vec<u8> { v.to_vec() }"));
    assert!(!accepts("#![feature(never_type)]"));
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=GREETING={}", for_build::greeting());
}"##;

fn workspace() -> Sandbox {
    let sandbox = Sandbox::new();
    let package = |name: &str, more: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{more}")
    };
    let uses = |name: &str| format!("{name} = {{ path = \"{name}\" }}\n");
    let (app, build) = (uses("sums") + &uses("derives"), uses("for_build"));
    let more = format!("[workspace]\n[dependencies]\n{app}[build-dependencies]\n{build}");
    sandbox.write("Cargo.toml", package("app", &more));
    sandbox.write("build.rs", BUILD_SCRIPT);
    sandbox.write(
        "src/main.rs",
        "derives::nothing!();\n#[inline(never)] fn report(v: &[u32]) -> String { format!(\"{} {}\", env!(\"GREETING\"), sums::total(v)) }\n\
         fn main() { println!(\"{}\", report(&[std::env::args().count() as u32, 2])); }",
    );
    sandbox.write("sums/Cargo.toml", package("sums", ""));
    sandbox.write(
        "sums/src/lib.rs",
        "#[inline(never)] pub fn total(v: &[u32]) -> u32 { v.iter().sum() }",
    );
    sandbox.write("for_build/Cargo.toml", package("for_build", ""));
    sandbox.write("for_build/src/lib.rs", "pub fn greeting() -> String { \"sum\".into() }");
    sandbox.write("derives/Cargo.toml", package("derives", "[lib]\nproc-macro = true"));
    sandbox.write(
        "derives/src/lib.rs",
        "use proc_macro::TokenStream;\n#[proc_macro] pub fn nothing(input: TokenStream) -> TokenStream {\n\
         assert!(std::env::var_os(\"RUSTC_BOOTSTRAP\").is_none()); input }",
    );
    sandbox
}

fn crates(sandbox: &Sandbox) -> Vec<String> {
    let rows = sandbox.rows("s.csv");
    let names = rows.iter().map(|row| row.module.split('.').next().unwrap().to_owned());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn cold_and_warm_builds_give_the_same_rows_and_artifacts() {
    let sandbox = workspace();
    let artifacts = || {
        let deps = sandbox.path("target/release/deps");
        let mut names = names_in(&deps);
        names.retain(|name| name.starts_with("libsums") || name.starts_with("app-"));
        names.into_iter().map(|name| (sandbox.bytes(deps.join(&name)), name)).collect::<Vec<_>>()
    };
    sandbox.line("cargo build --release").ok();
    let plain = artifacts();
    let program = sandbox.path("target/release/app");
    let built = fs::metadata(&program).unwrap().modified().unwrap();

    sandbox.passdelta(&format!("{ALL} cargo build --release")).ok().assert_says("is warm");
    assert_eq!(crates(&sandbox), ["app", "sums"]);
    assert_eq!(fs::metadata(&program).unwrap().modified().unwrap(), built);
    let warm = stable(sandbox.rows("s.csv"));
    // The compile that `explain` repeats ran in a folder that is gone.
    assert!(sandbox.passdelta("explain kept app::report").ok().stdout.contains("+++ after"));

    sandbox.line("cargo clean").ok();
    let cold = sandbox.passdelta(&format!("{ALL} cargo build --release")).ok();
    assert!(!cold.stderr.contains("is warm") && artifacts() == plain);
    assert_eq!(stable(sandbox.rows("s.csv")), warm);
    assert!(!sandbox.line("cargo build --release").ok().stderr.contains("Compiling"));

    sandbox.write(".cargo/config.toml", "[alias]\ngo = \"run --release\"\n");
    assert_eq!(sandbox.passdelta(&format!("{ALL} cargo go extra")).ok().stdout, "sum 4\n");
    assert_eq!(crates(&sandbox), ["app", "sums"]);
}

#[test]
fn the_users_flags_wrapper_and_lto_are_respected() {
    let sandbox = workspace();
    sandbox.write_script("wrapper", "#!/bin/sh\necho \"$@\" >>\"$0.log\"\nexec sccache \"$@\"\n");
    let mut command = sandbox.passdelta(&format!("{ALL} cargo build --release"));
    command.env("RUSTC_WRAPPER", sandbox.path("wrapper")).env("RUSTFLAGS", "-Coverflow-checks=on");
    command.env("CARGO_PROFILE_RELEASE_LTO", "fat").ok();
    assert!(sandbox.read("wrapper.log").contains("-Coverflow-checks=on"));
    assert_eq!(crates(&sandbox), ["app", "sums"]);
    assert!(sandbox.rows("s.csv").iter().any(|row| row.module.ends_with("(full LTO)")));
}

#[test]
fn a_warm_incremental_cache_hides_nothing() {
    let sandbox = workspace();
    let rustc = "rustc --crate-type=lib -O -Cincremental=cache sums/src/lib.rs";
    sandbox.line(rustc).ok();
    sandbox.passdelta(&format!("{ALL} {rustc}")).ok();
    assert!(sandbox.rows("s.csv").iter().any(|row| row.name == "lib::total"));
}

#[test]
fn only_the_program_has_bytes_in_a_cold_or_warm_build() {
    let sandbox = workspace();
    for _ in ["cold", "warm"] {
        sandbox.passdelta("--record kept -- cargo build --release").ok();
        assert_matches_llvm(&sandbox, "kept", "target/release/app");
        let rows = size_rows(&sandbox, "kept", "crate");
        assert!(rows.iter().all(|row| row.artifact == "app"), "{rows:#?}");
        assert!(rows.iter().any(|row| row.name == "sums" && row.compiled == "1"), "{rows:#?}");
    }
    sandbox.passdelta("--record kept -- cargo build --release -p sums").ok();
    assert_matches_llvm(&sandbox, "kept", "target/release/libsums.rlib");
}

#[test]
fn two_versions_of_a_crate_are_told_apart() {
    let sandbox = Sandbox::new();
    let package = |name: &str, version: u32| {
        format!("[package]\nname = \"{name}\"\nversion = \"{version}.0.0\"\nedition = \"2021\"\n")
    };
    let mut manifest = package("app", 1) + "[dependencies]\n";
    for version in [1, 2] {
        manifest += &format!("v{version} = {{ package = \"table\", path = \"../v{version}\" }}\n");
        sandbox.write(format!("v{version}/Cargo.toml"), package("table", version));
        let table = format!("&[{version}; {version}000]");
        let function = "#[inline(never)] pub fn all() -> &'static [u8]";
        sandbox.write(format!("v{version}/src/lib.rs"), format!("{function} {{ {table} }}"));
    }
    sandbox.write("app/Cargo.toml", manifest);
    sandbox.write("app/src/main.rs", "fn main() { println!(\"{:?}\", [v1::all(), v2::all()]) }");
    sandbox.passdelta("--record kept -- cargo build --release --manifest-path app/Cargo.toml").ok();
    let rows = size_rows(&sandbox, "kept", "crate");
    let thousands = |name| sum(&rows, |row| row.name == name && row.kind == "rodata") / 1000;
    assert_eq!([thousands("table 1.0.0"), thousands("table 2.0.0")], [1, 2], "{rows:#?}");
}

#[test]
fn a_warm_build_is_the_cold_one_whatever_chooses_its_units() {
    let sandbox = Sandbox::new();
    let manifest = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\ndefault-run = \"app\"\n[features]\na = []\nb = []\n";
    sandbox.write("app/Cargo.toml", manifest);
    sandbox
        .write("app/.cargo/config.toml", "[alias]\nboth = [\"build\", \"--features\", \"a b\"]\n");
    sandbox.write("app/src/lib.rs", "/// ```\n/// app::log();\n/// ```\npub fn log() { std::process::Command::new(\"sh\").args([\"-c\", \"echo >>runs; clang-22 -O2 -c a.c\"]).status().unwrap(); }");
    sandbox.write("app/a.c", "int f(int x) { return x + 1; }");
    sandbox.write("app/src/main.rs", "fn main() { app::log() }");
    sandbox.write("app/src/bin/other.rs", "fn main() {}");
    for (command, runs) in [
        ("cd app; cargo run -q", 2),
        ("cd app; cargo test -q --doc", 2),
        ("cd app; cargo -q both", 0),
        ("cd app; cargo build -q --config 'build.build-dir=\"apart\"'", 0),
        ("cargo +passdelta-nightly -Zunstable-options -C app build -q --target-dir=apart", 0),
        ("cargo +passdelta-nightly build -q -m app/Cargo.toml", 0),
    ] {
        sandbox.line("rm -rf app/target app/apart").ok();
        sandbox.write("app/runs", "");
        let [cold, warm] = ["cold", "warm"].map(|name| {
            let run = sandbox.passdelta(&format!("--record {name} -- sh -c")).arg(command).ok();
            assert!(
                !run.stderr.contains("warning")
                    && run.stderr.contains("is warm") == (name == "warm"),
                "{command}: {}",
                run.stderr
            );
            let summary = crate::small_build::summary(&sandbox, name);
            [
                &summary["units"][0]["modules"],
                &summary["units"][0]["end"],
                &summary["bytes"]["bytes"],
            ]
            .map(Clone::clone)
        });
        assert_eq!(cold, warm, "{command}");
        assert_eq!(sandbox.read("app/runs").len(), runs, "{command}");
    }
}
