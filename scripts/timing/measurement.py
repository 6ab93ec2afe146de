"""Timers for function calls and child processes, and the rows of the result table."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

VQLIVE_COMMAND = (sys.executable, "-m", "vqlive")
Row = dict[str, str]
Rows = Iterator[Row]


class Baseline(NamedTuple):
    """A measurement to compare vqlive's with, in the same unit. It is usually another library's."""

    name: str
    value: float


class ProcessTimes(NamedTuple):
    wall_s: float
    cpu_s: float


def format_row(label: str, value: float, unit: str, baseline: Baseline | None = None) -> Row:
    row = {"measurement": label, "vqlive": f"{_format_number(value)} {unit}"}
    if baseline:
        row["peer"] = f"{baseline.name}: {_format_number(baseline.value)}"
        row["ratio"] = f"{baseline.value / value:.1f}×"
    return row


def _format_number(value: float) -> str:
    if value >= 100:
        return f"{value:.0f}"
    return f"{value:.2g}" if value < 1 else f"{value:.3g}"


def time_call(function: Callable[[], object], duration_s: float, run_count: int = 5) -> float:
    """Return the CPU time of all threads, in ms per second of audio.

    `function` processes `duration_s` of audio. The result is the median after one warm-up run.
    """
    cpu_times_s = []
    for _ in range(run_count + 1):
        start_s = time.process_time()
        function()
        cpu_times_s.append(time.process_time() - start_s)
    return 1000 * statistics.median(cpu_times_s[1:]) / duration_s


def time_process(*command: object, run_count: int = 5) -> ProcessTimes:
    """Return the median times of running `command`, including its startup."""
    arguments = list(map(str, command))
    wall_times_s = []
    cpu_times_s = []
    for _ in range(run_count):
        start_s = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
        _, wait_status, usage = os.wait4(process.pid, 0)
        if wait_status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(wait_status), arguments)
        wall_times_s.append(time.perf_counter() - start_s)
        cpu_times_s.append(usage.ru_utime + usage.ru_stime)
    return ProcessTimes(statistics.median(wall_times_s), statistics.median(cpu_times_s))


def time_vqlive(*arguments: object, run_count: int = 5) -> ProcessTimes:
    return time_process(*VQLIVE_COMMAND, *arguments, run_count=run_count)


def start_probe(name: str, *arguments: object) -> subprocess.Popen:
    """Start the probe `name` of `timing.probes` in a child process."""
    command = [sys.executable, "-m", "timing.probes", name, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parent.parent, stdout=subprocess.PIPE, text=True
    )


def read_probe_results(process: subprocess.Popen) -> list[float]:
    """Wait for a probe to exit, and return its measurements."""
    output, _ = process.communicate()
    return json.loads(output)


def run_probe(name: str, *arguments: object) -> list[float]:
    return read_probe_results(start_probe(name, *arguments))
