//! One way to name a function, one row for a generic, and the traps of a CSV.

use std::collections::BTreeSet;

use crate::common::{CommandExt, Sandbox};
use crate::small_build::{project, record};

#[test]
fn a_name_that_show_takes_works_in_a_filter_and_in_try() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cpp", "int use(int);\nnamespace store { template <class T> struct Box { static int grow(int x) { return use(x) + use(x + 1); } };\nint grow_all(int x) { return Box<char>::grow(x) * Box<char>::grow(x + 2); } }\n");
    for file in ["b", "c"] {
        sandbox.write(format!("{file}.c"), format!("int use(int);\nstatic int twin(int x) {{ return use(x) * use(1); }}\nint {file}(int x) {{ return twin(x) + twin(2); }}\n"));
    }
    record(&sandbox, "", "clang++-22 -O2 -c a.cpp; clang-22 -O2 -c b.c; clang-22 -O2 -c c.c");
    let selected = |name: &str| {
        let rows =
            sandbox.passdelta("--stats-dump-all kept --stats-only-function").arg(name).ok().rows();
        rows.into_iter()
            .filter(|row| row.kind == "function")
            .map(|row| row.name)
            .collect::<BTreeSet<_>>()
    };
    for name in ["grow", "Box::grow", "store::Box<char>::grow", "store::Box<…>::grow", "r>::gro"]
    {
        assert!(
            sandbox
                .passdelta("show kept")
                .arg(name)
                .ok()
                .stdout
                .starts_with("store::Box<char>::grow(int)")
        );
        assert_eq!(selected(name), ["store::Box<char>::grow(int)".to_owned()].into(), "{name}");
    }
    assert_eq!(selected("twin in b.c"), ["twin".to_owned()].into());
    sandbox
        .passdelta("--stats-dump-all kept --stats-only-function gro")
        .ok()
        .assert_says("fits 2 functions");
    for (name, file) in [("Box::grow", "a.cpp"), ("twin in c.c", "c.c")] {
        let text = sandbox.passdelta("try kept --noinline").arg(name).ok().stdout;
        assert!(text.contains(&format!("{file}:2")) && !text.contains("b.c:2"), "{text}");
    }
}

#[test]
fn a_generic_is_one_row_in_both_manglings_and_lookalikes_get_a_hint() {
    let sandbox = Sandbox::new();
    let source = "fn main() { let mut v: Vec<String> = std::env::args().collect(); v.sort(); v.sort_by_key(|s| s.len()); println!(\"{v:?}\"); }";
    sandbox.write("app.rs", source);
    record(&sandbox, "", "rustc -O -Ccodegen-units=1 app.rs");
    let listing = sandbox.line("llvm-nm-22 --demangle --print-size --radix=d app").ok().stdout;
    let generics = sandbox.passdelta("size kept --by generic --csv").ok().stdout;
    let name = "sort::stable::quicksort::quicksort";
    let sizes = listing
        .lines()
        .filter(|line| line.contains(name))
        .map(|line| line.split(' ').nth(1).unwrap().parse::<u64>().unwrap());
    let rows: Vec<_> = generics.lines().filter(|line| line.contains(name)).collect();
    assert!(rows.len() == 1 && rows[0].contains(&format!(",{},", sizes.sum::<u64>())), "{rows:?}");
    assert_eq!(
        generics.lines().filter(|line| line.contains("\"core::ptr::drop_in_place")).count(),
        1
    );
    assert!(
        sandbox
            .passdelta("size kept --only quicksort")
            .ok()
            .stdout
            .contains("symbol-mangling-version=v0")
    );
    sandbox.passdelta("show kept quicksort").exits(1).assert_says("symbol-mangling-version=v0");
}

#[test]
fn a_csv_says_when_a_sum_would_mislead_and_one_unit_can_be_chosen() {
    let sandbox = project();
    record(&sandbox, "", "gcc-12 -O2 -c a.c");
    let all = sandbox.passdelta("--stats-dump-all kept").ok();
    all.assert_says("GIMPLE statements and RTL insns")
        .assert_says("--stats-only-unit gimple or rtl");
    let parts = ["gimple", "rtl"].map(|unit| {
        sandbox.passdelta(&format!("--stats-dump-all --stats-only-unit {unit} kept")).ok()
    });
    assert!(parts.iter().all(|part| !part.stderr.contains("must not") && !part.rows().is_empty()));
    assert!(parts[1].rows().iter().all(|row| row.module.ends_with("(RTL)")));
    assert_eq!([parts[0].rows(), parts[1].rows()].concat(), all.rows());
    sandbox
        .passdelta("--stats-dump-all --stats-only-unit llvm kept")
        .ok()
        .assert_says("try gimple or rtl");
    sandbox.passdelta("--stats-dump-all --stats-only-unit other kept").exits(2);

    record(&sandbox, "", "clang-22 -O2 -fPIC -flto -fuse-ld=lld -shared a.c m.c");
    sandbox.passdelta("--stats-dump-all kept").ok().assert_says("the baseline is there twice");
    assert!(!sandbox.passdelta("--stats-functions kept").ok().stderr.contains("twice"));
}
