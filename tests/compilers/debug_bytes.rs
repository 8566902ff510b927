//! `size` by source file, inlined function and line, wherever the debug info is.

use std::collections::BTreeMap;

use crate::common::byte_oracle::*;
use crate::common::{CommandExt, Sandbox};

const DEBUG_KEYS: [&str; 3] = ["source", "inlined", "line"];

/// The bytes of one kind in each row, by the last part of its name.
fn by_name(sandbox: &Sandbox, input: &str, key: &str, kind: &str) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for row in size_rows(sandbox, input, key).iter().filter(|row| row.kind == kind) {
        *sums.entry(row.name.rsplit('/').next().unwrap().to_owned()).or_default() += row.bytes;
    }
    sums
}

/// The same for each key that reads debug info, and each kind that is in the file.
fn debug_rows(sandbox: &Sandbox, input: &str) -> Vec<(String, String, u64)> {
    let rows = DEBUG_KEYS.iter().flat_map(|key| size_rows(sandbox, input, key));
    rows.map(|row| (row.name, row.kind, row.bytes)).collect()
}

fn three_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "shared.h",
        "struct point { int x, y; };\n\
         __attribute__((noinline)) static int in_header(int a) { return a * a / 7; }\n\
         static inline int inlined(int a) { return a * 77 + (a >> 3); }\n",
    );
    sandbox.write(
        "sub/colours.c",
        "#include \"../shared.h\"\n\
         static const struct point colours[16][8] = {{{1, 2}}};\n\
         int shade(int a) { static int calls[4] = {1}; return in_header(colours[a][a].x + calls[a]++); }\n",
    );
    sandbox.write(
        "start.c",
        "#include \"shared.h\"\n\
         int shade(int); _Thread_local int mine[6] = {1}; volatile struct point where;\n\
         void _start(void) { where.x = shade(inlined(where.y)) + in_header(mine[where.x]++); }\n",
    );
    sandbox
}

const BUILD: &str = "-g -Os -nostdlib start.c sub/colours.c";

#[test]
fn functions_and_variables_go_to_the_files_that_define_them() {
    let sandbox = three_files();
    let native = "-static -fno-asynchronous-unwind-tables";
    for compiler in [
        format!("gcc-12 {native}"),
        format!("gcc-12 -flto -gdwarf-4 -fno-inline-functions-called-once -fno-ipa-icf {native}"),
        format!("clang-22 -fuse-ld=lld {native}"),
        "clang-22 --target=wasm32".to_owned(),
    ] {
        record_script(&sandbox, &format!("{compiler} {BUILD} -o app"));
        let functions = llvm_functions(&sandbox, "app");
        let size = |name: &str| -> u64 {
            let copies =
                functions.iter().filter(|(symbol, ..)| symbol.split('.').next() == Some(name));
            copies.map(|(.., size)| size).sum()
        };
        for input in ["kept", "app"] {
            assert_adds_up(&sandbox, input, "app", &["source"]);
            let rows = size_rows(&sandbox, input, "source");
            let context = format!("{compiler}, {input}: {rows:#?}");
            let found = |file: &str, is_code: bool| {
                let path = sandbox.path(file).canonicalize().unwrap();
                sum(&rows, |row| {
                    *row.name == *path && (row.kind == "code") == is_code && row.kind != "bss"
                })
            };
            assert_eq!(found("shared.h", true), size("in_header"), "{context}");
            assert_eq!(found("start.c", true), size("_start"), "{context}");
            assert_eq!(found("sub/colours.c", true), size("shade"), "{context}");
            // A variable takes along the padding before it.
            assert!((1040..1040 + 32).contains(&found("sub/colours.c", false)), "{context}");
            assert_eq!(found("start.c", false), 24, "{context}");
        }
    }
    let alone = by_name(&sandbox, "app", "file", "data");
    assert_eq!((alone["colours.c"], alone["start.c"]), (1040, 24));
    assert_eq!(by_name(&sandbox, "app", "file", "code"), by_name(&sandbox, "kept", "file", "code"));
}

#[test]
fn a_crate_has_a_row_for_each_source() {
    let sandbox = Sandbox::new();
    sandbox.write("lib.rs", "#![no_std]\npub mod palette;\npub mod shapes;\n");
    sandbox.write(
        "palette.rs",
        "static COLOURS: [u32; 256] = [7; 256];\n\
         #[inline(never)] pub fn shade(level: u8) -> &'static u32 { &COLOURS[level as usize] }",
    );
    sandbox.write("shapes.rs", "#[inline(never)] pub fn area(r: u32) -> u32 { r.pow(5).max(9) }");
    for split in ["off", "unpacked"] {
        let flags =
            format!("-g -O -Csplit-debuginfo={split} -Csave-temps --crate-type lib --emit obj");
        sandbox.line(&format!("rustc {flags} -Ccodegen-units=1 lib.rs")).ok();
        let (rows, sizes) =
            (size_rows(&sandbox, "lib.o", "source"), llvm_symbol_sizes(&sandbox, "lib.o"));
        for module in ["palette", "shapes"] {
            let expected =
                sizes.iter().filter(|(name, _)| name.contains(module)).map(|(_, size)| size);
            let found = sum(&rows, |row| row.name.ends_with(&format!("/{module}.rs")));
            assert_eq!(found, expected.sum::<u64>(), "{split}: {rows:#?}");
        }
    }
}

#[test]
fn code_with_only_lines_has_a_source_and_code_without_any_has_none() {
    let sandbox = three_files();
    sandbox.line("clang-22 -Os -c sub/colours.c").ok();
    sandbox.line("clang-22 -gline-tables-only -Os -nostdlib -static start.c colours.o -o app").ok();
    let (code, sizes) =
        (by_name(&sandbox, "app", "source", "code"), llvm_symbol_sizes(&sandbox, "app"));
    assert_eq!(code["start.c"], sizes["_start"]);
    assert_eq!(code["(not in debug info)"], sizes["shade"] + sizes["in_header"] / 2);
    sandbox.passdelta("size colours.o --by source").exits(1).assert_says("build with -g");
}

#[test]
fn separate_debug_files_are_read_if_they_fit() {
    let sandbox = three_files();
    for id in ["none", "0xabcdef12"] {
        sandbox.line(&format!("gcc-12 {BUILD} -static -Wl,--build-id={id} -o whole")).ok();
        let expected = debug_rows(&sandbox, "whole");
        sandbox.line("objcopy --only-keep-debug --compress-debug-sections whole app.debug").ok();
        sandbox.line("objcopy --strip-all --add-gnu-debuglink=app.debug whole app").ok();
        assert_eq!(debug_rows(&sandbox, "app"), expected, "{id}");
        assert_function_sizes(&sandbox, "app", "whole");
        sandbox.write(".debug/app.debug", sandbox.bytes("app.debug"));
        sandbox.line(&format!("gcc-12 {BUILD} -O0 -static -o app.debug")).ok();
        assert_eq!(debug_rows(&sandbox, "app"), expected, "{id}");
        sandbox.write("symbols/.build-id/ab/cdef12.debug", sandbox.bytes(".debug/app.debug"));
        sandbox.line("rm -r .debug").ok();
        sandbox
            .passdelta("size app --by line")
            .exits(1)
            .assert_says("app.debug, which is missing or from another build");
    }
    sandbox.line("objcopy --strip-all whole app").ok();
    let csv = |input: &str| {
        let mut command = sandbox.passdelta(&format!("size {input} --by source --csv"));
        command.env("PASSDELTA_DEBUG_PATH", "nowhere:symbols").ok().stdout
    };
    assert_eq!(csv("app").replace("\"app\"", "\"whole\""), csv("whole"));
}

#[test]
fn split_dwarf_and_type_units_give_the_same_rows() {
    for compiler in ["gcc-12", "gcc-12 -gdwarf-4", "clang-22", "clang-22 -gdwarf-4"] {
        let sandbox = three_files();
        let build = |flags: &str| {
            let script =
                format!("{compiler} {flags} -c {BUILD}; ld.lld-22 start.o colours.o -o app");
            sandbox.command("sh").args(["-ec", &script]).ok();
        };
        let rows = || [debug_rows(&sandbox, "app"), debug_rows(&sandbox, "start.o")];
        build("");
        let expected = rows();
        assert!(expected.iter().all(|rows| rows.iter().any(|(name, ..)| name == "inlined")));
        build("-fdebug-types-section");
        assert_eq!(rows(), expected, "{compiler}");
        build("-gsplit-dwarf -fdebug-types-section");
        assert_eq!(rows(), expected, "{compiler}");
        // GNU's packer does not know DWARF 5, and LLVM's never ends on GCC's.
        if compiler == "gcc-12" {
            continue;
        }
        build("-gsplit-dwarf");
        let packer = if compiler == "gcc-12 -gdwarf-4" { "dwp" } else { "llvm-dwp-22" };
        sandbox.line(&format!("{packer} start.dwo colours.dwo -o package")).ok();
        sandbox.line("mv colours.dwo start.dwo").ok();
        sandbox
            .passdelta("size app --by source")
            .exits(1)
            .assert_says("start.dwo (and 1 more), which is missing");
        sandbox.line("mv package app.dwp").ok();
        assert_eq!(debug_rows(&sandbox, "app"), expected[0], "{compiler}");
    }
}

/// `dropped` has the size of `one`, and `long_gone` that of `one` and `two` together or more.
const FIRMWARE: &str = "volatile int v;
static inline void store(int x) { v = x; }
void dropped(int x) { store(x * 7); store(x / 3); }
__attribute__((noinline)) void one(int x) { store(x * 7);
  store(x / 3); }
void long_gone(int x) { v = x / 3; v = x / 5; v = x / 7; v = x / 9; v = x / 11; v = x / 13; }
__attribute__((noinline)) void two(int x) { one(x);
  one(x + 1);
  store(x / 5); }
void _start(void) { for (;;) two(v); }
";

#[test]
fn code_at_address_zero_is_told_from_discarded_code() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", FIRMWARE);
    sandbox
        .write("vectors.c", "__attribute__((section(\".vectors\"))) const int vectors[64] = {1};");
    let thumb = "clang-22 --target=thumbv7m-none-eabi";
    for (compiler, linker, first) in [
        (thumb, "ld.lld-22", ""),
        (&format!("{thumb} -ffunction-sections"), "ld.lld-22", ""),
        (&format!("{thumb} -ffunction-sections"), "ld.lld-22", "KEEP(*(.vectors))"),
        ("gcc-12 -fno-pic -fno-ipa-icf -ffunction-sections", "ld.bfd", ""),
    ] {
        sandbox.line(&format!("{compiler} -g -Os -c a.c vectors.c")).ok();
        for address in ["0x1000", "0"] {
            let sections =
                format!(".text {address} : {{ {first} *(.text*) }} .bss 0x9000 : {{ *(.bss*) }}");
            sandbox.write(
                "l.ld",
                format!("SECTIONS {{ {sections} /DISCARD/ : {{ *(.ARM.exidx* .eh_frame) }} }}"),
            );
            sandbox
                .line(&format!(
                    "{linker} -T l.ld --gc-sections -e _start a.o vectors.o -o at-{address}"
                ))
                .ok();
        }
        // The symbolizer takes a table among code for a function.
        if first.is_empty() {
            assert_agrees_with_symbolizer(&sandbox, "at-0x1000", "at-0x1000");
        }
        assert_eq!(
            debug_rows(&sandbox, "at-0"),
            debug_rows(&sandbox, "at-0x1000"),
            "{compiler} {first}"
        );
    }
}

#[test]
fn overlays_keep_their_own_functions_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", FIRMWARE);
    let overlays =
        ".ov1 { *(.text.one) } .ov2 { *(.text.two .text.long_gone) } .ov3 { *(.text.dropped) }";
    let rest = ".text 0x8000 : { *(.text*) } .bss : { *(.bss*) } /DISCARD/ : { *(.eh_frame) }";
    sandbox.write("apart.ld", format!("SECTIONS {{ {rest} }}"));
    sandbox.write(
        "overlaid.ld",
        format!("SECTIONS {{ OVERLAY 0x20000 : AT(0x9000) {{ {overlays} }} {rest} }}"),
    );
    for compiler in ["gcc-12 -fno-ipa-icf", "clang-22"] {
        sandbox.line(&format!("{compiler} -g -Os -fno-pic -ffunction-sections -c a.c")).ok();
        for layout in ["apart", "overlaid"] {
            sandbox.line(&format!("ld.bfd -T {layout}.ld a.o -o {layout}")).ok();
        }
        assert_agrees_with_symbolizer(&sandbox, "apart", "apart");
        assert_eq!(debug_rows(&sandbox, "overlaid"), debug_rows(&sandbox, "apart"), "{compiler}");
    }
}
