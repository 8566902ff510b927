"""Copies and compares folders, and measures their files without passdelta's help."""

import hashlib
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .commands import Failure, run

DIFFERENCES_SHOWN = 10
OUTPUT_MAGICS = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n", b"BC\xc0\xde")


@dataclass(frozen=True)
class FileState:
    mode: str
    modified_ns: int
    # A file's checksum, or a link's target. A folder has neither.
    content: str | None


def copy_tree(source: Path, destination: Path) -> None:
    """Replaces `destination` with a copy that a build tool cannot tell from `source`."""
    remove_tree(destination)
    # Unlike shutil, cp keeps the hard links that cargo makes.
    run(["cp", "--archive", source, destination], source)


def remove_tree(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def tree_state(tree: Path) -> dict[str, FileState]:
    states = {}
    for path in [tree, *tree.rglob("*")]:
        status = path.lstat()
        content = None
        if stat.S_ISLNK(status.st_mode):
            content = str(path.readlink())
        elif stat.S_ISREG(status.st_mode):
            content = checksum(path.read_bytes())
        states[str(path.relative_to(tree))] = FileState(
            mode=stat.filemode(status.st_mode), modified_ns=status.st_mtime_ns, content=content
        )
    return states


def output_checksums(tree: Path) -> dict[str, str]:
    """Returns the checksum of each object, library and program in the tree."""
    checksums = {}
    for path in tree.rglob("*"):
        if not path.is_file():
            continue
        content = path.read_bytes()
        # GCC puts a random number in its objects for LTO, so even two plain builds differ there.
        is_gcc_lto_object = path.suffix == ".o" and b".gnu.lto_" in content
        if content.startswith(OUTPUT_MAGICS) and not is_gcc_lto_object:
            checksums[str(path.relative_to(tree))] = checksum(content)
    return checksums


def llvm_size(file: Path) -> int:
    """Returns text + data, which for an archive is the sum over its members."""
    rows = run(["llvm-size-22", "--format=berkeley", file], file.parent).splitlines()[1:]
    if not rows:
        raise Failure(f"llvm-size-22 found no object in {file}")
    total = 0
    for row in rows:
        text, data, *_ = row.split()
        total += int(text) + int(data)
    return total


def differences(
    subject: str, expected: Mapping[str, object], found: Mapping[str, object]
) -> Iterator[str]:
    """Describes the first entries in which two tables differ."""
    names = [name for name in sorted({*expected, *found}) if expected.get(name) != found.get(name)]
    for name in names[:DIFFERENCES_SHOWN]:
        yield (
            f"{subject} {name}: expected {expected.get(name, 'none')}, "
            f"found {found.get(name, 'none')}"
        )
    if len(names) > DIFFERENCES_SHOWN:
        yield f"... and {len(names) - DIFFERENCES_SHOWN} more of that kind"
