"""Timing a function, and timing a command together with the processes that it starts."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

Run = Callable[[], Any]
Clock = Callable[[], float]


def cpu_time() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def seconds(run: Run, clock: Clock, repeats: int = 15, patience: float = 2.0) -> float:
    """The least of several runs. The first counts only if it used up all the patience."""
    times: list[float] = []
    while len(times) <= repeats and sum(times) < patience:
        begun = clock()
        run()
        times.append(clock() - begun)
    return min(times[1:] or times)


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # the peak of the processes' summed memory


def run_python(*arguments: object, status: int = 0) -> tuple[bytes, Cost]:
    """The standard output of a new interpreter, which must exit with this status."""
    command = [sys.executable, *map(str, arguments)]
    start, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    used: dict[int, float] = {}
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while process.returncode is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                used |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            with suppress(subprocess.TimeoutExpired):
                wait = min(0.05 + (time.perf_counter() - start) / 10, 0.5)
                output, errors = process.communicate(timeout=wait)
    if process.returncode != status:
        raise SystemExit(f"{command} ended with {process.returncode}: {errors.decode()}")
    # The system's own count is exact, but misses workers that outlive their parent.
    processor = max(sum(used.values()), sum(os.times()[2:4]) - before)
    return output, Cost(time.perf_counter() - start, processor, peak / 1e9)


def run_command(*arguments: object, status: int = 0) -> tuple[bytes, Cost]:
    return run_python("-m", "grammarnn", *arguments, status=status)
