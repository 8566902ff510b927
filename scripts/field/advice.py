"""Checks what `advise` promises by applying its patch and building afresh."""

import json
import time
from collections.abc import Iterator

from .commands import run
from .trees import differences, llvm_size, tree_state
from .workshop import Workshop

# The budget, in plain builds, with a least number of seconds for the quick ones.
BUILDS = 10
LEAST_SECONDS = 10


def warnings(workshop: Workshop) -> int:
    """Builds the unbuilt `tree` with -Wall -Wextra, and counts the warnings."""
    is_rust = workshop.project.compiler == "rustc"
    return workshop.configure_and_build("" if is_rust else "-Wall -Wextra").count("warning:")


def advise(workshop: Workshop) -> Iterator[str]:
    """The patch of `advise` gives the promised sizes, adds no warning, and passes the tests."""
    project = workshop.project
    workshop.unpack()
    started = time.monotonic()
    old_warnings = warnings(workshop)
    budget = max(LEAST_SECONDS, BUILDS * (time.monotonic() - started))
    paths = [artifact.path for artifact in workshop.recorded_build().artifacts]

    patch, before = workshop.tree.with_name("small.patch"), tree_state(workshop.tree)
    words = [
        "advise",
        str(workshop.recording),
        "--json",
        "--patch",
        str(patch),
        "--budget",
        str(budget),
    ]
    answer = json.loads(workshop.run_passdelta(*words))
    yield from differences("after `advise`,", before, tree_state(workshop.tree))
    if not answer["exact"]:
        yield f"the sizes are not exact: {answer['unfollowed']}"

    def unpack_and_patch() -> None:
        workshop.unpack()
        run(["patch", "--binary", "-p1", "-i", patch], workshop.tree)

    def check_size(what: str, promised: int) -> Iterator[str]:
        real = sum(llvm_size(workshop.tree / path) for path in paths)
        if real != promised:
            yield f"{what} gives {real} bytes, and {promised} were promised"

    unpack_and_patch()
    if (new_warnings := warnings(workshop)) > old_warnings:
        yield f"the patch adds {new_warnings - old_warnings} warnings"
    yield from check_size("the patch", answer["bytes"]["new"])
    if project.test:
        run(project.test, workshop.tree)
    plan = answer["plan"]
    if plan["flags"]:
        unpack_and_patch()
        workshop.configure_and_build(" ".join(plan["flags"]))
        yield from check_size("the plan", plan["bytes"])

    old, ladder = answer["bytes"]["old"], answer["ladder"]
    slower = [rung["bytes"] for rung in ladder if not rung["changes_behaviour"]]
    sizes = [answer["bytes"]["new"], plan["bytes"], min([plan["bytes"], *slower])]
    savings = " | ".join(f"{100 - 100 * size / old:.1f}%" for size in sizes)
    print(f"| {project.name} | {old:,} | {len(answer['edits'])} | {savings} |")
