//! Memory regions, links that overflow them, RAM, and the size on disk.

use serde_json::json;

use crate::common::stack_oracle::{number, size_csv};
use crate::common::{CommandExt, Sandbox, names_in};

const TOOLCHAINS: [&str; 4] = [
    "gcc -static -fno-pic -Wl,--build-id=none",
    "gcc -flto -static -fno-pic -Wl,--build-id=none",
    "clang-22 --target=thumbv7m-none-eabi -fuse-ld=lld",
    "clang-22 --target=riscv32 -flto -fuse-ld=lld",
];

fn build(toolchain: &str, table: u64, buffer: u64) -> String {
    format!(
        "{toolchain} -Os -w -ffunction-sections -fdata-sections -DTABLE={table} -DBUFFER={buffer} -c board.c 2>/dev/null && \
         {toolchain} -Os -nostdlib -T board.ld -Wl,--gc-sections,-Map=board.map board.o -o board.elf"
    )
}

/// The bytes in the linker's own table, in which these sizes have no larger unit.
fn used_by_linker(printed: &str, region: &str) -> u64 {
    let line = printed.lines().find(|line| line.trim_start().starts_with(region)).unwrap();
    let words: Vec<_> = line.split_whitespace().collect();
    assert_eq!(words[2], "B");
    words[1].parse().unwrap()
}

#[test]
fn regions_are_the_linkers_and_an_overflow_is_measured_as_the_image_that_it_would_be() {
    for toolchain in TOOLCHAINS {
        for (table, buffer, over) in [(500, 300, ""), (5001, 300, "FLASH"), (500, 9001, "RAM")] {
            let (sandbox, script) =
                (Sandbox::with_fixture("memory"), build(toolchain, table, buffer));
            let plain = sandbox.line("sh -c").arg(&script).run();
            let files = names_in(sandbox.root());
            sandbox.line("rm -f board.o board.elf board.map").ok();
            let mut recorded = sandbox
                .passdelta("--record kept --stats-modules --stats-output-file /dev/null -- sh -c");
            let recorded = recorded.arg(&script).exits(plain.status);
            assert!(
                recorded.stdout == plain.stdout && recorded.stderr.starts_with(&plain.stderr),
                "{recorded:?}"
            );
            assert_eq!(
                Vec::from_iter(names_in(sandbox.root()).into_iter().filter(|name| name != "kept")),
                files
            );

            let printed = sandbox
                .line("sh -c")
                .arg(format!("{script} -Wl,--print-memory-usage"))
                .run()
                .stdout;
            let summary = sandbox.passdelta("summary kept --json").ok().json();
            for (index, name, limit) in [(0, "FLASH", 2048), (2, "RAM", 4096)] {
                let (region, used) = (&summary["regions"][index], used_by_linker(&printed, name));
                assert_eq!(
                    json!([region["name"], region["used"], region["limit"]]),
                    json!([name, used, limit])
                );
                assert_eq!(used > limit, name == over, "{toolchain}");
            }
            let text = sandbox.passdelta("size kept").ok().stdout;
            assert_eq!(
                text.starts_with(&format!("board.elf does not fit: {over} is over by")),
                !over.is_empty(),
                "{text}"
            );

            sandbox.write(
                "memory.ld",
                sandbox.read("memory.ld").replace("LENGTH = ", "LENGTH = 64K + "),
            );
            sandbox.line("sh -c").arg(&script).ok();
            let sizes = sandbox.line("llvm-size-22 board.elf").ok().stdout;
            let sizes: Vec<u64> = sizes
                .lines()
                .nth(1)
                .unwrap()
                .split_whitespace()
                .take(3)
                .map(|size| size.parse().unwrap())
                .collect();
            assert_eq!(summary["bytes"]["bytes"], sizes[0] + sizes[1], "{toolchain}");
            assert_eq!(summary["bytes"]["ram"], sizes[1] + sizes[2], "{toolchain}");
            assert_eq!(summary["bytes"]["artifacts"].as_array().unwrap().len(), 1);
        }
    }
}

#[test]
fn the_users_own_table_is_still_printed() {
    let sandbox = Sandbox::with_fixture("memory");
    let script = format!("{} -Wl,--print-memory-usage", build(TOOLCHAINS[0], 500, 300));
    let plain = sandbox.line("sh -c").arg(&script).ok().stdout;
    assert_eq!(sandbox.passdelta("--record kept -- sh -c").arg(&script).ok().stdout, plain);
    assert!(sandbox.passdelta("summary kept").ok().stdout.starts_with("Region"));
}

#[test]
fn why_try_and_diff_work_on_an_overflow_and_gates_fail() {
    for toolchain in TOOLCHAINS {
        let sandbox = Sandbox::with_fixture("memory");
        sandbox.passdelta("--record fits -- sh -c").arg(build(toolchain, 500, 300)).ok();
        let tried = sandbox.passdelta("try fits --flags=-DTABLE=5001 --json").ok().json();
        sandbox.line("rm board.elf").ok();
        sandbox.line("cp -R fits over").ok();
        sandbox.passdelta("--record over -- sh -c").arg(build(toolchain, 5001, 300)).exits(1);
        let files = names_in(sandbox.root());
        let why = sandbox.passdelta("why over table --json").ok().json();
        assert!(
            toolchain.starts_with("clang")
                || !sandbox.passdelta("why over table").ok().stderr.contains("again")
        );
        assert!(why["retained"].as_u64() >= Some(5001), "{why}");
        let diff =
            sandbox.passdelta("diff fits over --json --fail-on-byte-growth 1000%").exits(3).json();
        assert!(diff["byte_gate"]["failures"][0].as_str().unwrap().contains("overflows FLASH"));
        assert_eq!(tried["regions"], diff["regions"], "{toolchain}");
        let text = sandbox.passdelta("try over --flags=-DTABLE=500").ok().stdout;
        assert!(text.starts_with("FLASH now has"), "{text}");
        assert_eq!(
            (names_in(sandbox.root()), sandbox.read("memory.ld")),
            (files, include_str!("../../fixtures/memory/memory.ld").to_owned())
        );
    }
}

#[test]
fn a_link_that_fails_for_another_reason_too_is_not_called_an_overflow() {
    let sandbox = Sandbox::with_fixture("memory");
    let script = format!("{} -Wl,--require-defined=missing", build(TOOLCHAINS[0], 5001, 300));
    sandbox
        .passdelta("--record kept -- sh -c")
        .arg(script)
        .exits(1)
        .assert_says("also fails when its regions are larger");
    sandbox.passdelta("try kept --flags=-O2").exits(1).assert_says("incomplete");
}

#[test]
fn a_linker_that_cannot_report_regions_links_as_ever() {
    let sandbox = Sandbox::with_fixture("memory");
    sandbox.write("board.ld", sandbox.read("board.ld").replace(" AT > FLASH", ""));
    let toolchain = "gcc -static -fno-pic -fuse-ld=gold -Wl,--build-id=none";
    sandbox.passdelta("--record kept -- sh -c").arg(build(toolchain, 500, 300)).ok();
    assert_eq!(sandbox.passdelta("summary kept --json").ok().json()["regions"], json!([]));
}

#[test]
fn ram_is_ranked_named_in_a_diff_gated_and_exported() {
    let sandbox = Sandbox::with_fixture("memory");
    sandbox.passdelta("--record old -- sh -c").arg(build(TOOLCHAINS[2], 500, 300)).ok();
    sandbox.passdelta("--record new -- sh -c").arg(build(TOOLCHAINS[2], 500, 3000)).ok();
    let lines = size_csv(&sandbox, "new --of ram");
    let ranked: Vec<_> = lines.iter().map(|line| (&*line["name"], number(line, "bytes"))).collect();
    assert_eq!(ranked, [("buffer", 3000), ("settings", 100)]);
    for key in ["section", "file", "crate", "generic"] {
        let lines = size_csv(&sandbox, &format!("new --of ram --by {key}"));
        assert_eq!(lines.iter().map(|line| number(line, "bytes")).sum::<u64>(), 3100);
    }
    let diff = sandbox.passdelta("diff old new --json --fail-on-byte-growth 0").ok().json();
    assert_eq!(
        diff["ram"]["variables"],
        json!([{ "name": "buffer", "old": 300, "new": 3000, "change": 2700 }])
    );
    sandbox.passdelta("diff old new --fail-on-ram-growth 2700").ok();
    let text = sandbox.passdelta("diff old new --fail-on-ram-growth 10%").exits(3).stdout;
    assert!(text.starts_with("Region") && text.contains("the RAM grew (+2,700"), "{text}");

    sandbox.passdelta("export new -o new.sqlite").ok();
    let query =
        "SELECT used, length FROM regions WHERE name = 'RAM'; SELECT name, ram FROM ram LIMIT 1;
        SELECT count(*) FROM frames WHERE lower_bound_because IS NULL";
    assert_eq!(
        sandbox.line("sqlite3 new.sqlite").arg(query).ok().stdout,
        "3100|4096\nbuffer|3000\n2\n"
    );
}

#[test]
fn the_file_adds_up_and_says_what_stripping_saves() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int main(void) { return 0; }");
    sandbox.passdelta("--record plain -- gcc -O2 a.c -o plain.elf").ok();
    sandbox.passdelta("--record debug -- gcc -O2 -g3 a.c -o debug.elf").ok();
    sandbox
        .passdelta("--record stripped -- sh -c")
        .arg("gcc -O2 -g3 a.c -o stripped.elf && strip stripped.elf")
        .ok();
    let length = |name: &str| sandbox.bytes(format!("{name}.elf")).len() as u64;
    for (name, key) in
        [("debug", "section"), ("debug", "symbol"), ("debug", "file"), ("stripped", "section")]
    {
        let lines = size_csv(&sandbox, &format!("{name} --of file --by {key}"));
        assert_eq!(lines.iter().map(|line| number(line, "bytes")).sum::<u64>(), length(name));
    }
    let text = sandbox.passdelta("size debug --of file").ok().stdout;
    let saved = text.split("would save about ").nth(1).unwrap().split(' ').next().unwrap();
    let (saved, real) =
        (saved.replace(',', "").parse::<u64>().unwrap(), length("debug") - length("stripped"));
    // The headers of those sections go too.
    assert!((saved..saved + 1024).contains(&real), "{saved}, and strip saves {real}");
    let text = sandbox.passdelta("diff plain debug").ok().stdout;
    assert!(text.contains("although the loaded bytes did not grow: .debug_"), "{text}");
}
