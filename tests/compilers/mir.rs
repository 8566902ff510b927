//! `--mir`, beside the LLVM rows of the same compile.

use std::collections::BTreeSet;

use crate::common::mir_oracle::of_mir;
use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums};

const RUSTC: &str = "rustc --edition=2021 -O --crate-type=lib";
const EVERYTHING: &str = "--mir --stats-dump-all --stats-output-file -";

#[test]
fn a_live_compile_has_the_rows_of_its_saved_dumps_beside_llvms() {
    let sandbox = Sandbox::with_fixture("mir");
    let rows = sandbox.passdelta(&format!("{EVERYTHING} -- {RUSTC} demo.rs")).ok().rows();
    assert_chains_and_sums(&rows);
    let name = "demo::pointer";
    let modules: BTreeSet<_> =
        rows.iter().filter(|row| row.name == name).map(|row| &row.module).collect();
    assert!(modules.len() > 1 && modules.contains(&"demo (MIR)".to_owned()), "{modules:?}");
    assert!(!sandbox.path("mir_dump").exists());

    sandbox.line(&format!("{RUSTC} demo.rs -Zdump-mir=all")).env("RUSTC_BOOTSTRAP", "1").ok();
    assert_eq!(of_mir(rows), sandbox.passdelta("mir_dump --stats-dump-all").ok().rows());
}

#[test]
fn the_object_file_is_that_of_a_plain_compile() {
    let sandbox = Sandbox::with_fixture("mir");
    for (flags, bootstrap) in [
        ("-g", ""),
        ("--crate-name demo -Csymbol-mangling-version=v0", ""),
        ("-Cinstrument-coverage", ""),
        ("--crate-name demo", "other"),
        ("--crate-name demo", "other,demo"),
        ("", "1"),
    ] {
        let compile = format!("{RUSTC} --emit=obj demo.rs {flags}");
        sandbox.line(&compile).env("RUSTC_BOOTSTRAP", bootstrap).ok();
        let plain = sandbox.bytes("demo.o");
        std::fs::remove_file(sandbox.path("demo.o")).unwrap();
        let mut observed =
            sandbox.passdelta(&format!("{EVERYTHING} --stats-lost-variables -- {compile}"));
        assert!(!of_mir(observed.env("RUSTC_BOOTSTRAP", bootstrap).ok().rows()).is_empty());
        assert!(sandbox.bytes("demo.o") == plain, "{flags} with RUSTC_BOOTSTRAP={bootstrap}");
    }
}

#[test]
fn what_a_stable_compiler_refuses_is_still_refused() {
    let sandbox = Sandbox::with_fixture("mir");
    sandbox.write("unstable.rs", "#![feature(never_type)] pub fn f() {}");
    for source in ["unstable.rs", "lost.rs -Zmir-opt-level=3"] {
        let mut compile = sandbox.passdelta(&format!("--mir -- {RUSTC} {source}"));
        compile.env("RUSTC_BOOTSTRAP", "-1").exits(1);
    }
}

#[test]
fn a_name_filter_is_passed_down_and_loses_no_row() {
    let sandbox = Sandbox::with_fixture("mir");
    let compile = format!("{RUSTC} --emit=metadata,mir demo.rs");
    sandbox.passdelta(&format!("--mir --record all -- {compile}")).ok();
    let essence = |rows: Vec<Row>| -> Vec<_> {
        let function_rows = of_mir(rows).into_iter().filter(|row| row.kind != "module");
        function_rows.map(|row| (row.name, row.transform, row.counter, row.new)).collect()
    };
    for (filter, bodies) in [
        ("--stats-only-function demo::shapes::Pair<T>::first", 1),
        ("--stats-only-functions Label", 4),
        // Also in the names of passes, such as `InstSimplify-before-inline`.
        ("--stats-only-functions in", 1),
        ("--stats-only-functions-regex ::double$|^demo::.*later", 3),
    ] {
        let rows = sandbox.passdelta(&format!("{EVERYTHING} {filter} -- {compile}")).ok().rows();
        let dumped =
            of_mir(rows.clone()).into_iter().find(|row| row.counter == "functions").unwrap().new;
        assert!(dumped >= bodies && dumped < bodies + 6, "{filter} dumped {dumped} bodies");
        let expected =
            essence(sandbox.passdelta(&format!("all --stats-dump-all {filter}")).ok().rows());
        assert!(!expected.is_empty());
        assert_eq!(essence(rows), expected, "{filter}");
    }
    sandbox
        .passdelta(&format!("--mir --stats-only-functions Label --record some -- {compile}"))
        .ok();
    let run = sandbox.passdelta("diff all some --fail-on-growth 0").exits(3);
    assert!(run.stdout.contains("the new recording counts only some functions"), "{run:?}");
    run.assert_says("dumped under a name filter");
}

#[test]
fn a_lost_variable_is_named_with_its_pass() {
    let sandbox = Sandbox::with_fixture("mir");
    sandbox
        .passdelta(&format!("--mir --stats-lost-variables --record rec -- {RUSTC} -g lost.rs"))
        .ok();
    let table = sandbox.passdelta("counters rec --table variables --csv").ok().stdout;
    let lost: Vec<_> = table.lines().filter(|line| line.contains("(MIR)")).collect();
    assert!(
        lost.len() == 1 && lost[0].contains(r#"1,"lost","lost.rs:2","SimplifyCfg-"#),
        "{table}"
    );

    // The pass that is blamed removes the last assignment to the variable's local.
    sandbox.line(&format!("{RUSTC} -g lost.rs -Zdump-mir=all")).env("RUSTC_BOOTSTRAP", "1").ok();
    let pass = lost[0].split(',').nth(4).unwrap().trim_matches('"');
    let is_assigned = |side| {
        let mir = sandbox
            .command("sh")
            .args(["-c", &format!("cat mir_dump/*.{pass}.{side}.mir")])
            .ok()
            .stdout;
        let local = mir.split_once("debug lost => ").unwrap().1.split(';').next().unwrap();
        mir.contains(&format!(" {local} = "))
    };
    assert_eq!(["before", "after"].map(is_assigned), [true, false]);
}

#[test]
fn bodies_whose_dumps_rustc_drops_are_named() {
    let sandbox = Sandbox::new();
    let [partly, module, wholly] =
        [("p", 200), ("m", 130), ("w", 130)].map(|(c, length)| c.repeat(length));
    sandbox.write("long.rs", format!("pub fn {partly}() {{ \"}}\"; }} pub mod {module};"));
    sandbox.write(
        format!("{module}.rs"),
        format!("pub fn {wholly}(_: [u8; 2]) {{}} pub fn short() {{}}"),
    );
    let run = sandbox.passdelta(&format!("{EVERYTHING} -- {RUSTC} long.rs")).ok();
    run.assert_says("may lack passes: `long.ppp").assert_says("are missing: `long.mmm");
    let names: BTreeSet<_> = of_mir(run.rows()).into_iter().map(|row| row.name).collect();
    assert_eq!(
        Vec::from_iter(names),
        [String::new(), format!("long::{module}::short"), format!("long::{partly}")]
    );
}

#[test]
fn only_the_crates_of_the_workspace_are_dumped() {
    let sandbox = Sandbox::new();
    let package = |folder: &str, name: &str, more: &str| {
        let manifest = format!("[package]\nname = '{name}'\nedition = '2021'\n{more}");
        sandbox.write(format!("{folder}/Cargo.toml"), manifest);
        sandbox.write(
            format!("{folder}/src/lib.rs"),
            "#[inline(never)] pub fn f(x: u8) -> u8 { x / 3 }",
        );
    };
    package("outside", "outside", "");
    package("app/member", "member", "");
    package(
        "app",
        "app",
        "[workspace]\n[dependencies]\nmember.path = 'member'\noutside.path = '../outside'",
    );
    sandbox.write(
        "app/build.rs",
        "fn main() { assert!(std::env::var(\"RUSTC_BOOTSTRAP\").is_err()) }",
    );
    let mut build = sandbox.passdelta(&format!("{EVERYTHING} -- cargo build --release --offline"));
    let rows = build.current_dir(sandbox.path("app")).env_remove("RUSTC_BOOTSTRAP").ok().rows();
    assert!(rows.iter().any(|row| row.name == "outside::f"));
    let modules: BTreeSet<_> = of_mir(rows).into_iter().map(|row| row.module).collect();
    assert_eq!(Vec::from_iter(modules), ["app (MIR)", "member (MIR)"]);
}

#[test]
fn a_compile_that_is_killed_in_a_pass_names_it() {
    let sandbox = Sandbox::new();
    // The constant is first evaluated once `get` is inlined. The kernel then ends the endless loop.
    sandbox.write(
        "hang.rs",
        "#![allow(long_running_const_eval)]
        struct Endless<T>(T);
        impl<T> Endless<T> { const VALUE: u32 = { while std::mem::size_of::<T>() > 0 {} 0 }; }
        #[inline] fn get<T>() -> u32 { Endless::<T>::VALUE }
        pub fn stuck(x: u32) -> u32 { get::<u8>() + x }",
    );
    let mut compile = sandbox.passdelta(&format!("{EVERYTHING} -- sh -c"));
    let run = compile.arg(format!("ulimit -t 2; exec {RUSTC} hang.rs")).run();
    assert!(run.status > 128, "{run:?}");
    run.assert_says("stopped inside a pass").assert_says("hang (MIR)").assert_says("hang::stuck");
    assert!(run.rows().iter().any(|row| row.transform == "Inline" && row.name == "hang::stuck"));
}
