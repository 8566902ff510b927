"""Reads what a recording says, only through passdelta's documented output."""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .commands import run
from .trees import differences


@dataclass(frozen=True)
class InstructionTotals:
    modules: int
    start: int
    peak: int
    end: int
    added: int
    removed: int


@dataclass(frozen=True)
class Artifact:
    # What the views call it.
    name: str
    # From the top of the project's tree.
    path: str
    size: int


@dataclass(frozen=True)
class Contents:
    """The part of a recording that two builds of the same sources must agree on."""

    is_complete: bool
    # The reasons that the recording gives for being incomplete.
    gaps: list[str]
    # A module that no pass changed has no rows. It is missing here, but counts in the totals.
    module_names: frozenset[str]
    totals_by_ir_kind: dict[str, InstructionTotals]
    artifacts: list[Artifact]

    @property
    def sizes_by_path(self) -> dict[str, int]:
        return {artifact.path: artifact.size for artifact in self.artifacts}

    def incompleteness(self, subject: str) -> Iterator[str]:
        if not self.is_complete:
            yield "\n".join([f"{subject} is incomplete:", *self.gaps])

    def differences_from(self, expected: "Contents") -> Iterator[str]:
        if self.is_complete != expected.is_complete:
            yield f"complete: expected {expected.is_complete}, found {self.is_complete}"
        yield from differences(
            "module",
            dict.fromkeys(expected.module_names, "a trace"),
            dict.fromkeys(self.module_names, "a trace"),
        )
        yield from differences("totals of", expected.totals_by_ir_kind, self.totals_by_ir_kind)
        yield from differences("bytes of", expected.sizes_by_path, self.sizes_by_path)
        if len(self.artifacts) != len(expected.artifacts):
            yield f"expected {len(expected.artifacts)} artifacts, found {len(self.artifacts)}"


def read_contents(passdelta: Path, recording: Path, tree: Path) -> Contents:
    summary = json.loads(run([passdelta, "summary", recording, "--json"], tree))
    every_change = ["--stats-modules", "--stats-inst-count-delta-threshold=0", "--raw-text"]
    module_rows = csv_rows(run([passdelta, *every_change, recording], tree))
    # Whether memory is sampled after a pass depends on how long the pass took.
    changes = (row for row in module_rows if row["counter"] != "memory")
    return Contents(
        is_complete=summary["complete"],
        gaps=[file.read_text().strip() for file in sorted(recording.glob("*.incomplete"))],
        module_names=frozenset(row["module"] for row in changes),
        totals_by_ir_kind={
            unit["unit"]: InstructionTotals(
                modules=unit["modules"],
                start=unit["start"],
                peak=unit["peak"],
                end=unit["end"],
                added=unit["total"]["added"],
                removed=unit["total"]["removed"],
            )
            for unit in summary["units"]
        },
        artifacts=[
            Artifact(
                name=artifact["name"],
                path=artifact["path"].removeprefix(f"{tree}/"),
                size=artifact["bytes"],
            )
            for artifact in summary.get("bytes", {}).get("artifacts", [])
        ],
    )


def sizes_by_artifact_name(passdelta: Path, recording: Path, tree: Path) -> dict[str, int]:
    """Adds up the rows of `passdelta size`, but for the zero-filled ones."""
    sizes: dict[str, int] = {}
    for row in csv_rows(run([passdelta, "size", recording, "--csv"], tree)):
        counted = 0 if row["kind"] == "bss" else int(row["bytes"])
        sizes[row["artifact"]] = sizes.get(row["artifact"], 0) + counted
    return sizes


def csv_rows(text: str) -> Iterator[dict[str, str]]:
    return csv.DictReader(io.StringIO(text))
