"""Telling dead runs from live ones. Prefect would show a killed run as running for ever.

A process labels its runs with the name of a lock that it holds until it ends.
"""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from foldwise.workspace import Workspace

LABEL = "foldwise.process"
COMMANDS = ("train", "outliers", "encodings", "evaluate", "retrain", "score")
UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
# A run labels itself as its first act, so one that has not by now never will.
TIME_TO_LABEL = timedelta(seconds=30)
_held: dict[Path, FileLock] = {}


def claim(client: SyncPrefectClient, run: FlowRun, workspace: Workspace) -> None:
    folder = workspace.processes
    owner = f"{_identity(folder)}/{_own_lock(folder)}/{run.run_count}"
    client.update_flow_run_labels(run.id, {LABEL: owner})


def end_dead_runs(client: SyncPrefectClient, workspace: Workspace) -> None:
    folder = workspace.processes
    runs = client.read_flow_runs(
        flow_filter=FlowFilter.model_validate(
            {"name": {"any_": [f"foldwise {one}" for one in COMMANDS]}}
        ),
        flow_run_filter=FlowRunFilter.model_validate(UNFINISHED),
    )
    living = _living(folder)  # After the runs are read, so that it has all their owners.
    for run in runs:
        if _is_dead(run, _identity(folder), living) and _is_still(client, run):
            end_tasks(client, run.id)
            client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)


def end_tasks(client: SyncPrefectClient, flow_run: UUID) -> None:
    for task in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [flow_run]}}),
        task_run_filter=TaskRunFilter.model_validate(UNFINISHED),
    ):
        client.set_task_run_state(task.id, Crashed(message="Its run has ended."), force=True)


def _is_dead(run: FlowRun, identity: str, living: Collection[str]) -> bool:
    assert run.state is not None
    if run.deployment_id is not None and run.state.is_pending():  # It awaits a worker.
        return False
    workspace, process, attempt = str(run.labels.get(LABEL, "//")).split("/")
    if attempt == str(run.run_count):  # A retry keeps the label of the attempt before it.
        return workspace == identity and process not in living
    return datetime.now(UTC) - run.state.timestamp > TIME_TO_LABEL


def _is_still(client: SyncPrefectClient, run: FlowRun) -> bool:
    """It may have finished, and its process with it, since it was read."""
    return client.read_flow_run(run.id).state_id == run.state_id


def _identity(folder: Path) -> str:
    """Random, since containers that share a workspace share neither a host name nor a path."""
    with FileLock(folder / "folder.lock"):
        if not (found := next(folder.glob("*.identity"), None)):
            (found := folder / f"{uuid.uuid4().hex}.identity").touch()
    return found.stem


def _own_lock(folder: Path) -> str:
    with FileLock(folder / "folder.lock"):
        if folder not in _held:
            _held[folder] = FileLock(folder / f"{uuid.uuid4().hex}.alive", thread_local=False)
            _held[folder].acquire()
    return Path(_held[folder].lock_file).name


def _living(folder: Path) -> set[str]:
    living = set()
    with FileLock(folder / "folder.lock"):
        for path in folder.glob("*.alive"):
            try:
                with FileLock(path, timeout=0):
                    pass
                path.unlink(missing_ok=True)
            except Timeout:
                living.add(path.name)
    return living
