//! The dump route on a machine with nothing but Rust.

use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, modules, stable};

const RECORD: &str = "--route dump --stats-dump-all --stats-output-file s.csv --";
const LIBRARY: &str = "
    pub mod sums { pub fn tripled(all: &[u32]) -> u32 { all.iter().map(|x| x * 3).sum() } }
    pub mod lists {
        pub fn grow(all: &mut Vec<u32>) -> u32 { let unused = 1; all.push(1); crate::sums::tripled(all) }
    }";

#[test]
fn many_codegen_units_keep_their_library_and_their_diagnostics() {
    let sandbox = Sandbox::new();
    sandbox.write("two.rs", LIBRARY);
    let rustc = "rustc -O -Ccodegen-units=4 --crate-type=lib --emit=link,metadata \
                 --error-format=json --json=artifacts two.rs";
    let plain = sandbox.line(rustc).ok();
    let library = sandbox.bytes("libtwo.rlib");
    plain.assert_says("unused variable").assert_says("\"artifact\"");

    let mut runs = Vec::new();
    for _ in 0..2 {
        std::fs::remove_file(sandbox.path("libtwo.rlib")).unwrap();
        let run = sandbox.passdelta(&format!("{RECORD} {rustc}")).ok();
        let (said, note) = run.stderr.split_once("passdelta: ").unwrap();
        assert_eq!((&*run.stdout, said), (&*plain.stdout, &*plain.stderr));
        assert!(note.contains("the baseline is there twice") && note.lines().count() == 1);
        assert!(sandbox.bytes("libtwo.rlib") == library);
        runs.push(stable(sandbox.rows("s.csv")));
    }
    assert!(runs[0] == runs[1]);
    let rows = &runs[0];
    let (thin, first): (Vec<&str>, Vec<&str>) =
        modules(rows).into_iter().partition(|module| module.ends_with("(ThinLTO)"));
    assert!(first.len() > 1 && first.len() == thin.len(), "{first:?} {thin:?}");
    assert!(rows.iter().any(|row| row.transform == "InlinerPass" && row.change > 0));
    assert!(rows.iter().all(|row| row.transform != "(unattributed)"));
    assert_chains_and_sums(rows);
}

#[test]
fn a_cargo_build_gives_the_same_program() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = 'two'\nversion = '1.0.0'\nedition = '2021'\n");
    sandbox.write("src/lib.rs", LIBRARY);
    sandbox.write("src/main.rs", "fn main() { println!(\"{}\", two::lists::grow(&mut vec![2])) }");
    let cargo = "cargo build --release --offline -j4";
    sandbox.line(cargo).ok();
    let built =
        || ["two", "libtwo.rlib"].map(|file| sandbox.bytes(format!("target/release/{file}")));
    let plain = built();
    std::fs::remove_dir_all(sandbox.path("target")).unwrap();

    let run = sandbox.passdelta(&format!("{RECORD} {cargo}")).ok();
    assert!(!run.assert_says("unused variable").stderr.contains("IR Dump"));
    assert!(built() == plain);
    let rows = sandbox.rows("s.csv");
    for name in ["two::main", "two::lists::grow"] {
        assert!(rows.iter().any(|row| row.name == name), "{name}");
    }
}

#[test]
fn a_failed_compile_keeps_its_status_and_its_errors() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.rs", "fn main() { missing() }");
    let plain = sandbox.line("rustc -O bad.rs").exits(1);
    let run = sandbox.passdelta(&format!("{RECORD} rustc -O bad.rs")).exits(1);
    assert!(run.stderr.starts_with(&plain.stderr), "{}", run.stderr);
}

#[test]
fn what_needs_the_probe_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("one.rs", "#[no_mangle] pub fn f(x: u32) -> u32 { x + x }");
    let flags = format!("--stats-lost-variables {RECORD} rustc -O --crate-type=lib one.rs");
    sandbox.passdelta(&flags).run().assert_says("dumps cannot give --stats-lost-variables");
}
