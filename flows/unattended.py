"""What the flows of a job share: one run at a time, patience with reads, and events to alert on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from prefect import get_run_logger
from prefect.events import emit_event

from foldwise.errors import DISK_FULL, ChangedWhileRead, InputError
from foldwise.flows.recording import sign_in
from foldwise.jobs.registry import Registered, registered
from foldwise.server.connection import wait_for_event
from foldwise.settings import Settings

R = TypeVar("R")
RETRY_SECONDS = (5, 30, 120)


@contextmanager
def exclusively(settings: Settings, purpose: str) -> Iterator[Registered]:
    """A lock, as a deployment's concurrency limit would not bind a run started by hand."""
    if settings.name is None:
        raise InputError('The settings need a name for the job, such as name = "churn".')
    job = registered(settings.name)
    sign_in()  # Before the wait for the lock, which may be long.
    try:
        with job.lock(purpose):
            yield job
    except Exception as error:
        announce(job, f"{purpose}.failed", reason=str(error))
        raise


def announce(job: Registered, what: str, **payload: object) -> None:
    resource = {
        "prefect.resource.id": f"foldwise.job.{job.name}",
        "prefect.resource.name": job.name,
    }
    if event := emit_event(f"foldwise.{what}", resource, payload=payload):
        wait_for_event(event.id)


def patiently(attempt: Callable[[], R]) -> R:
    """Prefect's task retries would not do: a file that has changed needs a new cache key."""
    for seconds in RETRY_SECONDS:
        try:
            return attempt()
        except (OSError, ChangedWhileRead) as error:
            if getattr(error, "errno", None) in DISK_FULL:
                raise
            get_run_logger().warning("Trying again in %s s: %s", seconds, error)
            time.sleep(seconds)
    return attempt()
