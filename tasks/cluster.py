"""What runs on a Dask worker besides the tasks."""

from dataclasses import dataclass
from typing import Any

import httpx
from distributed import Worker, WorkerPlugin, get_worker
from threadpoolctl import threadpool_limits

from foldwise.errors import InputError
from foldwise.jobs.cache import Cache
from foldwise.jobs.pruning import cap_bytes, prune
from foldwise.machine import Room, free_memory
from foldwise.tasks.artifacts import forget_dataset


@dataclass
class Hosting(WorkerPlugin):
    """Also reaches workers that join during a run. Loading it switches their telemetry off."""

    cache: Cache

    def setup(self, worker: Worker) -> None:
        import foldwise.tasks.training  # noqa: F401 (loads the libraries that are to be limited)

        threadpool_limits(1, user_api="blas")

    def teardown(self, worker: Worker) -> None:
        forget_dataset()
        if self.cache.is_remote:
            prune(self.cache.local, cap_bytes())


def is_cancelled() -> bool:
    """True once the run that asked for this thread's task has stopped, or was killed."""
    worker = get_worker()
    return worker.state.tasks[worker.get_current_task()].state == "cancelled"


def room(dask_worker: Any) -> Room:
    limit = dask_worker.memory_manager.memory_limit
    return Room(dask_worker.state.nthreads, min(limit or free_memory(), free_memory()))


def cache_problem(cache: Cache, probe: str) -> str | None:
    """Reads the file that the run has just written, and writes it again."""
    try:
        cache.write(probe, cache.read(probe))
    except (OSError, InputError) as error:
        return str(error)
    return None


def server_problem(url: str) -> str | None:
    """Any answer will do, a demand for the password too."""
    try:
        httpx.get(f"{url}/health", timeout=5)
    except httpx.HTTPError as error:
        return str(error) or type(error).__name__
    return None
