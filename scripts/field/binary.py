"""Finds the passdelta to test."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .commands import ROOT


def find_or_build_passdelta() -> Path:
    given = os.environ.get("PASSDELTA")
    if given:
        found = shutil.which(given)
        if found is None:
            sys.exit(f"PASSDELTA is {given}, which is not a program")
        return Path(found).absolute()
    for command in (["scripts/setup", "--wide"], ["cargo", "build", "--locked", "--release"]):
        if subprocess.run(command, cwd=ROOT).returncode != 0:
            sys.exit(f"`{' '.join(command)}` failed")
    metadata = ["cargo", "metadata", "--format-version=1", "--no-deps"]
    target = json.loads(subprocess.check_output(metadata, cwd=ROOT))["target_directory"]
    return Path(target, "release/passdelta")
