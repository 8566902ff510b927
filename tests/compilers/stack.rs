//! Stack frames, the deepest path, and the counter `stack`.

use crate::common::stack_oracle::{assert_depth_matches_paint, compare_frames, number, size_csv};
use crate::common::{CommandExt, Row, Sandbox};

#[test]
fn frames_equal_stack_usage_on_each_target() {
    let clang = |target: &str| format!("clang-22 --target={target}");
    for (compiler, return_address) in [
        ("gcc -fstack-clash-protection".to_owned(), 0),
        ("aarch64-linux-gnu-gcc-12".to_owned(), 0),
        (clang("x86_64-linux-gnu -fstack-clash-protection"), 8),
        (clang("thumbv6m-none-eabi"), 0),
        (clang("thumbv6m-none-eabi -mexecute-only"), 0),
        (clang("thumbv7em-none-eabihf -ffunction-sections"), 0),
        (clang("armv7a-none-eabi"), 0),
        (clang("aarch64-none-elf -fstack-clash-protection"), 0),
        (clang("riscv32 -march=rv32imac_zcmp"), 0),
        (clang("riscv64"), 0),
    ] {
        for level in ["-O0", "-O2"] {
            let sandbox = Sandbox::with_fixture("memory");
            sandbox.line(&format!("{compiler} {level} -fstack-usage -c frames.c")).ok();
            assert_eq!(compare_frames(&sandbox, return_address), (8, vec![]), "{compiler} {level}");
        }
    }
}

#[test]
fn the_deepest_path_is_what_a_run_uses() {
    for compiler in ["gcc -O2", "gcc -O0", "clang-22 -O2 -fuse-ld=lld"] {
        assert_depth_matches_paint(compiler, "");
    }
}

const DOUBTS: &str = "#include <stdio.h>
    #define APART __attribute__((noinline))
    volatile int v; int (*volatile pointer)(void);
    APART int plain(void) { volatile char a[400]; a[v] = 1; return a[0]; }
    APART int odd(int n); APART int even(int n) { return n ? odd(n - 1) * v : plain(); }
    int odd(int n) { return n ? even(n - 1) * v : 0; }
    APART int jumps(void) { return pointer(); }
    APART int calls(void) { return pointer() + 1; }
    APART int sized(void) { volatile char a[v]; a[0] = 1; return a[v / 2]; }
    APART int prints(void) { return puts(\"x\") + 1; }
    APART int switches(void) { switch (v) { case 0: return v; case 1: v = 3; case 2: return v * v;
        case 3: v = 9; return 1; case 4: return v - 7; case 5: v++; } return 0; }
    APART int above(void) { return sized() + calls() + 1; }
    int main(void) { return even(v) + jumps() + above() + prints() + switches(); }";

#[test]
fn a_lower_bound_says_why_and_nothing_else_is_called_one() {
    for compiler in ["gcc", "clang-22 -fuse-ld=lld -s", "clang-22 -fno-pic -no-pie"] {
        let sandbox = Sandbox::new();
        sandbox.write("a.c", DOUBTS);
        sandbox.passdelta(&format!("--record kept -- {compiler} -O2 a.c")).ok();
        let lines = size_csv(&sandbox, "kept --of stack");
        for (name, why) in [
            ("plain", ""),
            ("switches", ""),
            ("even", "recursion"),
            ("odd", "recursion"),
            ("jumps", "indirect call"),
            ("prints", "code with no figure"),
            ("above", "indirect call, dynamic alloca"),
        ] {
            let line = lines.iter().find(|line| line["name"] == name).unwrap();
            assert_eq!(line["lower_bound_because"], why, "{compiler}: {name}");
        }
        assert_eq!(lines[0]["name"], "plain");
        let text = sandbox.passdelta("size kept --of stack --from above").ok().stdout;
        assert!(
            text.contains("takes at least") && text.contains("a dynamic alloca in sized"),
            "{text}"
        );
        sandbox.passdelta("size kept --of stack --from abvoe").exits(1).assert_says("above");
        sandbox.passdelta("size kept --of stack --by line").exits(2);
    }
}

#[test]
fn rust_frames_equal_those_of_the_unwind_table_and_calls_go_through_the_got() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.rs",
        "#[inline(never)] fn big(n: usize) -> u8 { std::hint::black_box([1u8; 100_000])[n] }
         fn main() { println!(\"{}\", big(std::env::args().count())); }",
    );
    sandbox.passdelta("--record kept -- rustc -O a.rs").ok();
    let symbols = sandbox.line("llvm-nm-22 a").ok().stdout;
    let table = sandbox.line("llvm-dwarfdump-22 --eh-frame a").ok().stdout;
    let offset = regex::Regex::new(r"CFA=RSP\+(\d+)").unwrap();
    let lines = size_csv(&sandbox, "kept --of stack");
    let mut compared = 0;
    // Where a frame pointer takes over, the table no longer follows the stack pointer.
    for entry in table.split(" pc=").skip(1).filter(|entry| !entry.contains("CFA=RBP")) {
        let address = format!("{:0>16}", entry.split("...").next().unwrap());
        let symbol =
            symbols.lines().find(|line| line.starts_with(&address)).map(|line| &line[19..]);
        if let Some(line) =
            lines.iter().find(|line| Some(&*line["symbol"]) == symbol && line["name"] != "_start")
        {
            let entry = entry.split(" CIE").next().unwrap();
            let deepest = offset.captures_iter(entry).map(|found| found[1].parse().unwrap()).max();
            assert_eq!(Some(number(line, "bytes")), deepest, "{}", line["name"]);
            compared += 1;
        }
    }
    assert!(compared > 10, "{compared}");
    assert_eq!(lines[0]["name"], "a::big");
    assert!(lines[0]["deepest_callee"].contains("panic_bounds_check"), "{:?}", lines[0]);
}

fn stack_rows(rows: &[Row], kind: &str, symbol: &str) -> Vec<(String, i64, i64)> {
    let own = rows
        .iter()
        .filter(|row| row.is(kind, "stack") && row.symbol == symbol && !row.module.contains("RTL"));
    own.map(|row| (row.transform.clone(), row.old, row.new)).collect()
}

#[test]
fn the_counter_names_the_pass_and_show_the_callee() {
    for (compiler, pass) in
        [("clang-22", "InlinerPass"), ("gcc --param large-stack-frame=9999", "einline")]
    {
        let sandbox = Sandbox::with_fixture("memory");
        let flags = "--stats-stack --stats-dump-all --stats-output-file s.csv --record kept";
        let words = format!("{flags} -- {compiler} -O2 -c inlined.c");
        let is_clang = compiler.starts_with("clang");
        if is_clang { sandbox.bare_passdelta(&words) } else { sandbox.passdelta(&words) }.ok();
        let rows = sandbox.rows("s.csv");
        let grown = (pass.to_owned(), 8, 608);
        assert_eq!(
            stack_rows(&rows, "function", "task"),
            std::slice::from_ref(&grown),
            "{compiler}"
        );
        assert_eq!(
            stack_rows(&rows, "function_history", "task"),
            [("(input)".into(), 0, 8), grown]
        );
        let module = stack_rows(&rows, "module", "");
        assert!(module.windows(2).all(|pair| pair[0].2 == pair[1].1), "{module:?}");
        assert_eq!((module[0].2, module.last().unwrap().2), (608, 608));
        let shown = sandbox.passdelta("show kept task").ok().stdout;
        assert!(shown.contains(&format!("grown most by {pass} +600, from report")), "{shown}");
        let without = sandbox.passdelta("--stats-dump-all kept").ok().rows();
        assert!(without.iter().all(|row| row.counter != "stack"));
        let plain =
            sandbox.passdelta(&format!("--record plain -- {compiler} -O2 -c inlined.c")).ok();
        assert!(!plain.stderr.contains("stack"));
        sandbox
            .passdelta("--stats-stack --stats-functions plain")
            .exits(1)
            .assert_says("record with --stats-stack");
    }
}

#[test]
fn rustc_has_the_counter_too() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.rs",
        "unsafe extern \"C\" { safe fn send(line: *mut u8); }
         fn report() { let mut line = [0; 600]; for _ in 0..99 { send(line.as_mut_ptr()); } }
         #[unsafe(no_mangle)] pub fn task() { report(); }",
    );
    let command = "rustc -O --crate-type=lib --emit=obj -Ccodegen-units=1 a.rs";
    let rows = sandbox
        .passdelta(&format!("--stats-stack --stats-functions --stats-output-file - -- {command}"))
        .ok()
        .rows();
    assert_eq!(stack_rows(&rows, "function", "task"), [("InlinerPass".into(), 0, 600)]);
}

#[test]
fn the_gate_and_try_see_a_frame_that_grew() {
    let sandbox = Sandbox::with_fixture("memory");
    sandbox.passdelta("--record old -- clang-22 -O2 -fno-inline -c inlined.c").ok();
    sandbox.passdelta("--record new -- clang-22 -O2 -c inlined.c").ok();
    let diff = sandbox.passdelta("diff old new --json --fail-on-stack-growth 100").exits(3).json();
    let task = diff["frames"].as_array().unwrap().iter().find(|own| own["name"] == "task").unwrap();
    assert!(
        task["change"].as_i64() >= Some(600) && diff["stack_gate"]["passed"] == false,
        "{diff}"
    );
    sandbox.passdelta("diff old new --fail-on-stack-growth 700").ok();
    sandbox.passdelta("diff old new --fail-on-stack-growth 50%").exits(3);
    assert!(sandbox.passdelta("diff old new").ok().stdout.contains("Stack frame"));
    let tried = sandbox.passdelta("try new --flags=-fno-inline --json").ok().json();
    let undone =
        tried["frames"].as_array().unwrap().iter().find(|own| own["name"] == "task").unwrap();
    assert_eq!((&undone["old"], &undone["new"]), (&task["new"], &task["old"]));
}

#[test]
fn advise_leaves_out_an_edit_that_grows_a_frame_much() {
    let sandbox = Sandbox::with_fixture("memory");
    sandbox.write("inlined.c", sandbox.read("inlined.c").replace("static inline", "static"));
    sandbox.passdelta("--record kept -- gcc -Os -c inlined.c").ok();
    let text = sandbox.passdelta("advise kept --no-settings").ok().stdout;
    assert!(text.contains("left out 1 edit that made a stack frame much larger"), "{text}");
}

#[test]
fn a_call_is_followed_through_a_veneer_an_outlined_prologue_and_a_retpoline() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "__attribute__((section(\".far\"), noinline)) int far(int n) { volatile char a[600]; a[n] = 1; return a[0]; }
         int near(int n) { return far(n) + 1; }
         int through(int (*pointer)(void)) { return pointer(); }",
    );
    let depth_of =
        |name: &str| size_csv(&sandbox, &format!("a.out --of stack --from {name}")).remove(0);
    let link = "clang-22 -O2 -nostdlib -static -fuse-ld=lld -Wl,-e,near a.c";
    for target in ["thumbv6m-none-eabi", "thumbv7m-none-eabi -Wl,--pic-veneer", "aarch64-none-elf"]
    {
        sandbox.line(&format!("{link} --target={target} -Wl,--section-start=.far=0x20000000")).ok();
        assert!(number(&depth_of("near"), "depth") > 600, "{target}");
        assert_eq!(depth_of("near")["lower_bound_because"], "");
    }
    sandbox.line(&format!("{link} -mretpoline")).ok();
    assert_eq!(depth_of("through")["lower_bound_because"], "indirect call");

    let sandbox = Sandbox::new();
    let twin = |number| {
        format!(
            "int f{number}(int a, int b) {{ use(a * 77 + 5, b ^ 99); return use(a, b + {number}) + a; }}"
        )
    };
    sandbox.write("a.c", format!("int use(int, int); {}", (1..9).map(twin).collect::<String>()));
    sandbox.line("clang-22 --target=riscv32 -march=rv32imac_zcmp -Oz -fstack-usage -c a.c").ok();
    assert!(sandbox.line("llvm-nm-22 a.o").ok().stdout.contains("OUTLINED_FUNCTION"));
    let (compared, mut differing) = compare_frames(&sandbox, 0);
    differing.retain(|name| !name.starts_with("OUTLINED"));
    assert!(compared >= 8 && differing.is_empty(), "{differing:?}");
}
