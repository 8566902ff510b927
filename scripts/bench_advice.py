"""What `advise` saves, within 30 times the CPU time of a plain build."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench_common import PASSDELTA, ROOT, SOURCES, observed, table
from field.fetch import Crate
from meters import executed_instructions, run

# The search keeps about one and a half cores busy, and this leaves it within 30 builds.
BUDGET_IN_BUILDS = 17

# Each build leaves `program`, and takes further flags from $FLAGS.
LUA = """for source in *.c; do clang-22 {0} $FLAGS -w -DLUA_USE_POSIX -c $source; done
    clang-22 {0} $FLAGS -Qunused-arguments *.o -lm -o program"""
LITTLEFS = """cc='arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -ffunction-sections -fdata-sections'
    $cc $FLAGS -DLFS_NO_MALLOC -DLFS_NO_ASSERT -DLFS_NO_DEBUG -DLFS_NO_WARN -DLFS_NO_ERROR \
        -c littlefs_main.c lfs.c lfs_util.c
    $cc $FLAGS -nostartfiles --specs=nano.specs -Wl,--gc-sections -T board.ld *.o -o program"""
HEXYL = """printf '#!/bin/sh\\nexec "$@" %s\\n' "$FLAGS" >wrapper; chmod +x wrapper; rm -rf target
    if [ -n "$FLAGS" ]; then export RUSTC_WRAPPER=$PWD/wrapper; fi
    cargo build --release --locked; cp target/release/hexyl program"""

LUA_BENCHMARK = """local words = {}
for i = 1, 40000 do words[i] = ("%x"):format(i * 7919 % 100003) end
table.sort(words)
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(#table.concat(words):gsub("a+", "b"), fib(26))"""
LUA_OTHER_INPUT = """local function tree(depth)
  return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)}
end
local function count(node) return node[1] and 1 + count(node[1]) + count(node[2]) or 1 end
local sum, seen = 0, {}
for i = 1, 40 do sum = sum + count(tree(10)) end
for i = 1, 50000 do
  local key = "k" .. i % 977
  seen[key] = (seen[key] or 0) + math.floor(i / 3)
end
print(sum, seen.k1)"""


@dataclass(frozen=True)
class Case:
    name: str
    sources: Path
    script: str
    fixtures: tuple[str, ...] = ()
    # The arguments of `program` for `--bench`, and those with which its speed is checked.
    benchmark: str | None = None
    other_input: tuple[str, ...] = ()
    # The flags of the build that the result is also compared with.
    rival: str | None = None
    budget_in_builds: int = BUDGET_IN_BUILDS
    # A short build is timed several times, since one time of it says little.
    plain_builds: int = 1


def built_size(case: Case, flags: str) -> int:
    run(["env", f"FLAGS={flags}", "sh", "-ec", case.script])
    sizes = subprocess.check_output(["llvm-size-22", "program"], text=True).split()
    return int(sizes[6]) + int(sizes[7])


def saving(old: int, new: int) -> str:
    return f"{100 - 100 * new / old:.1f}%"


def row(case: Case) -> list[str]:
    shutil.rmtree("advised", ignore_errors=True)
    os.chdir(shutil.copytree(case.sources, "advised"))
    for fixture in case.fixtures:
        shutil.copy(ROOT / "fixtures/bytes" / fixture, ".")
    rival = built_size(case, case.rival) if case.rival else None
    build = ["sh", "-ec", case.script]
    plain = statistics.median(run(build).cpu for _ in range(case.plain_builds))
    run(observed(build, ["--record", "kept"]))
    shutil.copy("program", "before")
    # A goal that cannot be met asks for the smallest program, whatever its speed.
    aim = ["--bench", f"./program {case.benchmark}"] if case.benchmark else ["--goal", "1"]
    words = [PASSDELTA, "advise", "kept", "--json", "--patch", "small.patch", *aim]
    words += ["--budget", str(case.budget_in_builds * plain)]
    cpu = run(["sh", "-c", f"{shlex.join(words)} >../advice.json"]).cpu
    found = json.loads(Path("../advice.json").read_text())
    old, plan = found["bytes"]["old"], found["plan"]
    run(["patch", "-p1", "-i", "small.patch"])
    new = built_size(case, " ".join(plan["flags"]))
    slowdown = ""
    if case.other_input:
        before, after = (
            executed_instructions([program, *case.other_input])
            for program in ("./before", "./program")
        )
        slowdown = f"{100 * after / before - 100:+.1f}%"
    os.chdir("..")
    return [
        *(case.name, str(len(found["edits"])), saving(old, found["bytes"]["new"])),
        *(saving(old, new), "yes" if new == plan["bytes"] else "no", slowdown),
        *(saving(rival, new) if rival else "", f"{cpu / plain:.0f}"),
    ]


def advice() -> None:
    def lua(name: str, level: str, rival: str | None = None) -> Case:
        benchmark = None if rival else shlex.quote(LUA_BENCHMARK)
        script, other = LUA.format(level), (LUA_OTHER_INPUT,)
        return Case(name, SOURCES / "lua", script, ("run_lua.c",), benchmark, other, rival)

    cases = [
        lua("Lua, clang -O2, `--bench`", "-O2"),
        Case(
            "hexyl, fat LTO, `--bench`",
            Crate("hexyl", "0.17.0").fetch(),
            HEXYL,
            benchmark="--color=always --length=600000 before",
            other_input=("--color=always", str(SOURCES / "lua/lvm.c"), "--panels=2"),
        ),
        lua("Lua, clang -Os, `--goal`", "-Os", rival="-Oz -flto"),
        Case(
            "littlefs, Cortex-M4, GCC -Os, `--goal`",
            SOURCES / "littlefs",
            LITTLEFS,
            ("littlefs_main.c", "board.ld"),
            rival="-Oz -flto",
            # With one large file and then LTO, half of its builds use only one core.
            budget_in_builds=20,
            plain_builds=5,
        ),
    ]
    header = ["Build", "Edits", "Patch saves", "Plan saves", "Exact", "Instructions"]
    table("`advise`", [*header, "Gain over -Oz with LTO", "CPU, in builds"], map(row, cases))
