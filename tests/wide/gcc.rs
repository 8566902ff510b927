//! GCC 11, and large sources.

use crate::common::gcc::{changes, dumps, faithful_rows, inliner, survivors};
use crate::common::{CommandExt, Sandbox, assert_chains_and_sums, real_source};

#[test]
fn gcc_11_counts_agree_with_its_dumps() {
    let command = format!("gcc-11 -O3 -c {}", real_source("lua").join("ltable.c").display());
    let (gimple, rtl) = dumps::assert_counts_agree(&Sandbox::new(), &command);
    assert!(gimple > 2000 && rtl > 1000, "{gimple} {rtl}");
}

#[test]
fn counts_of_cpp_agree_with_the_dumps() {
    let sandbox = Sandbox::with_fixture("gcc/generated");
    let (gimple, rtl) =
        dumps::assert_counts_agree(&sandbox, "g++-12 -std=c++20 -O3 -c generated.cpp");
    assert!(gimple > 1000 && rtl > 500, "{gimple} {rtl}");
}

#[test]
fn gcc_11_blames_clones_and_follows_a_link() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    let rows = faithful_rows(&sandbox, "gcc-11 -O2 -g -frecord-gcc-switches -c clones.c");
    assert_eq!(changes(&rows, "specialized.constprop.0")[0].0, "cp");
    let rows = faithful_rows(&sandbox, "gcc-11 -O2 -flto clones.c main.c");
    assert!(survivors(&rows, |module| module == "out.ltrans0 (full LTO)").contains(&"main"));
}

#[test]
fn gcc_11_inlining_figures_agree_with_its_dump() {
    inliner::assert_figures_agree("g++-11", "", false);
    inliner::assert_figures_agree("g++-11", "", true);
}

#[test]
fn all_of_lua_links_to_the_same_library() {
    let sandbox = Sandbox::with_real_source("lua");
    let build = "gcc-12 -O2 -flto=2 -shared -fPIC *.c -o out";
    sandbox.command("sh").args(["-c", build]).ok();
    let plain = sandbox.bytes("out");
    sandbox.passdelta("--stats-dump-all --stats-output-file s.csv -- sh -c").arg(build).ok();
    assert!(sandbox.bytes("out") == plain);
    let rows = sandbox.rows("s.csv");
    assert_chains_and_sums(&rows);
    let linked = survivors(&rows, |module| module.ends_with("(full LTO)"));
    assert!(linked.len() > 400 && linked.is_sorted_by(|a, b| a < b), "{linked:?}");
    assert_eq!(linked, survivors(&rows, |module| module.ends_with("(full LTO, RTL)")));
}

#[test]
fn a_large_file_passes_a_full_recount() {
    let source = real_source("zstd").join("compress/huf_compress.c");
    let rows = faithful_rows(&Sandbox::new(), &format!("gcc-12 -O3 -c {}", source.display()));
    assert_eq!(rows.iter().find(|row| row.transform == "(unattributed)"), None);
}
