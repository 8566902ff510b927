//! What `advise` takes and leaves, checked by building and running the result without passdelta.

use serde_json::Value;

use crate::common::{CommandExt, Sandbox};
use crate::small_build::record;

const POKE: &str = "{\n  sink(v); sink(v * 3); sink(v ^ 5); sink(v - 7);\n}\n";

fn size(sandbox: &Sandbox, script: &str, file: &str) -> u64 {
    sandbox.line("sh -ec").arg(script).ok();
    let sizes = sandbox.line("llvm-size-22").arg(file).ok().stdout;
    let fields = sizes.lines().nth(1).unwrap().split_whitespace().take(2);
    fields.map(|size| size.parse::<u64>().unwrap()).sum()
}

fn advised(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.passdelta("advise kept --json --budget 600 --patch fix.patch").args(flags).ok().json()
}

fn strings(list: &Value, field: &str) -> Vec<String> {
    let text = |item: &Value| item.get(field).unwrap_or(item).as_str().unwrap().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

fn apply(sandbox: &Sandbox) {
    sandbox.line("patch --binary -p1 -i fix.patch").ok();
}

/// `head` declares `poke`, which is inlined eight times.
fn with_pokes(head: &str, user: &str) -> String {
    let calls: String = (0..8).map(|at| format!(" poke(n[{at}]);")).collect();
    format!("void sink(int);\n{head}{POKE}void {user}(int *n) {{{calls} }}\n")
}

#[test]
fn a_patch_adds_no_warning_under_either_compiler() {
    let scale = "void scale(int *p, int n) {\n  for (int i = 0; i < n; i++)\n    p[i] *= 3;\n}\n";
    for (compiler, file, head, edits) in [
        ("gcc-12", "a.c", "static inline void poke(int v) ", 1),
        (
            "clang-22",
            "a.c",
            "#define noinline __attribute__((__noinline__))\nstatic void poke(int v) ",
            2,
        ),
        ("clang-22", "a.c", "#define LOCAL static inline\nLOCAL void poke(int v) ", 2),
        (
            "clang-22",
            "a.c",
            "#define FORCE inline __attribute__((always_inline))\nFORCE static void poke(int v) ",
            1,
        ),
        ("clang-22", "a.cpp", "static inline void poke(int v) ", 2),
        ("gcc-12", "a.c", "#define poke operator_poke\nstatic void operator_poke(int v) ", 1),
    ] {
        let sandbox = Sandbox::new();
        // The comment is in Latin-1.
        sandbox.write(
            file,
            [b"/* Z\xfcrich */\n", (with_pokes(head, "a") + scale).as_bytes()].concat(),
        );
        let build = |compiler| format!("{compiler} -O2 -Wall -Wextra -Werror -c {file}");
        record(&sandbox, "", &build(compiler));
        let advice = advised(&sandbox, &["--no-settings"]);
        assert_eq!(advice["edits"].as_array().unwrap().len(), edits, "{head}: {advice:#}");
        apply(&sandbox);
        assert_eq!(advice["bytes"]["new"], size(&sandbox, &build(compiler), "a.o"));
        size(&sandbox, &[build("gcc-12"), build("clang-22")].join("; "), "a.o");
    }
}

#[test]
fn lambdas_namesakes_and_stripped_programs_get_their_edits() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", with_pokes("static void poke(int v) ", "a"));
    sandbox.write("b.c", with_pokes("static void poke(int v) ", "b").replace("v * 3", "v * 9"));
    let lambda = with_pokes("static auto poke = [](int v) ", "c").replace("\n}\n", "\n};\n");
    sandbox.write("c.cpp", format!("extern \"C\" {{\n{lambda}}}\n"));
    sandbox.write("main.c", "void a(int *), b(int *), c(int *); int n[8]; void sink(int v) { n[0] += v; }\nint main(void) { a(n); b(n); c(n); }");
    for strip in ["-s", "; strip app"] {
        record(
            &sandbox,
            "",
            &format!("clang-22 -O2 -c a.c b.c c.cpp main.c; clang-22 *.o -o app {strip}"),
        );
        let mut files = strings(&advised(&sandbox, &["--no-settings"])["edits"], "file");
        files.sort();
        assert_eq!(files, ["a.c", "b.c", "c.cpp"], "{strip}");
    }
}

#[test]
fn one_call_is_kept_apart_where_the_others_are_better_inlined() {
    let sandbox = Sandbox::new();
    let quiet: String = (0..12)
        .map(|at| format!("int quiet{at}(int v) {{\n  return tell(0, v, {at}, 1, 2, 3);\n}}\n"))
        .collect();
    let sinks: String = (0..4).map(|at| format!("sink(v * a + {at} * b - (c ^ d)); ")).collect();
    sandbox.write("a.c", format!(
        "void sink(int);\nint tell(int is_on, int v, int a, int b, int c, int d) {{\n  if (is_on) {{ {sinks}}}\n  return v;\n}}\n\
         {quiet}int loud(int is_on, int v, int a, int b, int c, int d) {{\n  return tell(is_on, v, a, b, c, d);\n}}\n"
    ));
    record(&sandbox, "", "clang-22 -O2 -c a.c");
    let advice = advised(&sandbox, &["--no-settings"]);
    assert_eq!(strings(&advice["edits"], "add"), ["[[clang::noinline]]"], "{advice:#}");
    apply(&sandbox);
    assert_eq!(
        advice["bytes"]["new"],
        size(
            &sandbox,
            "gcc-12 -Wall -Wextra -Werror -c a.c; clang-22 -O2 -Wall -Wextra -Werror -c a.c",
            "a.o"
        )
    );
}

#[test]
fn exports_generated_files_and_sources_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.cpp", with_pokes("// Uses a static buffer.\ninline void poke(int v) ", "a"));
    record(&sandbox, "", "g++ -O3 -fPIC -shared -fno-semantic-interposition lib.cpp -o lib.so");
    let text = sandbox.passdelta("advise kept --no-settings").ok().stdout;
    assert!(text.contains("left out 1 edit that changed what is exported"), "{text}");
    sandbox
        .passdelta("advise kept --patch lib.cpp")
        .exits(1)
        .assert_says("would overwrite lib.cpp");

    sandbox.write("a.in", with_pokes("static void poke(int v) ", "a"));
    record(&sandbox, "", "sed s/v/v/ a.in >a.c; clang-22 -O2 -c a.c");
    assert_eq!(advised(&sandbox, &["--no-settings"])["edits"], Value::Array(Vec::new()));
}

#[test]
fn what_was_not_measured_gets_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", with_pokes("static void poke(int v) ", "a"));
    sandbox.write(
        "main.c",
        "void a(int *); int n[8]; void sink(int v) { n[0] += v; } int main(void) { a(n); }",
    );
    record(
        &sandbox,
        "",
        "gcc-12 -Os -ffunction-sections -fdata-sections -Wl,--gc-sections a.c main.c -o app",
    );
    let text = sandbox.passdelta("advise kept --budget 0.001").ok().stdout;
    assert!(
        text.contains("Tried no edit; time ran out") && text.contains("use --budget"),
        "{text}"
    );
    assert!(
        text.contains("-flto") && !text.contains("-Os") && !text.contains("gc-sections"),
        "{text}"
    );
    let text = sandbox.passdelta("advise kept").ok().stdout;
    assert!(
        text.contains("--icf=safe: its build failed") && !text.contains("time ran out"),
        "{text}"
    );

    record(
        &sandbox,
        "",
        "gcc-12 -O2 -c a.c main.c; gcc-12 a.o main.o -o app; gcc-12 -O2 -c a.c -o other.o",
    );
    let text = sandbox.passdelta("advise kept").ok().stdout;
    assert!(text.contains("-flto: not measured, as its objects have no machine code"), "{text}");
}

/// `hot` is a loop that is many times faster with vectors. The others never run.
fn hot_and_cold() -> Sandbox {
    let sandbox = Sandbox::new();
    let function = |name: &str| {
        format!(
            "void {name}(char *restrict a, const char *b, int n) {{\n  for (int i = 0; i < n; i++)\n    a[i] += b[i];\n}}\n"
        )
    };
    let cold =
        |at: usize| function(&format!("cold{at}")).replace("+= b[i]", &format!("^= b[i] + {at}"));
    sandbox.write("work.c", [cold(1), cold(2), function("hot"), cold(3)].concat());
    let main = "void hot(char *, const char *, int); char a[4096], b[4096];\n\
                int main(void) {\n  for (int i = 0; i < 200000; i++) hot(a, b, 4096);\n  return a[0];\n}\n";
    sandbox.write("main.c", main);
    sandbox
}

#[test]
fn a_benchmark_keeps_hot_code_fast_and_makes_the_rest_small() {
    for (compiler, link) in [("clang-22 -O2", "work.o"), ("gcc-12 -O3", "./libwork.so")] {
        let sandbox = hot_and_cold();
        let library = if link == "work.o" {
            "true".to_owned()
        } else {
            format!("{compiler} -shared work.o -o libwork.so")
        };
        record(
            &sandbox,
            "",
            &format!(
                "{compiler} -fPIC -c work.c main.c; {library}; {compiler} main.o {link} -o app"
            ),
        );
        let flags = ["--no-settings", "--bench", "./app && touch ran", "--max-slowdown", "150"];
        let advice = advised(&sandbox, &flags);
        let functions = strings(&advice["edits"], "function").join(" ");
        assert!(
            functions.contains("cold1")
                && functions.contains("cold3")
                && !functions.contains("hot"),
            "{advice:#}"
        );
        assert!(advice["plan"]["slowdown"].is_number() && !sandbox.path("ran").exists());
        apply(&sandbox);
        sandbox
            .line("sh -ec")
            .arg("for cc in gcc-12 clang-22; do $cc -O2 -Wall -Wextra -Werror -c work.c; done")
            .ok();
    }
}

#[test]
fn a_candidate_that_is_slow_or_fails_is_rejected() {
    let sandbox = hot_and_cold();
    let fails_if_small = "#ifdef __OPTIMIZE_SIZE__\n#define a (char[4096]){1}\n#endif\nint main";
    let build = "gcc-12 -O3 -c work.c main.c; gcc-12 main.o work.o -o app";
    sandbox.write(
        "main.c",
        sandbox.read("main.c").replace("int main", fails_if_small).replace("200000", "20000"),
    );
    record(&sandbox, "", build);
    let advice = advised(&sandbox, &["--bench", "./app", "--max-slowdown", "100"]);
    let rejected = advice["rejected"].as_array().unwrap();
    let reason = |title: &str| {
        rejected
            .iter()
            .find(|own| own["change"] == title)
            .map(|own| own["reason"].as_str().unwrap())
    };
    assert!(
        reason("-Os").is_some_and(|text| text.starts_with("the benchmark failed")),
        "{advice:#}"
    );
    assert!(!strings(&advice["plan"]["flags"], "").iter().any(|flag| flag == "-Os"));

    sandbox
        .passdelta("advise kept --bench true")
        .exits(1)
        .assert_says("uses nothing that the recorded build made");
    sandbox
        .passdelta("advise kept --bench")
        .arg("./app; exit 3")
        .exits(1)
        .assert_says("fails with the unchanged build");
}

#[test]
fn a_plan_gives_its_size_and_a_goal_takes_less_of_it() {
    let sandbox = hot_and_cold();
    let build = |flags: &str| {
        format!(
            "cc='clang-22 -O2 -Qunused-arguments {flags}'; $cc -c work.c main.c; $cc main.o work.o -rdynamic -o app"
        )
    };
    record(&sandbox, "", &build(""));
    let whole = advised(&sandbox, &[]);
    assert!(whole["plan"]["slowdown"].is_null() && !whole["ladder"].as_array().unwrap().is_empty());
    assert!(!strings(&whole["plan"]["flags"], "").iter().any(|flag| flag.starts_with("-O")));
    let changes = |advice: &Value| {
        advice["edits"].as_array().unwrap().len()
            + advice["plan"]["settings"].as_array().unwrap().len()
    };
    let goal = whole["bytes"]["old"].as_u64().unwrap() - 300;
    let least = advised(&sandbox, &["--goal", &goal.to_string()]);
    assert!(least["plan"]["meets_goal"] == true && changes(&least) < changes(&whole), "{least:#}");
    apply(&sandbox);
    assert_eq!(least["bytes"]["new"], size(&sandbox, &build(""), "app"));
    let planned = size(&sandbox, &build(&strings(&least["plan"]["flags"], "").join(" ")), "app");
    assert!(least["plan"]["bytes"] == planned && planned <= goal);
}

#[test]
fn a_cargo_profile_is_patched_and_tried_as_cargo_builds_it() {
    let sandbox = Sandbox::new();
    let manifest = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[profile.release]\ncodegen-units = 1 # Kept.\n";
    sandbox.write("Cargo.toml", manifest);
    sandbox.write("build.rs", "fn main() { println!(\"cargo:rustc-env=LEVEL={}\", std::env::var(\"OPT_LEVEL\").unwrap()); }");
    sandbox.write("src/main.rs", "fn main() { if env!(\"LEVEL\") == \"z\" { println!(\"{}\", std::hint::black_box(1.5)); } }");
    let (build, app) = ("cargo build -q --release", "target/release/app");
    record(&sandbox, "", build);
    let tried = sandbox
        .passdelta("try kept --json")
        .args(["--setting", "opt-level=\"z\"", "--setting", "panic = \"abort\""])
        .ok()
        .json();
    let functions = tried["functions"].as_array().unwrap();
    assert_eq!(functions.iter().filter(|own| own["name"] == "app::main").count(), 1);
    for typo in ["opt-levle='z'", "package.ap.opt-level='z'"] {
        sandbox.passdelta("try kept --setting").arg(typo).exits(1).assert_says("cargo ignores");
    }
    let advice =
        sandbox.passdelta("advise kept --json --patch fix.patch --goal 320000").ok().json();
    assert_eq!(strings(&advice["plan"]["settings"], "setting"), ["lto = \"fat\""], "{advice:#}");
    apply(&sandbox);
    assert_eq!(sandbox.read("Cargo.toml"), format!("{manifest}lto = \"fat\"\n"));
    assert_eq!(advice["bytes"]["new"], size(&sandbox, build, app));
    sandbox.write("Cargo.toml", format!("{manifest}opt-level = 'z'\npanic = 'abort'\n"));
    assert_eq!(tried["bytes"]["new"], size(&sandbox, build, app));
}

#[test]
fn a_cargo_feature_is_priced_as_a_build_without_it_and_stays_out_of_the_patch() {
    let sandbox = Sandbox::new();
    let package =
        |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let manifest = |entry: &str| {
        format!("{}[dependencies]\npart = {{ path = 'part'{entry} }}\n", package("app"))
    };
    sandbox.write("Cargo.toml", manifest(""));
    sandbox.write("src/main.rs", "fn main() { part::run() }");
    let features = "[features]\ndefault = ['needed', 'floats', 'empty']\nneeded = []\nempty = []\nfloats = ['dep:extra']\n";
    let dependency = "[dependencies]\nextra = { path = '../extra', optional = true }\n";
    sandbox.write("part/Cargo.toml", package("part") + features + dependency);
    sandbox.write(
        "part/src/lib.rs",
        "#[cfg(feature = \"needed\")] pub fn run() { #[cfg(feature = \"floats\")] extra::show() }",
    );
    sandbox.write("extra/Cargo.toml", package("extra"));
    sandbox
        .write("extra/src/lib.rs", "pub fn show() { println!(\"{}\", std::hint::black_box(1.5)) }");
    sandbox.line("cargo generate-lockfile --offline").ok();
    record(&sandbox, "", "cargo build -q --release --locked");
    let lock = sandbox.read("Cargo.lock");

    let advice = advised(&sandbox, &[]);
    assert_eq!(
        strings(&advice["features"], "feature"),
        ["floats", "empty", "needed"],
        "{advice:#}"
    );
    assert!(
        advice["features"][2]["reason"].as_str().unwrap().contains("cannot find function `run`")
    );
    assert!(
        advice["features"][2]["saved"].is_null() && advice["features"][0]["is_default"] == true
    );
    assert!(!sandbox.read("fix.patch").contains("features"));
    assert_eq!(sandbox.read("Cargo.lock"), lock);

    sandbox.write(
        "Cargo.toml",
        manifest(", default-features = false, features = ['needed', 'empty']"),
    );
    let without = size(&sandbox, "cargo build -q --release --offline", "target/release/app");
    assert_eq!(advice["features"][0]["saved"], advice["bytes"]["old"].as_u64().unwrap() - without);
}

#[test]
fn an_edit_that_the_compiler_refuses_is_named_and_costs_no_other_edit() {
    let sandbox = Sandbox::new();
    // GCC cannot force a function inline that takes variable arguments.
    let refused = "#include <stdarg.h>\nvoid sink(int);\nstatic void odd(int n, ...) {\n  va_list all; \
                   va_start(all, n); sink(va_arg(all, int)); va_end(all);\n}\nvoid once(void) { odd(1, 2); }\n";
    // Under other settings this macro would make it an inline function, but here it is exported.
    let exported = "#ifdef HEADER_ONLY\n#define API static\n#else\n#define API\n#endif\n\
                    API void shown(int v) { sink(v); }\nvoid twice(int v) { shown(v + 1); }\n";
    let pokes = with_pokes("static inline void poke(int v) ", "all");
    sandbox.write("a.c", format!("{refused}{exported}{pokes}"));
    record(&sandbox, "", "gcc-12 -O2 -fPIC -c a.c");
    let answer = advised(&sandbox, &["--no-settings"]);
    assert_eq!(strings(&answer["edits"], "function"), ["poke"]);
    let failed = strings(&answer["failed_edits"], "");
    let [only] = &failed[..] else { panic!("{failed:?}") };
    assert!(only.starts_with("odd: a.c:3:") && only.contains("variable argument"), "{only}");
}
