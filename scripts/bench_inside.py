"""`time --inside` beside the compilers' own reports, from runs without passdelta."""

import json
from collections import Counter
from pathlib import Path

from bench_common import SOURCES, answer, clang, observed, table
from bench_time import TEMPLATES
from meters import Command, run

# Each of passdelta's phases, with the timers of -Ztime-passes that make it up.
RUST_PHASES = {
    "expansion": ["parse_crate", "macro_expand_crate"],
    "type checking": ["type_check_crate"],
    "borrow checking": ["MIR_borrow_checking"],
    "monomorphization": ["monomorphization_collector_graph_walk"],
}


def shares_by_time_trace(command: Command) -> Counter[str]:
    """For each header and template, in thousandths of a percent of the compile."""
    wall = run([*command, "-ftime-trace=trace.json"]).wall
    microseconds: Counter[str] = Counter()
    begun = []
    for event in json.loads(Path("trace.json").read_text())["traceEvents"]:
        if event["ph"] == "b":
            begun.append(event)
        elif event["ph"] == "e":
            first = begun.pop()
            microseconds[str(Path(first["args"]["detail"]).resolve())] += event["ts"] - first["ts"]
        elif event["name"] in ("InstantiateFunction", "InstantiateClass"):
            microseconds[event["args"]["detail"]] += event["dur"]
    return Counter({name: round(time / wall / 10) for name, time in microseconds.items()})


def clang_rows() -> list[list[str]]:
    Path("templates.cpp").write_text(TEMPLATES)
    command = clang("templates.cpp", "-std=c++20", "-O0")
    run(observed(command, ["--record", "kept"]))
    ours, theirs = answer("time", "kept", "--inside", "--top=5"), shares_by_time_trace(command)
    rows = []
    for kind in ("headers", "templates"):
        items = ours["inside"][kind]
        gaps = [100 * item["cpu"] / ours["cpu"] - theirs[item["name"]] / 1000 for item in items]
        largest = 100 * items[0]["cpu"] / ours["cpu"]
        rows.append([f"The five largest {kind}", f"{largest:.1f}%", f"{max(map(abs, gaps)):.1f}"])
    return rows


def rustc_row() -> list[str]:
    command = [
        "rustc",
        "--edition=2021",
        "--crate-type=lib",
        "--cap-lints=allow",
        "-Ccodegen-units=1",
    ]
    command.append(str(SOURCES / "regex-syntax/src/lib.rs"))
    run(observed(command, ["--record", "kept"]))
    ours = answer("time", "kept", "--inside")
    shares = {phase["name"]: 100 * phase["cpu"] / ours["cpu"] for phase in ours["inside"]["phases"]}
    run(["env", "RUSTC_BOOTSTRAP=1", *command, "-Ztime-passes"], stderr="report")
    seconds = {
        line.split()[-1]: float(line.split()[1].rstrip(";"))
        for line in Path("report").read_text().splitlines()
    }
    gaps = [
        shares[phase] - 100 * sum(seconds[timer] for timer in timers) / seconds["total"]
        for phase, timers in RUST_PHASES.items()
    ]
    largest = max(shares[phase] for phase in RUST_PHASES)
    return ["rustc's four phases", f"{largest:.1f}%", f"{max(map(abs, gaps)):.1f}"]


def inside() -> None:
    table(
        "`time --inside`",
        ["Compared", "The largest", "Points off, at most"],
        [*clang_rows(), rustc_row()],
    )
