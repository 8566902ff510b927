"""What recording adds to a whole build, and where that goes."""

import subprocess
from collections import Counter
from pathlib import Path

from bench_common import PASSDELTA, ROOT, SOURCES, recorded, table
from meters import Command, cpu_ratio, run

RUST_TOOL = """fn main() {
    println!("{}", regex_syntax::parse(&std::env::args().nth(1).unwrap()).unwrap());
}"""
PARTS = ["Shims", "Supervisor", "Probes", "Interposer and sampler"]


def lua(compiler: str) -> Command:
    """One command for each file, as make would run them, and the link."""
    flags = f"-O2 -w -DLUA_USE_POSIX -I{SOURCES}/lua"
    sources = f"{SOURCES}/lua/*.c {ROOT}/fixtures/bytes/run_lua.c"
    return [
        "sh",
        "-ec",
        f"for c in {sources}; do {compiler} {flags} -c $c; done; {compiler} l*.o run_lua.o -lm",
    ]


def builds() -> dict[str, Command]:
    tool = Path("tool.rs").resolve()
    tool.write_text(RUST_TOOL)
    rustc = "rustc --edition=2021 -O --cap-lints=allow"
    library = (
        f"{rustc} --crate-type=lib --crate-name=regex_syntax {SOURCES}/regex-syntax/src/lib.rs"
    )
    program = f"{rustc} -Clto --extern=regex_syntax=libregex_syntax.rlib {tool}"
    return {
        "Lua, clang": lua("clang-22"),
        "Lua, GCC 12": lua("gcc-12"),
        "regex-syntax and a tool, fat LTO": ["sh", "-ec", f"{library}; {program}"],
    }


def whole_builds() -> None:
    rows = (
        [name, f"{cpu_ratio(3, recorded(plain), plain):.3f}"] for name, plain in builds().items()
    )
    table("Whole builds", ["Build", "CPU time"], rows)


def shares(build: Command) -> list[str]:
    """In percent of all samples. The kernel's work counts only in passdelta's own processes."""
    run(["perf", "record", "--quiet", "--freq=4000", "--output=samples", *recorded(build)])
    listing = ["perf", "script", "--input=samples", "--fields=comm,pid,ip,dso"]
    samples = [
        line.rsplit(None, 3) for line in subprocess.check_output(listing, text=True).splitlines()
    ]
    supervisor = samples[0][1]
    parts: Counter[str] = Counter()
    for name, process, _, library in samples:
        if name.strip() == Path(PASSDELTA).name:
            parts["Supervisor" if process == supervisor else "Shims"] += 1
        elif "probe-" in library:
            parts["Probes"] += 1
        elif "interposer-" in library:
            parts["Interposer and sampler"] += 1
    return [f"{100 * parts[part] / len(samples):.2f}%" for part in PARTS]


def profile() -> None:
    tiny = ["sh", "-ec", "for n in $(seq 100); do clang-22 -O2 -c tiny.c -o tiny$n.o; done"]
    profiled = {**builds(), "100 one-line files, clang": tiny}
    rows = ([name, *shares(build)] for name, build in profiled.items())
    table("Where the overhead goes", ["Build", *PARTS], rows)
