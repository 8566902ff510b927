//! Bytes go to their own symbol, file and kind, also where a link's map does not say so plainly.

use crate::common::byte_oracle::*;
use crate::common::{CommandExt, Sandbox};

const LINKERS: [&str; 4] = ["bfd", "gold", "lld", "mold"];

/// Five sources called `util.c`. That in `unused` is not linked, and has the bytes of that in `x`.
fn namesakes() -> Sandbox {
    let sandbox = Sandbox::new();
    let helper = "__attribute__((noinline)) static int helper(int a)";
    for (folder, name) in [("unused", "spare"), ("x", "small")] {
        let own = format!("int {name}(int a) {{ return helper(a) + 1; }}");
        sandbox.write(format!("{folder}/util.c"), format!("{helper} {{ return a * 3; }}\n{own}"));
    }
    let large = "const char table[5000] = {1};\nint large(int a) { return helper(table[a]) / a; }";
    sandbox.write("y/util.c", format!("{helper} {{ return a * a / (a + 7) % 13; }}\n{large}"));
    sandbox.write("v/util.c", "int first[300] = {1};");
    sandbox.write("w/util.c", "int second[300] = {2};");
    sandbox.write(
        "main.c",
        "int small(int), large(int); extern int first[], second[];\n\
         int main(int c, char **v) { return large(c) + small(c) + first[c] + second[c]; }",
    );
    sandbox
}

fn archive_script(compiler: &str) -> String {
    format!(
        "for f in unused x y v w; do {compiler} -O2 -c $f/util.c -o $f/util.o; done
         {compiler} -O2 -c main.c
         llvm-ar-22 qcs libu.a unused/util.o x/util.o y/util.o v/util.o w/util.o"
    )
}

fn code_size(sandbox: &Sandbox, object: &str) -> u64 {
    llvm_functions(sandbox, object).iter().map(|(.., size)| size).sum()
}

#[test]
fn members_of_one_name_keep_their_own_bytes() {
    let sandbox = namesakes();
    // Without alignment, no padding goes to the files.
    let mut script = archive_script("gcc-12 -fno-align-functions -malign-data=abi");
    for linker in LINKERS {
        let link = format!("gcc-12 -B/usr/lib/llvm-22/bin -fuse-ld={linker} main.o libu.a");
        script += &format!("\n{link} -o {linker}; {link} -s -o {linker}-stripped");
    }
    record_script(&sandbox, &script);
    let (files, symbols) =
        (size_rows(&sandbox, "kept", "file"), size_rows(&sandbox, "kept", "symbol"));
    let [x_code, y_code] = ["x/util.o", "y/util.o"].map(|object| code_size(&sandbox, object));
    for linker in LINKERS {
        let expected = llvm_symbol_sizes(&sandbox, linker);
        for program in [linker.to_owned(), format!("{linker}-stripped")] {
            let in_file = |name: &str, kind: &str| {
                sum(&files, |row| row.artifact == program && row.name == name && row.kind == kind)
            };
            let context = format!("{program}: {files:#?}");
            assert_eq!(in_file("x/util.c", "code"), x_code, "{context}");
            assert_eq!(in_file("y/util.c", "code"), y_code, "{context}");
            assert!(in_file("y/util.c", "rodata") >= 5000, "{context}");
            assert_eq!(in_file("unused/util.c", "code"), 0, "{context}");
            // No function ties these two to a source.
            for member in ["libu.a(util.o #4)", "libu.a(util.o #5)"] {
                assert!((1200..1216).contains(&in_file(member, "data")), "{context}");
            }
            for name in ["small", "large", "helper", "table", "first", "second", "spare"] {
                let found = sum(&symbols, |row| row.artifact == program && row.name == name);
                assert_eq!(found, expected.get(name).copied().unwrap_or(0), "{program}: {name}");
            }
        }
    }
}

#[test]
fn wasm_members_of_one_name_keep_their_own_data() {
    let sandbox = namesakes();
    let link = "wasm-ld-22 --no-entry --export=__main_argc_argv main.o libu.a -o app.wasm";
    record_script(&sandbox, &format!("{}\n{link}", archive_script("clang-22 --target=wasm32")));
    let files = size_rows(&sandbox, "kept", "file");
    let data = |name: &str| sum(&files, |row| row.name == name && row.kind == "data");
    assert_eq!([data("x/util.c"), data("y/util.c"), data("libu.a(util.o #5)")], [0, 5000, 1200]);
}

#[test]
fn data_among_code_is_not_code() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        r#"const char *volatile out; volatile int v;
           static const char curve[512] = {1, 2};
           __attribute__((section(".commands"), used)) const int commands[16] = {1};
           int state[8] = {1};
           __attribute__((section(".data.fast"), noinline)) void in_ram(void) { state[v]++; }
           void _start(void) { in_ram(); out = curve + v; out = "a string of thirty-two bytes..."; }"#,
    );
    sandbox.write(
        "board.ld",
        "SECTIONS { . = 0x8000; .text : { *(.commands) *(.text*) *(.rodata*) }
         .data 0x20000 : { *(.data*) } .bss : { *(.bss*) } /DISCARD/ : { *(.eh_frame .note*) } }",
    );
    let mut script = "clang-22 -Os -fno-pic -c a.c".to_owned();
    for linker in ["ld.bfd --no-warn-rwx-segments", "ld.lld-22"] {
        let name = &linker[3..6];
        script += &format!(
            "\n{linker} -T board.ld a.o -o {name}; {linker} -T board.ld -s a.o -o {name}-stripped"
        );
    }
    record_script(&sandbox, &script);
    let code = code_size(&sandbox, "a.o");
    let all = size_rows(&sandbox, "kept", "symbol");
    for program in ["bfd", "bfd-stripped", "lld", "lld-stripped"] {
        let rows: Vec<_> = all.iter().filter(|row| row.artifact == program).cloned().collect();
        assert_eq!(sum(&rows, |row| row.kind == "code"), code, "{rows:#?}");
        assert_eq!(sum(&rows, |row| row.kind != "bss"), llvm_size(&sandbox, program).0);
        for (name, kind, bytes) in
            [("curve", "rodata", 512), ("commands", "rodata", 64), ("state", "data", 32)]
        {
            let row = only_row(&rows, name);
            assert_eq!((&*row.kind, row.bytes, &*row.compiled), (kind, bytes, ""), "{program}");
        }
        assert_eq!(only_row(&rows, "in_ram").kind, "code");
    }
    assert_eq!(only_row(&size_rows(&sandbox, "lld", "symbol"), "curve").kind, "rodata");
}

#[test]
fn all_code_of_a_compiled_object_is_compiled_here() {
    let sandbox = Sandbox::new();
    let mut source = "volatile int r[8];\n\
        __asm__(\".text; .thumb_func; .type by_hand, %function; by_hand: bx lr; .size by_hand, 2\");\n"
        .to_owned();
    for (factor, name) in (3..).zip(["a", "b", "c", "d"]) {
        let body =
            "r[0] = x; r[1] = x + 1; r[2] = x + 2; r[3] = x + 3; r[4] = x + 4; r[5] = x + 5;";
        source += &format!("int {name}(int x) {{ {body} return x * 9{factor}; }}\n");
    }
    sandbox.write("own.c", source);
    sandbox.write("ready.c", "int ready_made(int x) { return x + 1; }");
    let compile = "clang-22 --target=thumbv7m-none-eabi -Oz -c";
    sandbox.line(&format!("{compile} ready.c")).ok();
    sandbox.line("touch -d 2020-01-01 ready.o").ok();
    for more in ["", "-flto"] {
        let link = "ld.lld-22 -e a -u b -u c -u d --whole-archive libown.a ready.o -o app";
        record_script(
            &sandbox,
            &format!("{compile} {more} own.c; llvm-ar-22 rcs libown.a own.o; {link}"),
        );
        let rows = size_rows(&sandbox, "kept", "symbol");
        let outlined = only_row(&rows, "OUTLINED_FUNCTION_0");
        assert_eq!(outlined.bytes, llvm_symbol_sizes(&sandbox, "app")["OUTLINED_FUNCTION_0"]);
        assert_eq!((&*outlined.compiled, &*outlined.blamed_pass), ("1", "Machine Outliner"));
        let by_hand = only_row(&rows, "by_hand");
        assert_eq!((&*by_hand.compiled, &*by_hand.blamed_pass), ("1", ""));
        assert_eq!(only_row(&rows, "ready_made").compiled, "0");
    }
}

#[test]
fn relaxed_riscv_code_keeps_its_names_when_stripped() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "volatile int v, far[4000]; _Thread_local volatile int mine;
         __attribute__((noinline)) static void one(int x) { v = x * 7; mine = x; far[3999] = x; }
         __attribute__((noinline, aligned(32))) static void two(int x) { one(x); one(x + 1); }
         __attribute__((noinline)) void three(int x) { two(x); v = 0; two(v); }
         void _start(void) { for (;;) three(v); }",
    );
    for (target, linker) in [
        ("riscv32 -march=rv32imc", "ld.lld-22 --relax-gp --defsym=__global_pointer$=v"),
        ("riscv32 -march=rv32im", "ld.lld-22"),
        ("riscv64 -mcmodel=medany", "ld.lld-22"),
    ] {
        let compile = format!("clang-22 --target={target} -Os -c a.c");
        record_script(&sandbox, &format!("{compile}; {linker} -s a.o -o app"));
        sandbox.line(&format!("{linker} a.o -o named")).ok();
        let rows = size_rows(&sandbox, "kept", "symbol");
        assert_eq!(only_row(&rows, "two").compiled, "1");
        assert!(
            sum(&rows, |row| !row.symbol.is_empty() && row.kind == "code")
                < code_size(&sandbox, "a.o")
        );
        assert_function_sizes(&sandbox, "kept", "named");
    }
}

#[test]
fn a_map_is_found_where_the_linker_puts_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "const char table[5000] = {1}; int _start(int c) { return table[c]; }");
    record_script(
        &sandbox,
        "gcc-12 -O2 -c a.c; mkdir maps out
         ld.bfd -s a.o -o out/in.folder -Map=maps
         ld.bfd -s a.o -o out/bare -Map=%
         ld.bfd -s a.o -o out/ending -Map=%.txt
         ld.lld-22 -s a.o -o out/literal -Map=%.txt",
    );
    for map in ["maps/in.folder.map", "out/bare.map", "out/ending.txt", "%.txt"] {
        assert!(sandbox.read(map).contains("table"), "{map}");
    }
    let rows = size_rows(&sandbox, "kept", "symbol");
    let tables = rows.iter().filter(|row| row.name == "table" && row.bytes == 5000);
    let programs: Vec<_> = tables.map(|row| &*row.artifact).collect();
    assert_eq!(programs, ["bare", "ending", "in.folder", "literal"]);
}

const WASM_DATA: &str =
    "const char big[3000] = {1}; int counts[5] = {5}; _Thread_local int mine[10] = {3};
    __attribute__((export_name(\"f\"))) int f(int a) { return big[a] + counts[a]++ + mine[a]++; }";

#[test]
fn wasm_data_is_named_however_it_gets_into_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("w.c", WASM_DATA);
    let (threads, shared) =
        ("-matomics -mbulk-memory -Wl,--shared-memory", "-fPIC -Wl,-shared,--experimental-pic");
    for flags in
        [threads, shared, &format!("{threads} {shared}"), &format!("{threads} --target=wasm64")]
    {
        let build = format!("clang-22 --target=wasm32 -g -O2 -nostdlib -Wl,--no-entry {flags} w.c");
        record_script(&sandbox, &format!("{build} -o w.wasm"));
        let rows = size_rows(&sandbox, "kept", "symbol");
        assert_eq!(
            ["big", "counts", "mine"].map(|name| only_row(&rows, name).bytes),
            [3000, 20, 40],
            "{flags}"
        );
        let data = |input| {
            sum(&size_rows(&sandbox, input, "source"), |row| {
                row.name.ends_with("/w.c") && row.kind == "data"
            })
        };
        assert_eq!(data("kept"), 3060, "{flags}");
        // Only a symbol would lead to the thread-local variable, and a module alone has none.
        assert_eq!(data("w.wasm"), if flags == shared { 3060 } else { 3020 }, "{flags}");
    }
}

#[test]
fn a_wasm_component_has_the_bytes_of_its_modules() {
    let sandbox = Sandbox::new();
    sandbox.write("w.c", WASM_DATA);
    sandbox.line("clang-22 --target=wasm32 -g -O2 -nostdlib -Wl,--no-entry w.c -o w.wasm").ok();
    let header = &b"\0asm\x0d\0\x01\0"[..];
    let section = |id: u8, content: &[u8]| {
        let size = content.len();
        [&[id, size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8], content].concat()
    };
    let module = section(1, &sandbox.bytes("w.wasm"));
    let component = [header, &module, &section(4, &[header, &module].concat())].concat();
    sandbox.write("both.wasm", &component);
    for key in ["symbol", "section", "file", "source", "inlined", "line"] {
        let rows = size_rows(&sandbox, "both.wasm", key);
        assert_eq!(sum(&rows, |_| true), 2 * llvm_size(&sandbox, "w.wasm").0, "{key}");
    }
    let own = sum(&size_rows(&sandbox, "both.wasm", "source"), |row| row.name.ends_with("/w.c"));
    assert_eq!(own, 2 * (3060 + llvm_symbol_sizes(&sandbox, "w.wasm")["f"]));
    sandbox.write("cut.wasm", &component[..component.len() - 1]);
    sandbox.passdelta("size cut.wasm").exits(1).assert_says("cut.wasm");
}
