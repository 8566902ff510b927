//! Checks that hold for every version of GCC, with GCC's own dumps as the judge.

pub mod dumps;
pub mod inliner;

use std::fs;

use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums};

/// Every row of a command that writes `out`, once it is known that recording changes neither that
/// file nor the messages, and that a full recount agrees.
#[track_caller]
pub fn faithful_rows(sandbox: &Sandbox, command: &str) -> Vec<Row> {
    let command = format!("{command} -o out");
    let plain = sandbox.line(&command).ok();
    let output = sandbox.bytes("out");
    // Verifying repairs the cache, so the rows are taken without it.
    for flags in ["--verify", ""] {
        fs::remove_file(sandbox.path("out")).unwrap();
        let flags = format!("{flags} --stats-dump-all --stats-output-file s.csv -- {command}");
        let run = sandbox.passdelta(&flags).ok();
        assert!(sandbox.bytes("out") == output, "the output of `{command}` changed");
        let compilers = run.stderr.lines().filter(|line| !line.starts_with("passdelta: "));
        assert!(compilers.eq(plain.stderr.lines()), "{}", run.stderr);
    }
    let rows = sandbox.rows("s.csv");
    assert_chains_and_sums(&rows);
    let is_late_input = |row: &&Row| (row.transform == "(input)") != (row.pass_number == 0);
    assert_eq!(rows.iter().find(is_late_input), None);
    rows
}

/// The passes that changed a function's GIMPLE size, with the old and the new one.
pub fn changes<'a>(rows: &'a [Row], symbol: &str) -> Vec<(&'a str, i64, i64)> {
    super::changes(rows.iter().filter(|row| !row.module.ends_with("RTL)")), symbol)
}

/// The functions that have a size at the end, in the modules that `is_wanted` selects.
pub fn survivors(rows: &[Row], is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    let history = rows.iter().filter(|row| row.is("function_history", "block"));
    let last: std::collections::BTreeMap<_, _> = history
        .filter(|row| is_wanted(&row.module))
        .map(|row| ((&*row.symbol, &row.module), row.new))
        .collect();
    last.into_iter().filter(|&(_, blocks)| blocks > 0).map(|((symbol, _), _)| symbol).collect()
}
