"""The cores and memory that this process may really use, a container's limits included."""

import ctypes
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

import joblib
import psutil
import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")
# The limit's file and the key of what is in use, in versions 2 and 1.
CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
# So that the peak on a large table does not grow with the cores.
SIDE_BY_SIDE_BYTES = 2 * 10**9


@cache
def cores() -> int:
    return int(joblib.cpu_count())


@dataclass(frozen=True)
class Room:
    """The threads and the free bytes of one machine or worker."""

    threads: int
    memory: int

    def slots(self, bytes_each: int) -> int:
        return max(1, min(self.threads, self.memory // max(bytes_each, 1)))


def this_machine() -> Room:
    return Room(cores(), free_memory())


def on_every_core(compute: Callable[[T], R], items: Iterable[T], bytes_each: int = 0) -> list[R]:
    """For work in NumPy, Arrow or a booster, which all let other threads run."""
    memory = min(free_memory(), SIDE_BY_SIDE_BYTES) if bytes_each > 10**7 else SIDE_BY_SIDE_BYTES
    return side_by_side(compute, items, Room(cores(), memory).slots(bytes_each))


def side_by_side(compute: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    """After an error or Ctrl-C, it does not wait for the work that is under way."""
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(compute, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def release_memory() -> None:
    """Arrow's allocator and the C library's both keep what was freed, until asked."""
    pa.default_memory_pool().release_unused()  # Whichever pool is asked, only this one obeys.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def free_memory() -> int:
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *room_in_cgroups(Path("/"))]
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
    return int(max(min(room), 0))


def room_in_cgroups(root: Path) -> Iterator[int]:
    """Under each limit on this process's group and those above it. File cache counts as free."""
    if not (listing := root / "proc/self/cgroup").exists():
        return
    for line in listing.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in CGROUP_FILES:
            continue
        limit_file, used_key = CGROUP_FILES[controllers]
        group = PurePosixPath(name.lstrip("/"))
        for step in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / step
            with suppress(OSError, ValueError):  # It is not mounted here, or its limit is "max".
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit_file).read_text()) - int(used.get(used_key, 0))
