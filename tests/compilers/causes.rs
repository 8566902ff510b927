//! The causes that `diff` names, for changes whose cause is known because the test has made it.

use serde_json::Value;

use crate::common::{CommandExt, Sandbox};

const MIX: &str = "void clip(int);
void mix(unsigned char *restrict d, const unsigned char *restrict a, unsigned long n, int g) {
    for (unsigned long i = 0; i < n; i++) {
        int v = a[i] * g >> 8; /*EDIT*/
        d[i] = v < 0 ? 0 : v > 255 ? 255 : v;
    }
}
";

/// Compiles `a.c` in a folder of this name, to the recording `NAME.rec`.
fn record(sandbox: &Sandbox, name: &str, compiler: &str, source: &str) {
    sandbox.write(format!("{name}/a.c"), source);
    let script = format!("cd {name}; {compiler} -c a.c");
    sandbox.passdelta(&format!("--record {name}.rec -- sh -ec")).arg(script).ok();
}

fn diff(sandbox: &Sandbox, flags: &str) -> Value {
    let found = sandbox.passdelta(&format!("diff old.rec new.rec --json {flags}")).ok().json();
    let causes = found["causes"].as_array().unwrap();
    let sum: i64 = causes.iter().map(|cause| cause["change"].as_i64().unwrap()).sum();
    assert_eq!(found["bytes"]["change"], sum, "{found:#}");
    found
}

fn size(sandbox: &Sandbox, file: &str) -> i64 {
    let table = sandbox.line(&format!("llvm-size-22 {file}")).ok().stdout;
    let figures = table.lines().nth(1).unwrap().split_whitespace();
    figures.take(2).map(|figure| figure.parse::<i64>().unwrap()).sum()
}

#[test]
fn an_edit_that_stops_the_vectorizer_is_the_cause_and_has_the_compilers_reason() {
    for compiler in ["clang-22 -O3", "gcc-12 -O3"] {
        let sandbox = Sandbox::new();
        record(&sandbox, "old", compiler, MIX);
        record(&sandbox, "new", compiler, &MIX.replace("/*EDIT*/", "if (v > 255) clip(v);"));
        let found = diff(&sandbox, "--confirm");
        assert_eq!(found["causes"][0]["cause"]["text"], "the source of a.c changed");
        let mut all = found["optimizations"].as_array().unwrap().iter();
        let lost = all.find(|own| own["optimization"] == "vectorized").expect(compiler);
        assert_eq!((&lost["line"], &lost["has_started"]), (&3.into(), &false.into()), "{lost:#}");
        assert!(lost["reason"].is_string(), "{lost:#}");

        let pass = if compiler.starts_with("gcc") { "vect" } else { "LoopVectorizePass" };
        let said = sandbox.passdelta(&format!("explain new.rec mix --pass {pass}")).ok().stdout;
        assert!(said.contains("left mix as it was") && said.contains("a.c:"), "{said}");

        sandbox.line("rm old/a.c").ok();
        let unconfirmed = diff(&sandbox, "--confirm");
        assert!(unconfirmed["not_confirmed_because"].as_str().unwrap().contains("a.c"));
        assert_eq!(unconfirmed["causes"][0]["cause"], found["causes"][0]["cause"]);
    }
}

#[test]
fn a_pass_is_named_confirmed_and_priced() {
    for (compiler, flag, pass) in [
        ("clang-22 -O2", "-fno-vectorize -fno-unroll-loops", "LoopVectorizePass"),
        ("gcc-12 -O3", "-fno-tree-loop-vectorize", "ch_vect|ifcvt|vect"),
    ] {
        let sandbox = Sandbox::new();
        record(&sandbox, "old", compiler, MIX);
        record(&sandbox, "new", &format!("{compiler} {flag}"), MIX);
        let first = diff(&sandbox, "--confirm")["causes"][0].take();
        assert!(pass.split('|').any(|pass| first["cause"]["pass"] == pass), "{first:#}");
        assert_eq!(first["confirmed"], true, "{first:#}");
    }
    let sandbox = Sandbox::new();
    record(&sandbox, "old", "clang-22 -O2 -fno-unroll-loops", MIX);
    record(&sandbox, "new", "clang-22 -O2 -fno-unroll-loops -fno-vectorize", MIX);
    let dearest =
        sandbox.passdelta("try old.rec --each-pass --json").ok().json()["passes"][0].take();
    assert_eq!(dearest["pass"], "LoopVectorizePass");
    assert_eq!(dearest["bytes"], size(&sandbox, "old/a.o") - size(&sandbox, "new/a.o"));
}

#[test]
fn a_flag_of_the_back_end_is_code_generation_and_then_a_machine_pass() {
    let sandbox = Sandbox::new();
    let source = "int g(int); int f(int x) { return g(x) + 1; }";
    record(&sandbox, "old", "clang-22 -O2", source);
    record(&sandbox, "new", "clang-22 -O2 -fno-omit-frame-pointer", source);
    assert_eq!(diff(&sandbox, "")["causes"][0]["cause"]["kind"], "code_generation");
    let first = diff(&sandbox, "--confirm")["causes"][0].take();
    assert!(first["cause"]["pass"].as_str().unwrap().starts_with("Prologue"), "{first:#}");
}

#[test]
fn an_inlined_callee_and_a_new_name_are_no_pass() {
    let source = "volatile int v; static void tick(void) { v = 1; }
                  int first(int x) { tick(); return x * x * 77 + 3; }";
    for compiler in ["clang-22 -O2", "gcc-12 -O2"] {
        let sandbox = Sandbox::new();
        record(&sandbox, "old", compiler, source);
        record(&sandbox, "new", compiler, &source.replace("v = 1;", "v = 1; v = 2;"));
        let cause = diff(&sandbox, "")["causes"][0]["cause"].take();
        assert_eq!(cause["text"], "the source of the inlined tick changed");
        record(&sandbox, "new", compiler, &source.replace("first", "second"));
        assert_eq!(diff(&sandbox, "--fail-on-change")["causes"][0]["cause"]["kind"], "renamed");
    }
}

#[test]
fn other_code_of_the_same_size_is_a_change() {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", "clang-22 -Os", "int f(int x) { return x > 12; }");
    record(&sandbox, "new", "clang-22 -Os", "int f(int x) { return x > 10; }");
    assert_eq!(size(&sandbox, "old/a.o"), size(&sandbox, "new/a.o"));
    let changed = diff(&sandbox, "")["same_size_changes"][0].take();
    assert_eq!((&changed["name"], &changed["cause"]["kind"]), (&"f".into(), &"source".into()));
    sandbox.passdelta("diff old.rec new.rec --fail-on-change").exits(3);
    sandbox.passdelta("diff old/a.o new/a.o --fail-on-change").exits(3);
    sandbox.passdelta("diff old.rec old.rec --fail-on-change").ok();
}

#[test]
fn explain_gives_gccs_option_and_the_level_that_clang_ran() {
    let sandbox = Sandbox::new();
    record(&sandbox, "old", "gcc-12 -O3", MIX);
    let said = sandbox.passdelta("explain old.rec mix --pass vect").ok().stdout;
    assert!(said.contains("-fdisable-tree-vect") && said.contains("vector("), "{said}");

    let dot = "float dot(float *a, int n) { float s = 0; while (n-- > 0) s += *a++; return s; }";
    record(&sandbox, "new", "clang-22 -O2", dot);
    let line = "explain new.rec dot --pass LoopUnrollPass --save-function f.ll";
    let said = sandbox.passdelta(line).ok().stdout;
    assert!(said.contains("loop-unroll<O2>"), "{said}");
}

#[test]
fn a_call_of_another_library_function_is_a_change() {
    for ending in ["-lm", "-c"] {
        let sandbox = Sandbox::new();
        for name in ["sin", "cos"] {
            sandbox.write(
                "a.c",
                format!(
                    "#include <math.h>\nint main(int n, char **) {{ return {name}(n) > 0.6; }}"
                ),
            );
            sandbox.passdelta(&format!("--record {name} -- clang-22 -w -O2 a.c {ending}")).ok();
        }
        let diff = sandbox.passdelta("diff sin cos --json --fail-on-change").exits(3).json();
        assert_eq!(diff["same_size_changes"][0]["name"], "main");
        assert_eq!(diff["same_size_changes"][0]["cause"]["kind"], "source");
    }
}
