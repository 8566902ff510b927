//! What `size` says of the programs, libraries and objects that builds leave.

use crate::common::byte_oracle::*;
use crate::common::{CommandExt, Sandbox, fixture};
use crate::small_build::summary;

const SECTIONS: &str = "-O2 -ffunction-sections -fdata-sections -Wl,--gc-sections main.c other.c";

fn program() -> Sandbox {
    Sandbox::with_fixture("bytes/program")
}

/// Records a command that writes `out`, and checks that `out` is as it is without passdelta.
fn record(sandbox: &Sandbox, command: &str) {
    sandbox.line(&format!("{command} -o out")).ok();
    let plain = sandbox.bytes("out");
    let run = sandbox.passdelta(&format!("--record kept -- {command} -o out")).ok();
    assert!(!run.stderr.contains("warning"), "{command}: {}", run.stderr);
    assert!(sandbox.bytes("out") == plain, "{command}");
}

fn named<'r>(rows: &'r [SizeRow], name: &str) -> Vec<&'r SizeRow> {
    let has_name = |row: &&SizeRow| row.name == name || row.aliases.split(' ').any(|at| at == name);
    rows.iter().filter(has_name).collect()
}

#[test]
fn every_linker_gives_the_same_account_stripped_or_not() {
    let sandbox = program();
    for compiler in ["clang-22", "gcc-12"] {
        for linker in ["bfd", "gold", "lld", "mold"] {
            let command = format!("{compiler} -B/usr/lib/llvm-22/bin -fuse-ld={linker} {SECTIONS}");
            sandbox.line(&format!("{command} -o named")).ok();
            for strip in ["", "-s"] {
                record(&sandbox, &format!("{command} {strip}"));
                assert_adds_up(&sandbox, "kept", "out", &RECORDED_KEYS);
                assert_function_sizes(&sandbox, "kept", "named");
                let (symbols, files) =
                    (size_rows(&sandbox, "kept", "symbol"), size_rows(&sandbox, "kept", "file"));
                let context = format!("{command} {strip}: {symbols:#?}");
                assert!(named(&symbols, "unrolled")[0].blamed_pass.contains("nroll"), "{context}");
                assert_eq!(named(&symbols, "nickname"), named(&symbols, "unrolled"), "{context}");
                assert_eq!(named(&symbols, "_start")[0].compiled, "0", "{context}");
                assert_eq!(named(&symbols, "table")[0].bytes, 4096, "{context}");
                assert_eq!(named(&symbols, "zeroed")[0].kind, "bss", "{context}");
                assert!(named(&symbols, "never_called").is_empty(), "{context}");
                // The string has no symbol.
                let strings = sum(&files, |row| row.name == "other.c" && row.kind == "rodata");
                assert!(strings > 75, "{command} {strip}: {files:#?}");
            }
        }
    }
}

#[test]
fn folded_functions_count_once() {
    let sandbox = program();
    for linker in ["gold", "lld", "mold"] {
        record(&sandbox, &format!("clang-22 -fuse-ld={linker} -Wl,--icf=all {SECTIONS}"));
        assert_matches_llvm(&sandbox, "kept", "out");
        let rows = size_rows(&sandbox, "kept", "symbol");
        assert_eq!(rows.iter().filter(|row| row.name.starts_with("twin")).count(), 1, "{linker}");
        for twin in ["twin_a", "twin_b"] {
            let shown = sandbox.passdelta(&format!("show kept {twin}")).ok().stdout;
            let expected = format!("{} bytes", named(&rows, "twin_a")[0].bytes);
            // mold leaves no symbol for a function that it has folded.
            let is_nameless = linker == "mold" && shown.contains("kept another copy");
            assert!(shown.contains(&expected) || is_nameless, "{linker}: {shown}");
        }
    }
}

#[test]
fn each_function_is_shipped_inlined_or_dropped() {
    let sandbox = program();
    for compiler in ["clang-22", "gcc-12"] {
        record(&sandbox, &format!("{compiler} {SECTIONS}"));
        let functions = llvm_functions(&sandbox, "out");
        let bytes = |name: &str| -> u64 {
            let parts =
                functions.iter().filter(|(symbol, ..)| symbol.split('.').next() == Some(name));
            parts.map(|(.., size)| size).sum()
        };
        let show = |name: &str| sandbox.passdelta(&format!("show kept {name}")).ok().stdout;
        // GCC splits a cold part from it.
        assert!(show("mostly_fine").contains(&format!("{} bytes", bytes("mostly_fine"))));
        assert!(show("only_inlined").contains("inlined everywhere"), "{}", show("only_inlined"));
        assert!(show("never_called").contains("the linker dropped it"), "{}", show("never_called"));
        let text = sandbox.passdelta("summary kept").ok().stdout;
        // It took its time all the same.
        let (sizes, _) = text.split_once("Slowest run").unwrap();
        assert!(sizes.contains("unrolled") && !sizes.contains("never_called"), "{text}");
    }
}

#[test]
fn static_functions_of_one_name_stay_with_their_files() {
    let sandbox = program();
    sandbox.line("clang-22 -O2 -c main.c other.c").ok();
    record(&sandbox, "clang-22 -O2 main.c other.c");
    for file in ["main", "other"] {
        let functions = llvm_functions(&sandbox, &format!("{file}.o"));
        let (.., size) = functions.iter().find(|(name, ..)| name == "helper").unwrap();
        let shown = sandbox.passdelta(&format!("show kept helper --module {file}.c")).ok().stdout;
        assert!(shown.contains(&format!("in {size} bytes")), "{shown}");
    }
}

#[test]
fn rows_of_bytes_are_the_functions_of_the_program() {
    let sandbox = program();
    record(&sandbox, "clang-22 -O2 main.c other.c");
    let rows = sandbox.passdelta("--stats-bytes kept").ok().rows();
    assert!(rows.iter().all(|row| row.is("function", "bytes") && row.transform == "(output)"));
    let mut found: Vec<_> = rows.iter().map(|row| (row.old, row.new as u64)).collect();
    let mut expected = llvm_functions(&sandbox, "out");
    expected.retain(|(name, ..)| name != "nickname");
    let mut expected: Vec<_> = expected.iter().map(|&(.., size)| (0, size)).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn link_time_optimization_keeps_files_and_blame() {
    let sandbox = program();
    for lto in ["clang-22 -fuse-ld=lld -flto", "clang-22 -fuse-ld=lld -flto=thin", "gcc-12 -flto"] {
        sandbox.line(&format!("{lto} {SECTIONS} -o named")).ok();
        for strip in ["", "-s"] {
            record(&sandbox, &format!("{lto} {SECTIONS} {strip}"));
            assert_adds_up(&sandbox, "kept", "out", &RECORDED_KEYS);
            assert_function_sizes(&sandbox, "kept", "named");
            let symbols = size_rows(&sandbox, "kept", "symbol");
            let helpers = symbols.iter().filter(|row| row.name.starts_with("helper"));
            assert_eq!(helpers.map(|row| &*row.compiled).collect::<Vec<_>>(), ["1", "1"], "{lto}");
            let files = size_rows(&sandbox, "kept", "file");
            for file in ["main.c", "other.c"] {
                let code = sum(&files, |row| row.name == file && row.kind == "code");
                assert!(code > 100, "{lto} {strip}: {files:#?}");
            }
        }
    }
}

#[test]
fn what_nothing_linked_is_measured_itself() {
    let sandbox = program();
    let artifacts = |recipe: &str| {
        sandbox.passdelta("--record kept -- sh -c").arg(recipe).ok();
        let all = summary(&sandbox, "kept")["bytes"]["artifacts"].as_array().unwrap().clone();
        all.iter().map(|at| at["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let compile = "clang-22 -O2 -fPIC -c main.c other.c";
    assert_eq!(artifacts(compile), ["main.o", "other.o"]);
    assert_matches_llvm(&sandbox, "kept", "main.o other.o");
    assert_eq!(artifacts(&format!("{compile} && ar rcs libboth.a main.o other.o")), ["libboth.a"]);
    assert_matches_llvm(&sandbox, "kept", "libboth.a");
    let link = "clang-22 -shared other.o -o libother.so && clang-22 main.o -L. -lother -o app";
    assert_eq!(artifacts(&format!("{compile} && {link}")), ["app", "libother.so"]);
    assert_matches_llvm(&sandbox, "kept --binary libother.so", "libother.so");
    assert_matches_llvm(&sandbox, "kept --binary app", "app");
}

#[test]
fn objects_of_other_architectures_and_formats() {
    let sandbox = Sandbox::with_fixture("bytes");
    for target in ["thumbv7m-none-eabi", "riscv32", "aarch64_be-linux", "mips-linux", "wasm32"] {
        record(&sandbox, &format!("clang-22 --target={target} -O2 -ffreestanding -c firmware.c"));
        assert_matches_llvm(&sandbox, "kept", "out");
    }
    for target in ["arm64-apple-macos", "x86_64-windows-msvc -mno-incremental-linker-compatible"] {
        record(&sandbox, &format!("clang-22 --target={target} -O2 -ffreestanding -c firmware.c"));
        let rows = size_rows(&sandbox, "kept", "symbol");
        let sections = sandbox.line("llvm-size-22 -A out").ok().stdout;
        let text =
            sections.lines().find(|line| line.starts_with(".text") || line.starts_with("__text"));
        let expected: u64 = text.unwrap().split_whitespace().nth(1).unwrap().parse().unwrap();
        assert_eq!(sum(&rows, |row| row.kind == "code"), expected, "{target}");
        assert_eq!(named(&rows, "digits")[0].compiled, "1", "{target}");
    }
}

#[test]
fn webassembly() {
    let sandbox = program();
    let command = "clang-22 --target=wasm32 -O2 -g -nostdlib main.c other.c \
                   -Dmain=entry -Wl,--no-entry,--export=entry,--allow-undefined";
    record(&sandbox, command);
    assert_adds_up(&sandbox, "kept", "out", &["inlined", "line"]);
    assert!(named(&size_rows(&sandbox, "kept", "inlined"), "only_inlined")[0].bytes > 0);
    assert_matches_llvm(&sandbox, "kept", "out");
    sandbox.line("mv out named").ok();
    record(&sandbox, &format!("{command} -s"));
    assert_function_sizes(&sandbox, "kept", "named");
    assert!(
        named(&size_rows(&sandbox, "kept", "symbol"), "unrolled")[0].blamed_pass.contains("nroll")
    );
}

#[test]
fn templates_count_as_often_as_they_ship() {
    let sandbox = Sandbox::with_fixture("bytes/templates");
    for compiler in ["clang++-22", "g++-12"] {
        record(&sandbox, &format!("{compiler} -O2 -fPIC -shared first.cpp second.cpp"));
        assert_matches_llvm(&sandbox, "kept", "out");
        let functions = llvm_functions(&sandbox, "out");
        let instances: Vec<_> =
            functions.iter().filter(|at| at.0.contains("sum_of_squares")).collect();
        let rows = size_rows(&sandbox, "kept", "generic");
        let generic = rows.iter().find(|row| row.name.starts_with("sum_of_squares")).unwrap();
        let expected = (instances.iter().map(|at| at.2).sum(), instances.len() as u64);
        assert_eq!((generic.bytes, generic.copies), expected, "{compiler}");
    }
}

#[test]
fn inlined_functions_and_lines_are_those_of_the_symbolizer() {
    let sandbox = program();
    for compiler in ["clang-22", "clang-22 -gdwarf-4 -gz -fuse-ld=lld", "gcc-12"] {
        record(&sandbox, &format!("{compiler} -g {SECTIONS}"));
        assert_agrees_with_symbolizer(&sandbox, "kept", "out");
    }
    for target in ["thumbv7m-none-eabi", "riscv32", "x86_64"] {
        record(&sandbox, &format!("clang-22 --target={target} -g -O2 -c main.c"));
        assert_agrees_with_symbolizer(&sandbox, "kept", "out");
    }
}

#[test]
fn debug_info_shows_what_the_mir_inliner_took() {
    let sandbox = Sandbox::with_fixture("bytes");
    record(&sandbox, "rustc -O -g --crate-type lib --emit obj -Ccodegen-units=1 inlined.rs");
    let rows = size_rows(&sandbox, "kept", "inlined");
    let copies =
        |name: &str| rows.iter().find(|row| row.name.ends_with(name)).map(|row| row.copies);
    assert_eq!(
        [copies("::stir"), copies("::finish"), copies("::trace")],
        [Some(64), Some(1), None]
    );
}

#[test]
fn debug_info_must_be_there_and_current() {
    let sandbox = program();
    record(&sandbox, "clang-22 -O2 main.c other.c");
    sandbox.passdelta("size kept --by inlined").exits(1).assert_says("build with -g");
    record(&sandbox, "clang-22 -O2 -g main.c other.c");
    sandbox.line("mv out elsewhere").ok();
    sandbox.passdelta("size kept --by line").exits(1).assert_says("--binary");
    sandbox.passdelta("size kept --by line --binary elsewhere").ok();
    assert_matches_llvm(&sandbox, "kept", "elsewhere");
    sandbox.line("clang-22 -O1 -g main.c other.c -o out").ok();
    sandbox.passdelta("size kept --by line").exits(1).assert_says("has changed since");
}

#[test]
fn a_program_is_an_input_without_blame() {
    let sandbox = program();
    sandbox.line("clang-22 -O2 -g main.c other.c -o app").ok();
    assert_matches_llvm(&sandbox, "app", "app");
    assert!(size_rows(&sandbox, "app", "symbol").iter().all(|row| row.blamed_pass.is_empty()));
    assert!(named(&size_rows(&sandbox, "app", "file"), "other.c")[0].bytes > 100);
    assert_eq!(summary(&sandbox, "app")["bytes"]["bytes"], llvm_size(&sandbox, "app").0);
    sandbox.line("strip app").ok();
    assert!(sandbox.passdelta("size app").ok().stdout.contains("is stripped"));
    assert_adds_up(&sandbox, "app", "app", &RECORDED_KEYS);
}

#[test]
fn a_users_own_map_is_written_as_ever() {
    let sandbox = program();
    let command = format!("clang-22 {SECTIONS} -s -fuse-ld=gold -Wl,-Map=own.map");
    record(&sandbox, &command);
    assert!(sandbox.read("own.map").contains(".text.unrolled"));
    assert!(!named(&size_rows(&sandbox, "kept", "symbol"), "unrolled").is_empty());
    let printing = format!("--record kept -- clang-22 {SECTIONS} -Wl,-M -o out");
    assert!(sandbox.passdelta(&printing).ok().stdout.contains(".text.unrolled"));
    assert_matches_llvm(&sandbox, "kept", "out");
}

#[test]
fn a_cut_or_foreign_artifact_is_named_and_loses_no_rows() {
    let sandbox = program();
    let rows = |after: &str| {
        let mut command = sandbox.passdelta("--stats-dump-all --stats-output-file s.csv -- sh -c");
        let run = command.arg(format!("clang-22 -O2 -c main.c other.c; {after}")).ok();
        (crate::common::stable(sandbox.rows("s.csv")), run)
    };
    let (whole, _) = rows("");
    for damage in ["truncate -s 300 main.o", "echo text >main.o", ": >main.o"] {
        let (kept, run) = rows(damage);
        run.assert_says("warning").assert_says("main.o");
        assert_eq!(kept, whole, "{damage}");
    }
}

#[test]
fn a_recording_of_version_1_says_that_it_has_no_bytes() {
    let (sandbox, old) = (Sandbox::new(), fixture("recordings/v1"));
    sandbox.passdelta("size").arg(&old).exits(1).assert_says("has no bytes");
    let run = sandbox.passdelta("diff --fail-on-byte-growth 2%").args([&old, &old]).exits(3);
    assert!(run.stdout.contains("the old recording has no bytes"), "{}", run.stdout);
}
