//! Compiles whose guilty pass is known.

use std::collections::BTreeMap;
use std::fs;

use crate::common::{CommandExt, Row, Run, Sandbox};

/// A folder of `fixtures/cases`, with the guilty pass and the right counts.
#[derive(Debug, serde::Deserialize)]
pub struct Case {
    pub command: Vec<String>,
    pub pass: String,
    pub symbol: Option<String>,
    pub old: Option<i64>,
    pub new: Option<i64>,
    #[serde(default)]
    pub also_changed: BTreeMap<String, (i64, i64)>,
}

impl Case {
    pub fn open(name: &str) -> (Self, Sandbox) {
        let sandbox = Sandbox::with_fixture(&format!("cases/{name}"));
        (serde_json::from_str(&sandbox.read("expected.json")).unwrap(), sandbox)
    }

    /// Compiles without passdelta, then under each set of flags, and asserts that the output stays
    /// the same. Gives the last run.
    #[track_caller]
    pub fn observe_unchanged(&self, sandbox: &Sandbox, flag_sets: &[&str]) -> Run {
        let output = self.command.last().unwrap();
        sandbox.command(&self.command[0]).args(&self.command[1..]).ok();
        let plain = sandbox.bytes(output);
        let mut last = None;
        for flags in flag_sets {
            fs::remove_file(sandbox.path(output)).unwrap();
            last = Some(sandbox.passdelta(flags).arg("--").args(&self.command).ok());
            assert!(sandbox.bytes(output) == plain, "the output of {:?} changed", self.command);
        }
        last.unwrap()
    }

    /// Asserts that one run of the guilty pass has all the expected rows, or none for a case whose
    /// size stays the same. `rows` come from `--stats-dump-all`.
    #[track_caller]
    pub fn assert_blamed(&self, rows: &[Row]) {
        let blamed = |symbol: &str| -> Vec<&Row> {
            let of_pass = rows.iter().filter(|row| row.transform == self.pass);
            of_pass.filter(|row| row.is("function", "inst") && row.symbol == symbol).collect()
        };
        let of_symbol = blamed(self.symbol.as_deref().unwrap());
        if self.old == self.new {
            return assert_eq!(of_symbol, Vec::<&Row>::new());
        }
        let found =
            of_symbol.iter().find(|row| (Some(row.old), Some(row.new)) == (self.old, self.new));
        let number =
            found.unwrap_or_else(|| panic!("{self:?} is not in {of_symbol:#?}")).pass_number;
        for (symbol, &counts) in &self.also_changed {
            let rows = blamed(symbol);
            let is_expected =
                |row: &&Row| (row.pass_number, (row.old, row.new)) == (number, counts);
            assert!(rows.iter().any(is_expected), "{symbol} {counts:?} is not in {rows:#?}");
        }
    }
}
