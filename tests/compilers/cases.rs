//! Each reported kind of problem is blamed on its pass, through the probe.

use crate::common::{Case, CommandExt, assert_chains_and_sums};

fn check(name: &str) {
    let (case, sandbox) = Case::open(name);
    let output = case.command.last().unwrap();
    sandbox.command(&case.command[0]).args(&case.command[1..]).ok();
    let plain = sandbox.bytes(output);
    // Verifying repairs the cache, so the rows are checked without it.
    for flags in ["--verify", ""] {
        std::fs::remove_file(sandbox.path(output)).unwrap();
        let flags = format!("{flags} --route probe --stats-dump-all --stats-output-file s.csv --");
        sandbox.passdelta(&flags).args(&case.command).ok();
        assert!(sandbox.bytes(output) == plain, "the output of {name} changed");
    }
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
