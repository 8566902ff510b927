//! Any symbol or path passes through the probe, the trace and the CSV as text.

use crate::common::odd_text::{MODULE, SYMBOLS, record};
use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, modules};

#[test]
fn symbols_and_paths_stay_text() {
    let sandbox = Sandbox::new();
    record(&sandbox, "--record kept");
    let rows = sandbox.rows("s.csv");
    assert_chains_and_sums(&rows);
    assert_eq!(modules(&rows), [MODULE]);
    let changed: Vec<_> = rows.iter().filter(|row| row.is("function", "inst")).collect();
    let (odd, long) = changed.split_at(SYMBOLS.len());
    assert_eq!(
        odd.iter().map(|row| &*row.symbol).collect::<Vec<_>>(),
        SYMBOLS.map(|symbol| symbol.1)
    );
    assert!(long[0].symbol != long[1].symbol);
    assert!(long.iter().all(|row| (31_900..=32_000).contains(&row.symbol.len())));

    let raw = sandbox.passdelta("--raw-text --stats-only-function==1+1 kept").ok().rows();
    assert_eq!((&*raw[0].symbol, &*raw[0].module), ("=1+1", &MODULE[1..]));
}
