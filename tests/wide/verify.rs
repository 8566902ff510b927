//! `--verify` on real code, at every level and on every supported LLVM, with unchanged objects.

use crate::common::{
    CommandExt, Sandbox, assert_chains_and_sums, fixture, modules, names_in, stable,
};

const LEVELS: [&str; 7] = ["-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -g", "-O2 -fsanitize=address"];

fn verify(sandbox: &Sandbox, compile: &str) {
    let compile = format!("{compile} -o out");
    sandbox.line(&compile).ok();
    let plain = sandbox.bytes("out");
    std::fs::remove_file(sandbox.path("out")).unwrap();
    let flags = "--route probe --verify --stats-dump-all --stats-output-file s.csv";
    sandbox.passdelta(&format!("{flags} -- {compile}")).ok().assert_says("verified");
    assert!(sandbox.bytes("out") == plain, "{compile}");
    assert_chains_and_sums(&sandbox.rows("s.csv"));
}

#[test]
fn lua() {
    let sandbox = Sandbox::with_real_source("lua");
    for level in LEVELS {
        for file in ["lvm.c", "lparser.c", "lgc.c", "lstrlib.c"] {
            verify(&sandbox, &format!("clang-22 {level} -c {file}"));
        }
    }
}

#[test]
fn zstd() {
    let sandbox = Sandbox::with_real_source("zstd");
    for level in LEVELS {
        for file in ["compress/huf_compress.c", "decompress/zstd_decompress.c"] {
            verify(&sandbox, &format!("clang-22 {level} -c {file}"));
        }
    }
}

#[test]
fn cpp_with_the_stl_and_coroutines() {
    let sandbox = Sandbox::with_fixture("cpp");
    for level in LEVELS {
        verify(&sandbox, &format!("clang++-22 -std=c++20 {level} -c inventory.cpp"));
    }
}

#[test]
fn a_rust_crate() {
    let sandbox = Sandbox::with_real_source("regex-syntax");
    let rustc = "rustc --edition=2021 --crate-type=rlib --crate-name=regex_syntax --cap-lints=allow src/lib.rs";
    for level in ["0", "1", "2 -g", "3", "s"] {
        verify(&sandbox, &format!("{rustc} -Copt-level={level}"));
    }
}

#[test]
fn older_llvms() {
    let sandbox = Sandbox::with_real_source("lua");
    for folder in ["cpp", "cases/arg_promotion", "cases/sroa_aggregate"] {
        sandbox.copy_in(&fixture(folder));
    }
    for major in [14, 16, 19] {
        for file in [
            "-O2 -g lparser.c",
            "-O3 lstrlib.c",
            "-O0 ltable.c",
            "-O3 input.c",
            "-O2 -flto=thin lgc.c",
        ] {
            verify(&sandbox, &format!("clang-{major} -c {file}"));
        }
        verify(&sandbox, &format!("clang++-{major} -std=c++20 -w -O2 -c inventory.cpp"));
        sandbox
            .line(&format!("clang-{major} -O1 -Xclang -disable-llvm-passes -emit-llvm -c ltable.c"))
            .ok();
        verify(&sandbox, &format!("opt-{major} -O2 ltable.bc"));
        if major > 14 {
            verify(
                &sandbox,
                &format!(
                    "clang-{major} -O2 -fPIC -shared -flto=thin -fuse-ld=lld lstrlib.c ltablib.c"
                ),
            );
            assert!(modules(&sandbox.rows("s.csv")).contains(&"ltablib.c (ThinLTO)"));
        }
    }
}

#[test]
fn compilers_of_several_versions_share_a_build_even_without_headers() {
    let sandbox = Sandbox::with_real_source("lua");
    let script = "clang-14 -O2 -c lzio.c && clang-19 -O2 -c lmem.c && clang-22 -O2 -c lfunc.c";
    sandbox.line("sh -c").arg(script).ok();
    let objects = || ["lzio.o", "lmem.o", "lfunc.o"].map(|name| sandbox.bytes(name));
    let plain = objects();
    for include in [None, Some(("PASSDELTA_LLVM_INCLUDE", "/usr/lib/llvm-22/include"))] {
        let mut command = sandbox.passdelta("--stats-dump-all --stats-output-file s.csv -- sh -c");
        let run = command.arg(script).envs(include).ok();
        assert_eq!(run.stderr, "");
        assert_eq!(modules(&sandbox.rows("s.csv")), ["lfunc.c", "lmem.c", "lzio.c"]);
        assert!(objects() == plain);
    }
}

#[test]
fn clean_builds_of_lua_give_the_same_csv_at_j1_and_j4() {
    let rows = |jobs| {
        let sandbox = Sandbox::with_real_source("lua");
        let sources = names_in(sandbox.root()).into_iter().filter(|name| name.ends_with(".c"));
        let objects: Vec<_> = sources.map(|name| name.replace(".c", ".o")).collect();
        sandbox.write(
            "Makefile",
            format!("CC = clang-22\nCFLAGS = -O2\nall: {}\n", objects.join(" ")),
        );
        sandbox
            .passdelta(&format!("--stats-dump-all --stats-output-file s.csv -- make -j{jobs}"))
            .ok();
        stable(sandbox.rows("s.csv"))
    };
    let serial = rows(1);
    assert!(modules(&serial).len() > 25);
    assert!(serial == rows(4));
}
