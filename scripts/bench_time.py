"""`time` beside the compilers' own reports, and what `--update` adds to an incremental build."""

import json
import os
import re
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench_common import SOURCES, all_of_lua, answer, clang, observed, table, write_crate
from meters import Command, run

TEMPLATES = """#include <map>
#include <regex>
#include <sstream>
std::string tally(const std::string &text) {
  std::map<std::string, int> counts;
  const std::regex word("[a-z]+");
  for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
    ++counts[at->str()];
  std::ostringstream out;
  for (const auto &[name, count] : counts) out << name << count;
  return out.str();
}"""
PHASES = {"optimizer": "Total Optimizer", "code_generation": "Total CodeGenPasses"}


def record(command: Command) -> str:
    """Returns how far the total is from what wait4 reports for all of it."""
    cpu = run(observed(command, ["--record", "kept"])).cpu
    return f"{100 * (answer('time', 'kept')['cpu'] / 1e9 / cpu - 1):+.1f}%"


def clang_row(name: str, command: Command) -> list[str]:
    """Shares of the compile. Those of -ftime-trace are from the very run that is recorded."""
    Path("traces").mkdir()
    total = record([*command, "-ftime-trace=traces/"])
    ours = answer("time", "kept", "--top", "999")
    theirs: Counter[str] = Counter()
    for file in Path("traces").iterdir():
        for event in json.loads(file.read_text())["traceEvents"]:
            theirs[event["name"]] += 1000 * event.get("dur", 0)
        file.unlink()
    Path("traces").rmdir()
    # -ftime-trace has no total for a process: its own begins after the compiler is loaded.
    gaps = [(ours["phases"][key] - theirs[at]) / ours["cpu"] for key, at in PHASES.items()]

    cpu = run([*command, "-ftime-report"], stderr="report").cpu
    reported: Counter[str] = Counter()
    for line in re.finditer(
        r"(?m)([\d.]+) \( *[\d.]+%\) +(?:\d+ +)?([^()\n]+)$", Path("report").read_text()
    ):
        reported[re.sub(r" #\d+", "", line[2])] += round(1e9 * float(line[1]))
    top = [each for each in ours["passes"] if each["samples"]][:3]
    misses = [each["cpu"] / ours["cpu"] - reported[each["pass"]] / 1e9 / cpu for each in top]
    worst = [f"{100 * max(map(abs, shares)):.1f}" for shares in ([*gaps, sum(gaps)], misses)]
    return [name, total, *worst]


def times() -> None:
    Path("templates.cpp").write_text(TEMPLATES)
    compiles = {
        "Lua": all_of_lua(),
        "sqlite3.c": clang(SOURCES / "sqlite/sqlite3.c"),
        "C++ with std::regex": clang("templates.cpp", "-std=c++17"),
    }
    header = [
        "Build",
        "Total, to wait4",
        "Phases, points off",
        "Top three machine passes, points off",
    ]
    table("`time`", header, (clang_row(*each) for each in compiles.items()))

    dependencies = 'serde_json = "=1.0.140"\nregex-syntax = "=0.8.5"\nsemver = "=1.0.26"\n'
    write_crate("timed", "fn main() {}", dependencies)
    run(["env", "-C", "timed", "cargo", "fetch"])
    total = record(["env", "-C", "timed", "cargo", "build", "--release", "--timings", "-j1"])
    page = Path("timed/target/cargo-timings/cargo-timing.html").read_text()
    units = json.loads(page.split("const UNIT_DATA = ")[1].split("];")[0] + "]")
    slowest = sorted(units, key=lambda unit: -unit["duration"])[:5]
    ranks = [
        [each["name"] for each in answer("time", "kept")["compiles"][:5]],
        [unit["name"].replace("-", "_") for unit in slowest],
    ]
    header = ["Total, to wait4", "Slowest crates", "By cargo --timings"]
    table("`time` of a cargo build", header, [[total, *map(", ".join, ranks)]])


def update_row(name: str, folder: str, build: Command, edit: Callable[[int], object]) -> list[str]:
    os.chdir(folder)
    update = observed(build, ["--record", "kept", "--update"])
    run(update)
    walls: list[list[float]] = [[], []]
    for version in range(61):
        # The update that follows replaces all that the plain build has made.
        for side, command in enumerate((build, update)):
            edit(2 * version + side)
            walls[side].append(run(command).wall)
    assert answer("summary", "kept")["complete"]
    os.chdir("..")
    plain, updated = map(statistics.median, walls)
    return [name, *(f"{seconds:.3f} s" for seconds in (plain, updated, 1.15 * plain + 0.1))]


def updates() -> None:
    """One file is edited before each build."""
    for at in range(50):
        source = f"#[inline(never)] pub fn words(n: usize) -> String {{ vec![n; {at}].iter()"
        source += '.map(|n| n.to_string()).collect::<Vec<_>>().join(" ") }'
        write_crate(f"many_crates/part{at}", source, file="lib.rs")
    calls = "".join(f'print!("{{}}", part{at}::words(VERSION));' for at in range(50))
    dependencies = "".join(f'part{at} = {{ path = "part{at}" }}\n' for at in range(50))
    main = f"fn main() {{ {calls} }}"
    write_crate("many_crates", main.replace("VERSION", "999"), dependencies)

    Path("many_files").mkdir()
    function = "int f{0}(int *p, int n) {{ int s = 0; while (n--) s += p[n] * {1}; return s; }}"
    rules = "rule cc\n command = clang-22 -O2 -c $in -o $out\nrule ld\n command = clang-22 $in -o $out\n"
    for at in range(2000):
        source = function.format(at, 3) if at else "int main(void) {}"
        Path(f"many_files/{at}.c").write_text(source)
        rules += f"build {at}.o: cc {at}.c\n"
    objects = " ".join(f"{at}.o" for at in range(2000))
    Path("many_files/build.ninja").write_text(f"{rules}build app: ld {objects}\n")

    rows = [
        update_row(
            "cargo, 50 dependencies",
            "many_crates",
            ["cargo", "build", "--release"],
            lambda version: Path("src/main.rs").write_text(main.replace("VERSION", str(version))),
        ),
        update_row(
            "ninja, 2,000 files",
            "many_files",
            ["ninja"],
            lambda version: Path("7.c").write_text(function.format(7, version + 5)),
        ),
    ]
    table("`--update`", ["Project", "Plain build", "Update", "1.15 times plain, and 0.1 s"], rows)
