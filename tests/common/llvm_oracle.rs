//! The true size changes of a clang command, from whole modules printed around every pass. It is
//! slow, and shares nothing with passdelta.

use std::collections::{BTreeMap, BTreeSet};

use super::{CommandExt, Row, Sandbox};

/// Pass, symbol, old and new instruction count.
pub type Change = (String, String, i64, i64);

/// Pass managers print nothing, so what they change shows between two passes.
const BETWEEN: &str = "(between)";

fn sizes(module: &str) -> BTreeMap<&str, i64> {
    let definitions = module.split("\ndefine ").skip(1).map(|text| {
        let (header, body) = text.split_once("{\n").unwrap();
        let symbol = header.split_once('@').unwrap().1.split_once('(').unwrap().0;
        let lines = body.lines().take_while(|line| *line != "}");
        let indented = lines.filter_map(|line| line.strip_prefix("  "));
        (
            symbol.trim_matches('"'),
            indented.filter(|line| !line.starts_with([' ', ']', ';'])).count() as i64,
        )
    });
    definitions.collect()
}

pub fn true_changes(sandbox: &Sandbox, command: &str) -> Vec<Change> {
    let flags =
        "-emit-llvm -mllvm -print-before-all -mllvm -print-after-all -mllvm -print-module-scope";
    let log = sandbox.line(&format!("{command} {flags}")).ok().stderr;
    let mut known: Option<BTreeMap<&str, i64>> = None;
    let (mut running, mut changes) = (Vec::new(), Vec::new());
    for dump in log.split("*** IR Dump ").skip(1) {
        let (moment, rest) = dump.split_once(' ').unwrap();
        let owner = match moment {
            "Before" => {
                let outer = running.last().copied().unwrap_or(BETWEEN);
                running.push(rest.split_once(" on ").unwrap().0);
                outer
            }
            _ => running.pop().unwrap(),
        };
        let now = sizes(dump);
        if let Some(before) = known.replace(now.clone()) {
            for symbol in before.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
                let size = |sizes: &BTreeMap<&str, i64>| sizes.get(symbol).copied().unwrap_or(0);
                if size(&before) != size(&now) {
                    changes.push((owner.to_owned(), symbol.to_string(), size(&before), size(&now)));
                }
            }
        }
    }
    changes
}

/// The same from the rows of `--stats-dump-all`.
pub fn reported_changes(rows: &[Row]) -> Vec<Change> {
    let mut function_rows: Vec<_> = rows.iter().filter(|row| row.is("function", "inst")).collect();
    function_rows.sort_by_key(|row| (row.pass_number, &row.symbol));
    let change = |row: &Row| {
        let pass = if row.transform.ends_with("Adaptor") { BETWEEN } else { &row.transform };
        (pass.to_owned(), row.symbol.clone(), row.old, row.new)
    };
    function_rows.into_iter().map(change).collect()
}
