"""One run of a flow: submitting its tasks, sharing out cores and time, and counting."""

from __future__ import annotations

import logging
import math
import queue
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from prefect import Task
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from prefect.utilities.callables import get_call_parameters
from prefect.utilities.engine import link_state_to_task_run_result
from threadpoolctl import threadpool_limits

from foldwise.errors import InputError
from foldwise.flows.clock import called_at
from foldwise.flows.recording import recorded
from foldwise.jobs.cache import Cache
from foldwise.jobs.fetching import fetched
from foldwise.jobs.pruning import cap_bytes, prune, using
from foldwise.machine import cores, release_memory, this_machine
from foldwise.models.budget import Budget
from foldwise.models.footprint import Footprint
from foldwise.results import TaskCounts
from foldwise.settings import Running
from foldwise.tables.locations import content_digest
from foldwise.tables.sources import check_size
from foldwise.tasks.artifacts import Artifact, Source, forget_dataset
from foldwise.tasks.caching import records_in
from foldwise.tasks.training import Allowance, abandoned_runs

if TYPE_CHECKING:
    from foldwise.flows.cluster import Cluster

R = TypeVar("R")
log = logging.getLogger("foldwise")
CLOSING_SECONDS = 2


class Run:
    """Tasks that run side by side go to the cluster, if there is one. The rest stay here."""

    def __init__(self, cache: Cache, time_limit: float | None, stack: ExitStack) -> None:
        self.id, self._stack = uuid.uuid4().hex, stack
        self.counts, self.submitted = TaskCounts(), 0
        self.cluster: Cluster | None = None
        self._records, self._threads = records_in(cache), stack.enter_context(_threads())
        self._rooms, self.slots = [this_machine()], 1
        self.budget = Budget(time_limit, called_at.get() or time.time())

    def source(self, data: str) -> Source:
        path = self._stack.enter_context(fetched(data))
        check_size(path)
        return Source(path=path, digest=content_digest(path))

    def size_for(self, footprint: Footprint) -> None:
        """Call it with the table in memory."""
        self._rooms = self.cluster.rooms_beside(footprint) if self.cluster else [this_machine()]
        self.slots = sum(room.slots(footprint.fit) for room in self._rooms)

    def allowance(self, fits: int, left: int) -> Allowance:
        """For the next of `fits` fits."""
        until = self.budget.until(left, self.slots)
        side_by_side = math.ceil(min(self.slots, fits) / len(self._rooms))
        threads = max(1, min(room.threads for room in self._rooms) // side_by_side)
        return Allowance(run=self.id, threads=threads, until=until, on_dask=bool(self.cluster))

    def one(self, task: Task[..., Artifact], *inputs: object) -> Artifact:
        return self._run(task, [inputs], cluster=None)[0]

    def each(
        self, task: Task[..., Artifact], calls: Iterable[tuple[object, ...]]
    ) -> list[Artifact]:
        """Run the task once for each tuple of inputs, which is drawn when a slot is free."""
        return self._run(task, calls, self.cluster)

    def uncached(self, task: Task[..., R], *inputs: object) -> R:
        self.submitted += 1
        return task(*inputs)

    def _run(
        self,
        task: Task[..., Artifact],
        calls: Iterable[tuple[object, ...]],
        cluster: Cluster | None,
    ) -> list[Artifact]:
        runner = cluster.runner if cluster else self._threads
        next_of = cluster.next_finished if cluster else queue.SimpleQueue.get
        bound = task.with_options(result_storage=self._records)
        started, cached, running = time.monotonic(), self.counts.cached, 0
        finished: queue.SimpleQueue[PrefectFuture[Artifact]] = queue.SimpleQueue()
        futures: list[PrefectFuture[Artifact]] = []
        for inputs in calls:
            futures.append(runner.submit(bound, get_call_parameters(task.fn, inputs, {})))
            futures[-1].add_done_callback(finished.put)
            self.submitted, running = self.submitted + 1, running + 1
            if running == self.slots:
                self._collect(next_of(finished))
                running -= 1
        for _ in range(running):
            self._collect(next_of(finished))
        release_memory()
        if futures:
            was_cached = self.counts.cached - cached == len(futures)
            outcome = "cached" if was_cached else f"{time.monotonic() - started:.1f} s"
            log.info("%s%s: %s", task.name, f" × {len(futures)}" * (len(futures) > 1), outcome)
        return [future.result() for future in futures]

    def _collect(self, future: PrefectFuture[Artifact]) -> None:
        future.wait()
        # A worker's own link, by which the dashboard draws the graph, stays on the worker.
        link_state_to_task_run_result(future.state, future.result())
        if future.state.name == "Cached":
            self.counts.cached += 1
        else:
            self.counts.ran += 1


@contextmanager
def running(where: Running, time_limit: float | None = None) -> Iterator[Run]:
    cache, cap = Cache.at(where.cache), cap_bytes()
    with ExitStack() as stack:
        recording = stack.enter_context(recorded())
        stack.callback(forget_dataset)
        stack.enter_context(using(cache.local))
        # Tasks fill the cores between them, and one thread keeps sums in one order.
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        run = Run(cache, time_limit, stack)
        if where.dask:
            run.cluster = stack.enter_context(_joined(where.dask, cache))
        try:
            yield run
        except BaseException:
            abandoned_runs.add(run.id)
            raise
        recording.tasks = run.submitted
        prune(cache.local, cap)


@contextmanager
def _threads() -> Iterator[TaskRunner[Any]]:
    """After Ctrl-C it does not wait for a task, which may be minutes from its end."""
    runner: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=cores()).__enter__()
    closing = threading.Thread(target=runner.cancel_all, daemon=True)
    try:
        yield runner
    finally:
        closing.start()
        closing.join(CLOSING_SECONDS)


def _joined(address: str, cache: Cache) -> AbstractContextManager[Cluster]:
    try:
        from foldwise.flows.cluster import joined
    except ModuleNotFoundError:
        raise InputError('--dask needs the extra: install foldwise with ".[dask]".') from None
    return joined(address, cache)
