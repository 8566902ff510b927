"""The check of a firmware's memory regions and stack frames."""

import csv
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .commands import run
from .trees import differences, remove_tree
from .workshop import Workshop

CLANG = "clang-22 --target=thumbv7em-none-eabi -mfloat-abi=soft -fshort-enums"
UNITS = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
REGION = re.compile(r"^ *(\w+): +(\d+) (\w+) +(\d+) (\w+) ", re.MULTILINE)


def compiler_script(workshop: Workshop, compiler: str) -> str:
    """A script that compiles and links as `compiler` does, with the project's own arguments."""
    gcc = workshop.project.compiler
    if compiler == "gcc":
        return f'exec {gcc} "$@" -fstack-usage $LINKER_FLAGS'
    # GCC's driver knows where its newlib is, and clang's does not.
    folders = [
        Path(run([gcc, "-mcpu=cortex-m4", "-mthumb", query], workshop.tree).strip()).parent
        for query in ("-print-file-name=libc_nano.a", "-print-libgcc-file-name")
    ]
    libraries = " ".join(f"-L{folder}" for folder in folders) + " -lc_nano -lgcc"
    return (
        f'case "$*" in *" -c "*) exec {CLANG} -isystem /usr/include/newlib "$@" -fstack-usage ;; esac\n'
        'for word; do shift; case $word in --specs=*) ;; *) set -- "$@" "$word" ;; esac; done\n'
        f'exec {CLANG} -fuse-ld=lld -nostdlib "$@" {libraries} $LINKER_FLAGS'
    )


def frame_faults(workshop: Workshop) -> Iterator[str]:
    table = workshop.run_passdelta("size", workshop.recording, "--of=stack", "--csv")
    frames = {row["symbol"]: int(row["bytes"]) for row in csv.DictReader(table.splitlines())}
    lines = [line for file in workshop.tree.rglob("*.su") for line in file.read_text().splitlines()]
    expected = {line.split("\t")[0].split(":")[-1]: int(line.split("\t")[1]) for line in lines}
    shipped = {name: size for name, size in expected.items() if name in frames}
    if len(shipped) < len(frames) / 2:
        yield f"-fstack-usage has only {len(shipped)} of {len(frames)} functions"
    yield from differences("the frame of", shipped, {name: frames[name] for name in shipped})


def regions(workshop: Workshop) -> Iterator[str]:
    """With GCC and clang, regions are the linker's, also on an overflow, and frames are right."""
    assert workshop.project.linker_script is not None
    for compiler in ("gcc", "clang"):
        workshop.unpack()
        (workshop.tree / "compile.sh").write_text(compiler_script(workshop, compiler))
        script = workshop.tree / workshop.project.linker_script
        original = script.read_text()
        build = [*workshop.project.build, "-B", "CC=sh compile.sh"]
        for too_small in (None, "FLASH", "RAM"):
            script.write_text(re.sub(rf"({too_small} .*LENGTH =) \w+", r"\1 1000", original))
            remove_tree(workshop.recording)
            recorder: list[str | Path] = [workshop.passdelta, "--record", workshop.recording, "--"]
            recorded = subprocess.run([*recorder, *build], cwd=workshop.tree, capture_output=True)
            asking = ["env", "LINKER_FLAGS=-Wl,--print-memory-usage", *build]
            plain = subprocess.run(asking, cwd=workshop.tree, capture_output=True, text=True)
            case = f"with {compiler} and too little of {too_small},"
            if recorded.returncode != plain.returncode or bool(plain.returncode) != bool(too_small):
                yield f"{case} the statuses are {recorded.returncode} and {plain.returncode}"
            expected = {
                name: (int(used) * UNITS[used_unit], int(limit) * UNITS[limit_unit])
                for name, used, used_unit, limit, limit_unit in REGION.findall(plain.stdout)
            }
            if not expected:
                yield f"{case} the linker printed no regions: {plain.stderr}"
            summary = json.loads(workshop.run_passdelta("summary", workshop.recording, "--json"))
            found = {own["name"]: (own["used"], own["limit"]) for own in summary["regions"]}
            yield from differences(f"{case} the region", expected, found)
            yield from frame_faults(workshop)
