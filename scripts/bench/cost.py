"""What a process costs: time, CPU time and memory."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

RUNS = 3

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def median(run: Callable[[], float]) -> float:
    return statistics.median(run() for _ in range(RUNS))


def typical(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.peak_mib for cost in costs),
    )


def run_timed(
    command: Command, stdout: int = subprocess.DEVNULL, code: int = 0
) -> tuple[Cost, str]:
    # Through GNU time, because a child of this process would start with Python's peak memory.
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["/usr/bin/time", "-q", "-o", usage.name, "-f", "%U %S %M", *command]
        start = time.perf_counter()
        done = subprocess.run(timed, stdout=stdout, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != code:
            sys.exit(f"{command[0]} failed:\n{done.stderr}")
        user, system, peak_kib = map(float, usage.read().split())
    return Cost(seconds, user + system, peak_kib / 1024), done.stdout


def cpu_seconds_of(pid: int) -> float:
    """By the process's own clock, since /proc counts only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid makes it


def process_figure(pid: int, file: str, name: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def require_count(who: str, count: int, wanted: int) -> None:
    if count != wanted:
        sys.exit(f"{who} delivered {count:,}, not {wanted:,}")
