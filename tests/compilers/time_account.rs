//! One clock in every view, the subtotals, the critical path, and `time --inside`. No test depends on
//! how long anything takes, only on what cannot be otherwise.

use serde_json::{Value, json};

use crate::common::{CommandExt, Sandbox};
use crate::small_build::{project, record, summary};
use crate::time::{names, record_slow_machine_pass, time};

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// A program with a build script and a proc macro, which has a dependency of its own.
pub fn cargo_project(profile: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let package = |name: &str| {
        format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
    };
    let needs = "[dependencies]\nanswer = { path = \"answer\" }\n";
    sandbox.write("Cargo.toml", package("app") + needs + "[profile.release]\n" + profile);
    sandbox.write("build.rs", "fn main() {}");
    sandbox.write("src/main.rs", "fn main() { println!(\"{}\", answer::answer!()); }");
    sandbox.write(
        "answer/Cargo.toml",
        package("answer")
            + "[lib]\nproc-macro = true\n[dependencies]\ndigits = { path = \"../digits\" }\n",
    );
    sandbox.write("answer/src/lib.rs", "use proc_macro::TokenStream;\n#[proc_macro]\npub fn answer(_: TokenStream) -> TokenStream { digits::text().parse().unwrap() }");
    sandbox.write("digits/Cargo.toml", package("digits"));
    sandbox.write("digits/src/lib.rs", "pub fn text() -> String { 42.to_string() }");
    sandbox
}

#[test]
fn every_view_names_the_same_slowest_run_and_it_may_be_a_machine_pass() {
    let sandbox = Sandbox::new();
    let slowest = record_slow_machine_pass(&sandbox)["slowest_runs"][0].take();
    let (pass, summary) = (slowest["pass"].as_str().unwrap(), summary(&sandbox, "kept"));
    for run in [&summary["slowest_runs"][0], &summary["units"][0]["slowest_runs"][0]] {
        assert_eq!([&run["pass"], &run["cpu"]], [&slowest["pass"], &slowest["duration"]]);
    }
    for view in ["summary", "time"] {
        let text = sandbox.passdelta(&format!("{view} kept")).ok().stdout;
        let mut table = text.lines().skip_while(|line| !line.starts_with("Slowest run"));
        assert!(table.nth(1).unwrap().starts_with(pass), "{text}");
    }
    sandbox.passdelta("export kept -o kept.db").ok();
    let query = "SELECT pass FROM slowest_runs ORDER BY duration DESC LIMIT 1";
    assert_eq!(sandbox.line("sqlite3 kept.db").arg(query).ok().stdout.trim(), pass);
}

#[test]
fn a_pass_that_waited_for_a_core_is_not_the_slowest() {
    let sandbox = Sandbox::new();
    let mut source = "void use(int);\n".to_owned();
    source
        .extend((0..400).map(|n| {
            format!("void f{n}(int x) {{ for (int i = 0; i < x; i++) use(i * {n}); }}\n")
        }));
    sandbox.write("many.c", source);
    // The compiler is stopped again and again, as on a busy machine.
    let script = "clang-22 -O2 -c many.c & shim=$!
        while kill -0 $shim 2>/dev/null; do pkill -STOP -P $shim || :; sleep 0.05; pkill -CONT -P $shim || :; sleep 0.01; done";
    record(&sandbox, "", script);
    let (time, summary) = (time(&sandbox), summary(&sandbox, "kept"));
    let total = &summary["units"][0]["total"];
    assert!(
        number(&total["cpu"]) <= number(&time["cpu"])
            && number(&total["cpu"]) < number(&total["duration"]),
        "{total}"
    );
    assert_eq!(summary["slowest_runs"][0]["cpu"], time["slowest_runs"][0]["duration"]);
    for pass in summary["units"][0]["passes"].as_array().unwrap() {
        let same = time["passes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|other| other["pass"] == pass["pass"] && other["samples"].is_null());
        assert!(same.is_none_or(|same| same["cpu"] == pass["cpu"]), "{pass}");
    }
}

#[test]
fn one_command_with_several_sources_has_a_row_for_each() {
    for compiler in [
        "clang-22 -c",
        "clang-22 -c -flto",
        "clang-22 -c -fno-integrated-cc1",
        "gcc-12 -c",
        "clang-22 -shared",
    ] {
        let sandbox = project();
        record(&sandbox, "", &format!("{compiler} -w -fPIC -O2 a.c m.c big.c"));
        let time = time(&sandbox);
        let compiles = time["compiles"].as_array().unwrap();
        for source in ["a.c", "m.c", "big.c"] {
            let row = compiles
                .iter()
                .find(|row| row["name"] == source)
                .unwrap_or_else(|| panic!("{compiler}: {compiles:?}"));
            assert!(
                number(&row["optimizer"]) > 0 && number(&row["front_end"]) > 0,
                "{compiler}: {row}"
            );
        }
        let sum: u64 = compiles.iter().map(|row| number(&row["cpu"])).sum();
        assert_eq!(sum + number(&time["phases"]["rest"]), number(&time["cpu"]));
    }
}

#[test]
fn lto_is_what_the_link_optimizes_and_generates() {
    for (compiler, has_lto) in
        [("clang-22 -flto -fuse-ld=lld", true), ("gcc-12 -flto", true), ("clang-22", false)]
    {
        let sandbox = project();
        record(
            &sandbox,
            "",
            &format!("{compiler} -w -fPIC -O2 -c a.c; {compiler} -shared a.o -o lib.so"),
        );
        let time = time(&sandbox);
        let link = time["compiles"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == "lib.so")
            .unwrap();
        let lto = number(&time["subtotals"]["lto"]);
        assert_eq!(
            (lto, lto > 0),
            (number(&link["optimizer"]) + number(&link["code_generation"]), has_lto)
        );
    }
}

#[test]
fn cargo_has_subtotals_a_path_through_its_tools_and_phases_from_stable_rustc() {
    let sandbox = cargo_project("lto = true\n");
    record(&sandbox, "", "cargo build -q --release");
    let listing = || sandbox.line("find . -type f -printf %p%T@").ok().stdout;
    let before = listing();
    let time = sandbox.passdelta("time kept --inside --json --top 1000").ok().json();
    assert_eq!(listing(), before);

    let (tools, own): (Vec<_>, Vec<_>) =
        time["compiles"].as_array().unwrap().iter().partition(|row| row["name"] != "app (bin)");
    assert_eq!(
        (tools.len(), tools.iter().map(|row| number(&row["cpu"])).sum()),
        (3, number(&time["subtotals"]["build_tools"]))
    );
    let lto = number(&time["subtotals"]["lto"]);
    assert!(number(&own[0]["code_generation"]) < lto && lto < number(&own[0]["cpu"]));
    let path = names(&time["critical_path"]["steps"], "name");
    assert!(
        path == ["digits", "answer", "app (bin)"] || path == ["app (build script)", "app (bin)"],
        "{path:?}"
    );

    let inside = &time["inside"];
    assert_eq!([&inside["commands"], &inside["failures"]], [&json!(4), &json!([])]);
    let phases = names(&inside["phases"], "name");
    for phase in
        ["expansion", "type checking", "borrow checking", "MIR optimization", "monomorphization"]
    {
        assert!(phases.contains(&phase), "{phases:?}");
    }
    let is_main = |item: &&Value| {
        item["name"].as_str().unwrap().ends_with("main") && item["phase"] == "type checking"
    };
    assert!(inside["items"].as_array().unwrap().iter().any(|item| is_main(&item)), "{inside}");
    let sum: u64 =
        inside["phases"].as_array().unwrap().iter().map(|phase| number(&phase["cpu"])).sum();
    assert!(sum <= number(&time["phases"]["front_end"]));
}

#[test]
fn the_critical_path_follows_the_files_and_not_the_order() {
    let sandbox = Sandbox::with_fixture("investigations/slow");
    let script = "clang++-22 -fPIC -x c++-header settings.h -o settings.pch
        clang++-22 -fPIC -c clamp.cpp
        clang++-22 -fPIC -include-pch settings.pch -c port.cpp
        ar rc port.a port.o
        clang++-22 -shared -Wl,--whole-archive port.a -Wl,--no-whole-archive clamp.o -o lib.so";
    record(&sandbox, "", script);
    let time = time(&sandbox);
    let path = &time["critical_path"];
    assert_eq!(names(&path["steps"], "name"), ["settings.h", "port.cpp", "port.a", "lib.so"]);
    let on_path =
        time["compiles"].as_array().unwrap().iter().filter(|row| row["name"] != "clamp.cpp");
    assert_eq!(
        number(&path["wall"]),
        on_path.map(|row| number(&row["cpu"]).min(number(&row["wall"]))).sum::<u64>()
    );
    assert_eq!(time["cores"], std::thread::available_parallelism().unwrap().get());
    assert!(sandbox.passdelta("time kept").ok().stdout.contains("At best it would take"));
}

#[test]
fn inside_names_the_header_with_its_chain_and_leaves_out_the_passes() {
    let sandbox = Sandbox::with_fixture("investigations/slow");
    record(&sandbox, "", "clang++-22 -O1 -c clamp.cpp port.cpp");
    let inside = sandbox.passdelta("time kept --inside --json").ok().json()["inside"].take();
    let [first, second] = [0, 1].map(|place| &inside["headers"][place]);
    assert!(
        first["name"].as_str().unwrap().ends_with("/settings.h")
            && second["name"].as_str().unwrap().ends_with("/regex"),
        "{inside}"
    );
    assert_eq!(second["chain"], json!(["port.cpp", first["name"]]));
    assert!(names(&inside["templates"], "name").iter().any(|name| name.contains("basic_regex")));
    let text = sandbox.passdelta("time kept --inside").ok().stdout;
    assert!(
        text.contains("included by port.cpp → settings.h") && text.contains("The front end takes"),
        "{text}"
    );
    assert_eq!(
        crate::common::names_in(sandbox.root()),
        ["clamp.cpp", "clamp.o", "kept", "port.cpp", "port.o", "settings.h"]
    );

    record(&sandbox, "", "g++ -O1 -c port.cpp");
    let inside = sandbox.passdelta("time kept --inside --json").ok().json()["inside"].take();
    assert!(
        names(&inside["phases"], "name").contains(&"parsing")
            && names(&inside["timers"], "name").contains(&"template instantiation"),
        "{inside}"
    );

    sandbox.write("settings.h", "#error gone");
    sandbox.passdelta("time kept --inside").exits(1).assert_says("#error gone");
}
