"""Makes the builds of one project that its checks ask for.

Paths end up in programs, so every build happens at the same path, `Workshop.tree`. Each method
that builds replaces what was there. The recorded build is made once and restored for each check,
so no check depends on another, or on the harm that another has done.
"""

import os
import shlex
import shutil
from pathlib import Path

from .commands import Failure, run
from .projects import Project
from .recordings import Contents, read_contents
from .trees import copy_tree, remove_tree


class Workshop:
    def __init__(self, project: Project, passdelta: Path, folder: Path) -> None:
        self.project = project
        self.passdelta = passdelta
        self.tree = folder / "tree"
        self.recording = folder / "recording"
        self._folder = folder
        self._saved_tree = folder / "saved-tree"
        self._saved_recording = folder / "saved-recording"
        self._saved_contents: Contents | None = None
        self._failure_to_record: Failure | None = None

    def recorded_build(self) -> Contents:
        """Puts a clean build of the unedited sources in `tree`, with its `recording`."""
        if self._failure_to_record is not None:
            raise self._failure_to_record
        if self._saved_contents is not None:
            copy_tree(self._saved_tree, self.tree)
            copy_tree(self._saved_recording, self.recording)
            return self._saved_contents
        try:
            self.unpack()
            contents = self.record()
        except Failure as failure:
            self._failure_to_record = failure
            raise
        copy_tree(self.tree, self._saved_tree)
        copy_tree(self.recording, self._saved_recording)
        self._saved_contents = contents
        return contents

    def plain_build(self) -> None:
        """Puts a clean build in `tree` that passdelta has not watched."""
        self.unpack()
        run(self._configure_and_build(), self.tree)

    def plain_build_with_flags(self, flags: str) -> None:
        """Like `plain_build`, with the flags last on each command of the project's compiler."""
        self.unpack()
        self.configure_and_build(flags)

    def configure_and_build(self, flags: str) -> str:
        """Builds the unbuilt `tree` with these flags, and returns all that the build printed."""
        # `try` does not configure again, so the trial compiles must not see the flags.
        if self.project.configure:
            run(self.project.configure, self.tree, self._variables_for(""))
        command = ["sh", "-c", f"{shlex.join(self.project.build)} 2>&1"]
        return run(command, self.tree, self._variables_for(flags))

    def build_with_flags(self, flags: str, *, is_recorded: bool = False) -> None:
        """Runs the incremental build of `tree`, with these flags."""
        recorder: list[str | Path] = [self.passdelta, "--record", self.recording, "--"]
        command = [*(recorder if is_recorded else []), *self.project.build]
        run(command, self.tree, self._variables_for(flags))

    def _variables_for(self, flags: str) -> dict[str, str]:
        wrapper = self._write_wrapper()
        if self.project.compiler == "rustc":
            variables = {"RUSTC_WRAPPER": str(wrapper)}
        else:
            variables = {"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"}
        return {**variables, "FIELD_EXTRA_FLAGS": flags}

    def unpack(self) -> None:
        """Puts the unedited sources in `tree`, with nothing built."""
        copy_tree(self.project.source.fetch(), self.tree)
        if self.project.own_files is not None:
            shutil.copytree(self.project.own_files, self.tree, dirs_exist_ok=True)

    def edit(self) -> None:
        """Makes the project's edit in `tree`."""
        edit = self.project.edit
        file = self.tree / edit.file
        content, anchor = file.read_bytes(), edit.after.encode()
        if content.count(anchor) != 1:
            raise Failure(f"{edit.file} has {edit.after!r} {content.count(anchor)} times, not once")
        file.write_bytes(content.replace(anchor, anchor + b" " + edit.insert.encode()))

    def record(self) -> Contents:
        """Configures and builds `tree` into a new `recording`."""
        remove_tree(self.recording)
        self.run_passdelta("--record", self.recording, "--", *self._configure_and_build())
        return read_contents(self.passdelta, self.recording, self.tree)

    def update(self) -> Contents:
        """Runs the incremental build of `tree`, and brings `recording` up to date."""
        self.run_passdelta("--record", self.recording, "--update", "--", *self.project.build)
        return read_contents(self.passdelta, self.recording, self.tree)

    def run_passdelta(self, *arguments: str | Path) -> str:
        return run([self.passdelta, *arguments], self.tree)

    def _configure_and_build(self) -> list[str]:
        configure, build = self.project.configure, self.project.build
        if not configure:
            return build
        return ["sh", "-c", f"{shlex.join(configure)} && {shlex.join(build)}"]

    def _write_wrapper(self) -> Path:
        """Writes a script with the compiler's name, which adds $FIELD_EXTRA_FLAGS."""
        compiler = self.project.compiler
        if compiler == "rustc":
            # Build scripts and proc macros have no opt-level. They do not ship, and are left fast.
            body = 'case "$*" in *opt-level=*) exec "$@" $FIELD_EXTRA_FLAGS ;; esac\nexec "$@"'
        else:
            program = shutil.which(compiler)
            if program is None:
                raise Failure(f"{compiler} is not installed; run scripts/setup --wide")
            body = f'exec {shlex.quote(program)} "$@" $FIELD_EXTRA_FLAGS'
        wrapper = self._folder / "wrapper" / compiler
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f"#!/bin/sh\n{body}\n")
        wrapper.chmod(0o755)
        return wrapper
