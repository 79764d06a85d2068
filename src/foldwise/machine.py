"""The cores and memory that this process may really use, a container's limits included."""

import sys
from functools import cache
from pathlib import Path

import joblib
import psutil

CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def cores() -> int:
    return int(joblib.cpu_count())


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
