"""What the sections of scripts/bench share."""

import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from meters import Command

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "target/sources"
PASSDELTA = os.path.abspath(os.environ.get("PASSDELTA", ROOT / "target/release/passdelta"))
ROWS = ["--stats-modules", "--stats-functions", "--stats-output-file", "stats.csv"]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def clang(source: Path | str, *flags: str) -> Command:
    return ["clang-22", "-O2", "-w", *flags, "-c", str(source), "-o", "out.o"]


def observed(command: Command, flags: Command = ROWS) -> Command:
    return [PASSDELTA, *flags, "--", *command]


def all_of_lua(*flags: str) -> Command:
    return ["clang-22", "-O2", *flags, "-c", *map(str, sorted(SOURCES.glob("lua/*.c")))]


def recorded(command: Command, flags: Command = ROWS) -> Command:
    return observed(command, [*flags, "--record", "kept"])


def answer(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([PASSDELTA, *arguments, "--json"]))


def write_crate(folder: str, source: str, dependencies: str = "", file: str = "main.rs") -> None:
    Path(folder, "src").mkdir(parents=True)
    package = f'[package]\nname = "{Path(folder).name}"\nversion = "0.1.0"\nedition = "2021"\n'
    Path(folder, "Cargo.toml").write_text(f"{package}[dependencies]\n{dependencies}")
    Path(folder, "src", file).write_text(source)
