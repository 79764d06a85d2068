"""Which Prefect API a run reports to, and making sure that it has heard everything."""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from foldwise.errors import InputError
from foldwise.server.dashboard import running_dashboard
from foldwise.server.embedded import embedded_server, stop_servers
from foldwise.workspace import workspace

RECORDING_PATIENCE = 20


def start_early() -> None:
    """Let the server import while this process does. `connected` stops it if it is not needed."""
    if "prefect" not in sys.modules and not (
        os.environ.get("PREFECT_API_URL") or running_dashboard(workspace())
    ):
        embedded_server(workspace())


def users_own_url() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def is_in_a_flow() -> bool:
    from prefect.context import FlowRunContext, TaskRunContext

    return bool(FlowRunContext.get() or TaskRunContext.get())


def confirm_start() -> None:
    """Only Prefect can tell whether a profile names a server, and it is slow to import."""
    if not (is_in_a_flow() or users_own_url() or running_dashboard(workspace())):
        embedded_server(workspace()).go()


@contextmanager
def connected() -> Iterator[None]:
    """Inside, flows go to the user's own server if they have set one, or else to ours."""
    import httpx
    from prefect import settings

    if is_in_a_flow():
        yield
        return
    updates: dict[Any, object] = {
        settings.PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: False,
        settings.PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: False,
    }
    if url := users_own_url():
        stop_servers()
        _check_reachable(url)
    else:
        dashboard = running_dashboard(workspace())
        server = dashboard or embedded_server(workspace())
        updates[settings.PREFECT_API_URL] = server.url
        updates[settings.PREFECT_API_AUTH_STRING] = server.auth
        updates[settings.PREFECT_CLIENT_CSRF_SUPPORT_ENABLED] = dashboard is not None
        updates[settings.PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED] = False
        # A proxy must not be asked for this machine's own address.
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        if "127.0.0.1" not in exempt and any(k.lower().endswith("_proxy") for k in os.environ):
            os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")
    with settings.temporary_settings(updates), _quiet_console():
        try:
            yield
        except httpx.HTTPError as error:
            reason = str(error).partition("\n")[0]
            raise OSError(
                f"The Prefect server at {users_own_url()} failed during the run ({reason}). "
                "A rerun will reuse the tasks that finished."
            ) from error


def wait_until_recorded(flow_run: UUID, tasks: int) -> bool:
    """Task runs reach the database by way of queues, which a stopping server would lose."""
    from prefect.client.orchestration import get_client

    final = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    query = {"flow_runs": {"id": {"any_": [str(flow_run)]}}, "task_runs": final}
    with get_client(sync_client=True) as client:
        return _poll(lambda: client.request("POST", "/task_runs/count", json=query).json() >= tasks)


def wait_for_event(identifier: UUID) -> None:
    from prefect.client.orchestration import get_client

    query = {"filter": {"id": {"id": [str(identifier)]}}}
    with get_client(sync_client=True) as client:
        _poll(lambda: bool(client.request("POST", "/events/filter", json=query).json()["events"]))


def disconnect() -> None:
    """Send what is still queued, and stop our server."""
    if "prefect.events.worker" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        with _quiet_console():
            APILogWorker.drain_all(timeout=5)
            EventsWorker.drain_all(timeout=5)
    stop_servers()


def _poll(is_done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + RECORDING_PATIENCE
    while not is_done():
        if time.monotonic() > deadline:
            logging.getLogger("foldwise").warning("The Prefect server has not recorded everything.")
            return False
        time.sleep(0.05)
    return True


def _check_reachable(url: str) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if problem := client.api_healthcheck():
            raise InputError(
                f"The Prefect server at {url} does not answer ({problem}). Start it, or unset "
                "PREFECT_API_URL in your environment or profile to let foldwise bring its own."
            )


@contextmanager
def _quiet_console() -> Iterator[None]:
    """Prefect's log lines still reach the dashboard. Errors reach the caller as exceptions."""
    handlers = [
        handler
        for name in ("", "prefect", "prefect._internal")
        for handler in logging.getLogger(name).handlers
        if isinstance(handler, logging.StreamHandler) and handler.__module__.startswith("prefect.")
    ]

    def is_shown(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    for handler in handlers:
        handler.addFilter(is_shown)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_shown)
