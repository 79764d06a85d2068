"""One run of a flow: submitting its tasks, sharing out cores and time, and counting."""

from __future__ import annotations

import logging
import math
import queue
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Task
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from foldwise.flows.clock import called_at
from foldwise.jobs.pruning import cap_bytes, prune, using
from foldwise.machine import cores, free_memory
from foldwise.results import TaskCounts
from foldwise.server.connection import wait_until_recorded
from foldwise.tasks.artifacts import Artifact, forget_dataset
from foldwise.tasks.caching import in_cache
from foldwise.tasks.training import Allowance, abandoned_runs
from foldwise.workspace import workspace

log = logging.getLogger("foldwise")

FLOW_OPTIONS: dict[str, Any] = {
    "task_runner": ThreadPoolTaskRunner(max_workers=cores()),
    "persist_result": False,
}
# A fit holds its rows, their features and the library's own copy, in bytes for each cell.
FIT_BYTES = 24
FITTING_SHARE_OF_TIME = 0.8


class Run:
    def __init__(self, time_limit: float | None) -> None:
        self.id = uuid.uuid4().hex
        self.cache = workspace().cache
        self.counts = TaskCounts()
        self.submitted = 0
        self.slots = cores()
        started = called_at.get() or time.time()
        self.deadline = time_limit and started + time_limit * FITTING_SHARE_OF_TIME

    def size_for(self, cells: int) -> None:
        self.slots = max(1, min(cores(), free_memory() // max(FIT_BYTES * cells, 1)))

    @property
    def is_out_of_time(self) -> bool:
        return bool(self.deadline and time.time() > self.deadline)

    @contextmanager
    def share_of_time(self, share: float) -> Iterator[None]:
        whole, now = self.deadline, time.time()
        self.deadline = whole and now + (whole - now) * share
        yield
        self.deadline = whole

    def allowance(self, fits: int, left: int) -> Allowance:
        """For the next of `fits` fits. It may overdraw its share of time, as most stop early."""
        until, now = None, time.time()
        if self.deadline:
            until = now + (self.deadline - now) * min(1, 1.5 / math.ceil(left / self.slots))
        return Allowance(run=self.id, threads=cores() // min(self.slots, fits), until=until)

    def one(self, task: Task[..., Artifact], *inputs: object) -> Artifact:
        return self.each(task, [inputs])[0]

    def each(
        self, task: Task[..., Artifact], calls: Iterable[tuple[object, ...]]
    ) -> list[Artifact]:
        """Run the task once for each tuple of inputs, which is drawn when a slot is free."""
        bound, started, cached = in_cache(task, self.cache), time.monotonic(), self.counts.cached
        finished: queue.SimpleQueue[PrefectFuture[Artifact]] = queue.SimpleQueue()
        futures: list[PrefectFuture[Artifact]] = []
        running = 0
        for inputs in calls:
            futures.append(bound.submit(*inputs))
            futures[-1].add_done_callback(finished.put)
            self.submitted, running = self.submitted + 1, running + 1
            if running == self.slots:
                self._collect(finished.get())
                running -= 1
        for _ in range(running):
            self._collect(finished.get())
        if futures:
            was_cached = self.counts.cached - cached == len(futures)
            outcome = "cached" if was_cached else f"{time.monotonic() - started:.1f} s"
            log.info("%s%s: %s", task.name, f" × {len(futures)}" * (len(futures) > 1), outcome)
        return [future.result() for future in futures]

    def _collect(self, future: PrefectFuture[Artifact]) -> None:
        future.wait()
        future.result()
        if future.state.name == "Cached":
            self.counts.cached += 1
        else:
            self.counts.ran += 1


@contextmanager
def running(time_limit: float | None = None) -> Iterator[Run]:
    run, context = Run(time_limit), FlowRunContext.get()
    cap = cap_bytes()
    assert context is not None
    assert context.flow_run is not None
    try:
        # Tasks fill the cores between them, and one thread keeps sums in one order.
        with threadpool_limits(1, user_api="blas"), using(run.cache):
            yield run
            prune(run.cache, cap)
    except BaseException:
        abandoned_runs.add(run.id)
        raise
    finally:
        wait_until_recorded(context.flow_run.id, run.submitted)
        forget_dataset()
