//! `explain` against the real compilers.

use crate::case::Case;
use crate::common::{CommandExt, Run, Sandbox, names_in};

fn recorded(case: &str, route: &str) -> (Case, Sandbox) {
    let (case, sandbox) = Case::open(case);
    sandbox.passdelta(&format!("--route {route} --record kept --")).args(&case.command).ok();
    (case, sandbox)
}

fn line<'a>(run: &'a Run, heading: &str) -> &'a str {
    let found = run.stdout.lines().find_map(|line| line.strip_prefix(heading));
    found.unwrap_or_else(|| panic!("no {heading} in:\n{}", run.stdout)).trim()
}

fn instructions(ir: &str, symbol: &str) -> i64 {
    let body = ir.split("\ndefine ").find(|text| text.contains(&format!("@{symbol}("))).unwrap();
    let lines =
        body.lines().take_while(|line| *line != "}").filter_map(|line| line.strip_prefix("  "));
    lines.filter(|line| !line.starts_with([' ', ']', ';'])).count() as i64
}

#[test]
fn the_bisect_limit_stops_just_before_the_pass() {
    let names = ["unroll_full", "sroa_aggregate", "rust_iterator", "rust_derive"];
    for (name, route) in names.into_iter().flat_map(|name| [(name, "probe"), (name, "dump")]) {
        let (case, sandbox) = recorded(name, route);
        let symbol = case.symbol.as_deref().unwrap();
        // A later pass grows this one more.
        let rows = sandbox.passdelta("--stats-dump-all kept").ok().rows();
        let sroa = rows.iter().find(|row| name == "sroa_aggregate" && row.transform == case.pass);
        let mut explain = sandbox.passdelta(&format!("explain kept {symbol} --route {route}"));
        let run = explain.args(sroa.map(|row| format!("--pass-number={}", row.pass_number))).ok();
        assert!(line(&run, "pass").starts_with(&case.pass), "{}", run.stdout);
        assert_eq!(
            line(&run, "instructions"),
            format!("{} → {}", case.old.unwrap(), case.new.unwrap())
        );
        let flag = line(&run, "bisect").split(" stops").next().unwrap();
        let log =
            sandbox.command(&case.command[0]).args(&case.command[1..]).args(flag.split(' ')).ok();
        let first_skipped = log.stderr.lines().find(|line| line.contains("NOT running")).unwrap();
        let normal = |text: &str| text.to_lowercase().replace('-', "");
        let short = match &*case.pass {
            "LoopFullUnrollPass" => "loopunrollfull",
            "SROAPass" => "sroa",
            _ => "inline",
        };
        assert!(
            normal(first_skipped).contains(short) && first_skipped.contains(symbol),
            "{first_skipped}"
        );
    }
}

#[test]
fn the_saved_module_reproduces_the_change_in_opt() {
    let (_, sandbox) = recorded("unroll_full", "probe");
    let run = sandbox.passdelta("explain kept ramp --save-before before.ll").ok();
    let added = |line: &&str| line.starts_with('+') && line.contains("call void @set_pixel");
    assert_eq!(run.stdout.lines().filter(added).count(), 24);
    assert_eq!(instructions(&sandbox.read("before.ll"), "ramp"), 9);
    let reproduced = sandbox.line("sh -c").arg(line(&run, "reproduce")).ok();
    assert_eq!(instructions(&reproduced.stdout, "ramp"), 49);
}

#[test]
fn a_pass_number_chooses_the_change_whatever_the_route() {
    for route in ["probe", "dump"] {
        let (_, sandbox) = recorded("unswitch", route);
        let rows = sandbox.passdelta("--stats-dump-all kept").ok().rows();
        let row = rows.iter().rfind(|row| row.is("function", "inst") && row.change < 0).unwrap();
        let run = sandbox
            .passdelta(&format!("explain kept run_filters --pass-number {}", row.pass_number))
            .ok();
        assert!(line(&run, "pass").starts_with(&row.transform));
        assert_eq!(line(&run, "instructions"), format!("{} → {}", row.old, row.new));
        sandbox
            .passdelta("explain kept run_filters --pass-number 99999")
            .exits(1)
            .assert_says("99999");
    }
}

#[test]
fn both_routes_show_the_same_diff() {
    // Attribute groups and metadata are numbered by whatever is printed with them.
    let numbered = regex::Regex::new(r"[#!]\d+").unwrap();
    for (name, function) in [
        ("unroll_full", "ramp --save-before before.ll"),
        ("inline_exponential", "cascade"),
        ("inline_exponential", "tier3"),
        ("rust_derive", "copy_route"),
    ] {
        let (_, sandbox) = recorded(name, "probe");
        let essence = |route| {
            let run =
                sandbox.passdelta(&format!("explain kept {function} --route {route} --full")).ok();
            let is_instruction = |line: &&str| line.starts_with("+  ") || line.starts_with("-  ");
            let (header, diff) = run.stdout.split_once("\n\n").unwrap();
            let changed: Vec<_> = diff.lines().filter(is_instruction).collect();
            assert!(!changed.is_empty());
            let is_of_both =
                |line: &&str| !line.starts_with("source lines") && !line.starts_with("inlined");
            (
                header.lines().filter(is_of_both).collect::<String>(),
                numbered.replace_all(&changed.join("\n"), "").into_owned(),
            )
        };
        assert_eq!(essence("probe"), essence("dump"), "{function}");
    }
}

#[test]
fn only_the_probe_shows_a_function_being_split_off() {
    let (_, sandbox) = recorded("coro_split", "probe");
    let explain = "explain kept _Z5blinki.resume";
    assert_eq!(line(&sandbox.passdelta(explain).ok(), "instructions"), "0 → 48");
    sandbox.passdelta(explain).arg("--route=dump").exits(1).assert_says("created this function");
}

#[test]
fn a_required_pass_has_no_bisect_limit() {
    let (_, sandbox) = recorded("inline_exponential", "probe");
    let run = sandbox.passdelta("explain kept cascade").ok();
    assert!(line(&run, "bisect").starts_with("none"));
}

#[test]
fn nothing_is_written_among_the_users_files() {
    let sandbox = Sandbox::with_fixture("cases/unroll_full");
    sandbox.write("other.c", "void set_pixel(int a, int b) {}\nint main(void) {}");
    let compile = "clang-22 -O2 -g -Werror -gsplit-dwarf -MD -MF deps.d -ftime-trace input.c other.c -o program";
    sandbox.passdelta(&format!("--record kept -- {compile}")).ok();
    let keep = ["expected.json", "input.c", "kept", "other.c"];
    for name in names_in(sandbox.root()).iter().filter(|name| !keep.contains(&name.as_str())) {
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.passdelta("explain kept ramp").ok().assert_says("clang-22 -O2 -g");
    assert_eq!(names_in(sandbox.root()), keep);
}

#[test]
fn a_changed_source_is_reported() {
    let (_, sandbox) = recorded("unroll_full", "probe");
    sandbox.write("input.c", sandbox.read("input.c").replace("< 24", "< 20"));
    let run = sandbox.passdelta("explain kept ramp").ok();
    run.assert_says("the source input.c has changed since the recording");
    assert_eq!(line(&run, "instructions"), "9 → 41");
}

#[test]
fn a_recording_from_elsewhere_runs_nothing_without_consent_and_holds_no_secret() {
    let sandbox = Sandbox::with_fixture("cases/unroll_full");
    let mut record = sandbox.passdelta("--record kept -- clang-22 -O2 -c input.c");
    record.env("API_TOKEN", "hunter2").env("CPATH", "/opt/headers").ok();
    let packed = sandbox.bytes(format!("kept/{}", names_in(sandbox.path("kept"))[0]));
    let trace = String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap();
    assert!(trace.contains("CPATH=/opt/headers") && !trace.contains("hunter2"));

    sandbox.write(
        "edited/a.trace",
        trace.replace("h argument -O2\n", "h argument -O2\nh argument -DX\n"),
    );
    let refused = sandbox.passdelta("explain edited ramp").exits(1);
    assert_eq!(refused.assert_says("-DX").assert_says("--yes").stdout, "");
    assert!(sandbox.passdelta("explain edited ramp --yes").ok().stdout.contains("+++ after"));

    let mut stranger = sandbox.passdelta("explain kept ramp");
    stranger
        .env("PASSDELTA_CACHE_DIR", sandbox.path("other"))
        .exits(1)
        .assert_says("not made by this user");
}

#[test]
fn the_reproduce_line_has_the_passs_parameters_and_has_been_run() {
    let (case, sandbox) = recorded("unswitch", "probe");
    for save in ["--save-before", "--save-function"] {
        let run = sandbox
            .passdelta(&format!("explain kept run_filters --pass {} {save} b.ll", case.pass))
            .ok();
        assert!(
            line(&run, "reproduce").contains("<nontrivial")
                && line(&run, "checked").starts_with("it matched"),
            "{}",
            run.stdout
        );
        let after = sandbox.line("sh -c").arg(line(&run, "reproduce")).ok().stdout;
        assert!(
            line(&run, "instructions")
                .ends_with(&format!("→ {}", instructions(&after, "run_filters")))
        );
    }
    let idle = sandbox.passdelta("explain kept run_filters --pass CoroSplitPass").ok();
    assert!(
        idle.stdout.starts_with("CoroSplitPass left run_filters as it was."),
        "{}",
        idle.stdout
    );
}

#[test]
fn it_names_the_lines_and_callees_that_grew_and_cuts_a_long_diff() {
    let sandbox = Sandbox::new();
    let body = "g(x);".repeat(150);
    sandbox.write("a.c", format!("void g(int);\nstatic void many(int x) {{ {body} }}\nvoid f(int x) {{\n  g(0);\n  many(x);\n}}\n"));
    for flag in ["-g", "-g0"] {
        sandbox.passdelta(&format!("--record kept -- clang-22 -O2 {flag} -c a.c")).ok();
        let run = sandbox.passdelta("explain kept f").ok();
        assert_eq!(
            [line(&run, "source lines"), line(&run, "inlined")],
            ["a.c:5 +149", "many +150"]
        );
        assert!(run.stdout.lines().count() < 100 && run.stdout.contains("--full"));
        let full = sandbox.passdelta("explain kept f --full").ok().stdout;
        assert_eq!(
            full.lines().filter(|line| line.starts_with(['+', '-'])).count(),
            2 + 1 + 150,
            "{full}"
        );
    }
}

#[test]
fn under_fat_lto_it_shows_the_run_at_the_link() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.rs",
        "fn main() { for word in std::env::args() { println!(\"{}\", word.to_uppercase()); } }",
    );
    sandbox.passdelta("--record kept -- rustc -O -Clto -Ccodegen-units=1 app.rs").ok();
    let rows =
        sandbox.passdelta("--stats-dump-all --stats-only-function app::main kept").ok().rows();
    let row = rows
        .iter()
        .filter(|row| row.is("function", "inst") && row.transform == "InlinerPass")
        .max_by_key(|row| row.change)
        .unwrap();
    assert!(row.module.contains("full LTO"));
    let run = sandbox.passdelta("explain kept app::main --pass InlinerPass").ok();
    assert_eq!(line(&run, "instructions"), format!("{} → {}", row.old, row.new));
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}
