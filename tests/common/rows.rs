//! The CSV, read back.

pub const UNATTRIBUTED: &str = "(unattributed)";

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
pub struct Row {
    pub kind: String,
    pub counter: String,
    pub stage: String,
    pub transform: String,
    pub pass_number: u64,
    pub delta: f64,
    pub old: i64,
    pub new: i64,
    pub duration: Option<u64>,
    pub symbol: String,
    pub change: i64,
    pub module: String,
    pub name: String,
}

impl Row {
    pub fn is(&self, kind: &str, counter: &str) -> bool {
        self.kind == kind && self.counter == counter
    }
}

pub fn parse_rows(csv: &str) -> Vec<Row> {
    parse_csv(csv)
}

pub fn parse_csv<T: serde::de::DeserializeOwned>(csv: &str) -> Vec<T> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Without what differs from run to run: durations and memory rows.
pub fn stable(mut rows: Vec<Row>) -> Vec<Row> {
    rows.retain(|row| row.counter != "memory");
    rows.iter_mut().for_each(|row| row.duration = None);
    rows
}

/// Asserts what `--stats-dump-all` promises: counters chain, and function changes add up.
#[track_caller]
pub fn assert_chains_and_sums(rows: &[Row]) {
    use std::collections::HashMap;
    let mut last = HashMap::new();
    let mut unexplained = HashMap::new();
    for row in rows.iter().filter(|row| !["memory", "lostvars"].contains(&&*row.counter)) {
        assert_eq!(row.change, row.new - row.old, "{row:?}");
        if row.kind != "function" {
            let previous = last.insert((&row.module, &row.counter, &row.symbol), row.new);
            assert_eq!(row.old, previous.unwrap_or(0), "does not chain: {row:?}");
        }
        if ["block", "inst"].contains(&&*row.counter) && row.transform != "(input)" {
            let sum = unexplained.entry((&row.module, row.pass_number, &row.counter)).or_insert(0);
            match &*row.kind {
                "module" => *sum += row.change,
                "function" => *sum -= row.change,
                _ => {}
            }
        }
    }
    assert!(!last.is_empty(), "there are no rows");
    unexplained.retain(|_, sum| *sum != 0);
    assert!(unexplained.is_empty(), "function rows do not add up: {unexplained:?}");
}

/// The modules that these rows come from, in their order.
pub fn modules(rows: &[Row]) -> Vec<&str> {
    let mut modules: Vec<_> = rows.iter().map(|row| row.module.as_str()).collect();
    modules.dedup();
    modules
}

/// The passes that changed a function's instruction count, with the old and the new one.
pub fn changes<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    symbol: &str,
) -> Vec<(&'a str, i64, i64)> {
    let of_symbol =
        rows.into_iter().filter(|row| row.is("function", "inst") && row.symbol == symbol);
    of_symbol.map(|row| (&*row.transform, row.old, row.new)).collect()
}
