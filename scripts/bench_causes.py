"""How much of a change between two compilers `diff --confirm` explains, and what that costs."""

import json
import shutil
from pathlib import Path

from bench_common import PASSDELTA, ROOT, SOURCES, observed, table
from meters import run

UNNAMED = ("code_generation", "unknown")


def confirm() -> None:
    """Lua, from clang 19 to clang 22."""
    shutil.copytree(SOURCES / "lua", "compared")
    shutil.copy(ROOT / "fixtures/bytes/run_lua.c", "compared")
    for version in (19, 22):
        compile_each = f"for file in ../*.c; do clang-{version} -O2 -DLUA_USE_POSIX -c $file; done"
        script = f"mkdir -p compared/{version}; cd compared/{version}; {compile_each}"
        build = ["sh", "-ec", f"{script}; clang-{version} *.o -lm -o lua"]
        run(observed(build, ["--record", f"clang-{version}"]))
    plain = run(["sh", "-ec", "cp -R compared plain; " + build[2].replace("compared", "plain")]).cpu
    rows = []
    for flags in ("", "--confirm"):
        cpu = run(["sh", "-c", f"{PASSDELTA} diff clang-19 clang-22 --json {flags} >diff.json"]).cpu
        symbols = json.loads(Path("diff.json").read_text())["bytes"]["symbols"]
        symbols = [symbol for symbol in symbols if symbol["cause"]]
        changed = sum(abs(symbol["change"]) for symbol in symbols)
        unnamed = sum(abs(own["change"]) for own in symbols if own["cause"]["kind"] in UNNAMED)
        rows.append([f"`diff {flags}`", f"{100 * unnamed / changed:.1f}%", f"{cpu / plain:.1f}"])
    table("Causes", ["Command", "Changed bytes with no pass or front end", "CPU, in builds"], rows)
