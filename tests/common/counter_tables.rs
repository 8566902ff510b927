//! Reads the counter tables, and the compiler's own remarks to compare them with.

use std::collections::{BTreeMap, BTreeSet};

use crate::common::{CommandExt, Row, Sandbox, parse_csv};

pub const EVERY_CAPTURE: &str =
    "--stats-lost-variables --stats-attributes --stats-inlining --stats-constants --stats-dump-all";

/// Writes `NAME.opt.yaml` for inline, size-info, asm-printer and others, but not for GVN, whose
/// remarks come in the order of heap addresses.
pub const SAVE_REMARKS: &str = "-fsave-optimization-record -foptimization-record-passes=in";

/// One row of a table, or one remark, by the names of its fields.
pub type Fields = BTreeMap<String, String>;

/// Records into `rec`.
pub fn record(sandbox: &Sandbox, flags: &str, command: &str) {
    sandbox.passdelta(&format!("{flags} --record rec -- {command}")).ok();
}

/// `arguments` start with the table's name.
pub fn table(sandbox: &Sandbox, arguments: &str) -> Vec<Fields> {
    let csv = sandbox.passdelta(&format!("counters rec --csv --raw-text --table {arguments}")).ok();
    parse_csv(&csv.stdout)
}

/// Some columns of one table's rows, with `|` between them.
pub fn lines(rows: &[Fields], table: &str, columns: &str) -> Vec<String> {
    let of_table = rows.iter().filter(|row| row.get("table").is_none_or(|name| name == table));
    of_table
        .map(|row| columns.split(' ').map(|name| &*row[name]).collect::<Vec<_>>().join("|"))
        .collect()
}

/// The documents of a remarks file, flattened. `kind` is `Passed`, `Missed` or `Analysis`.
pub fn remarks(yaml: &str) -> Vec<Fields> {
    let fields = |document: &str| {
        let (kind, rest) = document.split_once('\n').unwrap();
        let mut fields = Fields::from([("kind".into(), kind.into())]);
        for (key, value) in rest.lines().filter_map(|line| line.split_once(':')) {
            let value = value.trim().trim_matches('\'').to_owned();
            fields.entry(key.trim_start_matches([' ', '-']).to_owned()).or_insert(value);
        }
        fields
    };
    yaml.split("--- !").skip(1).map(fields).collect()
}

/// The calls and the highest cost of each caller and callee must be those of the remarks.
#[track_caller]
pub fn assert_callees_match(rows: &[Fields], remarks: &[Fields]) {
    let mut expected = BTreeMap::new();
    for remark in
        remarks.iter().filter(|remark| remark["kind"] == "Passed" && remark["Pass"] == "inline")
    {
        let number = |key| remark.get(key).map(|text: &String| text.parse::<i64>().unwrap());
        let entry = expected.entry((&remark["Caller"], &remark["Callee"])).or_insert((0, None));
        *entry = (entry.0 + 1, entry.1.max(number("Cost").zip(number("Threshold"))));
    }
    let spell = |((caller, callee), (calls, price)): (_, (_, Option<(i64, i64)>))| {
        let price = price.map_or("|".into(), |(cost, threshold)| format!("{cost}|{threshold}"));
        format!("{caller}|{callee}|{calls}|{price}")
    };
    let expected: BTreeSet<String> = expected.into_iter().map(spell).collect();
    let found = lines(rows, "inlined_callees", "caller_symbol callee_symbol count cost threshold");
    assert!(!expected.is_empty());
    assert_eq!(found.into_iter().collect::<BTreeSet<_>>(), expected);
}

/// After every pass, a module's size must be its baseline plus created less deleted.
#[track_caller]
pub fn assert_churn_balances(rows: &[Row]) {
    let mut unexplained = BTreeMap::new();
    let is_counted = |row: &&Row| {
        row.kind == "module" && row.transform != "(input)" && !row.module.contains("machine code")
    };
    for row in rows.iter().filter(is_counted) {
        *unexplained.entry((&row.module, row.pass_number)).or_insert(0) += match &*row.counter {
            "inst" | "deleted_inst" => row.change,
            "created_inst" => -row.change,
            _ => 0,
        };
    }
    assert!(rows.iter().any(|row| row.counter == "created_inst"));
    unexplained.retain(|_, sum| *sum != 0);
    assert!(unexplained.is_empty(), "{unexplained:?}");
}

/// The function, pass, old and new count of each change to machine instructions.
pub fn machine_changes(rows: &[Row]) -> Vec<String> {
    let function_rows = rows.iter().filter(|row| row.is("function", "inst"));
    function_rows
        .filter(|row| row.module.contains("machine code"))
        .map(|row| format!("{}|{}|{}|{}", row.symbol, row.transform, row.old, row.new))
        .collect()
}

/// The same, counted in the machine IR that clang prints after each pass.
fn printed_machine_changes(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let printed = sandbox.line(&format!("{command} -mllvm -print-after-all")).ok().stderr;
    let regex = |pattern| regex::Regex::new(pattern).unwrap();
    let banner = regex(r"^(.+) \([^ ]*\) \*\*\*:\n# Machine code for function ([^:]+):");
    let instruction = regex(r"^(\d+B)?\t?  [^ ]");
    let no_code = regex(
        r"^\t?  (successors|liveins):|\b(DBG_|CFI_INSTRUCTION|KILL|IMPLICIT_DEF|LIFETIME_|EH_LABEL)",
    );
    let (mut sizes, mut changes) = (BTreeMap::new(), Vec::new());
    for dump in printed.split("# *** IR Dump After ") {
        let Some((_, [pass, function])) = banner.captures(dump).map(|at| at.extract()) else {
            continue;
        };
        let body = dump.split("# End machine code").next().unwrap().split_once("bb.0").unwrap().1;
        let new =
            body.lines().filter(|at| instruction.is_match(at) && !no_code.is_match(at)).count();
        let old = sizes.insert(function, new).unwrap_or(0);
        changes.extend((old != new).then(|| format!("{function}|{pass}|{old}|{new}")));
    }
    changes
}

/// `rows` are from `command`, with or without `-g`.
#[track_caller]
pub fn assert_machine_changes_are_printed(sandbox: &Sandbox, rows: &[Row], command: &str) {
    let (found, expected) = (machine_changes(rows), printed_machine_changes(sandbox, command));
    assert!(expected.len() > 20);
    // LLVM makes no remark where pseudo-instructions make up for the change.
    let named = found.iter().zip(&expected).map(|(found, expected)| {
        found.replace("(unattributed)", expected.split('|').nth(1).unwrap())
    });
    assert_eq!(named.collect::<Vec<_>>(), expected);
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().filter(|at| at.contains("(unattributed)")).count() < found.len() / 5);
}

/// With every capture on, a command must write the same files and messages as it does alone.
/// Gives the rows, and leaves the recording in `rec`.
#[track_caller]
pub fn observe_unchanged(sandbox: &Sandbox, command: &str, outputs: &[&str]) -> Vec<Row> {
    let take = || -> Vec<_> {
        let contents = outputs.iter().map(|name| sandbox.bytes(name)).collect();
        outputs.iter().for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
        contents
    };
    let run = |before: &str| {
        let mut line = sandbox.line(&format!("{before} sh -c"));
        line.arg(format!("{command} > messages 2>&1")).ok();
        (sandbox.read("messages"), take())
    };
    let alone = run("env");
    let flags = format!("{EVERY_CAPTURE} --backend --verify --record rec");
    let passdelta = crate::common::PASSDELTA;
    let observed = run(&format!("{passdelta} {flags} --stats-output-file rows.csv --"));
    let without_ours = observed.0.lines().filter(|line| !line.starts_with("passdelta: "));
    assert_eq!(without_ours.collect::<Vec<_>>(), alone.0.lines().collect::<Vec<_>>());
    assert!(observed.1 == alone.1, "{outputs:?} differ");
    sandbox.rows("rows.csv")
}
