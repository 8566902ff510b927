//! Answers that need a real compiler to be tried.

use crate::common::{CommandExt, Sandbox};

#[test]
fn cpp20_names_are_those_of_llvm_nm() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.cpp",
        "template <class T> concept Narrow = sizeof(T) < 9;\ntemplate <Narrow T> T half(T x) { return x / 2; }\n\
         template <class T> requires Narrow<T> T third(T x) { return x / 3; }\n\
         inline auto same = []<class T>(T y) { return y; };\n\
         long all(long x) { return half(x) + third(x) + same(x); }\n",
    );
    sandbox.passdelta("--record r -- clang++-22 -std=c++20 -c a.cpp").ok();
    let (rows, known) = (
        sandbox.passdelta("--stats-dump-all r").ok().rows(),
        sandbox.line("llvm-nm-22 -C a.o").ok().stdout,
    );
    let names: std::collections::BTreeSet<_> =
        rows.iter().filter(|row| !row.symbol.is_empty()).map(|row| &row.name).collect();
    assert!(
        names.len() == 4
            && names.iter().all(|name| known.contains(name.rsplit_once('(').unwrap().0)),
        "{names:?} {known}"
    );
    sandbox.passdelta("show r third<long>").ok();
}

#[test]
fn linking_is_explained_and_the_summary_fits_a_screen() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app.rs", "fn main() { println!(\"{:?}\", std::env::args().collect::<Vec<_>>()) }");
    let text = sandbox.passdelta("-- rustc -O -Clto app.rs").ok().stderr;
    assert!(text.contains("(linking) is no pass: LTO took in the standard library"), "{text}");
    assert!(
        text.lines().count() <= 55 && text.lines().all(|line| line.chars().count() <= 120),
        "{text}"
    );
}
