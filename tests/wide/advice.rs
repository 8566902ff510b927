//! `advise` and `explain` on real sources.

use crate::common::{CommandExt, Sandbox, fixture, manual};

#[test]
fn the_guide_to_firmware() {
    let sandbox = Sandbox::with_real_source("littlefs");
    sandbox.write("main.c", std::fs::read(fixture("bytes/littlefs_main.c")).unwrap());
    sandbox.write("board.ld", std::fs::read(fixture("bytes/board.ld")).unwrap());
    manual::follow(&sandbox, manual::section("Flash is 2 KB over"));
}

#[test]
fn the_guide_to_size() {
    let sandbox = Sandbox::with_fixture("investigations");
    manual::follow(&sandbox, manual::section("One assert"));
}

#[test]
fn the_patched_lua_has_the_promised_size_and_runs_scripts() {
    let sandbox = Sandbox::with_real_source("lua");
    sandbox.write("main.c", std::fs::read(fixture("bytes/run_lua.c")).unwrap());
    let build =
        "for c in *.c; do clang-22 -O2 -DLUA_USE_POSIX -c $c; done; clang-22 *.o -lm -o lua";
    sandbox.passdelta("--record kept -- sh -c").arg(build).ok();
    // The goal ends the search, and not the budget, so the machine's speed does not matter.
    let goal =
        sandbox.passdelta("summary kept --json").ok().json()["bytes"]["bytes"].as_u64().unwrap()
            * 91
            / 100;
    let words =
        format!("advise kept --json --no-settings --budget 3600 --goal {goal} --patch small.patch");
    let advice = sandbox.passdelta(&words).ok().json();
    assert!(
        advice["plan"]["meets_goal"] == true && advice["edits"].as_array().unwrap().len() > 3,
        "{advice}"
    );
    sandbox.line("patch -p1 -i small.patch").ok();
    sandbox.line("sh -c").arg(build).ok();
    let sizes = sandbox.line("llvm-size-22 lua").ok().stdout;
    let sizes = sizes.lines().nth(1).unwrap().split_whitespace().take(2);
    assert_eq!(advice["bytes"]["new"], sizes.map(|size| size.parse::<u64>().unwrap()).sum::<u64>());
    let script = "local t = {} for i = 1, 2000 do t[i] = ('%04d'):format(i * 7 % 2000) end table.sort(t) \
                  collectgarbage() print(t[1], t[2000], load(string.dump(function(x) return x // 3 end))(10))";
    assert_eq!(sandbox.command("./lua").arg(script).ok().stdout, "0000\t1999\t3\n");
}

#[test]
fn nearly_all_reproduce_lines_match_and_the_others_say_so() {
    let (sandbox, mut tried, mut matched) = (Sandbox::with_real_source("lua"), 0, 0);
    for level in ["-O2", "-O3", "-Oz"] {
        sandbox
            .passdelta(&format!(
                "--record kept -- clang-22 {level} -c ltable.c lstring.c lobject.c"
            ))
            .ok();
        let mut rows = sandbox.passdelta("--stats-dump-all kept").ok().rows();
        rows.retain(|row| row.is("function", "inst") && row.old > 0);
        for row in rows.iter().step_by(rows.len() / 20) {
            let words = format!(
                "explain kept {} --module {} --pass-number {} --save-before b.ll",
                row.symbol, row.module, row.pass_number
            );
            let text = sandbox.passdelta(&words).ok().stdout;
            let line = text.lines().find_map(|line| line.strip_prefix("reproduce")).unwrap();
            let after = sandbox.line("sh -c").arg(line).ok().stdout;
            let body = after
                .split("\ndefine ")
                .skip(1)
                .find(|at| at.lines().next().unwrap().contains(&format!("@{}(", row.symbol)));
            let lines = body.unwrap_or_default().lines().take_while(|line| *line != "}");
            let size = lines
                .filter_map(|line| line.strip_prefix("  "))
                .filter(|line| !line.starts_with([' ', ']']))
                .count() as i64;
            // The inliner leaves a stub, which opt goes on to delete.
            let is_same = size == row.new || (size == 0 && row.new == 1);
            assert!(is_same || text.contains("it did not match"), "{text}");
            (tried, matched) = (tried + 1, matched + u32::from(is_same));
        }
    }
    assert!(matched * 100 >= tried * 95, "{matched} of {tried}");
}
