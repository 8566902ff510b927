//! Whole C builds, unmodified: make, ninja, CMake, scripts, caches and link-time optimization.

use std::fs;

use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, modules, stable};
use crate::faulty;

const ALL: &str = "--route probe --stats-dump-all --stats-output-file s.csv --";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "void left(int), right(int);\nint main(int n, char **v) { left(n); right(n); }",
    );
    sandbox.write("set.c", "volatile int cell;\nvoid set(int a, int b) { cell = a + b; }");
    sandbox.write("left/util.c", faulty::victim("left"));
    sandbox.write("right/util.c", faulty::victim("right"));
    sandbox
}

const SOURCES: &str = "main.c set.c left/util.c right/util.c";

#[test]
fn make_with_an_absolute_compiler_gives_the_same_rows_and_program_at_any_j() {
    let sandbox = project();
    sandbox.write(
        "Makefile",
        "CC = /usr/bin/clang-22\n\
         program: main.o set.o left/util.o right/util.o\n\t$(CC) -Werror $^ -o $@\n\
         %/util.o: %/util.c\n\tcd $* && $(CC) -O2 -c util.c\n\
         %.o: %.c\n\t$(CC) -O2 -c $< -o $@\n",
    );
    sandbox.line("make").ok();
    let plain = sandbox.bytes("program");
    let rows = |jobs| {
        sandbox.passdelta(&format!("{ALL} make -B -j{jobs}")).ok();
        assert!(sandbox.bytes("program") == plain);
        stable(sandbox.rows("s.csv"))
    };
    let serial = rows(1);
    assert_eq!(modules(&serial), ["main.c", "set.c", "util.c [left]", "util.c [right]"]);
    assert_eq!(serial, rows(4));

    let run = sandbox.passdelta(&format!("{ALL} make")).exits(1);
    run.assert_says("no optimizer ran").assert_says("up to date");
}

#[test]
fn cmake_and_ninja_keep_no_mark_and_configure_tests_stay_out() {
    let sandbox = project();
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(demo C)\ninclude(CheckIncludeFile)\n\
         check_include_file(stdio.h HAVE_STDIO)\nadd_executable(program {SOURCES})\n"
    );
    sandbox.write("CMakeLists.txt", lists);
    let configure = "cmake -B b -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_BUILD_TYPE=Release";
    sandbox.passdelta(ALL).args(["sh", "-c", &format!("{configure} && cmake --build b")]).ok();
    let first = stable(sandbox.rows("s.csv"));
    let root = format!("{}/", sandbox.root().display());
    let names: Vec<_> = modules(&first).iter().map(|name| name.replace(&root, "")).collect();
    assert_eq!(names, ["left/util.c", "main.c", "right/util.c", "set.c"]);
    assert!(
        !(sandbox.read("b/CMakeCache.txt") + &sandbox.read("b/build.ninja")).contains("passdelta")
    );
    assert!(sandbox.line("ninja -C b").ok().stdout.contains("no work to do"));

    sandbox.line("ninja -C b clean").ok();
    sandbox.passdelta(&format!("{ALL} ninja -C b")).ok();
    assert_eq!(stable(sandbox.rows("s.csv")), first);
}

#[test]
fn a_script_may_mix_compilers_and_reach_them_in_any_way() {
    let sandbox = project();
    sandbox.write("lib.rs", "pub fn double(v: &[u8]) -> Vec<u8> { v.repeat(2) }");
    sandbox.write("conftest.c", "int main(void) { return 0; }");
    sandbox.write(
        "launch.c",
        "#include <unistd.h>\nint main(int n, char **v) { execv(v[1], v + 1); return 1; }",
    );
    sandbox.line("gcc -static launch.c -o launch").ok();
    sandbox.write(
        "build.sh",
        "set -e\n\
         clang-22 -c conftest.c; rm conftest.o\n\
         clang-22 -Werror -x c -c /dev/null -o /dev/null\n\
         ln -s /usr/bin/clang-22 mycc; ./mycc -O2 -c main.c\n\
         ./launch /usr/bin/clang-22 -O2 -c set.c\n\
         echo '-O2 -c left/util.c' >arguments; env clang-22 @arguments\n\
         rustc --crate-type=lib -O -Ccodegen-units=1 lib.rs\n",
    );
    sandbox.passdelta(&format!("{ALL} sh build.sh")).ok();
    let rows = sandbox.rows("s.csv");
    let names: Vec<_> = modules(&rows).iter().map(|name| name.split('.').next().unwrap()).collect();
    assert_eq!(names, ["left/util", "lib", "main", "set"]);
}

#[test]
fn lld_records_thin_and_full_lto_despite_a_warm_cache() {
    for (kind, expected) in [
        (
            "thin",
            &["left/util.c", "main.c", "right/util.c", "set.c"]
                .map(|name| format!("{name} (ThinLTO)"))[..],
        ),
        ("full", &["ld-temp.o (full LTO)".to_owned()]),
    ] {
        let sandbox = project();
        let link = format!(
            "clang-22 -O2 -flto={kind} -fuse-ld=lld -Wl,--thinlto-cache-dir=cache {SOURCES}"
        );
        sandbox.line(&link).ok();
        let plain = sandbox.bytes("a.out");
        fs::remove_file(sandbox.path("a.out")).unwrap();
        sandbox.passdelta(&format!("--verify {ALL} {link}")).ok();
        assert!(sandbox.bytes("a.out") == plain);
        let rows = sandbox.rows("s.csv");
        let (linked, compiled): (Vec<_>, Vec<_>) =
            modules(&rows).into_iter().partition(|name| name.contains("LTO"));
        assert_eq!((linked, compiled.len()), (expected.iter().map(String::as_str).collect(), 4));
        assert!(rows.iter().all(|row| row.stage.contains(if row.module.contains("LTO") {
            "LTO: "
        } else {
            "Pre-link: "
        })));
        assert!(
            rows.iter().any(|row| row.module.contains("LTO") && row.transform == "InlinerPass")
        );
        assert_chains_and_sums(&rows);
    }
}

#[test]
fn a_warm_ccache_hides_nothing_and_keeps_its_content() {
    let sandbox = project();
    let with_cache =
        |mut command: std::process::Command| command.env("CCACHE_DIR", sandbox.path("cache")).ok();
    let compile = "ccache clang-22 -O2 -c set.c";
    with_cache(sandbox.line(compile));
    with_cache(sandbox.passdelta(&format!("{ALL} {compile}")));
    assert_eq!(modules(&sandbox.rows("s.csv")), ["set.c"]);
    with_cache(sandbox.line(compile));
    assert!(
        with_cache(sandbox.line("ccache --print-stats")).stdout.contains("direct_cache_hit\t1")
    );
}

#[test]
fn sccache_is_passed_by() {
    let sandbox = project();
    let mut command = sandbox.passdelta(&format!("{ALL} sccache clang-22 -O2 -c set.c"));
    command.env("SCCACHE_DIR", sandbox.path("cache")).ok();
    assert_eq!(modules(&sandbox.rows("s.csv")), ["set.c"]);
    assert!(sandbox.path("set.o").exists() && !sandbox.path("cache").exists());
}

#[test]
fn a_build_may_run_its_own_sanitized_programs() {
    let sandbox = project();
    sandbox.line(&format!("gcc -fsanitize=address {SOURCES} -o checked")).ok();
    let mut command = sandbox.passdelta(&format!("{ALL} sh -c"));
    command.arg("./checked && clang-22 -O2 -c set.c").env("ASAN_OPTIONS", "detect_leaks=0").ok();
}
