"""Ways to measure a command on a machine whose speed changes from one second to the next."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

Command = list[str]

ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


@dataclass
class Cost:
    wall: float
    cpu: float
    """Of all its processes."""


def start(command: Command, stderr: str = os.devnull) -> subprocess.Popen[bytes]:
    with open(stderr, "wb") as log:
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)


def cpu_seconds(child: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return usage.ru_utime + usage.ru_stime


def run(command: Command, stderr: str = os.devnull) -> Cost:
    began = time.perf_counter()
    cpu = cpu_seconds(start(command, stderr))
    return Cost(time.perf_counter() - began, cpu)


def median_walls(rounds: int, *commands: Command) -> list[float]:
    """Runs alternate, so that a slow spell meets every command."""
    walls = [[run(command).wall for command in commands] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*walls, strict=True)]


def cpu_ratio(rounds: int, command: Command, plain: Command) -> float:
    """The two run at once and share one core, so that both meet the same slow spells."""

    def once() -> float:
        with tempfile.TemporaryDirectory() as apart:
            children = start([*ONE_CORE, *command]), start([*ONE_CORE, "env", "-C", apart, *plain])
            return cpu_seconds(children[0]) / cpu_seconds(children[1])

    return statistics.median(once() for _ in range(rounds))


def peak_megabytes(command: Command) -> float:
    """Of its largest process. A child of this one would start from this one's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        run(["time", "--format=%M", f"--output={report.name}", *command])
        return int(report.read()) / 1024


def executed_instructions(command: Command) -> int:
    with tempfile.TemporaryDirectory() as folder:
        cachegrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
        files = [f"--cachegrind-out-file={folder}/out.%p", f"--log-file={folder}/log.%p"]
        run([*cachegrind, *files, *command])
        logs = "".join(log.read_text() for log in Path(folder).glob("log.*"))
    return sum(int(count.replace(",", "")) for count in re.findall(r"I +refs: +([\d,]+)", logs))
