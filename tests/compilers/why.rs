//! `why` and the views on the reference graph, against real cuts and the linkers' own answers.

use serde_json::Value;

use crate::common::byte_oracle::{record_script, size_rows, sum};
use crate::common::{CommandExt, Sandbox, fixture};

const SECTIONS: &str = "-ffunction-sections -fdata-sections -Wl,--gc-sections";

/// The user's code is main.c, and the rest comes from a library that was there before.
fn project(compiler: &str) -> Sandbox {
    let sandbox = Sandbox::with_fixture("why");
    let flags = compiler.replace("-Wl,--gc-sections", "");
    let script = format!(
        "{flags} -w -c format.c digits.c render.c; llvm-ar-22 rcs libparts.a format.o digits.o render.o"
    );
    sandbox.line("sh -ec").arg(script + "; touch -d yesterday libparts.a").ok();
    sandbox
}

fn build(compiler: &str) -> String {
    format!("{compiler} -w main.c libparts.a -o app")
}

fn why(sandbox: &Sandbox, input: &str, name: &str) -> Value {
    sandbox.passdelta(&format!("why {input} --json")).arg(name).ok().json()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

fn size(sandbox: &Sandbox, file: &str) -> u64 {
    let table = sandbox.line(&format!("llvm-size-22 {file}")).ok().stdout;
    let figures = table.lines().nth(1).unwrap().split_whitespace();
    figures.take(2).map(|figure| figure.parse::<u64>().unwrap()).sum()
}

#[track_caller]
fn assert_near(found: &Value, real: u64, what: &str) {
    let found = found.as_u64().unwrap();
    assert!(found.abs_diff(real) <= 64.max(real / 50), "{what}: {found}, and really {real}");
}

#[test]
fn retained_bytes_are_those_of_a_real_cut_with_every_linker() {
    for compiler in [
        format!("gcc-12 -O2 {SECTIONS} -fuse-ld=bfd"),
        format!("gcc-12 -O2 {SECTIONS} -fuse-ld=gold -s"),
        format!("clang-22 -O2 {SECTIONS} -fuse-ld=lld -s"),
        format!("clang-22 -O2 {SECTIONS} -fuse-ld=mold"),
        "gcc-12 -O2".to_owned(),
        "clang-22 -O2 -fuse-ld=lld -Wl,--gc-sections".to_owned(),
    ] {
        let sandbox = project(&compiler);
        record_script(&sandbox, &build(&compiler));
        let before = size(&sandbox, "app");
        sandbox.line(&build(&format!("{compiler} -DCUT_FORMAT"))).ok();
        let answer = why(&sandbox, "kept", "format");
        assert_near(&answer["retained"], before - size(&sandbox, "app"), &compiler);
        assert_eq!(answer["retained_zero_filled"].as_u64().unwrap() / 100, 40, "{compiler}");
        assert_eq!((&answer["estimate"], &answer["root"]), (&false.into(), &"entry".into()));

        let answer = why(&sandbox, "kept", "behind_pointer");
        let expected = ["_start", "main", "handlers", "on_key", "behind_pointer"];
        assert_eq!(names(&answer["chain"]), expected, "{compiler}");
        assert_eq!(answer["chain"][1]["leaves_own_code"], true, "{compiler}");
        assert_eq!(why(&sandbox, "kept", "prepare_digits")["root"], "constructor");
        let csv = sandbox.passdelta("size kept --by retained --csv").ok().stdout;
        let column = |line: &str| line.split(',').nth(4).unwrap().parse::<u64>().unwrap();
        assert_eq!(csv.lines().skip(1).map(column).sum::<u64>(), before, "{compiler}");
    }
}

#[test]
fn a_chain_is_the_one_that_lld_gives() {
    let compiler = format!("clang-22 -O2 {SECTIONS} -fuse-ld=lld");
    let sandbox = project(&compiler);
    record_script(&sandbox, &build(&compiler));
    for name in ["carry", "powers", "behind_pointer", "on_timer"] {
        let printed =
            sandbox.line(&format!("{} -Wl,--why-live={name}", build(&compiler))).ok().stdout;
        let symbols = printed.lines().filter_map(|line| line.split_once(":(")?.1.split(')').next());
        let mut expected: Vec<_> = symbols.filter(|name| !name.starts_with('.')).collect();
        expected.reverse();
        assert_eq!(names(&why(&sandbox, "kept", name)["chain"]), expected, "{printed}");
    }
}

#[test]
fn several_chains_have_their_places_and_lines() {
    let compiler = format!("gcc-12 -O2 -g {SECTIONS}");
    let sandbox = project(&compiler);
    record_script(&sandbox, &build(&compiler));
    let places = why(&sandbox, "kept", "palette")["places"].take();
    assert_eq!(names(&places), ["first_user", "second_user"]);
    assert_eq!([&places[0]["line"], &places[1]["line"]], [5, 6]);
    let text = sandbox.passdelta("why kept render").ok().stdout;
    assert!(
        text.contains("Several chains keep it. These 2 places") && text.contains("main.c:6"),
        "{text}"
    );
    for (name, kind) in
        [("libparts.a", "archive"), ("libparts.a(digits.o)", "file"), ("main.c", "file")]
    {
        assert_eq!(why(&sandbox, "kept", name)["kind"], kind);
    }
    let summary = sandbox.passdelta("summary kept").ok().stdout;
    assert!(summary.contains("\n  main → format, 1,"), "{summary}");
    let shown = sandbox.passdelta("show kept powers").ok().stdout;
    assert!(
        shown.contains("1,200 bytes of read-only data in app, from libparts.a(digits.o)"),
        "{shown}"
    );
    assert!(shown.contains("main.c:14"), "{shown}");
    sandbox.passdelta("why kept never_caled").exits(1).assert_says("no function, variable");
    sandbox.passdelta("why kept _user").exits(1).assert_says("fits 2 names");

    let all = size_rows(&sandbox, "kept", "file");
    for key in ["symbol", "section", "generic", "source"] {
        let rows = size_rows(&sandbox, "kept --only digits.o", key);
        let loaded =
            |rows, only: &str| sum(rows, |row| row.kind != "bss" && row.name.contains(only));
        assert!(loaded(&rows, "").abs_diff(loaded(&all, "digits.o")) <= 32, "{key}: {rows:#?}");
    }
}

#[test]
fn without_gc_sections_a_whole_object_stays() {
    let compiler = "gcc-12 -O2 -ffunction-sections -fdata-sections";
    let sandbox = project(compiler);
    record_script(&sandbox, &build(compiler));
    let (answer, before) = (why(&sandbox, "kept", "never_called"), size(&sandbox, "app"));
    assert_eq!(answer["chain"].as_array().unwrap().last().unwrap()["kept_by"], "same_object");
    sandbox.line(&build(&format!("{compiler} -Wl,--gc-sections"))).ok();
    assert_near(&answer["gc_sections_would_free"], before - size(&sandbox, "app"), compiler);
    let text = sandbox.passdelta("why kept never_called").ok().stdout;
    assert!(text.contains("a whole object stays"), "{text}");
}

#[test]
fn a_kept_section_is_a_root_even_if_code_refers_to_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "volatile int v; void reset(void); void tick(void) { v = v / 3; }
         __attribute__((section(\".vectors\"))) void (*const vectors[])(void) = {reset, tick};
         __attribute__((noinline)) void set_up(void) { v = (int)vectors; }
         void reset(void) { set_up(); for (;;); }",
    );
    sandbox.write("l.ld", "ENTRY(reset) SECTIONS { .text 0 : { KEEP(*(.vectors)) *(.text*) } /DISCARD/ : { *(.ARM.exidx*) } }");
    let compile = "clang-22 --target=thumbv7m-none-eabi -Os -ffunction-sections -c a.c";
    record_script(&sandbox, &format!("{compile}; ld.lld-22 --gc-sections -T l.ld a.o -o app"));
    let tick = why(&sandbox, "kept", "tick");
    assert_eq!((&tick["root"], names(&tick["chain"])), (&"keep".into(), vec!["vectors", "tick"]));
    let set_up = why(&sandbox, "kept", "set_up");
    assert!(set_up["retained"].as_u64() <= set_up["bytes"].as_u64().map(|bytes| bytes + 8));
}

#[test]
fn vtables_personality_routines_and_exports_count() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.cc",
        "void risky(); struct Shape { virtual int area(); }; int Shape::area() { return 4; }
         __attribute__((visibility(\"default\"))) Shape *make() {
           try { risky(); } catch (...) {} return new Shape; }",
    );
    let flags = format!("-O2 -fPIC -shared -fvisibility=hidden {SECTIONS}");
    record_script(&sandbox, &format!("g++-12 {flags} a.cc -o a.so"));
    let area = why(&sandbox, "kept", "Shape::area");
    assert_eq!((&area["root"], names(&area["chain"]).len()), (&"export".into(), 3), "{area:#}");
    assert_eq!(area["chain"][1]["symbol"], "_ZTV5Shape");
    assert_eq!(why(&sandbox, "kept", "__gxx_personality_v0")["chain"][0]["name"], "make()");
}

#[test]
fn an_exported_function_stays_without_its_callers() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int helper(void) { return 0; } int main(void) { return helper(); }");
    record_script(&sandbox, &format!("gcc-12 -rdynamic {SECTIONS} a.c -o app"));
    let text = sandbox.passdelta("why kept helper").ok().stdout;
    assert!(text.contains("It would still be kept by an export: helper"), "{text}");
}

/// The standard library has a crate called memchr too.
#[test]
fn a_crate_is_kept_by_its_callers_alone_and_is_not_its_prebuilt_namesake() {
    let sandbox = Sandbox::new();
    sandbox.write("memchr.rs", "pub fn twice(text: &str) -> String { text.to_uppercase() + text }");
    sandbox.write("words.rs", "#[inline(never)] pub fn say(text: &str) { println!(\"{text}\"); }");
    sandbox.write("app.rs", "mod words; fn main() { words::say(&memchr::twice(\"a\")); }");
    record_script(
        &sandbox,
        "rustc -O -g --crate-type rlib memchr.rs
         rustc -O -g --edition 2021 --extern memchr=libmemchr.rlib app.rs",
    );
    let answer = why(&sandbox, "kept", "memchr");
    assert_eq!(names(&answer["places"]), ["app::main"], "{answer:#}");
    assert_eq!(answer["kept_anyway"], false);
    assert_eq!(why(&sandbox, "kept", "memchr (prebuilt)")["kind"], "crate");
    let file = why(&sandbox, "kept", "words.rs");
    assert_eq!(names(&file["chain"]).last(), Some(&"app::words::say"));
    let generic = why(&sandbox, "kept", "core::ptr::drop_in_place");
    assert_eq!(generic["kind"], "generic");

    sandbox.write("app.rs", "fn main() {}");
    sandbox.passdelta("try kept --noinline say").exits(1).assert_says("app.rs has changed");
}

#[test]
fn with_lto_the_figure_is_an_estimate_and_try_measures_it() {
    for compiler in [
        format!("gcc-12 -O2 -flto {SECTIONS}"),
        format!("clang-22 -O2 -flto -fuse-ld=lld -s {SECTIONS}"),
        format!("clang-22 -O2 -flto=thin -fuse-ld=lld {SECTIONS}"),
    ] {
        let sandbox = Sandbox::with_fixture("why");
        let script = format!("{compiler} -w -c *.c; {compiler} -w *.o -o app");
        record_script(&sandbox, &script);
        let answer = why(&sandbox, "kept", "behind_pointer");
        assert_eq!(answer["estimate"], true, "{compiler}");
        assert_eq!(names(&answer["chain"])[..2], ["_start", "main"], "{compiler}");

        let run = sandbox.passdelta("try kept --json --without format").ok();
        let tried = run.assert_says("no working program").json();
        sandbox.write("format.c", "extern volatile int input; int format(int x) { return input; }");
        sandbox.line("sh -ec").arg(script).ok();
        assert_near(&tried["bytes"]["new"], size(&sandbox, "app"), &compiler);
        assert!(tried["bytes"]["old"].as_u64().unwrap() > size(&sandbox, "app") + 1000);
    }
}

#[test]
fn any_kind_of_function_can_be_cut_off() {
    let source = "#include <string>\nstruct Pair { long a, b; }; void use(const char *); extern volatile int v;
        std::string text() { use(\"text\"); return std::string(v, 'x'); }
        Pair pair() { use(\"pair\"); return {v, v / 3}; }
        double real() { use(\"real\"); return v / 7.0; }
        [[noreturn]] void stop() { use(\"stop\"); throw 1; }
        template <class T> __attribute__((noinline)) void each(T x) { use(\"each\"); v = x / 3; }
        int all() { each(1); each(2.0); if (v) stop(); return text().size() + pair().a + real(); }";
    for compiler in ["g++-12", "clang++-22"] {
        let sandbox = Sandbox::new();
        sandbox.write("a.cc", source);
        record_script(&sandbox, &format!("{compiler} -O2 -fPIC -shared a.cc -o a.so"));
        let cuts = ["text", "pair", "real", "stop", "each"].map(|name| format!("--without {name}"));
        let tried = sandbox.passdelta(&format!("try kept --json {}", cuts.join(" "))).ok().json();
        let functions = tried["functions"].as_array().unwrap().iter();
        assert!(
            functions.filter(|row| row["new"].as_u64() < row["old"].as_u64()).count() >= 6,
            "{tried:#}"
        );
    }
}

#[test]
fn webassembly_is_linked_again() {
    let compiler = "clang-22 --target=wasm32 -O2 -nostdlib";
    let sandbox = project(compiler);
    let link = format!("{compiler} -Wl,--no-entry,--export=main");
    record_script(&sandbox, &build(&link));
    let answer = why(&sandbox, "kept", "behind_pointer");
    assert!(
        names(&answer["chain"]).ends_with(&["handlers", "on_key", "behind_pointer"]),
        "{answer:#}"
    );
    assert!(why(&sandbox, "kept", "digits")["retained"].as_u64().unwrap() > 1200);
}

#[test]
fn a_program_alone_needs_its_relocations_and_an_old_recording_has_none() {
    let compiler = format!("gcc-12 -O2 {SECTIONS}");
    let sandbox = project(&compiler);
    sandbox.line(&build(&compiler)).ok();
    sandbox.passdelta("why app carry").exits(1).assert_says("record its link");
    sandbox.line(&build(&format!("{compiler} -Wl,--emit-relocs"))).ok();
    assert_eq!(
        names(&why(&sandbox, "app", "carry")["chain"]),
        ["_start", "main", "format", "digits", "carry"]
    );
    let mut old = sandbox.passdelta("why");
    old.arg(fixture("recordings/v2")).arg("main").exits(1).assert_says("an earlier passdelta");
}

#[test]
fn one_expect_is_why_formatting_is_linked() {
    let sandbox = Sandbox::with_fixture("why");
    let flags = "--edition 2021 -Copt-level=s -Cpanic=abort -Clto -Ccodegen-units=1 -g \
                 -Crelocation-model=static -Clink-arg=-nostartfiles -Clink-arg=-lc";
    record_script(
        &sandbox,
        &format!("rustc {flags} --cfg with_expect gate.rs; rustc {flags} node.rs"),
    );
    let answer = why(&sandbox, "kept --binary gate", "pad_integral");
    let line =
        sandbox.read("gate.rs").lines().position(|line| line.contains(".expect(")).unwrap() + 1;
    assert_eq!(answer["places"][0]["line"], line, "{answer:#}");
    assert_eq!(why(&sandbox, "kept --binary gate", "core")["kind"], "crate");

    // The oracle is the symbolizer's stack for each byte.
    let shown = sandbox.passdelta("show kept --binary node Slot::poll").ok().stdout;
    let symbols = sandbox.line("llvm-nm-22 -S -t d node").ok().stdout;
    let poll = symbols.lines().find(|line| line.contains("Slot") && line.contains("poll")).unwrap();
    let [start, size] =
        [0, 1].map(|column| poll.split(' ').nth(column).unwrap().parse::<u64>().unwrap());
    let addresses = (start..start + size).map(|address| address.to_string());
    let stacks =
        sandbox.line("llvm-symbolizer-22 --output-style=JSON -e node").args(addresses).ok().json();
    let inside =
        stacks.as_array().unwrap().iter().filter(|stack| stack.to_string().contains("start_radio"));
    let row =
        shown.lines().find(|line| line.trim_start().starts_with("node::start_radio")).unwrap();
    assert!(row.replace(',', "").contains(&format!(" {} ", inside.count())), "{shown}");
    let lines = shown.split("Line, with").nth(1).unwrap();
    assert!(lines.contains("node.rs:") && !lines.contains("/rustc/"), "{shown}");
}

#[test]
fn real_bytes_replace_the_estimate_of_what_inlining_left() {
    let sandbox = Sandbox::with_fixture("why");
    let compile = "rustc -O -g --crate-type lib --emit obj -Ccodegen-units=1 dispatch.rs";
    sandbox.passdelta(&format!("--stats-inlining --record kept -- {compile}")).ok();
    let text = sandbox
        .passdelta("counters kept --table inlining --stats-only-function dispatch")
        .ok()
        .stdout;
    let real = text.split("by debug info\n").nth(1).unwrap().split("\n\n").next().unwrap();
    assert!(real.lines().nth(1).unwrap().ends_with("stir") && !real.contains("trace"), "{text}");
    assert!(!text.contains("lasting"), "{text}");
}
