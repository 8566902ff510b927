//! Bytes of real programs: Lua, firmware, and a Rust tool with dependencies.

use serde_json::Value;

use crate::common::byte_oracle::*;
use crate::common::{CommandExt, Sandbox, fixture, names_in, real_source};

const BARE_LITTLEFS: &str =
    "-DLFS_NO_MALLOC -DLFS_NO_ASSERT -DLFS_NO_DEBUG -DLFS_NO_WARN -DLFS_NO_ERROR";

fn json(sandbox: &Sandbox, words: &str, status: i32) -> Value {
    serde_json::from_str(&sandbox.passdelta(words).exits(status).stdout).unwrap()
}

#[test]
fn lua() {
    let sandbox = Sandbox::with_real_source("lua");
    sandbox.write("run_lua.c", std::fs::read(fixture("bytes/run_lua.c")).unwrap());
    let mut sources = names_in(sandbox.root());
    sources.retain(|name| name.ends_with(".c"));
    let lld = "clang-22 -fuse-ld=lld";
    let (full, thin) = (format!("{lld} -flto"), format!("{lld} -flto=thin"));
    for compiler in ["clang-22", "gcc-12", &full, &thin, "gcc-12 -flto=2"] {
        let command = format!("{compiler} -O2 -g {} -lm -o lua", sources.join(" "));
        sandbox.passdelta(&format!("--record kept -- {command}")).ok();
        assert_matches_llvm(&sandbox, "kept", "lua");
        assert_mostly_attributed(&sandbox, "kept", "file");
        assert_agrees_with_symbolizer(&sandbox, "kept", "lua");
        let rows = size_rows(&sandbox, "kept", "symbol");
        let foreign = sum(&rows, |row| row.compiled == "0");
        assert!(foreign < 400, "{compiler}: {foreign} bytes were not joined");
    }
}

#[test]
fn firmware() {
    let sandbox = Sandbox::with_real_source("littlefs");
    sandbox.write("main.c", std::fs::read(fixture("bytes/littlefs_main.c")).unwrap());
    let flags = format!(
        "-mcpu=cortex-m4 -mthumb -Os -g -ffunction-sections -fdata-sections {BARE_LITTLEFS}"
    );
    let clang = "clang-22 --target=thumbv7em-none-eabi -fshort-enums -isystem /usr/include/newlib";
    for compiler in [clang, "arm-none-eabi-gcc"] {
        let build = format!(
            "{compiler} {flags} -c main.c lfs.c lfs_util.c && arm-none-eabi-gcc {flags} -nostartfiles \
             --specs=nano.specs -Wl,--gc-sections main.o lfs.o lfs_util.o -o firmware.elf"
        );
        sandbox.passdelta("--record kept -- sh -c").arg(build).ok();
        assert_matches_llvm(&sandbox, "kept", "firmware.elf");
        assert_mostly_attributed(&sandbox, "kept", "file");
        assert_agrees_with_symbolizer(&sandbox, "kept", "firmware.elf");
        // Only a part of the library is called.
        let shipped = llvm_functions(&sandbox, "firmware.elf");
        assert!(shipped.iter().all(|(name, ..)| name != "lfs_rename"));
        let summary = json(&sandbox, "summary --json kept", 0);
        let ranked = summary["units"][0]["functions"].as_array().unwrap();
        let is_shipped = |at: &Value| shipped.iter().any(|(name, ..)| at["symbol"] == **name);
        assert!(!ranked.is_empty() && ranked.iter().all(is_shipped), "{compiler}: {ranked:#?}");
        // At -Os few functions grow, but the ranking by bytes is full.
        let largest = summary["bytes"]["functions"].as_array().unwrap();
        assert!(largest.len() >= 5 && largest.iter().all(is_shipped), "{compiler}: {largest:#?}");
    }
}

#[test]
fn firmware_grows_between_two_versions_of_clang() {
    let sandbox = Sandbox::with_fixture("bytes");
    for (side, clang) in [("old", "clang-14"), ("new", "clang-19")] {
        let compile = "--target=riscv32 -march=rv32imc -O2 -ffreestanding -c firmware.c";
        sandbox
            .passdelta(&format!("--backend --record {side} -- {clang} {compile} -o {side}.o"))
            .ok();
    }
    let diff = json(&sandbox, "diff old new --json --fail-on-byte-growth 2%", 3);
    for (index, side) in ["old", "new"].into_iter().enumerate() {
        let object = format!("{side}.o");
        assert_eq!(diff["bytes"][side], llvm_size(&sandbox, &object).0);
        let listing = sandbox.line(&format!("llvm-objdump-22 -d --no-show-raw-insn {object}")).ok();
        let instructions = listing.stdout.lines().filter(|line| line.contains(":  ")).count();
        // A call is one instruction to LLVM, and two in the object.
        let calls = listing.stdout.matches("auipc").count();
        assert_eq!(diff["units"][1][side]["end"], instructions - calls, "side {index}");
    }
    let text = sandbox.passdelta("diff old new --fail-on-growth 2").ok().stdout;
    assert!(text.contains("the bytes moved the other way"), "{text}");
}

/// Its `main` starts with `statement`, which may call the crates in `more`.
fn write_tool(sandbox: &Sandbox, more: &[&str], statement: &str) {
    let dependency = |name: &&str| format!("{name} = {{ path = {:?} }}\n", real_source(name));
    let dependencies: String = ["regex-syntax"].iter().chain(more).map(dependency).collect();
    let package = "[package]\nname = \"tool\"\nversion = \"0.1.0\"\nedition = \"2021\"";
    sandbox.write("Cargo.toml", format!("{package}\n[dependencies]\n{dependencies}"));
    let main = format!(
        "fn main() {{ let text = std::env::args().nth(1).unwrap(); {statement}\n\
         println!(\"{{}}\", regex_syntax::ast::parse::Parser::new().parse(&text).unwrap()); }}"
    );
    sandbox.write("src/main.rs", main);
}

const TOOL: &str = "target/release/tool";

fn record_tool(sandbox: &Sandbox, recording: &str, profile: &str) {
    let mut command = sandbox.passdelta(&format!("--record {recording} -- cargo build --release"));
    command
        .args(profile.split_whitespace().map(|at| format!("--config=profile.release.{at}")))
        .ok();
}

#[test]
fn a_rust_tool() {
    for profile in ["debug=false", "lto=\"fat\"", "strip=true", "lto=\"fat\" strip=true"] {
        let sandbox = Sandbox::new();
        write_tool(&sandbox, &["deunicode"], "let text = deunicode::deunicode(&text);");
        record_tool(&sandbox, "kept", profile);
        assert_adds_up(&sandbox, "kept", TOOL, &RECORDED_KEYS);
        if !profile.contains("strip") {
            assert_function_sizes(&sandbox, "kept", TOOL);
        }
        assert_mostly_attributed(&sandbox, "kept", "crate");
        let crates = size_rows(&sandbox, "kept", "crate");
        // Its tables have no symbols.
        let files =
            ["mapping.txt", "pointers.bin"].map(|name| real_source("deunicode/src").join(name));
        let tables: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
        let found = sum(&crates, |row| row.name == "deunicode" && row.kind == "rodata");
        assert!((tables..tables + 4096).contains(&found), "{profile}: {found} for {tables}");
        let compiled = |name| crates.iter().find(|row| row.name == name && row.kind == "code");
        assert_eq!(compiled("regex_syntax").unwrap().compiled, "1", "{profile}");
        // Fat LTO optimizes the standard library again.
        assert_eq!(
            compiled("gimli").unwrap().compiled == "1",
            profile.contains("lto"),
            "{profile}"
        );
    }
}

#[test]
fn a_crate_of_tables_fails_the_gate_and_one_call_into_a_large_crate_passes() {
    let record = |recording: &str, more: &[&str], statement: &str| {
        let sandbox = Sandbox::new();
        write_tool(&sandbox, more, statement);
        record_tool(&sandbox, recording, "codegen-units=1");
        sandbox
    };
    let old = record("kept", &[], "");
    let verdicts = |new: &Sandbox| {
        let gate = |flag| old.passdelta(&format!("diff kept {flag}")).arg(new.path("kept")).run();
        [gate("--fail-on-byte-growth 2%"), gate("--fail-on-growth 2")]
    };
    let tables = record("kept", &["deunicode"], "let text = deunicode::deunicode(&text);");
    let [bytes, instructions] = verdicts(&tables);
    assert_eq!((bytes.status, instructions.status), (3, 0), "{}", instructions.stdout);
    assert!(bytes.stdout.lines().any(|line| line.starts_with("deunicode  ")), "{}", bytes.stdout);
    let call = record("kept", &["regex-lite"], "let text = regex_lite::escape(&text);");
    let [bytes, instructions] = verdicts(&call);
    assert_eq!((bytes.status, instructions.status), (0, 3), "{}", bytes.stdout);
    assert!(instructions.stdout.contains("--fail-on-byte-growth judges those"));
}

#[test]
fn firmware_at_address_zero_with_its_tables_among_its_code() {
    let sandbox = Sandbox::with_real_source("littlefs");
    sandbox.write("main.c", std::fs::read(fixture("bytes/littlefs_main.c")).unwrap());
    let flags = format!(
        "-mcpu=cortex-m4 -mthumb -Os -g -ffunction-sections -fdata-sections {BARE_LITTLEFS}"
    );
    let mut script = format!("arm-none-eabi-gcc {flags} -c main.c lfs.c lfs_util.c");
    for address in ["0", "0x100000"] {
        let text = format!(".text {address} : {{ *(.text*) *(.rodata*) }}");
        sandbox.write(
            format!("{address}.ld"),
            format!("SECTIONS {{ {text} .data 0x20000000 : {{ *(.data*) }} }}"),
        );
        script += &format!(
            "\narm-none-eabi-gcc {flags} -nostartfiles --specs=nano.specs -T {address}.ld \
             -Wl,--gc-sections,-e,_start lfs.o main.o lfs_util.o -o at-{address}"
        );
    }
    record_script(&sandbox, &script);
    let rows = |address: &str, key: &str| {
        let rows = size_rows(&sandbox, &format!("kept --binary at-{address}"), key);
        rows.into_iter().map(|row| SizeRow { artifact: String::new(), ..row }).collect::<Vec<_>>()
    };
    for key in ["source", "inlined", "line"] {
        assert_eq!(rows("0", key), rows("0x100000", key), "{key}");
    }
    // Its symbols are of data there, and of code in the program.
    let table = &llvm_symbol_sizes(&sandbox, "lfs_util.o")["rtable.0"];
    let symbols = rows("0", "symbol");
    let row = only_row(&symbols, "rtable.0");
    assert_eq!((&*row.kind, &row.bytes), ("rodata", table));
    let own =
        sum(&rows("0", "source"), |row| row.name.ends_with("/lfs_util.c") && row.kind == "rodata");
    assert_eq!(own, *table);
}

#[test]
fn stripped_riscv_firmware_has_every_name() {
    let sandbox = Sandbox::with_real_source("littlefs");
    sandbox.write("main.c", std::fs::read(fixture("bytes/littlefs_main.c")).unwrap());
    for flags in ["-march=rv32imc", "-march=rv32im -mcmodel=medany -falign-functions=16"] {
        let compile = format!(
            "clang-22 --target=riscv32 {flags} -Os -isystem /usr/include/newlib {BARE_LITTLEFS}"
        );
        for linker in ["riscv64-unknown-elf-ld -m elf32lriscv", "ld.lld-22"] {
            let link = format!("{linker} --unresolved-symbols=ignore-all main.o lfs.o lfs_util.o");
            record_script(
                &sandbox,
                &format!("{compile} -c main.c lfs.c lfs_util.c; {link} -s -o app"),
            );
            sandbox.line(&format!("{link} -o named")).ok();
            assert_function_sizes(&sandbox, "kept", "named");
        }
    }
}

#[test]
fn debug_info_as_distributions_ship_it() {
    let sandbox = Sandbox::with_fixture("bytes/templates");
    for name in ["one", "two"] {
        sandbox
            .line(&format!(
                "g++-12 -g -O2 -fPIC -shared first.cpp second.cpp -Wl,-soname,{name} -o {name}"
            ))
            .ok();
        sandbox.line(&format!("objcopy --only-keep-debug {name} {name}.debug")).ok();
    }
    let rows = || ["source", "inlined", "line"].map(|key| size_rows(&sandbox, "one", key));
    let expected = rows();
    sandbox.line("dwz -m common.debug one.debug two.debug").ok();
    let moved = sandbox.line("llvm-dwarfdump-22 --debug-info common.debug").ok().stdout;
    assert!(moved.contains("DW_TAG_subprogram"), "{moved}");
    sandbox.line("objcopy --strip-all --add-gnu-debuglink=one.debug one").ok();
    assert_eq!(rows(), expected);
    sandbox.line("rm common.debug").ok();
    sandbox
        .passdelta("size one --by source")
        .exits(1)
        .assert_says("common.debug, which is missing");
}
