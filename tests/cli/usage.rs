//! Mistakes on the command line get one clear message, before any long work.

use std::collections::BTreeSet;
use std::path::Path;

use crate::common::{CommandExt, Sandbox, names_in};

/// The command would leave a file behind if it ran.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, flags: &str, status: i32, message: &str) {
    let before = names_in(sandbox.root());
    let run = sandbox.passdelta(&format!("{flags} -- touch ran")).exits(status);
    assert_eq!(run.assert_says(message).stderr.matches("error:").count(), 1, "{}", run.stderr);
    assert_eq!(names_in(sandbox.root()), before);
}

#[test]
fn wrong_values_are_wrong_usage() {
    for (flags, message) in [
        ("--stats-inst-count-delta-threshold -1", "percentage of 0 or more"),
        ("--stats-inst-count-delta-threshold=nan", "percentage of 0 or more"),
        ("--stats-func-abs-threshold 1.5", "whole number"),
        ("--timeout 0", "seconds above 0"),
        ("--route prob", "probe"),
        ("--stats-only-instructions call,laod", "`load`"),
        ("--stats-output-file kept/s.csv --record kept", "outside"),
    ] {
        assert_refused(&Sandbox::new(), flags, 2, message);
    }
    Sandbox::new().passdelta("--stats-only-functions-regex ( x").exits(2).assert_says("unclosed");
    Sandbox::new().passdelta("--stats-modules").exits(2);
}

#[test]
fn unwritable_outputs_are_found_first() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/notes.txt", "keep me");
    sandbox.write("other/a.trace", "from another tool\n");
    assert_refused(&sandbox, "--stats-output-file missing/s.csv", 1, "cannot write missing/s.csv");
    assert_refused(&sandbox, "--stats-output-file mine", 1, "it is a folder");
    assert_refused(&sandbox, "--record mine", 1, "not a recording");
    assert_refused(&sandbox, "--record other", 1, "not a recording");
    assert_refused(&sandbox, "--record mine/notes.txt", 1, "is a file");
    assert_eq!(sandbox.read("mine/notes.txt"), "keep me");
}

#[test]
fn missing_compilers_and_inputs_are_named() {
    let sandbox = Sandbox::new();
    let run = sandbox.passdelta("--stats-modules -- rustcc a.rs").exits(1);
    run.assert_says("cannot run `rustcc`").assert_says("`rustc`");
    sandbox.passdelta("nothing.c").exits(1).assert_says("cannot read nothing.c");
    sandbox.passdelta("cargo build").exits(1).assert_says("put `--` before it");
    sandbox.passdelta(".").exits(1).assert_says("holds no recording");
    sandbox.passdelta("-- true").exits(1).assert_says("no optimizer ran");
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "precious");
    sandbox.passdelta("--stats-output-file ./a.csv a.csv").exits(2).assert_says("is an input");
}

#[test]
fn doctor_lists_rustc_and_what_to_install() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.passdelta("doctor").env("PASSDELTA_LLVM_INCLUDE", sandbox.root()).ok().stdout;
    let version = sandbox.line("rustc -vV").ok().stdout;
    let llvm = version.split("LLVM version: ").nth(1).unwrap().trim();
    let rustc = report.lines().find(|line| line.trim_start().starts_with("rustc ")).unwrap();
    assert!(rustc.contains(llvm) && rustc.contains(" probe "), "{rustc}");
    let major = llvm.split('.').next().unwrap();
    for advice in
        [&format!("apt install llvm-{major}-dev"), "dnf", "brew", "conda-forge", "Tested on"]
    {
        assert!(report.contains(advice), "{report}");
    }
}

#[test]
fn bash_reads_the_completions() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.passdelta("completions bash").ok().stdout);
    let complete = "source ./script; COMP_WORDS=(passdelta --stats-mod); COMP_CWORD=1; \
                    _passdelta passdelta --stats-mod passdelta; echo ${COMPREPLY[*]}";
    assert_eq!(sandbox.line("bash -c").arg(complete).ok().stdout, "--stats-modules\n");
}

fn flags_in(text: &str) -> BTreeSet<String> {
    let flag = regex::Regex::new(r"--[a-z][a-z-]*[a-z]").unwrap();
    flag.find_iter(text).map(|found| found.as_str().to_owned()).collect()
}

#[test]
fn the_flag_reference_matches_the_help() {
    let sandbox = Sandbox::new();
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference/flags.md");
    let page = std::fs::read_to_string(page).unwrap();
    let table_rows: Vec<Vec<_>> = page.lines().map(|line| line.split(" | ").collect()).collect();
    let documented: String =
        table_rows.iter().filter(|row| row[0].starts_with("| `-")).map(|row| row[0]).collect();

    let top = sandbox.passdelta("-h").env("COLUMNS", "500").ok().stdout;
    let commands =
        top.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let mut help = top.clone();
    for name in
        commands.map(|line| line.split_whitespace().next().unwrap()).filter(|name| *name != "help")
    {
        assert!(page.contains(&format!("passdelta {name}")), "{name} is not documented");
        help += &sandbox.passdelta(&format!("{name} -h")).env("COLUMNS", "500").ok().stdout;
    }
    let options: Vec<_> =
        help.lines().map(str::trim).filter(|line| line.starts_with('-')).collect();
    let usages: String =
        options.iter().map(|line| line.split("  ").next().unwrap().to_owned() + " ").collect();
    assert_eq!(flags_in(&documented), flags_in(&usages));

    let with_default = regex::Regex::new(r"(--[a-z-]+) <[^\[]*?\[default: (\d+)").unwrap();
    let mut checked = 0;
    for (_, [flag, default]) in
        with_default.captures_iter(&top.replace("\n      --", "[\n--")).map(|found| found.extract())
    {
        let row = table_rows.iter().find(|row| row[0].starts_with(&format!("| `{flag} "))).unwrap();
        assert_eq!(row[1], default, "{flag}");
        checked += 1;
    }
    assert_eq!(checked, 10);
}

#[test]
fn a_mistyped_subcommand_gets_a_suggestion_unless_a_file_has_that_name() {
    let sandbox = Sandbox::new();
    for (typed, meant) in
        [("sumary r --json", "summary"), ("advice r", "advise"), ("szie r", "size")]
    {
        sandbox.passdelta(typed).exits(2).assert_says(&format!("Did you mean `{meant}`?"));
    }
    sandbox.passdelta("before").exits(1).assert_says("cannot read before");
    sandbox.write("sizes", "no log");
    assert!(!sandbox.passdelta("sizes").exits(1).stderr.contains("Did you mean"));
}
