"""Timing whole processes and calls."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# On a busy machine, the processor's time of all threads is steadier than the time on the clock.
IN_CPU_TIME = bool(os.environ.get("BENCHMARK_CPU_TIME"))
COVAUDIT = Path(sys.executable).with_name("covaudit")

# A child inherits its parent's peak memory, so each command is started by a small go-between.
_GO_BETWEEN = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
seconds = f"{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime}"
open(sys.argv[1], "w").write(f"{seconds} {usage.ru_maxrss / 1024}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    out: str

    @property
    def json(self):
        return json.loads(self.out)


def process(*command):
    """Run in the current folder."""
    words = [sys.executable, "-S", "-c", _GO_BETWEEN, "usage.txt", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed: {done.stderr[-2000:]}")
    elapsed, cpu, megabytes = map(float, Path("usage.txt").read_text().split())
    return Run(cpu if IN_CPU_TIME else elapsed, megabytes, done.stdout)


def covaudit(store, *arguments):
    return process(COVAUDIT, "--store", store, *arguments)


def script(code):
    return process(sys.executable, "-c", code)


def remove(store):
    for path in Path().glob(f"{store}*"):
        path.unlink()


def timed(call):
    clock = time.process_time if IN_CPU_TIME else time.perf_counter
    start = clock()
    result = call()
    return clock() - start, result


def cpu_of_descendants(pid="self"):
    seconds = 0
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            for child in listed.read_text().split():
                fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
                seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                seconds += cpu_of_descendants(child)
    return seconds


def median_run(run, repeats=3):
    return sorted((run() for _ in range(repeats)), key=lambda one: one.seconds)[repeats // 2]


def median_call(call, repeats=3):
    """The median seconds, and the last result."""
    runs = [timed(call) for _ in range(repeats)]
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.995 else f"{seconds:.1f} s"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
