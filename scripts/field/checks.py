"""What must hold for every project.

A check yields a description of each fault that it finds, and passes if it yields none. It also
fails if it finds nothing to compare, since it would then pass whatever passdelta did.
"""

import csv
import json
from collections.abc import Callable, Iterator

from .advice import advise
from .commands import Failure, run
from .memory import regions
from .projects import Project
from .recordings import sizes_by_artifact_name
from .trees import differences, llvm_size, output_checksums, tree_state
from .workshop import Workshop

Check = Callable[[Workshop], Iterator[str]]

# How many functions of one program are cut.
CUTS = 8


def complete(workshop: Workshop) -> Iterator[str]:
    """The recording is complete, and has the project's programs and libraries."""
    contents = workshop.recorded_build()
    yield from contents.incompleteness("the recording")
    if not contents.module_names:
        yield "the recording has no modules"
    for path in workshop.project.artifacts:
        # cargo gives a program two names, and either may be the recorded one.
        file = workshop.tree / path
        if not any(file.samefile(workshop.tree / other) for other in contents.sizes_by_path):
            yield f"{path} is not among the artifacts {sorted(contents.sizes_by_path)}"


def identical(workshop: Workshop) -> Iterator[str]:
    """Each object, library and program is byte for byte that of a plain build."""
    workshop.recorded_build()
    recorded = output_checksums(workshop.tree)
    workshop.plain_build()
    plain = output_checksums(workshop.tree)
    for path in workshop.project.artifacts:
        if path not in plain:
            yield f"the plain build did not make {path}"
    yield from differences("checksum of", plain, recorded)


def size(workshop: Workshop) -> Iterator[str]:
    """`size` and `summary` give each artifact the text + data of llvm-size."""
    artifacts = workshop.recorded_build().artifacts
    if not artifacts:
        yield "the recording has no artifacts"
    expected = {artifact.name: llvm_size(workshop.tree / artifact.path) for artifact in artifacts}
    by_size = sizes_by_artifact_name(workshop.passdelta, workshop.recording, workshop.tree)
    by_summary = {artifact.name: artifact.size for artifact in artifacts}
    yield from differences("`size` of", expected, by_size)
    yield from differences("`summary` of", expected, by_summary)


def update_unedited(workshop: Workshop) -> Iterator[str]:
    """`--update` after no edit equals a fresh recording."""
    fresh = workshop.recorded_build()
    updated = workshop.update()
    yield from updated.incompleteness("the updated recording")
    yield from updated.differences_from(fresh)


def update_edited(workshop: Workshop) -> Iterator[str]:
    """`--update` after one edit equals a fresh recording of the edited sources."""
    unedited = workshop.recorded_build()
    workshop.edit()
    updated = workshop.update()
    yield from updated.incompleteness("the updated recording")

    workshop.unpack()
    workshop.edit()
    fresh = workshop.record()
    if fresh.totals_by_ir_kind == unedited.totals_by_ir_kind:
        yield "the edit changes no instruction count, so stale traces would pass"
    if fresh.sizes_by_path == unedited.sizes_by_path:
        yield "the edit changes no size, so stale bytes would pass"
    yield from updated.differences_from(fresh)


def try_flags(workshop: Workshop) -> Iterator[str]:
    """`try --flags` gives the size of a real build with those flags, and changes no file."""
    flags = workshop.project.flags_to_try
    paths = [artifact.path for artifact in workshop.recorded_build().artifacts]
    old_size = sum(llvm_size(workshop.tree / path) for path in paths)

    before = tree_state(workshop.tree)
    answer = None
    try:
        answer = workshop.run_passdelta(
            "try", workshop.recording, f"--flags={flags}", "--json", "--yes"
        )
    except Failure as failure:
        # A `try` that fails must leave the tree alone too, so the check goes on.
        yield str(failure)
    yield from differences("after `try`,", before, tree_state(workshop.tree))

    workshop.plain_build_with_flags(flags)
    new_size = sum(llvm_size(workshop.tree / path) for path in paths)
    if new_size == old_size:
        yield f"{flags} changes no size, so a `try` that ignored it would pass"
    if answer is not None:
        expected = {"old": old_size, "new": new_size}
        measured = json.loads(answer)["bytes"]
        yield from differences("bytes", expected, {side: measured[side] for side in expected})


def why(workshop: Workshop) -> Iterator[str]:
    """The bytes that `why` says a function retains are those that a link without it loses."""
    program = workshop.project.program_to_cut
    assert program is not None
    sections = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
    if workshop.project.compiler.startswith("clang"):
        # clang pools an object's strings. A real edit drops the unused ones, and so does only lld.
        sections += " -fuse-ld=lld"
    workshop.unpack()
    workshop.build_with_flags(sections, is_recorded=True)
    whole = llvm_size(workshop.tree / program)
    symbols = run(["llvm-nm-22", "--extern-only", program], workshop.tree).splitlines()
    functions = {line.split()[-1] for line in symbols if " T " in line} - {"main"}
    chosen = ["--binary", program]
    tree = workshop.run_passdelta("size", workshop.recording, *chosen, "--by=retained", "--csv")
    rows = [row for row in csv.DictReader(tree.splitlines()) if int(row["depth"]) > 0]
    rows.sort(key=lambda row: -int(row["retained"]))
    # Every second one, so that large and small ones are among them.
    names = [row["symbol"] for row in rows if row["symbol"] in functions][::2][:CUTS]
    if len(names) < CUTS:
        yield f"only {len(names)} functions can be cut"
    for name in names:
        answer = workshop.run_passdelta("why", workshop.recording, name, *chosen, "--json")
        retained = json.loads(answer)["retained"]
        (workshop.tree / program).unlink()
        # This takes the place of the function's definition. Through the wrapper's name, no
        # reference loads the archive member that has it.
        script = workshop.tree / "cut.ld"
        script.write_text(f"HIDDEN({name} = main); HIDDEN(__wrap_{name} = main);")
        workshop.build_with_flags(f"{sections} -Wl,{script},--wrap={name}")
        freed = whole - llvm_size(workshop.tree / program)
        if abs(retained - freed) > max(64, freed / 50):
            yield f"{name} retains {retained} bytes, and cutting it frees {freed}"


def applies(check: str, project: Project) -> bool:
    needs = {"why": project.program_to_cut, "regions": project.linker_script}
    return needs.get(check, "nothing") is not None


CHECKS: dict[str, Check] = {
    "complete": complete,
    "identical": identical,
    "size": size,
    "update-unedited": update_unedited,
    "update-edited": update_edited,
    "try-flags": try_flags,
    "why": why,
    "regions": regions,
    "advise": advise,
}
# These take longer than all the others together, so they run only when they are named.
SLOW_CHECKS = ("advise",)
