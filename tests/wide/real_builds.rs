//! Real build systems and test suites, plain and wrapped.

use crate::common::{CommandExt, Run, Sandbox, modules};

/// Gives the plain run and the wrapped one, whose recording is complete and has a module of each
/// of these names.
fn plain_and_wrapped(prepare: impl Fn() -> Sandbox, script: &str, names: &[&str]) -> [Run; 2] {
    let (plain, sandbox) = (prepare().line("sh -ec").arg(script).ok(), prepare());
    let wrapped = sandbox.passdelta("--record kept -- sh -ec").arg(script).ok();
    assert!(!wrapped.stderr.contains("passdelta: warning"), "{}", wrapped.stderr);
    let rows = sandbox.passdelta("--stats-modules kept").ok().rows();
    let found = modules(&rows);
    assert!(names.iter().all(|name| found.iter().any(|at| at.contains(name))), "{found:?}");
    assert!(found.iter().all(|name| !name.contains("conftest") && !name.contains("testfile")));
    [plain, wrapped]
}

/// The names of the tests that passed.
fn passed(text: &str, pattern: &str) -> Vec<String> {
    let pattern = regex::Regex::new(pattern).unwrap();
    let mut names: Vec<_> = pattern.captures_iter(text).map(|found| found[1].to_owned()).collect();
    names.sort();
    assert!(names.len() > 5, "{text}");
    names
}

#[test]
fn libdeflate_under_ctest_with_asan() {
    let script = "cmake -B b -G Ninja -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=MinSizeRel \
                  -DCMAKE_C_FLAGS=-fsanitize=address -DLIBDEFLATE_BUILD_TESTS=ON \
                  -DLIBDEFLATE_BUILD_SHARED_LIB=OFF; cmake --build b\n\
                  ASAN_OPTIONS=detect_leaks=0 ctest --test-dir b -E slow";
    let runs = plain_and_wrapped(|| Sandbox::with_real_source("libdeflate"), script, &["crc32.c"]);
    let [plain, wrapped] = runs.map(|run| passed(&run.stdout, r"#\d+: (\w+) \.+ +Passed"));
    assert_eq!(plain, wrapped);
}

#[test]
fn regex_syntax_under_nextest() {
    let script = "cargo nextest run --lib 2>&1";
    let runs = plain_and_wrapped(|| Sandbox::with_real_source("regex-syntax"), script, &[]);
    let [plain, wrapped] = runs.map(|run| passed(&run.stdout, r"PASS .* (\S+)\n"));
    assert_eq!(plain, wrapped);
}

#[test]
fn autotools_meson_scons_and_cargo_raise_no_false_alarm() {
    let prepare = || {
        let sandbox = Sandbox::with_fixture("bytes/program");
        sandbox.write("configure.ac", "AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\nAC_CHECK_FUNCS([puts])\nAC_OUTPUT([Makefile])\n");
        sandbox.write(
            "Makefile.am",
            "noinst_LTLIBRARIES = libpart.la\nlibpart_la_SOURCES = other.c\nlib_LTLIBRARIES = libwhole.la\n\
             libwhole_la_SOURCES =\nlibwhole_la_LIBADD = libpart.la\nbin_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libwhole.la\n",
        );
        sandbox.write(
            "meson.build",
            "project('app', 'c')\nmeson.get_compiler('c').has_function('puts')\n\
             executable('app', 'main.c', link_with: static_library('other', 'other.c'))\n",
        );
        sandbox.write("SConstruct", "Program('app', ['main.c', StaticLibrary('other.c')])");
        sandbox.write(
            "Cargo.toml",
            "[package]\nname = \"app\"\nedition = \"2021\"\n[build-dependencies]\ncc = \"1\"\n[profile.release]\nlto = \"thin\"",
        );
        sandbox.write("build.rs", "fn main() { cc::Build::new().file(\"other.c\").flag_if_supported(\"-w\").compile(\"other\") }");
        sandbox.write(
            "src/main.rs",
            "extern \"C\" { fn other(x: i32) -> i32; }\nfn main() { unsafe { other(1) }; }",
        );
        sandbox
    };
    for script in [
        "autoreconf -i; ./configure; make",
        "meson setup b; ninja -C b",
        "scons",
        "cargo build --release",
    ] {
        plain_and_wrapped(prepare, script, &["other.c"]);
    }
}
