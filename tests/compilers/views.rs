//! `summary`, `show` and `diff` on what real compilers do.

use serde_json::json;

use crate::case::Case;
use crate::common::trace_builder::{assert_line, fields, json_of};
use crate::common::{CommandExt, Sandbox};

struct Views {
    summary: String,
    show: String,
}

/// Also asserts that `show` has the case's change on the line of the guilty pass.
fn views(name: &str) -> Views {
    let (case, sandbox) = Case::open(name);
    let summary = sandbox.passdelta("--record r --").args(&case.command).ok().stderr;
    let show = sandbox.passdelta("show r").arg(case.symbol.unwrap()).ok().stdout;
    let (old, new) = (case.old.unwrap(), case.new.unwrap());
    assert_line(&show, &format!("{} {new} {:+}", case.pass, new - old));
    Views { summary, show }
}

#[test]
fn the_summary_names_the_pass_that_grew_a_function() {
    for (case, blame) in [
        ("unroll_full", "LoopFullUnrollPass +40"),
        ("rust_iterator", "LoopFullUnrollPass +177"),
        ("inline_exponential", "AlwaysInlinerPass +255"),
        ("coro_split", "CoroSplitPass +48"),
        ("gcc_cunroll", "cunroll +54"),
    ] {
        assert_line(&views(case).summary, blame);
    }
}

#[test]
fn show_names_the_pass_that_shrank_a_function() {
    assert_line(&views("mergefunc").show, "MergeFunctionsPass -6");
    assert_line(&views("arg_promotion").show, "ArgumentPromotionPass -3");
}

#[test]
fn inlining_an_only_callee_is_told_as_a_move() {
    let Views { summary, show } = views("rust_derive");
    assert_line(&summary, "copy_route 2 213 213 +211 210 InlinerPass +211");
    assert_line(&show, "210 only moved here from <input::Route as core::clone::Clone>::clone");
    assert_line(&show, "the module: +1");
}

#[test]
fn small_steps_are_added_up() {
    assert_line(&views("unswitch").summary, "SimpleLoopUnswitchPass +87 in 7 runs");
}

#[test]
fn growth_that_the_next_pass_halves_is_shown_with_that_pass() {
    let Views { summary, show } = views("sroa_aggregate");
    assert_line(&summary, "SROAPass 397 0 +397");
    assert_line(&summary, "EarlyCSEPass 0 200 -200");
    assert_line(&show, "EarlyCSEPass 203 -200");
}

/// In the files of textual IR, or of bitcode, whose names end so.
fn instructions_in(sandbox: &Sandbox, ending: &str) -> usize {
    let paths = std::fs::read_dir(sandbox.root()).unwrap().map(|entry| entry.unwrap().path());
    let count = |path| {
        let text = sandbox.line("opt-22 -S -o -").arg(path).ok().stdout;
        // The cases of a switch and the targets of an invoke go on in lines indented further.
        let starts = text.lines().filter_map(|line| line.strip_prefix("  "));
        starts.filter(|rest| !rest.starts_with([' ', ']'])).count()
    };
    paths.filter(|path| path.to_str().unwrap().ends_with(ending)).map(count).sum()
}

#[test]
fn under_lto_the_ends_are_those_of_the_compilers_own_ir() {
    for kind in ["thin", "full"] {
        let sandbox = Sandbox::with_fixture("investigations/after");
        sandbox.write(
            "main.c",
            "void send_packet(const char *); volatile char port;\n\
             void put_byte(unsigned char byte) { port = byte; }\n\
             int main(int count, char **words) { send_packet(words[count - 1]); }\n",
        );
        sandbox
            .line("clang-22 -O2 -S -emit-llvm -Xclang -disable-llvm-passes packet.c main.c")
            .ok();
        let clang = format!("clang-22 -O2 -flto={kind}");
        let build = format!(
            "{clang} -c packet.c main.c && {clang} packet.o main.o -fuse-ld=lld -Wl,--save-temps"
        );
        sandbox.passdelta("--record r -- sh -c").arg(build).ok();
        let (start, end) = (instructions_in(&sandbox, ".ll"), instructions_in(&sandbox, ".opt.bc"));
        let units = &json_of(&sandbox, "summary r")["units"];
        assert_eq!(fields(units, &["start", "end"]), json!([[start, end]]), "{kind}");
    }
}

#[test]
fn another_metadata_and_folder_make_no_difference() {
    let source = "pub mod sums { pub fn total(all: &[u32]) -> u32 { all.iter().sum() } }\n\
        pub mod lists { pub fn pair(a: u8, b: u16) -> (Vec<u8>, Vec<u16>) { (vec![a; 9], vec![b; 9]) } }\n\
        pub fn left(a: u32) -> u32 { a.rotate_left(5) ^ (a >> 3) }\n\
        pub fn right(a: u32) -> u32 { a.rotate_left(5) ^ (a >> 3) }\n";
    for units in [1, 4] {
        let sandbox = Sandbox::new();
        for side in ["old", "new"] {
            sandbox.write(format!("{side}-folder/lib.rs"), source);
            let rustc = format!(
                "rustc -O --crate-type=staticlib -Clink-dead-code --emit=obj -Ccodegen-units={units} \
                 -Cmetadata={side} {side}-folder/lib.rs"
            );
            sandbox.passdelta(&format!("--record {side} -- {rustc}")).ok();
        }
        let symbols = |side: &str| sandbox.passdelta(&format!("show {side} total")).ok().stdout;
        assert_ne!(symbols("old").lines().nth(1), symbols("new").lines().nth(1));
        let text = sandbox.passdelta("diff old new --fail-on-growth 0").ok().stdout;
        assert_line(&text, "No differences");
    }
}
