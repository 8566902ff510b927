"""Runs commands, and turns one that fails into a `Failure` that shows its output."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
TIME_LIMIT_SECONDS = 600
LINES_SHOWN = 30

# These would change how a project is built, or where its outputs go.
BUILD_SETTINGS = frozenset(
    "AR CC CXX CFLAGS CPPFLAGS CXXFLAGS LDFLAGS MAKEFLAGS RUSTFLAGS RUSTC_WRAPPER "
    "CARGO_ENCODED_RUSTFLAGS CARGO_INCREMENTAL CARGO_TARGET_DIR".split()
)
BUILD_SETTING_PREFIXES = ("CARGO_BUILD_", "CARGO_PROFILE_", "CMAKE_")


class Failure(Exception):
    """Ends one check. The suite prints the message, and goes on with the next check."""


def run(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None
) -> str:
    """Returns the command's standard output."""
    words = [str(word) for word in command]
    try:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**neutral_environment(), **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"`{shlex.join(words)}` did not start: {error}") from error

    try:
        output, errors = process.communicate(timeout=TIME_LIMIT_SECONDS)
        ending = f"ended with status {process.returncode}"
    except subprocess.TimeoutExpired:
        kill_group(process)
        output, errors = process.communicate()
        ending = f"was stopped after {TIME_LIMIT_SECONDS} s"
    except KeyboardInterrupt:
        # Ctrl-C does not reach a command that has a process group of its own.
        kill_group(process)
        raise

    if process.returncode != 0:
        shown = [*output.splitlines()[-LINES_SHOWN:], *errors.splitlines()[-LINES_SHOWN:]]
        raise Failure("\n".join([f"`{shlex.join(words)}` {ending}:", *shown]))
    return output


def neutral_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name not in BUILD_SETTINGS and not name.startswith(BUILD_SETTING_PREFIXES)
    }


def kill_group(process: subprocess.Popen[str]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
