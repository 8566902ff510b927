//! passdelta against the saved output of Swift 6.0.3.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums, fixture};
use crate::swift_output::{PROGRAMS, SwiftRow, sandbox_with, saved, swift_rows};

/// Each saved file, with the flags that mean to passdelta what Swift was given.
fn saved_runs(program: &str) -> Vec<(String, Vec<String>)> {
    let table = fs::read_to_string(fixture(&format!("swift/{program}/commands.tsv"))).unwrap();
    let run = |line: &str| {
        let (file, command) = line.split_once(".xz\t").unwrap();
        let words = command.split(' ').map(|word| word.trim_matches('\''));
        let options = words.filter_map(|word| word.strip_prefix("-sil-stats-"));
        let options = options.filter(|option| !option.starts_with("output-file"));
        (format!("{program}/{file}"), options.map(|option| format!("--stats-{option}")).collect())
    };
    table.lines().skip(1).map(run).collect()
}

/// Without what differs between two runs of Swift. It skips a pass's created and deleted
/// instructions if no size and no memory changed.
fn repeatable(text: &str) -> Vec<SwiftRow> {
    let mut rows = swift_rows(text);
    rows.retain(|row| !["memory", "created_inst", "deleted_inst"].contains(&&*row.counter));
    let is_inlining = |row: &SwiftRow| row.transform == "MandatoryInlining";
    rows.chunk_by_mut(|a, b| is_inlining(a) && is_inlining(b)).for_each(<[_]>::sort);
    rows
}

fn assert_filtering_reproduces_swift(program: &str) {
    let sandbox = Sandbox::new();
    for name in ["all", "all_kinds"] {
        sandbox.write("in.csv", saved(&format!("{program}/{name}.csv")));
        sandbox.passdelta(&format!("in.csv --record {name} --stats-modules")).ok();
    }
    let runs = saved_runs(program);
    assert_eq!(runs.len(), 14);
    for (file, flags) in runs {
        let needs_kinds = |flag: &String| flag.contains("instructions") || flag.contains("lost");
        let recording = if flags.iter().any(needs_kinds) { "all_kinds" } else { "all" };
        let run = sandbox.passdelta("--swift-compat").arg(recording).args(&flags).ok();
        let (ours, theirs) = (repeatable(&run.stdout), repeatable(&saved(&file)));
        assert_eq!(ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs), None, "{file}");
        assert_eq!((ours.len(), &*run.stderr), (theirs.len(), ""), "{file}");
    }
}

#[test]
fn filtering_reproduces_closures() {
    assert_filtering_reproduces_swift("closures");
}

#[test]
fn filtering_reproduces_generics() {
    assert_filtering_reproduces_swift("generics");
}

#[test]
fn filtering_reproduces_loops() {
    assert_filtering_reproduces_swift("loops_g");
}

#[test]
fn a_file_under_its_own_flags_comes_back_byte_for_byte() {
    for (file, flags) in saved_runs("closures").into_iter().chain(saved_runs("slow")) {
        let run = sandbox_with(&file).passdelta("in.csv --swift-compat").args(flags).ok();
        assert!(run.stdout == saved(&file), "{file}");
    }
}

#[test]
fn a_recording_gives_what_the_file_gives() {
    for file in ["closures/all_kinds.csv", "closures/dumpall_alone.csv"] {
        let sandbox = sandbox_with(file);
        let direct = sandbox.passdelta("in.csv --stats-dump-all --record kept").ok();
        assert!(direct.stdout == sandbox.passdelta("kept --stats-dump-all").ok().stdout);
    }
}

/// Sizes by stage, transform, counter and symbol, in the order of the pipeline.
type Changes = BTreeMap<[String; 4], Vec<(i64, i64)>>;

fn own_changes(rows: &[Row], kind: &str) -> Changes {
    let mut changes = Changes::new();
    for row in rows.iter().filter(|row| row.is(kind, "block") || row.is(kind, "inst")) {
        if row.transform != "(input)" {
            let key = [&row.stage, &row.transform, &row.counter, &row.symbol].map(String::clone);
            changes.entry(key).or_default().push((row.old, row.new));
        }
    }
    changes
}

/// Swift's function and module rows, less its known fault: it takes a function that is announced
/// again as growing from 0. Also gives the instructions that it counted twice.
fn swifts_changes(text: &str) -> (Changes, Changes, i64) {
    let (mut functions, mut modules) = (Changes::new(), Changes::new());
    let (mut sizes, mut twice) = (HashMap::new(), HashMap::new());
    let rows = swift_rows(text);
    for run in rows.chunk_by(|a, b| (&a.stage, &a.number) == (&b.stage, &b.number)) {
        let (sizes_before, twice_before) = (sizes.clone(), twice.clone());
        let is_baseline = run[0].number == "0";
        let mut changed = BTreeMap::new();
        for row in run.iter().filter(|row| ["block", "inst"].contains(&&*row.counter)) {
            let key = [&row.stage, &row.transform, &row.counter, &row.symbol].map(String::clone);
            let function = (&row.symbol, &row.counter);
            if is_baseline && row.kind == "function_history" {
                sizes.insert(function, row.figures[0].parse().unwrap());
                twice.clear();
            } else if row.kind == "function" {
                let (old, new) = row.old_and_new();
                *twice.entry(&row.counter).or_insert(0) +=
                    sizes.insert(function, new).unwrap_or(0) - old;
                changed.insert(key, (sizes_before.get(&function).copied().unwrap_or(0), new));
            } else if row.kind == "module" && !is_baseline {
                let (old, new) = row.old_and_new();
                let extra = |twice: &HashMap<_, i64>| twice.get(&row.counter).copied().unwrap_or(0);
                changed.insert(key, (old - extra(&twice_before), new - extra(&twice)));
            }
        }
        for (key, sizes) in changed.into_iter().filter(|(_, (old, new))| old != new) {
            let changes = if key[3].is_empty() { &mut modules } else { &mut functions };
            changes.entry(key).or_default().push(sizes);
        }
    }
    (functions, modules, twice.get(&"inst".to_owned()).copied().unwrap_or(0))
}

#[test]
fn the_tracker_gives_swifts_changes_from_its_history() {
    for (program, counted_twice) in PROGRAMS.into_iter().zip([0, 0, 1107 - 810]) {
        let file = format!("{program}/all.csv");
        let rows = sandbox_with(&file).passdelta("in.csv --stats-dump-all").ok().rows();
        let (functions, modules, twice) = swifts_changes(&saved(&file));
        assert!(functions.len() > 100);
        assert!(own_changes(&rows, "function") == functions, "{program}");
        assert!(own_changes(&rows, "module") == modules, "{program}");
        assert_eq!(twice, counted_twice, "{program}");
    }
}

#[test]
fn one_compile_is_one_story_that_ends_at_the_final_sil() {
    let sandbox = sandbox_with("loops_g/all_kinds.csv");
    let flags = "--stats-dump-all --stats-only-instructions all --stats-lost-variables";
    let rows = sandbox.passdelta(&format!("in.csv --record kept {flags}")).ok().rows();
    assert_chains_and_sums(&rows);
    assert!(rows.iter().all(|row| row.module == "loops_g"));
    assert!(rows.iter().all(|row| (row.pass_number == 0) == (row.transform == "(input)")));
    assert!(rows.is_sorted_by_key(|row| row.pass_number));
    let sizes: Vec<_> = rows.iter().filter(|row| row.is("module", "inst")).collect();
    assert_eq!((sizes[0].new, sizes[sizes.len() - 1].new), (246, 810));
    let lost = rows.iter().filter(|row| row.counter == "lostvars").count();
    assert_eq!(lost, swift_rows(&saved("loops_g/lost.csv")).len());
    let summary = sandbox.passdelta("summary kept").ok().stdout;
    assert!(summary.contains("810") && !summary.contains("1,107"), "{summary}");
}

#[test]
fn a_wrapped_duration_is_unwrapped() {
    let run = sandbox_with("slow/all.csv").passdelta("in.csv --stats-dump-all").ok();
    run.assert_says("RedundantOverflowCheckRemoval overflowed Swift's 32-bit duration");
    let longest = run.rows().iter().filter_map(|row| row.duration).max();
    assert_eq!(longest, Some((1 << 32) - 740_635_935));
}

#[test]
fn a_filtered_file_converts_but_has_no_totals() {
    for (file, missing) in [
        ("modules", "has no history rows, and only the changes that passed"),
        ("dumpall_alone", "has no history rows, which give each function's first size"),
        ("only_function", "only the functions that passed any name filter"),
    ] {
        let file = format!("closures/{file}.csv");
        let sandbox = sandbox_with(&file);
        let run = sandbox.passdelta("in.csv --stats-dump-all").ok();
        let rows = run.assert_says(missing).rows();
        let theirs = swift_rows(&saved(&file));
        let changes = theirs.iter().filter(|row| row.figures.len() == 3 && row.number != "0");
        for change in changes.map(|row| (&row.kind, &row.transform, &row.symbol, row.old_and_new()))
        {
            let is_same =
                |row: &Row| (&row.kind, &row.transform, &row.symbol, (row.old, row.new)) == change;
            assert!(rows.iter().any(is_same), "{file}: {change:?}");
        }
        for view in ["summary in.csv", "diff in.csv in.csv"] {
            sandbox.passdelta(view).exits(1).assert_says("needs every change").assert_says(missing);
        }
    }
}

#[test]
fn what_swift_did_not_count_is_not_zero() {
    let sandbox = sandbox_with("closures/all.csv");
    sandbox.passdelta("in.csv --stats-only-instructions apply").exits(1).assert_says("by opcode");
    sandbox.passdelta("in.csv --stats-lost-variables").ok().assert_says("lost-variables");
    let sandbox = sandbox_with("closures/only_instructions.csv");
    sandbox
        .passdelta("in.csv --stats-only-instructions load")
        .ok()
        .assert_says("only some opcodes");
    let sandbox = sandbox_with("closures/only_function_dumpall.csv");
    sandbox.passdelta("in.csv --swift-compat --stats-dump-all").ok().assert_says("name filter");
    sandbox.passdelta("summary in.csv").ok();
}

#[test]
fn every_opcode_that_swift_wrote_is_known_before_a_build() {
    let rows = swift_rows(&saved("loops_g/all_kinds.csv"));
    let opcodes = rows.iter().filter_map(|row| row.counter.strip_prefix("inst_"));
    let list = Vec::from_iter(opcodes.collect::<std::collections::BTreeSet<_>>()).join(",");
    let sandbox = Sandbox::new();
    let check =
        |list: &str| sandbox.passdelta(&format!("--stats-only-instructions {list} -- true"));
    check(&list).exits(1).assert_says("no optimizer ran");
    check("alloc_stak").exits(2).assert_says("`alloc_stack`");
}
