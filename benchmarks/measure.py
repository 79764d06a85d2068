"""Timing whole processes and small functions."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

FOLDWISE = shutil.which("foldwise", path=Path(sys.executable).parent)


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float
    output: str


def run(*command: object) -> Usage:
    """Wall time, and the peak resident memory of the process and its children together."""
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=output, stderr=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{text}")
    return Usage(seconds, peak / 1e6, text)


def best_of(repeats, function):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def empty_cache(workspace: Path) -> None:
    shutil.rmtree(workspace / "cache", ignore_errors=True)
