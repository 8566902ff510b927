//! `try` and `advise` against the same change made by hand, measured by llvm-size.

use serde_json::Value;

use crate::common::{CommandExt, Sandbox};
use crate::small_build::record;

const MIX: &str = "static inline unsigned mix(unsigned x) {\n  x ^= x >> 15; x *= 0x2c1b3c6d; x ^= x >> 12; x *= 0x297a2d39;\n  return x ^ x >> 15;\n}\n";

fn c_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("include/mix.h", MIX);
    let users = (0..12)
        .map(|at| format!("unsigned hash{at}(unsigned x) {{\n  return mix(x + {at});\n}}\n"));
    let sum = "void sum(int *restrict a, const int *b, int n) {\n  for (int i = 0; i < n; i++)\n    a[i] += b[i] * 3;\n}\n";
    sandbox.write(
        "my lib.c",
        format!("#include \"mix.h\"\n{}{sum}", users.collect::<String>()).replace('\n', "\r\n"),
    );
    let declared: String = (0..12).map(|at| format!("unsigned hash{at}(unsigned);")).collect();
    let table: String = (0..12).map(|at| format!("hash{at},")).collect();
    let main = "int main(int count, char **words) { int a[9] = {0}; sum(a, (int *)*words, count); return all[count](a[0] & 0) == 0; }";
    sandbox.write("main.c", format!("{declared} void sum(int *, const int *, int);\nunsigned (*all[])(unsigned) = {{{table}}};\n{main}\n"));
    sandbox
}

fn c_build(compiler: &str) -> String {
    format!(
        "rm -f lib.a; {compiler} -Iinclude -MD -c 'my lib.c' -o lib.o; {compiler} -c main.c; ar rcs lib.a lib.o; \
         {compiler} -Wl,-Map,app.map main.o lib.a -o app"
    )
}

fn rust_project() -> Sandbox {
    let sandbox = Sandbox::new();
    let package =
        |name| format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    sandbox.write("Cargo.toml", package("app") + "[dependencies]\nmixer = { path = \"mixer\" }\n");
    sandbox.write("mixer/Cargo.toml", package("mixer"));
    sandbox.write(
        "mixer/src/lib.rs",
        "#[inline]\npub fn mix(mut x: u32) -> u32 {\n    x ^= x >> 15;\n    x = x.wrapping_mul(0x2c1b3c6d);\n    x ^= x >> 12;\n    x.wrapping_mul(0x297a2d39)\n}\n\
         #[inline(never)]\npub fn sum(a: &mut [u32], b: &[u32]) {\n    a.iter_mut().zip(b).for_each(|(a, b)| *a ^= b);\n}\n",
    );
    let calls: String =
        (0..16).map(|at| format!("    n = black_box(mixer::mix(n + {at}));\n")).collect();
    let main = format!(
        "use std::hint::black_box;\nfn main() {{\n    let mut n = 1;\n{calls}    mixer::sum(black_box(&mut [n]), &[n]);\n}}\n"
    );
    sandbox.write("src/main.rs", main);
    sandbox
}

const CARGO: &str = "cargo build -q --release; cp target/release/app app";

fn built_size(sandbox: &Sandbox, script: &str) -> u64 {
    sandbox.line("sh -ec").arg(script).ok();
    let sizes = sandbox.line("llvm-size-22 app").ok().stdout;
    sizes
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .take(2)
        .map(|size| size.parse::<u64>().unwrap())
        .sum()
}

fn state(sandbox: &Sandbox) -> String {
    sandbox.line("find . -printf %p:%T@:%s,").ok().stdout
}

/// Returns the bytes after. Nothing among the user's files may change.
fn tried(sandbox: &Sandbox, flags: &str) -> u64 {
    let before = state(sandbox);
    let answer = sandbox.passdelta(&format!("try kept --json {flags}")).ok().json();
    assert_eq!(state(sandbox), before);
    assert_ne!(answer["bytes"]["old"], answer["bytes"]["new"], "{flags}");
    assert!(!answer["functions"].as_array().unwrap().is_empty());
    answer["bytes"]["new"].as_u64().unwrap()
}

#[test]
fn try_equals_the_real_change_in_c() {
    for (compiler, pass, flag) in [
        ("clang-22 -O2", "LoopVectorizePass:sum", "-mllvm -opt-disable=loop-vectorize"),
        ("gcc-12 -O3", "vect:sum", "-fdisable-tree-vect"),
        ("gcc-12 -O3 -flto -fPIC -rdynamic", "vect", "-fdisable-tree-vect"),
        (
            "clang-22 -O2 -flto=thin -fuse-ld=lld -Qunused-arguments -fPIC -rdynamic",
            "loop-vectorize",
            "-Wl,-mllvm,-opt-disable=loop-vectorize",
        ),
    ] {
        let sandbox = c_project();
        record(&sandbox, "", &c_build(compiler));
        let [skipped, not_inlined, small] =
            [&format!("--skip {pass}"), "--noinline mix", "--flags -Os"]
                .map(|flags| tried(&sandbox, flags));
        assert_eq!(
            skipped,
            built_size(&sandbox, &c_build(&format!("{compiler} {flag}"))),
            "{compiler}"
        );
        assert_eq!(small, built_size(&sandbox, &c_build(&format!("{compiler} -Os"))), "{compiler}");
        sandbox.write(
            "include/mix.h",
            MIX.replace("unsigned mix", "unsigned __attribute__((noinline)) mix"),
        );
        assert_eq!(not_inlined, built_size(&sandbox, &c_build(compiler)), "{compiler}");
    }
}

#[test]
fn try_equals_the_real_change_in_rust() {
    for lto in ["false", "fat"] {
        let (sandbox, cargo) =
            (rust_project(), format!("export CARGO_PROFILE_RELEASE_LTO={lto}; {CARGO}"));
        record(&sandbox, "", &cargo);
        let not_inlined = tried(&sandbox, "--noinline mixer::mix");
        if lto == "false" {
            // RUSTFLAGS would change the symbols.
            sandbox.write_script(
                "wrap",
                "#!/bin/sh\nexec \"$@\" -Cllvm-args=-opt-disable=loop-vectorize\n",
            );
            let by_flag = format!(
                "export RUSTC_WRAPPER=$PWD/wrap CARGO_TARGET_DIR=other; {}",
                CARGO.replace("target/", "other/")
            );
            assert_eq!(
                tried(&sandbox, "--skip LoopVectorizePass:sum"),
                built_size(&sandbox, &by_flag)
            );
        }
        sandbox.write(
            "mixer/src/lib.rs",
            sandbox.read("mixer/src/lib.rs").replace("#[inline]", "#[inline(never)]"),
        );
        assert_eq!(not_inlined, built_size(&sandbox, &cargo), "{lto}");
    }
}

#[test]
fn try_works_in_a_cmake_build_whose_objects_are_gone() {
    let sandbox = c_project();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\ninclude_directories(include)\n\
                 add_library(hash \"my lib.c\")\nadd_executable(app main.c)\ntarget_link_libraries(app hash)\n";
    sandbox.write("CMakeLists.txt", lists);
    let build = "cmake -B out -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_BUILD_TYPE=Release; ninja -C out; cp out/app .";
    record(&sandbox, "", build);
    sandbox.line("ninja -C out clean").ok();
    let not_inlined = tried(&sandbox, "--noinline mix");
    sandbox.write("include/mix.h", format!("__attribute__((noinline)) {MIX}"));
    assert_eq!(not_inlined, built_size(&sandbox, build));
}

#[test]
fn what_cannot_be_tried_gets_its_reason() {
    let sandbox = c_project();
    record(&sandbox, "", "clang-22 -O2 -Iinclude main.c 'my lib.c' -o app");
    for (flags, reason) in [
        ("--skip AlwaysInlinerPass", "it is a required pass"),
        ("--skip LoopUnrolPass", "Did you mean `LoopUnrollPass`"),
        ("--skip GlobalOptPass:sum", "does not run on that function alone"),
        ("--noinline mixx", "Did you mean `mix`"),
        ("--flags -fno-such-flag", "unknown argument: '-fno-such-flag'"),
    ] {
        sandbox.passdelta(&format!("try kept {flags}")).exits(1).assert_says(reason);
    }
    sandbox.passdelta("try kept").exits(2);
    let mut stranger = sandbox.passdelta("try kept --flags -Os");
    stranger
        .env("PASSDELTA_CACHE_DIR", sandbox.path("other"))
        .exits(1)
        .assert_says("not made by this user")
        .assert_says("main.c");
    sandbox.write("main.c", sandbox.read("main.c") + "char more[99] = {1};");
    sandbox.passdelta("try kept --flags -Os").exits(1).assert_says("the source main.c has changed");
}

#[test]
fn an_attribute_that_the_compiler_ignores_is_not_reported_as_no_change() {
    let sandbox = Sandbox::new();
    let source = "struct Box { template <class T> int mix(T x); };\n\
                  int main(int count, char **) { return Box().mix(count); }\n\
                  template <class T> int Box::mix(T x) { return x * x / 7; }\n";
    sandbox.write("box.cpp", source);
    record(&sandbox, "", "clang++-22 -O2 box.cpp -o app");
    sandbox.passdelta("try kept --noinline Box::mix").exits(1).assert_says("the first declaration");
}

fn advised(sandbox: &Sandbox, flags: &str) -> (Value, Vec<String>) {
    let advice = sandbox
        .passdelta(&format!("advise kept --json --budget 600 --patch fix.patch {flags}"))
        .ok()
        .json();
    let functions = advice["edits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|edit| edit["function"].as_str().unwrap().to_owned())
        .collect();
    (advice, functions)
}

#[test]
fn a_patch_gives_exactly_the_promised_size() {
    for (sandbox, build, apply, expected) in [
        (c_project(), c_build("clang-22 -O2"), "patch --binary -p1 -i", &["mix", "sum"][..]),
        (c_project(), c_build("gcc-12 -O2"), "git apply", &["mix"]),
        (rust_project(), CARGO.to_owned(), "git apply", &["mixer::mix"]),
    ] {
        record(&sandbox, "", &build);
        let (advice, mut functions) = advised(&sandbox, "--no-settings");
        functions.sort();
        assert_eq!(functions, expected);
        assert_eq!(advice["bytes"]["old"], built_size(&sandbox, &build));
        sandbox.line(&format!("{apply} fix.patch")).ok();
        assert_eq!(advice["bytes"]["new"], built_size(&sandbox, &build));
        assert!(advice["bytes"]["new"].as_u64() < advice["bytes"]["old"].as_u64());
        sandbox.line("./app").ok();
    }
}

#[test]
fn settings_are_measured_and_marked() {
    let sandbox = c_project();
    record(&sandbox, "", &c_build("clang-22 -O2"));
    assert_eq!(advised(&sandbox, "--no-settings --keep hash3").1, ["sum"]);
    let (advice, _) = advised(&sandbox, "");
    let settings = advice["settings"].as_array().unwrap();
    for setting in settings {
        let build = c_build(&format!(
            "clang-22 -O2 -Qunused-arguments {}",
            setting["setting"].as_str().unwrap()
        ));
        assert_eq!(setting["bytes"], built_size(&sandbox, &build), "{setting}");
        assert_eq!(setting["changes_behaviour"].is_string(), build.contains("unwind"));
    }
    assert!(
        settings.iter().any(|setting| setting["setting"] == "-fno-vectorize -fno-slp-vectorize")
    );
    assert!(!sandbox.read("fix.patch").contains("-O"));
}

#[test]
fn dependencies_and_hot_functions_are_left_alone() {
    let sandbox = c_project();
    sandbox.line("mkdir vendor").ok();
    sandbox.line("mv include vendor").ok();
    sandbox.write("train.c", "void sum(int *, const int *, int); int a[999], b[999];\nint main(void) { for (int i = 0; i < 999; i++) sum(a, b, 999); }");
    let train = "clang-22 -O2 -fprofile-generate -Ivendor/include 'my lib.c' train.c -o train; \
                 ./train; llvm-profdata-22 merge *.profraw -o sum.profdata";
    sandbox.line("sh -ec").arg(train).ok();
    let build = c_build("clang-22 -O2 -g").replace("-Iinclude", "-Ivendor/include");
    record(&sandbox, "", &build);
    assert_eq!(advised(&sandbox, "--no-settings").1, ["sum"]);
    record(&sandbox, "", &build.replace("-MD", "-fprofile-use=sum.profdata"));
    assert_eq!(advised(&sandbox, "--no-settings").1, [""; 0]);
}
