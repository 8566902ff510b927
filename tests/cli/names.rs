//! A name that a view prints can be typed back.

use crate::common::trace_builder::{IR, Trace, recorded};
use crate::common::{CommandExt, Sandbox};

fn rust_program(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.rs",
        "fn main() {\n  let (mut words, mut sizes) = (vec![], vec![]);\n  for word in std::env::args() { sizes.reserve(word.len()); sizes.push(1_u8); words.reserve(9); words.push(word); }\n  \
         words.sort();\n  println!(\"{words:?} {sizes:?} {:?}\", words.iter().collect::<std::collections::BTreeSet<_>>());\n}",
    );
    sandbox.passdelta(&format!("--record r -- rustc {flags} app.rs")).ok();
    sandbox
}

#[test]
fn every_function_in_the_summary_is_found_as_it_is_printed() {
    let sandbox = rust_program("-O -Csymbol-mangling-version=v0");
    let text = sandbox.passdelta("summary r --top 12").ok().stdout;
    let table = text.split("\n\n").find(|table| table.starts_with("Function that grew")).unwrap();
    let names: Vec<_> = table
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with(' '))
        .map(|line| line.split("  ").next().unwrap())
        .collect();
    assert!(names.iter().filter(|name| name.contains('…')).count() > 2, "{table}");
    for name in names {
        let run = sandbox.passdelta("show r").arg(name).run();
        assert!(
            run.status == 0 || run.stderr.contains("give one of these"),
            "{name}: {}",
            run.stderr
        );
    }
}

#[test]
fn generic_arguments_may_be_left_out_and_instances_are_listed_with_their_sizes() {
    let sandbox = rust_program("-Cincremental=cache");
    for name in ["Vec::reserve", "alloc::vec::Vec::reserve"] {
        let run = sandbox.passdelta(&format!("show r {name}")).exits(1);
        run.assert_says("alloc::vec::Vec<T,A>::reserve").assert_says("instructions, in app");
    }
    let run = sandbox.passdelta("--stats-only-function Vec::reserve r").ok();
    run.assert_says("fits 2 functions").assert_says("All of them are selected");
    let rows =
        sandbox.passdelta("--stats-only-function alloc::vec::Vec<T,A>::reserve r").ok().rows();
    assert_eq!(rows, run.rows());
    assert!(!rows.is_empty() && rows.iter().all(|row| row.module.starts_with("app.")), "{rows:?}");
}

#[test]
fn cpp_methods_are_found_without_arguments_and_operator_templates_are_grouped() {
    let symbols = [
        "_ZN6detail5lexerIicE11scan_numberEv",
        "_ZlsIiEvR1ST_",
        "_ZlsIcEvR1ST_",
        "_ZltIiEb1ST_",
        "_ZltIcEb1ST_",
    ];
    let sandbox = recorded([Trace::new("a.cpp", IR, &symbols.map(|symbol| (symbol, 9)))]);
    assert!(sandbox.passdelta("show r lexer::scan_number").ok().stdout.contains(symbols[0]));
    let generics = sandbox.passdelta("summary r --json").ok().json()["units"][0]["generics"].take();
    assert!(
        generics
            .as_array()
            .is_some_and(|all| all.len() == 2 && all.iter().all(|at| at["instances"] == 2)),
        "{generics}"
    );
}
