//! `--mir` on a real crate.

use std::collections::BTreeSet;

use crate::common::mir_oracle::{assert_ends_as_emitted, of_mir};
use crate::common::{CommandExt, Row, Sandbox, assert_chains_and_sums};

#[test]
fn every_change_in_regex_syntax_has_its_pass_and_most_names_are_llvms() {
    let sandbox = Sandbox::with_real_source("regex-syntax");
    let compile = "rustc --edition=2021 -O -Cno-prepopulate-passes --crate-type=lib --crate-name=regex_syntax --cap-lints=allow src/lib.rs";
    let flags = "--mir --stats-dump-all --stats-only-instructions all --stats-output-file rows.csv";
    sandbox.passdelta(&format!("{flags} -- {compile} --emit=mir,llvm-ir")).ok();
    let rows = of_mir(sandbox.rows("rows.csv"));
    assert_chains_and_sums(&rows);
    assert_ends_as_emitted(&rows, &sandbox.read("regex_syntax.mir"));
    let odd =
        rows.iter().filter(|row| row.transform == "(unattributed)" || row.counter == "inst_Other");
    assert_eq!(Vec::from_iter(odd), Vec::<&Row>::new());

    // rustc puts the demangled name in a comment above each function.
    let ir = sandbox.read("regex_syntax.ll");
    let is_own = |name: &&str| {
        name.trim_start_matches('<').starts_with("regex_syntax::") && !name.contains('{')
    };
    let in_llvm: BTreeSet<_> =
        ir.lines().filter_map(|line| line.strip_prefix("; ")).filter(is_own).collect();
    let in_mir: BTreeSet<_> = rows.iter().map(|row| &*row.name).collect();
    let missing: Vec<_> = in_llvm.difference(&in_mir).collect();
    assert!(
        in_llvm.len() > 200 && missing.len() * 10 < in_llvm.len(),
        "of {}: {missing:#?}",
        in_llvm.len()
    );
}
