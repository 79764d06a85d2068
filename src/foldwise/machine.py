"""The cores and memory that this process may really use, a container's limits included."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

import joblib
import psutil

T = TypeVar("T")
R = TypeVar("R")
CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def cores() -> int:
    return int(joblib.cpu_count())


def on_every_core(compute: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For work in NumPy, Arrow or a booster, which all let other threads run."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(compute, items))


def free_memory() -> int:
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for path in map(Path, CGROUP_MEMORY_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
    return int(max(min(room), 0))
