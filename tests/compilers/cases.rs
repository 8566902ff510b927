//! Each reported kind of problem is blamed on its pass, through the probe.

use crate::case::Case;
use crate::common::assert_chains_and_sums;

fn check(name: &str) {
    let (case, sandbox) = Case::open(name);
    let flags = "--route probe --stats-dump-all --stats-output-file s.csv";
    // Verifying repairs the cache, so the rows are checked without it.
    case.observe_unchanged(&sandbox, &[&format!("--verify {flags}"), flags]);
    let rows = sandbox.rows("s.csv");
    case.assert_blamed(&rows);
    assert_chains_and_sums(&rows);
}

macro_rules! cases {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name));
        }
    )*};
}

cases!(
    arg_promotion,
    coro_split,
    dead_arg_elim,
    inline_exponential,
    lost_debug_var,
    mergefunc,
    rust_derive,
    rust_iterator,
    sroa_aggregate,
    unroll_full,
    unswitch
);
