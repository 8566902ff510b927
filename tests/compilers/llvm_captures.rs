//! The probe's optional captures, against LLVM's own output and inputs with known answers.

use std::collections::{BTreeMap, BTreeSet};

use crate::case::Case;
use crate::common::counter_tables::*;
use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums, real_source, stable};

fn sandbox() -> Sandbox {
    Sandbox::with_fixture("counters")
}

fn lua(file: &str) -> String {
    real_source("lua").join(file).display().to_string()
}

#[test]
fn a_variable_whose_value_is_removed_is_lost() {
    let (case, sandbox) = Case::open("lost_debug_var");
    record(&sandbox, "--stats-lost-variables --verify", &case.command.join(" "));
    let rows = sandbox.passdelta("--stats-lost-variables rec").ok().rows();
    let rows: Vec<_> = rows.iter().map(|row| (&*row.counter, &*row.transform, row.new)).collect();
    assert_eq!(rows, [("lostvars", &*case.pass, 1)]);
    let variables = table(&sandbox, "variables");
    assert_eq!(
        lines(&variables, "variables", "variable location pass loss function"),
        ["ratio|input.c:4|EarlyCSEPass|location poisoned|meter"]
    );
    assert_eq!(lines(&variables, "variables_by_pass", "count pass"), ["1|EarlyCSEPass"]);
}

#[test]
fn inlined_copies_count_and_dead_code_does_not() {
    let sandbox = sandbox();
    record(&sandbox, "--stats-lost-variables --verify", "clang-22 -O2 -g -c variables.c");
    assert_eq!(
        lines(&table(&sandbox, "variables"), "variables", "count variable location function"),
        ["1|spare|variables.c:36|narrow", "2|half|variables.c:6|twice"]
    );
}

#[test]
fn a_deleted_record_is_a_loss() {
    let sandbox = sandbox();
    let command = "opt-22 -passes=simplifycfg -S dropped.ll -o after.ll";
    record(&sandbox, "--stats-lost-variables", command);
    assert!(!sandbox.read("after.ll").contains("#dbg_value"));
    assert_eq!(
        lines(&table(&sandbox, "variables"), "variables", "variable location pass loss"),
        ["flipped|clamp.c:3|SimplifyCFGPass|record deleted"]
    );
}

#[test]
fn lost_variables_need_debug_information() {
    let sandbox = sandbox();
    let command = "--stats-lost-variables --record rec -- clang-22 -O2 -c variables.c";
    sandbox.passdelta(command).ok().assert_says("compile with -g");
    sandbox.passdelta("counters rec --table variables").exits(1).assert_says("compile with -g");
}

/// The attributes in printed IR with their values, by position and by what they are on.
fn printed_attributes(ir: &str) -> BTreeMap<(&'static str, String, String), String> {
    let groups: BTreeMap<_, _> =
        ir.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = ")).collect();
    let attribute = regex::Regex::new(r"(?:^| )([a-z_]+)\b(\([^)]*\)| \d+)?").unwrap();
    let signature = regex::Regex::new(r"(define|call) (.*?)@(\w+)\((.*)\)(?: (#\d+))?").unwrap();
    let mut found = BTreeMap::new();
    for parts in ir.lines().filter_map(|line| signature.captures(line)) {
        let [whole, result, arguments] = match &parts[1] {
            "define" => ["functions", "function returns", "arguments"],
            _ => ["call sites", "call sites", "call site arguments"],
        };
        let group = parts.get(5).map_or("", |name| groups[name.as_str()]);
        let mut places = vec![(whole, 0, group), (result, 0, &parts[2])];
        // No function here has a second argument.
        places.push((arguments, 1, &parts[4]));
        for (position, index, text) in places {
            for matched in attribute
                .captures_iter(text)
                .filter(|matched| !["ptr", "void"].contains(&&matched[1]))
            {
                let value = matched.get(2).map_or("", |value| value.as_str()).to_owned();
                found
                    .insert((position, format!("{} {index}", &parts[3]), matched[1].into()), value);
            }
        }
    }
    found
}

#[test]
fn attributes_are_the_difference_between_the_ir_before_and_after() {
    let sandbox = sandbox();
    let before = printed_attributes(&sandbox.line("opt-22 -S attributes.ll").ok().stdout);
    let mut all = BTreeSet::new();
    for (option, pass) in
        [("function-attrs", "PostOrderFunctionAttrsPass"), ("attributor", "AttributorPass")]
    {
        let command = format!("opt-22 -passes={option} -S attributes.ll -o after.ll");
        record(&sandbox, "--stats-attributes --verify", &command);
        let mut expected = BTreeMap::new();
        for (key, value) in printed_attributes(&sandbox.read("after.ll")) {
            if before.get(&key) != Some(&value) {
                *expected.entry((key.0, key.2)).or_insert(0) += 1;
            }
        }
        let spell = |((position, name), count): (&(&str, String), _)| {
            format!("{count}|{pass}|Number of {position} marked '{name}'")
        };
        assert_eq!(
            lines(&table(&sandbox, "attributes"), "", "count pass description"),
            expected.iter().map(spell).collect::<Vec<_>>()
        );
        all.extend(expected.into_keys());
    }
    assert_eq!(all.iter().map(|(position, _)| position).collect::<BTreeSet<_>>().len(), 5);
    let named =
        "nounwind nosync nofree willreturn noreturn returned nonnull noalias dereferenceable align";
    for name in named.split(' ') {
        assert!(all.iter().any(|(_, attribute)| attribute == name), "{name} is not exercised");
    }
    let filtered = table(&sandbox, "attributes --stats-only-function read");
    assert!(lines(&filtered, "", "count position attribute").contains(&"1|arguments|align".into()));
}

#[test]
fn attributes_that_come_with_inlined_code_are_no_deduction() {
    let sandbox = sandbox();
    record(&sandbox, "--stats-attributes", "opt-22 -passes=inline -S inherited.ll -o after.ll");
    let after = sandbox.read("after.ll");
    assert!(after.matches("@sink(ptr nonnull").count() == 2 && !after.contains("{ ssp }"));
    assert_eq!(table(&sandbox, "attributes"), []);
}

#[test]
fn inlining_agrees_with_the_remarks_file() {
    let sandbox = sandbox();
    let command = "clang-22 -O2 -g -c calls.c";
    sandbox.line(&format!("{command} -fsave-optimization-record")).ok();
    let remarks = remarks(&sandbox.read("calls.opt.yaml"));
    record(&sandbox, "--stats-inlining", command);
    let rows = table(&sandbox, "inlining");
    assert_callees_match(&rows, &remarks);

    let too_costly: Vec<_> =
        remarks.iter().filter(|remark| remark["Name"] == "TooCostly").collect();
    let places: BTreeSet<_> = too_costly.iter().map(|remark| &remark["DebugLoc"]).collect();
    assert!(places.len() == 2 && too_costly.len() > 2, "a call must be refused twice");
    assert_eq!(
        lines(&rows, "not_inlined", "count reason"),
        [
            "3|noinline function attribute",
            "2|too costly",
            "1|definition is unavailable",
            "1|indirect call"
        ]
    );
    assert_eq!(
        lines(&rows, "calls", "count outcome kind"),
        [
            "4|inlined|direct",
            "2|inlined|formerly indirect",
            "5|not inlined|direct",
            "1|not inlined|formerly indirect",
            "1|not inlined|still indirect"
        ]
    );
}

#[test]
fn callees_add_up_to_what_the_inliner_added() {
    let sandbox = sandbox();
    let command = format!("clang-22 -O2 -c {}", lua("ltable.c"));
    sandbox.line(&format!("{command} -fsave-optimization-record")).ok();
    record(&sandbox, "--stats-inlining", &command);
    let rows = table(&sandbox, "inlining");
    assert_callees_match(&rows, &remarks(&sandbox.read("ltable.opt.yaml")));
    let mut added = BTreeMap::new();
    for row in rows.iter().filter(|row| row["table"] == "inlined_callees") {
        *added.entry(row["caller"].clone()).or_insert(0) += row["added"].parse::<i64>().unwrap();
    }
    for row in sandbox.passdelta("--stats-dump-all rec").ok().rows() {
        // A dead callee is cut down to one instruction.
        if row.is("function", "inst") && row.transform == "InlinerPass" && row.new > 1 {
            *added.entry(row.symbol).or_insert(0) -= row.change;
        }
    }
    assert!(added.values().all(|rest| *rest == 0), "{added:?}");
}

#[test]
fn a_profile_gives_the_executions_of_calls_that_were_not_inlined() {
    let sandbox = sandbox();
    sandbox.line("clang-22 -O2 -fprofile-instr-generate=calls.profraw calls.c -o calls").ok();
    sandbox.command(sandbox.path("calls")).ok();
    sandbox.line("llvm-profdata-22 merge calls.profraw -o calls.profdata").ok();
    let command = "clang-22 -O2 -g -fprofile-instr-use=calls.profdata -c calls.c";
    sandbox.line(&format!("{command} -fsave-optimization-record")).ok();
    let remarks = remarks(&sandbox.read("calls.opt.yaml"));
    record(&sandbox, "--stats-inlining", command);
    assert_callees_match(&table(&sandbox, "inlining"), &remarks);

    let rows = table(&sandbox, "inlining --stats-only-function main");
    for (reason, name) in
        [("noinline function attribute", "NeverInline"), ("too costly", "TooCostly")]
    {
        let of_main =
            remarks.iter().filter(|remark| remark["Name"] == name && remark["Function"] == "main");
        let sites: BTreeMap<_, _> =
            of_main.map(|remark| (&remark["DebugLoc"], &remark["Hotness"])).collect();
        let hotness: i64 = sites.values().map(|count| count.parse::<i64>().unwrap()).sum();
        let row = rows.iter().find(|row| row["reason"] == reason).unwrap();
        assert_eq!(row["count"], sites.len().to_string());
        let executions: i64 = row["executions"].parse().unwrap();
        assert!(hotness >= 50 && (executions - hotness).abs() <= 2, "{row:?}, {hotness}");
    }
}

#[test]
fn constants_are_counted_at_both_ends_and_sorted() {
    let sandbox = sandbox();
    record(
        &sandbox,
        "--stats-constants",
        "opt-22 -passes=instsimplify -disable-output constants.ll",
    );
    assert_eq!(
        lines(&table(&sandbox, "constants"), "", "count value type count_at_start"),
        [
            "2|inside|defined symbol|2",
            "1|-inf|double|1",
            "1|-0.0|double|1",
            "2|0.0|double|2",
            "1|0.1|double|1",
            "1|nan(0x7FF8000000000000)|double|1",
            "1|nan(0x7FF8000000000001)|double|1",
            "1|outside|external symbol|1",
            "5|take|external symbol|5",
            "1|0.5|float|1",
            "1|1|i1|1",
            "1|-1|i8|1",
            "1|9|i8|1",
            "1|100|i8|1",
            "1|9|i16|1",
            "1|2|i32|2",
            "2|7|i32|2",
            "0|40|i32|1",
            "1|42|i32|0",
            "1|9|i64|1",
            "1|170141183460469231731687303715884105727|i128|1",
        ]
    );
}

#[test]
fn churn_sees_a_replacement_that_leaves_the_size_alone() {
    let command = "opt-22 -passes=instcombine -disable-output churn.ll";
    let run =
        sandbox().passdelta(&format!("--stats-dump-all --stats-output-file - -- {command}")).ok();
    let mut rows = stable(run.rows());
    rows.retain(|row| row.transform == "InstCombinePass");
    let rows: Vec<_> = rows.iter().map(|row| (&*row.counter, row.old, row.new)).collect();
    assert_eq!(rows, [("created_inst", 0, 1), ("deleted_inst", 0, 1)]);
}

#[test]
fn the_passes_table_counts_the_runs_that_llvm_lists() {
    let sandbox = sandbox();
    let command = "clang-22 -O2 -c calls.c";
    let log = sandbox.line(&format!("{command} -Xclang -fdebug-pass-manager")).ok().stderr;
    record(&sandbox, "", command);
    let found = lines(&table(&sandbox, "passes"), "", "count pass description");
    for pass in ["InstCombinePass", "InlinerPass", "LICMPass", "GlobalOptPass"] {
        let runs = log.matches(&format!("Running pass: {pass} on")).count();
        assert!(
            found.contains(&format!("{runs}|{pass}|Number of runs")),
            "{pass} ran {runs} times"
        );
    }
}

#[test]
fn machine_passes_are_those_of_the_dumps_with_or_without_debug_information() {
    let sandbox = sandbox();
    let command = "clang-22 -O2 -c calls.c";
    for flag in ["", "-g"] {
        record(&sandbox, "--backend", &format!("{command} {flag}"));
        let rows = sandbox.passdelta("--stats-dump-all rec").ok().rows();
        assert_machine_changes_are_printed(&sandbox, &rows, command);
    }
    let units: BTreeSet<_> = lines(&table(&sandbox, "passes"), "", "unit").into_iter().collect();
    assert_eq!(Vec::from_iter(units), ["LLVM IR instructions", "machine instructions"]);
    let only_ir = sandbox.passdelta(&format!("--backend -- {command} -emit-llvm")).ok();
    only_ir.assert_says("no machine pass was recorded");
}

#[test]
fn dumps_give_the_machine_passes_that_the_probe_gives() {
    let sandbox = sandbox();
    sandbox.line("clang-22 -O2 -S -emit-llvm calls.c").ok();
    sandbox.write(
        "arm.c",
        "int g(int); int f(int a, int b) { return a < b ? g(a) * b : a > 9 ? 3 : b; }",
    );
    sandbox.write("a.rs", "pub fn f(a: &[u32]) -> String { format!(\"{}\", a[3] / a[1]) }");
    let rows = |flags: &str, command: &str| {
        sandbox.passdelta(&format!("--backend {flags} --record rec -- {command}")).ok();
        let mut rows = sandbox.passdelta("--stats-dump-all rec").ok().rows();
        rows.retain(|row| row.stage.ends_with("Code generation") && row.kind == "function");
        rows
    };
    let sizes = |rows: &[Row]| -> Vec<_> {
        rows.iter().map(|row| (row.symbol.clone(), row.counter.clone(), row.new)).collect()
    };
    for command in [
        "clang-22 -O2 -g -c calls.c",
        "clang-22 -Os --target=thumbv7em-none-eabi -c arm.c",
        "rustc -O -Ccodegen-units=1 --crate-type rlib a.rs",
    ] {
        let (probed, dumped) = (rows("", command), rows("--route dump", command));
        assert!(probed.len() > 4, "{command}");
        assert_eq!(sizes(&dumped), sizes(&probed), "{command}");
        for (dumped, probed) in dumped.iter().zip(&probed) {
            assert!(
                [&dumped.transform, "(unattributed)"].contains(&&*probed.transform),
                "{dumped:?}"
            );
        }
    }
    let of_llc = rows("", "llc-22 -relocation-model=pic calls.ll");
    assert_eq!(sizes(&of_llc).last(), sizes(&rows("", "clang-22 -O2 -c calls.c")).last());
}

#[test]
fn captures_change_no_object_remark_or_pass_number() {
    let sandbox = sandbox();
    let command = format!(
        "clang-22 -O2 -g -c {} -Rpass=inline -Rpass-analysis=prologepilog {SAVE_REMARKS}",
        lua("lstring.c")
    );
    let rows = observe_unchanged(&sandbox, &command, &["lstring.o", "lstring.opt.yaml"]);
    assert_churn_balances(&rows);
    assert_chains_and_sums(&rows);
    let sizes = || {
        let rows = stable(sandbox.passdelta("--stats-history rec").ok().rows());
        rows.into_iter().filter(|row| !row.module.contains("machine code")).collect::<Vec<_>>()
    };
    let with_captures = sizes();
    record(&sandbox, "", &command);
    assert_eq!(sizes(), with_captures);
}

#[test]
fn link_time_optimization_counts_nothing_twice() {
    let sandbox = sandbox();
    for mode in ["thin", "full"] {
        let command = format!("clang-22 -O2 -g -flto={mode} -fuse-ld=lld calls.c -o calls");
        let rows = observe_unchanged(&sandbox, &command, &["calls"]);
        assert_churn_balances(&rows);
        assert!(machine_changes(&rows).iter().any(|change| change.starts_with("main|")));
        sandbox.passdelta("summary rec --json").ok();
        let constants = lines(&table(&sandbox, "constants"), "", "count value count_at_start");
        assert!(constants.contains(&"1|puts|1".into()), "{constants:?}");
        let reasons = lines(&table(&sandbox, "inlining"), "not_inlined", "count reason");
        assert!(reasons.contains(&"1|definition is unavailable".into()), "{reasons:?}");
    }
}

#[test]
fn rustc_has_every_capture() {
    let sandbox = sandbox();
    let command = "rustc -O -g -Ccodegen-units=1 -Cremark=inline calls.rs";
    let rows = observe_unchanged(&sandbox, command, &["calls"]);
    assert_churn_balances(&rows);
    assert!(!machine_changes(&rows).is_empty());
    let inlining = table(&sandbox, "inlining");
    let inlined = inlining.iter().filter(|row| row["outcome"] == "inlined");
    let inlined: usize = inlined.map(|row| row["count"].parse::<usize>().unwrap()).sum();
    assert_eq!(inlined, sandbox.read("messages").matches("inline (success)").count());
    assert!(lines(&inlining, "inlined_callees", "caller").contains(&"calls::main".into()));
    for name in ["attributes", "constants", "variables"] {
        assert!(!table(&sandbox, name).is_empty(), "{name}");
    }
}
