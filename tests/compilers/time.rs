//! `time`, and the verdicts outside the optimizer. Only names and sums are checked, never durations.

use serde_json::Value;

use crate::common::{CommandExt, Run, Sandbox, time_out_in};
use crate::small_build::{project, record};

pub fn time(sandbox: &Sandbox) -> Value {
    sandbox.passdelta("time kept --json --top 100").ok().json()
}

pub fn names<'v>(list: &'v Value, key: &str) -> Vec<&'v str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[test]
fn phases_add_up_to_each_compile_and_compiles_to_the_build() {
    for compiler in ["clang-22", "gcc-12", "clang-22 -flto=thin -fuse-ld=lld", "gcc-12 -flto"] {
        let sandbox = project();
        let script = format!(
            "for f in a m; do {compiler} -w -fPIC -O2 -c $f.c; done; {compiler} -shared a.o m.o -o lib.so"
        );
        assert!(record(&sandbox, "", &script).stderr.contains(" of CPU in "));
        let time = time(&sandbox);
        let mut compiles = names(&time["compiles"], "name");
        compiles.sort_unstable();
        assert_eq!(compiles, ["a.c", "lib.so", "m.c"], "{compiler}");
        let mut sum = 0;
        for compile in time["compiles"].as_array().unwrap() {
            let phases = ["front_end", "optimizer", "code_generation", "link"]
                .map(|key| compile[key].as_u64().unwrap());
            assert_eq!(compile["cpu"], phases.iter().sum::<u64>());
            let is_link = compile["name"] == "lib.so";
            assert_eq!([phases[0] == 0, phases[3] > 0], [is_link; 2], "{compile}");
            assert_eq!(phases[1] > 0, !is_link || compiler.contains("lto"), "{compile}");
            assert!(compile["peak_memory"].as_u64().unwrap() > 1 << 20);
            sum += phases.iter().sum::<u64>();
        }
        assert_eq!(time["cpu"], sum + time["phases"]["rest"].as_u64().unwrap());
        assert_eq!(time["not_measured"], serde_json::json!([]));
    }
}

const SELECTION: &str = "X86 DAG->DAG Instruction Selection";
const WIDE: &str =
    "typedef unsigned _BitInt(BITS) wide;\nvoid multiply(wide *a, const wide *b) { *a *= *b; }\n";

fn stopped_in(sandbox: &Sandbox, place: &str, words: &str) -> Run {
    time_out_in(place, |limit| sandbox.passdelta(&format!("{limit} {words}")))
}

/// Records into `kept` a compile whose slowest run is a machine pass, with more work on a faster machine.
pub fn record_slow_machine_pass(sandbox: &Sandbox) -> Value {
    sandbox.write("wide.c", WIDE);
    let mut times = [2048, 3072, 4096, 8192, 16384].into_iter().map(|bits| {
        record(sandbox, "", &format!("clang-22 -c -O2 -DBITS={bits} wide.c"));
        time(sandbox)
    });
    times
        .find(|time| {
            time["slowest_runs"][0]["samples"].is_u64()
                && names(&time["passes"], "pass").contains(&SELECTION)
        })
        .unwrap()
}

#[test]
fn a_hang_in_instruction_selection_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.c", WIDE);
    for compile in ["clang-22 -c", "clang-22 -flto -fuse-ld=lld -shared"] {
        let run =
            stopped_in(&sandbox, SELECTION, &format!("-- {compile} -O2 -DBITS=131072 wide.c"));
        run.assert_says("stopped in code generation").assert_says("function       multiply");
    }
    let run = stopped_in(&sandbox, SELECTION, "--backend -- clang-22 -c -O2 -DBITS=131072 wide.c");
    assert!(!run.stderr.contains("--backend needs"), "{}", run.stderr);
}

#[test]
fn a_hang_in_the_register_allocator_is_named() {
    let sandbox = Sandbox::new();
    // Thousands of values that all live across thousands of calls.
    let (values, mut ir) =
        (0..6000, "declare i1 @g()\ndefine void @crowded(ptr %p) {\n".to_owned());
    ir.extend(values.clone().map(|at| format!("%v{at} = load volatile i64, ptr %p\n")));
    ir.extend(
        values.map(|at| format!("%c{at} = call i1 @g()\nstore volatile i64 %v{at}, ptr %p\n")),
    );
    sandbox.write("crowded.ll", ir + "ret void\n}\n");
    let compile = "clang-22 -w -O1 -Xclang -disable-llvm-passes -mllvm -regalloc=pbqp -mllvm -enable-misched=false -mllvm -fast-isel -c crowded.ll";
    let run = stopped_in(&sandbox, "PBQP Register Allocator", &format!("-- {compile}"));
    run.assert_says("function       crowded");
}

#[test]
fn a_hang_in_the_front_end_has_its_place_in_the_source() {
    let sandbox = Sandbox::new();
    sandbox.write("spin.cpp", "constexpr int spin() { for (;;) {} return 0; }\nint f() {\n  constexpr int x = spin();\n  return x;\n}\n");
    let run = stopped_in(
        &sandbox,
        "spin.cpp:1:",
        "-- clang++-22 -fconstexpr-steps=2000000000 -c spin.cpp",
    );
    run.assert_says("stopped in its front end").assert_says("parsing function body 'spin'");
}

#[test]
fn machine_passes_are_sampled_and_say_so() {
    let sandbox = Sandbox::new();
    let time = record_slow_machine_pass(&sandbox);
    let slowest = &time["slowest_runs"][0];
    assert!(
        slowest["samples"].as_u64().unwrap() >= 10 && slowest["function"] == "multiply",
        "{slowest}"
    );
    assert!(sandbox.passdelta("time kept").ok().stdout.contains("Machine passes are sampled"));
}

#[test]
fn generics_that_were_optimized_away_are_ranked_as_handed_over() {
    let sandbox = Sandbox::new();
    let mut source = "fn step0<T>() -> usize { size_of::<T>() }\n".to_owned();
    source.extend((1..=7).map(|at| format!("#[inline(never)] fn step{at}<T>() -> usize {{ step{0}::<(T, u8)>() ^ step{0}::<[T; 1]>() }}\n", at - 1)));
    sandbox.write(
        "doubling.rs",
        source.replacen("fn", "#[inline(never)] fn", 1) + "pub fn all() -> usize { step7::<u8>() }",
    );
    let rustc = "rustc -O --crate-type=lib -Ccodegen-units=1 doubling.rs";
    sandbox.line(&format!("{rustc} --emit=llvm-ir -Cno-prepopulate-passes")).ok();
    record(&sandbox, "", rustc);
    let (ir, time) = (sandbox.read("doubling.ll"), time(&sandbox));
    for name in ["step0", "step1", "step4"] {
        let defined =
            ir.lines().filter(|line| line.starts_with("define") && line.contains(name)).count();
        let generic = time["generics"]
            .as_array()
            .unwrap()
            .iter()
            .find(|at| at["name"] == format!("doubling::{name}"))
            .unwrap();
        assert!(defined >= 8 && generic["instances"] == defined, "{generic}");
    }
}

#[test]
fn a_run_on_a_cycle_has_all_its_functions() {
    let sandbox = Sandbox::new();
    sandbox.write("cycle.c", "int odd(int); int g(int);\nint even(int n) { return n ? g(odd(n - 1)) : 1; }\nint odd(int n) { return n ? g(even(n - 1)) : 0; }");
    record(&sandbox, "", "clang-22 -O2 -c cycle.c");
    let time: Value = sandbox.passdelta("time kept --json --top 1000").ok().json();
    let runs =
        time["slowest_runs"].as_array().unwrap().iter().filter(|run| run["pass"] == "InlinerPass");
    let mut functions: Vec<_> =
        runs.max_by_key(|run| run["functions"].as_array().unwrap().len()).unwrap()["functions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap())
            .collect();
    functions.sort_unstable();
    assert_eq!(functions, ["even", "odd"]);
}

#[test]
fn variables_without_a_location_in_the_object_were_lost_in_code_generation() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.c", "void put(int, int);\nvoid rows(const int *table, long count) {\n  for (long row = 0; row < count; row++) {\n    const int *first = table + row * 3;\n    put(*first, 1);\n  }\n}\n");
    record(&sandbox, "--stats-lost-variables", "clang-22 -O2 -g -c rows.c");
    let table = sandbox.passdelta("counters kept --table variables").ok().stdout;
    let mut lost = 0;
    for name in ["table", "count", "row", "first"] {
        let is_located = sandbox
            .line(&format!("llvm-dwarfdump-22 --name={name} rows.o"))
            .ok()
            .stdout
            .contains("DW_AT_location");
        let is_listed = table
            .lines()
            .any(|line| line.contains(&format!(" {name} ")) && line.contains("(code generation)"));
        assert_eq!(is_listed, !is_located, "{name}: {table}");
        lost += usize::from(is_listed);
    }
    assert_eq!(lost, 1);
    record(&sandbox, "--stats-lost-variables", "clang-22 -O2 -g -S rows.c")
        .assert_says("not measured: what code generation lost");
}

#[test]
fn perfetto_has_each_compile_on_the_builds_clock() {
    let sandbox = project();
    record(&sandbox, "", "clang-22 -O2 -c a.c; clang-22 -O2 -c m.c");
    sandbox.passdelta("export kept -o trace.json").ok();
    let trace: Value = serde_json::from_str(&sandbox.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let span = |name: &str| {
        let event =
            events.iter().find(|event| event["cat"] == "compile" && event["name"] == name).unwrap();
        event["ts"].as_f64().unwrap()
            ..event["ts"].as_f64().unwrap() + event["dur"].as_f64().unwrap()
    };
    assert!(span("a.c").end <= span("m.c").start);
    for name in ["a.c", "m.c"] {
        let id = &events.iter().find(|event| event["args"]["name"] == name).unwrap()["pid"];
        let mut passes =
            events.iter().filter(|event| event["pid"] == *id && event["cat"] == "pass");
        assert!(passes.all(|pass| span(name).contains(&pass["ts"].as_f64().unwrap())));
    }
}

#[test]
fn without_sampling_a_compiler_gets_no_timer_and_keeps_its_phases() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.c", WIDE);
    sandbox.write("spy.c", "void _exit(int); int timer_create(void) { _exit(9); }");
    sandbox.line("clang-22 -shared -fPIC spy.c -o spy.so").ok();
    let record = |flags: &str| {
        let words = format!("{flags} --record kept -- clang-22 -c -O2 -DBITS=1024 wide.c");
        sandbox.passdelta(&words).env("LD_PRELOAD", sandbox.path("spy.so")).run().status
    };
    sandbox.passdelta("-- clang-22 -c -O2 -DBITS=64 wide.c").ok();
    assert_eq!((record(""), record("--no-sampling")), (9, 0));
    let time = time(&sandbox);
    assert!(time["compiles"][0]["code_generation"].as_u64().unwrap() > 0);
    assert!(time["passes"].as_array().unwrap().iter().all(|pass| pass["samples"].is_null()));
    assert_eq!(time["not_measured"][0], "the machine passes of 1 compile without sampling");
}
