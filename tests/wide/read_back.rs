//! Real spreadsheets and data tools find the same values, and numbers as numbers.

use serde_json::{Value, json};

use crate::common::{CommandExt, Row, Sandbox, odd_text};

/// Readers differ in whether an empty cell is null, and a whole number an integer.
fn normalized(rows: Vec<Vec<Value>>) -> Vec<Vec<Value>> {
    let cell = |value: Value| match value {
        Value::Null => json!(""),
        Value::Number(number) => json!(number.as_f64()),
        other => other,
    };
    rows.into_iter().map(|row| row.into_iter().map(cell).collect()).collect()
}

#[test]
fn four_readers_agree() {
    let sandbox = Sandbox::new();
    odd_text::record(&sandbox, "");
    let cells = |r: Row| {
        let (first, counts) = ([r.kind, r.counter, r.stage, r.transform], [r.old, r.new]);
        let rest =
            [json!(r.duration), json!(r.symbol), json!(r.change), json!(r.module), json!(r.name)];
        let numbers = [json!(r.pass_number), json!(r.delta)];
        [&first.map(Value::from)[..], &numbers, &counts.map(Value::from), &rest].concat()
    };
    let expected = normalized(sandbox.rows("s.csv").into_iter().map(cells).collect());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wide/read_back.py");
    for reader in ["sqlite3", "pandas", "duckdb", "libreoffice"] {
        let run = sandbox.command("python3").args([script, reader, "s.csv"]).ok();
        let found = normalized(serde_json::from_str(&run.stdout).unwrap());
        assert_eq!(found.len(), expected.len(), "{reader}");
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "{reader}");
        }
    }
}
