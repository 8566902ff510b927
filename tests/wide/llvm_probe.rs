//! The slow checks of the LLVM probe: against printed IR of real files, and on a cold cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, llvm_oracle};

const ALL: &str = "--route probe --stats-dump-all --stats-output-file s.csv";

#[test]
fn function_rows_equal_the_printed_ir_on_real_c() {
    let sandbox = Sandbox::with_real_source("lua");
    for command in ["-O2 -c lzio.c", "-O3 -c lmem.c", "-Os -c lfunc.c"] {
        let command = format!("clang-22 {command}");
        sandbox.passdelta(&format!("{ALL} -- {command}")).ok();
        let rows = sandbox.rows("s.csv");
        let expected = llvm_oracle::true_changes(&sandbox, &command);
        assert!(expected.len() > 10);
        assert_eq!(llvm_oracle::reported_changes(&rows), expected, "{command}");
        assert_chains_and_sums(&rows);
    }
}

#[test]
fn runs_that_meet_on_a_cold_cache_all_succeed_and_keep_it_private() {
    let sandbox = Sandbox::with_fixture("cases/unroll_full");
    let runs: Vec<_> = std::thread::scope(|scope| {
        let run = |index| {
            let flags = format!(
                "--stats-constants --stats-modules -- clang-22 -O2 -c input.c -o {index}.o"
            );
            sandbox.passdelta(&flags).env("PASSDELTA_CACHE_DIR", sandbox.path("new/cache")).ok()
        };
        let threads: Vec<_> = (0..4).map(|index| scope.spawn(move || run(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(runs.iter().all(|run| run.stderr.contains("LoopFullUnrollPass")));
    assert_eq!(runs.iter().filter(|run| run.stderr.contains("building the probe")).count(), 1);
    let mode = fs::metadata(sandbox.path("new/cache")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}
