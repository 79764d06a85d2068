"""A user's Dask cluster: joining it, and making sure at the start that it can do the work."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import KilledWorker
from distributed.client import FutureCancelledError
from prefect.client.orchestration import get_client
from prefect_dask.task_runners import DaskTaskRunner

from foldwise.errors import InputError, listed
from foldwise.jobs.cache import Cache
from foldwise.machine import Room
from foldwise.models.footprint import Footprint
from foldwise.tasks import cluster as on_workers
from foldwise.versions import installation

T = TypeVar("T")
CONNECT_SECONDS = 10
LOOK_SECONDS = 2
WORKERLESS_SECONDS = 30


@dataclass(frozen=True)
class Cluster:
    runner: DaskTaskRunner
    address: str
    rooms: list[Room]

    def rooms_beside(self, footprint: Footprint) -> list[Room]:
        """Each worker holds the whole table, and has the rest of its memory for fits."""
        if (least := min(room.memory for room in self.rooms)) < footprint.table:
            raise InputError(
                f"Each Dask worker must hold the table, {footprint.table / 1e9:.1f} GB, and one "
                f"has {least / 1e9:.1f} GB. Start fewer workers, with more threads and memory each."
            )
        return [Room(room.threads, room.memory - footprint.table) for room in self.rooms]

    def next_finished(self, finished: SimpleQueue[T]) -> T:
        """Dask itself would wait for ever for a new worker."""
        client: Any = self.runner.client
        workerless = 0
        while workerless < WORKERLESS_SECONDS:
            with suppress(Empty):
                return finished.get(timeout=LOOK_SECONDS)
            workerless = 0 if client.nthreads() else workerless + LOOK_SECONDS
        raise OSError(f"The Dask cluster at {self.address} has lost all its workers.")


@contextmanager
def joined(address: str, cache: Cache) -> Iterator[Cluster]:
    runner = DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS})
    with runner, ExitStack() as stack:
        client = _connect(runner, address)
        _require_our_installation(client)
        name = f"foldwise-{uuid.uuid4().hex}"
        client.register_plugin(on_workers.Hosting(cache), name=name)
        stack.callback(_unregister, client, name)
        _require_cache(client, cache)
        _require_server(client)
        try:
            yield Cluster(runner, address, list(client.run(on_workers.room).values()))
        except KilledWorker:
            raise OSError(
                "Dask workers died several times on one task. They may be short of memory."
            ) from None
        except FutureCancelledError:
            raise OSError(f"Lost the Dask scheduler at {address}.") from None


def _connect(runner: DaskTaskRunner, address: str) -> Any:
    try:
        client = runner.client
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        raise InputError(f"--dask: the cluster at {address} has no workers.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"--dask: no Dask scheduler answers at {address} ({error}).") from None
    return client


def _unregister(client: Any, name: str) -> None:
    if client.status == "running":
        with suppress(OSError):
            client.unregister_worker_plugin(name)


def _require_our_installation(client: Any) -> None:
    """Other versions could give other results, under the same cache keys."""

    def report() -> dict[str, str] | None:  # Sent by value, so it runs where we are missing.
        try:
            import foldwise.tasks  # noqa: F401
            from foldwise.versions import installation

            return installation()
        except ImportError:
            return None

    ours, found = installation(), {"scheduler": client.run_on_scheduler(report)}
    found |= {f"worker {address}": one for address, one in client.run(report).items()}
    for who, theirs in found.items():
        if theirs is None:
            raise InputError(f"The Dask {who} lacks foldwise or its dask extra. Install both.")
        if odd := sorted({name for name, _ in set(ours.items()) ^ set(theirs.items())}):
            raise InputError(
                f"The Dask {who} has another version of {listed(odd)}. Install the same ones "
                "there as here, and restart it."
            )


def _require_cache(client: Any, cache: Cache) -> None:
    probe = f"probe-{uuid.uuid4().hex}"
    cache.write(probe, b"")
    try:
        problems = client.run(on_workers.cache_problem, cache, probe)
    finally:
        cache.remove(probe)
    for worker, problem in problems.items():
        if problem:
            raise InputError(
                f"The Dask worker {worker} cannot use the artifacts in {cache.location} "
                f"({problem}). Give --cache a folder that every worker has at the same path, or an "
                "s3:// prefix for which they have keys."
            )


def _require_server(client: Any) -> None:
    with get_client(sync_client=True) as prefect:
        url = str(prefect.api_url).rstrip("/")
    for worker, problem in client.run(on_workers.server_problem, url).items():
        if problem:
            raise InputError(
                f"The Dask worker {worker} cannot reach the Prefect server at {url} ({problem}). "
                "Run `foldwise dashboard --host ADDRESS` with an address of this machine that the "
                "workers reach, or set PREFECT_API_URL."
            )
