"""What the patch of `advise` saves within 20 times the CPU time of a plain build."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from bench_common import PASSDELTA, ROOT, SOURCES, observed, table, write_crate
from meters import median_walls, run

LUA = "{} -DLUA_USE_POSIX *.c -lm -o program"
LITTLEFS = """clang-22 --target=thumbv7em-none-eabi -mcpu=cortex-m4 -Os -isystem /usr/include/newlib \
    -DLFS_NO_MALLOC -DLFS_NO_ASSERT -DLFS_NO_DEBUG -DLFS_NO_WARN -DLFS_NO_ERROR -c lfs.c -o program"""
CARGO = "rm -rf target; cargo build --release; cp target/release/tool program"
TOOL = (
    'fn main() { println!("{}", regex_syntax::parse(&std::env::args().nth(1).unwrap()).unwrap()) }'
)
SCRIPT = """local words = {}
for i = 1, 300000 do words[i] = ("%x"):format(i * 7919 % 100003) end
table.sort(words)
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(#table.concat(words):gsub("a+", "b"), fib(31))"""


def row(name: str, sources: Path, script: str) -> list[str]:
    shutil.rmtree("advised", ignore_errors=True)
    os.chdir(shutil.copytree(sources, "advised"))
    is_lua = name.startswith("Lua")
    if is_lua:
        shutil.copy(ROOT / "fixtures/bytes/run_lua.c", ".")
    build = ["sh", "-ec", script]
    plain = run(build).cpu
    run(observed(build, ["--record", "kept"]))
    shutil.copy("program", "before")
    budget = 19.5 * plain / len(os.sched_getaffinity(0))
    advise = f"{PASSDELTA} advise kept --json --no-settings --budget {budget} --patch small.patch"
    cpu = run(["sh", "-c", f"{advise} >advice.json"]).cpu
    found = json.loads(Path("advice.json").read_text())
    run(["patch", "-p1", "-i", "small.patch"])
    run(build)
    sizes = subprocess.check_output(["llvm-size-22", "program"], text=True).split()
    is_exact = int(sizes[6]) + int(sizes[7]) == found["bytes"]["new"]
    slowdown = ""
    if is_lua:
        before, after = median_walls(9, ["./before", SCRIPT], ["./program", SCRIPT])
        slowdown = f"{after / before:.2f}"
    os.chdir("..")
    saved = [f"{100 - 100 * found[at]['new'] / found[at]['old']:.1f}%" for at in ("code", "bytes")]
    exact = "yes" if is_exact else "no"
    return [name, str(len(found["edits"])), *saved, f"{cpu / plain:.0f}", exact, slowdown]


def advice() -> None:
    write_crate("tool", TOOL, 'regex-syntax = { path = "regex-syntax" }')
    shutil.copytree(SOURCES / "regex-syntax", "tool/regex-syntax")
    builds = [
        ("Lua, clang -O2", SOURCES / "lua", LUA.format("clang-22 -O2")),
        ("Lua, clang -Os", SOURCES / "lua", LUA.format("clang-22 -Os")),
        ("Lua, GCC 12 -O2", SOURCES / "lua", LUA.format("gcc-12 -O2")),
        ("littlefs, Cortex-M4, clang -Os", SOURCES / "littlefs", LITTLEFS),
        ("A Rust tool, with regex-syntax as its own code", Path("tool"), CARGO),
    ]
    header = [
        "Build",
        "Edits",
        "Code saved",
        "Bytes saved",
        "CPU, to one build",
        "Exact",
        "Run time",
    ]
    table("`advise`", header, (row(*build) for build in builds))
