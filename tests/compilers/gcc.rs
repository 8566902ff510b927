//! GCC's passes are blamed rightly, and its output stays the same.

use std::collections::BTreeSet;

use crate::case::Case;
use crate::common::gcc::{changes, dumps, faithful_rows, inliner, survivors};
use crate::common::{CommandExt, Row, Sandbox, real_source, stable};

fn sorted_modules(rows: &[Row]) -> Vec<&str> {
    rows.iter().map(|row| &*row.module).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn complete_unrolling_is_blamed() {
    let (case, sandbox) = Case::open("gcc_cunroll");
    let rows = faithful_rows(&sandbox, &case.command[..case.command.len() - 2].join(" "));
    case.assert_blamed(&rows);
    assert_eq!(sorted_modules(&rows), ["input.c", "input.c (RTL)"]);
    assert!(rows.iter().all(|row| row.transform != "expand" || row.counter == "memory"));
}

#[test]
fn counts_agree_with_the_dumps_of_a_real_file() {
    let source = real_source("lua").join("lstring.c");
    let command = format!("gcc-12 -O2 -g -c {}", source.display());
    let (gimple, rtl) = dumps::assert_counts_agree(&Sandbox::new(), &command);
    assert!(gimple > 1000 && rtl > 500, "{gimple} {rtl}");
}

#[test]
fn the_pass_that_makes_or_removes_a_function_is_blamed() {
    let rows = faithful_rows(&Sandbox::with_fixture("gcc/clones"), "gcc-12 -O2 -c clones.c");
    for (symbol, pass) in [
        ("specialized.constprop.0", "cp"),
        ("scalarized.isra.0", "ipa-sra"),
        ("split.part.0", "fnsplit"),
    ] {
        let (first, old, _) = changes(&rows, symbol)[0];
        assert_eq!((first, old), (pass, 0), "{symbol}");
    }
    for (symbol, pass) in [
        ("specialized", "cp"),
        ("scalarized", "ipa-sra"),
        ("twin_b", "icf"),
        ("inlined_early", "einline"),
        ("called_once", "inline"),
    ] {
        let (last, _, new) = *changes(&rows, symbol).last().unwrap();
        assert_eq!((last, new), (pass, 0), "{symbol}");
    }
    let caller = changes(&rows, "other_entry");
    assert_eq!(caller.iter().max_by_key(|(_, old, new)| new - old).unwrap().0, "inline");
}

#[test]
fn the_functions_that_are_left_are_those_that_were_compiled() {
    let sandbox = Sandbox::with_fixture("gcc/generated");
    for flags in [
        "-O0",
        "-O1 -fsanitize=address --coverage -frandom-seed=1",
        "-O3 -fopenmp -fipa-pta -ftree-parallelize-loops=2",
    ] {
        let rows = faithful_rows(&sandbox, &format!("g++-12 -std=c++20 {flags} -c generated.cpp"));
        let gimple = survivors(&rows, |module| module == "generated.cpp");
        assert_eq!(gimple, survivors(&rows, |module| module.ends_with("(RTL)")), "{flags}");
        let symbols = sandbox.line("nm --defined-only out").ok().stdout;
        assert!(gimple.len() > 8, "{gimple:?}");
        for symbol in gimple {
            assert!(symbols.contains(&format!(" {symbol}\n")), "{flags}: {symbol}");
        }
        assert_eq!(rows.iter().find(|row| row.transform == "(unattributed)"), None);
    }
}

#[test]
fn recorded_options_and_messages_leave_the_plugin_out() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    for flags in [
        "-g -frecord-gcc-switches -Wsuggest-attribute=pure -Wmissing-prototypes",
        "-g -flto -frandom-seed=1",
        "-flto -ffat-lto-objects -frandom-seed=1",
        "-fcompare-debug -fdump-passes -pipe",
    ] {
        let rows = faithful_rows(&sandbox, &format!("gcc-12 -O2 {flags} -c clones.c"));
        assert!(
            sorted_modules(&rows).iter().all(|name| ["clones.c", "clones.c (RTL)"].contains(name))
        );
    }
}

#[test]
fn debug_information_changes_no_count() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    let sizes = |flag: &str| -> Vec<_> {
        let flags = "--stats-history --stats-output-file -";
        let run = sandbox.passdelta(&format!("{flags} -- gcc-12 -O2 {flag} -c clones.c")).ok();
        run.rows()
            .into_iter()
            .map(|row| (row.symbol, row.transform, row.counter, row.new))
            .collect()
    };
    let plain = sizes("-g0");
    assert!(plain.len() > 50);
    assert_eq!(plain, sizes("-g"));
}

#[test]
fn a_link_continues_the_compiles_and_counts_each_function_once() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    for (flags, expected) in [
        ("-flto", "out.ltrans0 (full LTO)"),
        ("-flto=2 -flto-partition=max", "out.ltrans1 (full LTO, RTL)"),
        ("-flto -flto-partition=none", "out.lto (full LTO)"),
    ] {
        let rows = faithful_rows(&sandbox, &format!("gcc-12 -O2 {flags} clones.c main.c"));
        assert!(sorted_modules(&rows).contains(&expected), "{:?}", sorted_modules(&rows));
        assert_eq!(
            survivors(&rows, |module| module == "main.c"),
            ["main", "never_called", "report"]
        );
        let linked = survivors(&rows, |module| module.ends_with("(full LTO)"));
        assert_eq!(linked, survivors(&rows, |module| module.ends_with("(full LTO, RTL)")));
        assert!(linked.contains(&"main") && !linked.contains(&"never_called"), "{linked:?}");
        assert!(linked.is_sorted_by(|a, b| a < b), "{linked:?}");
        let is_inlining = |row: &&Row| {
            row.is("function", "inst") && row.stage.starts_with("Full LTO") && row.change > 20
        };
        assert_eq!(rows.iter().find(is_inlining).unwrap().transform, "inline");
    }
}

#[test]
fn a_parallel_build_gives_the_same_rows_every_time() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    sandbox.write(
        "Makefile",
        "app: clones.o main.o fast/clones.o\n\tgcc-12 -O2 -flto=2 clones.o main.o -o app\n\
         fast/%.o: %.c\n\tmkdir -p fast && gcc-12 -O3 -c $< -o $@\n\
         %.o: %.c\n\tgcc-12 -MM $< >/dev/null && gcc-12 -O2 -flto -c $< -o $@\n",
    );
    let rows = |jobs: u32| {
        let flags = "--stats-dump-all --stats-output-file -";
        stable(sandbox.passdelta(&format!("{flags} -- make -sB -j{jobs}")).ok().rows())
    };
    let serial = rows(1);
    assert_eq!(serial, rows(3));
    let expected = [
        "app.ltrans0 (full LTO)",
        "app.ltrans0 (full LTO, RTL)",
        "clones.c (RTL)",
        "clones.c [clones.o]",
        "clones.c [fast/clones.o]",
        "main.c",
    ];
    assert_eq!(sorted_modules(&serial), expected);
}

#[test]
fn calls_that_optimize_nothing_are_left_alone() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    for flags in ["-E", "-fsyntax-only", "-x c-header -o clones.gch"] {
        sandbox
            .passdelta(&format!("-- gcc-12 -O2 {flags} clones.c"))
            .exits(1)
            .assert_says("no optimizer");
    }
}

#[test]
fn a_precompiled_header_is_used() {
    let sandbox = Sandbox::new();
    sandbox.write("twice.h", "static inline int twice(int x) { return 2 * x; }\n");
    sandbox.write("use.c", "#include \"twice.h\"\nint use(int x) { return twice(x); }\n");
    sandbox.line("gcc-12 -O2 twice.h").ok();
    sandbox.write("twice.h", "#error only the precompiled header is right\n");
    let rows = faithful_rows(&sandbox, "gcc-12 -O2 -c use.c");
    assert_eq!(changes(&rows, "twice").last().unwrap().0, "einline");
}

#[test]
fn what_gcc_cannot_give_is_named() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    let run =
        sandbox.passdelta("--stats-lost-variables --stats-constants -- gcc-12 -O2 -c main.c").run();
    run.assert_says("--stats-lost-variables is not available for code that GCC compiles");
    run.assert_says("--stats-constants is not available");
}

#[test]
fn opcodes_are_counted() {
    let sandbox = Sandbox::with_fixture("gcc/clones");
    let flags = "--stats-only-instructions call,call_insn --stats-only-function main";
    let run =
        sandbox.passdelta(&format!("{flags} --stats-output-file - -- gcc-12 -O2 -c main.c")).ok();
    let last =
        |counter| run.rows().iter().rfind(|row| row.is("function_history", counter)).unwrap().new;
    assert_eq!((last("inst_call"), last("inst_call_insn")), (2, 2));
}

#[test]
fn inlining_figures_agree_with_the_dump() {
    inliner::assert_figures_agree("g++-12", "", false);
}

#[test]
fn inlining_figures_agree_with_the_dump_under_a_profile() {
    inliner::assert_figures_agree("g++-12", "", true);
}

#[test]
fn inlining_figures_of_a_link_are_counted_once() {
    inliner::assert_figures_agree("g++-12", "-flto", true);
}
