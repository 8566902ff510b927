//! `advise --for time`. Each project has one change that saves most of its build on any machine.

use serde_json::{Value, json};

use crate::common::{CommandExt, Sandbox};
use crate::small_build::{record, summary};

fn setting<'v>(advice: &'v Value, part: &str) -> &'v Value {
    let mut all = advice["settings"].as_array().unwrap().iter();
    all.find(|row| row["setting"].as_str().unwrap().contains(part))
        .unwrap_or_else(|| panic!("{part}: {advice:#}"))
}

#[test]
fn a_function_that_is_better_not_inlined_is_found_and_taken_only_under_a_benchmark() {
    let sandbox = Sandbox::new();
    let steps: String = (1..25).map(|n| format!("  x = x * {n}7 ^ x >> {n};\n")).collect();
    let mut source = format!("static inline unsigned mix(unsigned x) {{\n{steps}  return x;\n}}\n");
    source.extend(
        (0..150).map(|n| {
            format!("unsigned f{n}(unsigned x) {{ return mix(mix(x + {n}) + mix(x)); }}\n")
        }),
    );
    sandbox.write("mix.c", source + "int main(void) { return 0; }\n");
    let build = "clang-22 -O1 -fuse-ld=lld mix.c -o program";
    record(&sandbox, "", build);
    let words = "advise kept --for time --no-settings --json --patch fast.patch --budget 3600";
    let advice = sandbox.passdelta(words).ok().json();
    let row = setting(&advice, "on mix");
    assert_eq!(
        [&row["taken"], &row["cpu"]["is_noise"], &row["line"], &advice["plan"]],
        [&json!(false), &json!(false), &json!(1), &Value::Null]
    );
    assert!(
        row["reason"].as_str().unwrap().contains("--bench")
            && sandbox.read("fast.patch").is_empty()
    );

    let advice =
        sandbox.passdelta(&format!("{words} --bench ./program --max-slowdown 1000")).ok().json();
    assert!(
        setting(&advice, "on mix")["taken"] == true && advice["plan"]["slowdown"].is_number(),
        "{advice:#}"
    );
    sandbox.line("patch -p1 -i fast.patch").ok();
    record(&sandbox, "", build);
    assert_eq!(summary(&sandbox, "kept")["bytes"]["bytes"], advice["plan"]["bytes"]);
}

#[test]
fn an_optimized_build_script_gets_a_patch_for_cargo_toml() {
    let sandbox = Sandbox::new();
    let manifest = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[profile.dev.build-override]\nopt-level = 3\n";
    sandbox.write("Cargo.toml", manifest);
    let sorts: String = (1..7).map(|n| format!("let mut v: Vec<[usize; {n}]> = std::env::args().map(|a| [a.len(); {n}]).collect(); v.sort(); println!(\"{{v:?}}\");\n")).collect();
    sandbox.write("build.rs", format!("fn main() {{\n{sorts}}}"));
    sandbox.write("src/main.rs", "fn main() {}");
    record(&sandbox, "", "cargo build -q");
    let advice = sandbox
        .passdelta("advise kept --for time --json --patch fast.patch --budget 3600")
        .ok()
        .json();
    assert_eq!(setting(&advice, "build-override.opt-level = 0")["taken"], true, "{advice:#}");
    assert_eq!(setting(&advice, "debug = false")["taken"], false);
    assert_eq!(sandbox.read("Cargo.toml"), manifest);
    let text = sandbox.passdelta("advise kept --for time --budget 3600").ok().stdout;
    let times = regex::Regex::new(r"CPU time [\d.]+ m?s → [\d.]+ m?s \(-[\d.]+%\)").unwrap();
    assert!(times.is_match(&text), "{text}");
    sandbox.line("patch -p1 -i fast.patch").ok();
    assert_eq!(sandbox.read("Cargo.toml"), manifest.replace("= 3", "= 0"));
}
