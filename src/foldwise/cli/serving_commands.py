"""`foldwise dashboard` and `foldwise schedule`, which run until they are stopped."""

from contextlib import ExitStack, suppress
from subprocess import TimeoutExpired
from typing import Any

from foldwise.server.connection import connected, users_own_url
from foldwise.server.dashboard import Dashboard, running_dashboard, serving
from foldwise.settings import Settings, read_config, validated
from foldwise.workspace import workspace

LOOK_SECONDS = 5


def dashboard(_: str, given: dict[str, Any]) -> None:
    if url := users_own_url():
        print(f"Runs go to your own Prefect server, {url}, so its dashboard is the one to open.")
        return
    with suppress(KeyboardInterrupt), serving(workspace(), **given) as (served, server):
        _announce(served)
        while server.is_running:
            _end_dead_runs()
            with suppress(TimeoutExpired):
                server.process.wait(LOOK_SECONDS)
        raise OSError(f"The Prefect server has stopped. See {server.log}.")


def schedule(_: str, given: dict[str, Any]) -> None:
    from foldwise.flows.schedules import deployments, serve

    planned = deployments([validated(Settings, read_config(path)) for path in given["configs"]])
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if not (users_own_url() or running_dashboard(workspace())):
            # Only a full server runs schedules.
            _announce(stack.enter_context(serving(workspace(), port=0))[0])
        with connected():
            serve(planned)


def _end_dead_runs() -> None:
    from httpx import HTTPError
    from prefect.client.orchestration import get_client

    from foldwise.server.liveness import end_dead_runs

    with suppress(HTTPError), connected(), get_client(sync_client=True) as client:
        end_dead_runs(client, workspace())


def _announce(served: Dashboard) -> None:
    print(f"The dashboard is at {served.address}", flush=True)
    print(f"Log in with the line in {served.password_file}. Ctrl-C stops it.", flush=True)
