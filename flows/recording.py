"""Leaving a true record of a run on the Prefect server, however the run ends."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext

from foldwise.errors import InputError
from foldwise.server.connection import wait_until_recorded
from foldwise.server.liveness import claim, end_dead_runs, end_tasks
from foldwise.workspace import workspace

# After a failure, the time for the last tasks' events to arrive.
SETTLING_SECONDS = 0.6


def _without_traceback_of_bad_input(record: logging.LogRecord) -> bool:
    """Its message says what to mend, and a traceback would make it look like our fault."""
    if record.exc_info and isinstance(record.exc_info[1], InputError):
        record.exc_info = None
    return True


for logger in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(logger).addFilter(_without_traceback_of_bad_input)


@dataclass
class Recording:
    tasks: int = 0


def sign_in() -> UUID:
    """Mark the flow run as this process's, and end those whose process has died."""
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    with get_client(sync_client=True) as client:
        claim(client, context.flow_run, workspace())
        end_dead_runs(client, workspace())
    return context.flow_run.id


@contextmanager
def recorded() -> Iterator[Recording]:
    flow_run, recording = sign_in(), Recording()
    try:
        yield recording
    except httpx.HTTPError:
        raise  # The server is gone, and each further call would wait a minute for it.
    except BaseException:
        time.sleep(SETTLING_SECONDS)
        _end_tasks(flow_run)
        raise
    if not wait_until_recorded(flow_run, recording.tasks):
        _end_tasks(flow_run)


def _end_tasks(flow_run: UUID) -> None:
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        end_tasks(client, flow_run)
