//! The probe without headers, on every LLVM that Debian or conda-forge packages.

use std::path::PathBuf;

use crate::common::{CommandExt, Sandbox, fixture, installed_tool, modules, stable};

const ROWS: &str = "--stats-dump-all --stats-only-instructions all --stats-output-file s.csv";

fn llvm_folder(major: u32) -> PathBuf {
    match major {
        14 | 15 | 16 | 19 | 22 => format!("/usr/lib/llvm-{major}").into(),
        _ => installed_tool(&format!("llvm-{major}")),
    }
}

fn clang(major: u32) -> String {
    let names = ["clang".to_owned(), format!("clang-{major}")];
    let mut paths = names.iter().map(|name| llvm_folder(major).join("bin").join(name));
    paths.find(|path| path.exists()).unwrap().display().to_string()
}

#[test]
fn layouts_and_opcodes_are_those_of_the_real_headers() {
    let table = include_str!("../../src/compilers/llvm/probe/c_api.h");
    let entry = regex::Regex::new(r#"\{"(\w+)", \{(\d+)"#).unwrap();
    let ours: Vec<_> =
        entry.captures_iter(table).map(|at| format!("{} {}", &at[1], &at[2])).collect();
    for major in 14..=22 {
        let (sandbox, folder) = (Sandbox::new(), llvm_folder(major).display().to_string());
        let flags = format!(
            "-std=c++17 -w -fno-rtti -fno-access-control -DNDEBUG -I{}/src -isystem {folder}/include \
             -L{folder}/lib -lLLVM-{major} -Wl,-rpath,{folder}/lib,--allow-shlib-undefined",
            env!("CARGO_MANIFEST_DIR")
        );
        sandbox.line(&format!("g++ {} {flags}", fixture("layouts.cpp").display())).ok();
        let printed = sandbox.line("env ./a.out").ok().stdout;
        // In the same order. Two are only for passes' own use, and have no name.
        let mut rest = ours.iter();
        for line in printed.lines().filter(|line| !line.starts_with('<')) {
            assert!(rest.any(|entry| entry == line), "LLVM {major}: {line}");
        }
    }
}

#[test]
fn every_clang_verifies_with_nothing_installed() {
    let sandbox = Sandbox::with_real_source("lua");
    for major in 14..=23 {
        let compile = format!(
            "{} -O3 -g -w -c lstrlib.c -isystem /usr/lib/llvm-14/lib/clang/14/include",
            clang(major)
        );
        sandbox.line(&compile).ok();
        let plain = sandbox.bytes("lstrlib.o");
        let run = sandbox.bare_passdelta(&format!("--verify {ROWS} -- {compile}")).ok();
        assert_eq!(run.assert_says("verified").stderr.lines().count(), 1, "{}", run.stderr);
        assert!(sandbox.bytes("lstrlib.o") == plain, "{major}");
        let rows = sandbox.rows("s.csv");
        assert!(
            rows.iter().any(|row| row.counter == "inst_br" && row.stage == "Module optimization")
        );
    }
}

#[test]
fn both_probes_give_the_same_rows() {
    let sandbox = Sandbox::with_real_source("lua");
    sandbox.copy_in(&fixture("cpp"));
    let lto = "-O2 -fPIC -shared -fuse-ld=lld lstrlib.c ltablib.c";
    for compile in [
        "clang-22 -O2 -c lparser.c lgc.c".to_owned(),
        "clang-14 -O2 -g -c lparser.c".to_owned(),
        "clang++-22 -std=c++20 -O2 -c inventory.cpp".to_owned(),
        format!("clang-22 -flto {lto}"),
        format!("clang-19 -flto=thin {lto}"),
    ] {
        sandbox.bare_passdelta(&format!("{ROWS} -- {compile}")).ok();
        let rows = stable(sandbox.rows("s.csv"));
        let run = sandbox.passdelta(&format!("--stats-constants {ROWS} -- {compile}")).ok();
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        assert!(rows == stable(sandbox.rows("s.csv")), "{compile}");
    }
}

#[test]
fn the_dump_route_knows_the_passes_of_llvm_23() {
    let sandbox = Sandbox::new();
    let source = "struct P { int a, b, c, d; };\nint memcmp(const void *, const void *, unsigned long);\n\
                  int same(struct P *x, struct P *y) { return memcmp(x, y, 16) == 0; }";
    sandbox.write("a.c", source);
    let changes = |route: &str| {
        sandbox.passdelta(&format!("--route {route} {ROWS} -- {} -O2 -c a.c", clang(23))).ok();
        let rows = sandbox.rows("s.csv").into_iter().filter(|row| row.is("function", "inst"));
        rows.map(|row| (row.transform, row.new)).collect::<Vec<_>>()
    };
    let expected = changes("probe");
    assert!(expected.iter().any(|(pass, _)| pass == "ExpandMemCmpPass"), "{expected:?}");
    assert_eq!(changes("dump"), expected);
}

#[test]
fn flang_and_gcc_16() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    sandbox.write(
        "sum.f90",
        "subroutine total(a, s)\n  real :: a(8), s\n  s = sum(a)\nend subroutine\n",
    );
    sandbox.write(
        "a.c",
        "int f(int *p) { int s = 0; for (int i = 0; i < 4; i++) s += p[i]; return s; }",
    );
    let gcc = installed_tool("gcc-16").join("bin/x86_64-conda-linux-gnu-gcc");
    for (compile, pass) in [
        ("flang-22 -O2 -c sum.f90".to_owned(), "LoopFullUnrollPass"),
        (format!("{} -O3 -c a.c", gcc.display()), "cunroll"),
    ] {
        sandbox.passdelta(&format!("--verify {ROWS} -- {compile}")).ok().assert_says("verified");
        let rows = sandbox.rows("s.csv");
        assert!(rows.iter().any(|row| row.transform.starts_with(pass)), "{:?}", modules(&rows));
    }
}
