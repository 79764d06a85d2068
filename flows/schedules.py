"""Serving jobs as Prefect deployments."""

import asyncio
import logging
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from foldwise.errors import InputError, suggestion
from foldwise.flows.retraining import retraining
from foldwise.flows.scoring import scoring
from foldwise.settings import Settings
from foldwise.workspace import workspace

log = logging.getLogger("foldwise")
# Queued runs would only repeat the one that is under way.
ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)
POLL_SECONDS = 5


def deployments(jobs: Sequence[Settings]) -> list[RunnerDeployment]:
    names, found = [job.name for job in jobs], []
    for job in jobs:
        if job.name is None or names.count(job.name) > 1:
            raise InputError("Each settings file needs a name of its own.")
        timing = _schedule(job, job.cron, job.interval)
        found.append(_deployment(retraining, job, timing))
        if job.inbox:
            own = job.score_cron or job.score_interval
            timing = _schedule(job, job.score_cron, job.score_interval) if own else timing
            found.append(_deployment(scoring, job, timing))
    return found


def serve(planned: Sequence[RunnerDeployment]) -> None:
    """Until stopped. The schedules stay active, so that a slot missed meanwhile is made up."""
    # The runner's scratch folder has one name for all users, and only the first could write to it.
    shared, tempfile.tempdir = tempfile.tempdir, str(workspace().cache)
    runner = Runner(name="foldwise", pause_on_shutdown=False, query_seconds=POLL_SECONDS)
    tempfile.tempdir = shared
    with get_client(sync_client=True) as client:
        for deployment in planned:
            missed = _clear_backlog(client, deployment)
            identifier = runner.add_deployment(deployment)
            assert isinstance(identifier, UUID)
            if missed:
                client.create_flow_run_from_deployment(identifier)
            note = f" One run makes up for {missed} missed." if missed else ""
            log.info("Serving %s.%s", deployment.full_name, note)
    asyncio.run(runner.start())


def _schedule(job: Settings, cron: str | None, seconds: float | None) -> Schedule:
    if job.timezone not in (zones := available_timezones()):
        hint = suggestion(job.timezone, sorted(zones))
        raise InputError(
            f"Job {job.name!r} has a bad schedule: no time zone {job.timezone!r}. {hint}"
        )
    try:
        if cron:
            return Cron(cron, timezone=job.timezone)
        if seconds:
            return Interval(seconds, timezone=job.timezone)
    except ValueError as error:
        raise InputError(f"Job {job.name!r} has a bad schedule: {error}") from None
    raise InputError(f'Job {job.name!r} needs its timing: cron = "0 3 * * *", or interval = "6h".')


def _deployment(flow: Flow[..., Any], job: Settings, schedule: Schedule) -> RunnerDeployment:
    assert job.name is not None
    return RunnerDeployment.from_flow(
        flow,
        name=job.name,
        schedule=schedule,
        parameters={"settings": job.model_dump(mode="json", exclude_defaults=True)},
        concurrency_limit=ONE_AT_A_TIME,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _clear_backlog(client: SyncPrefectClient, deployment: RunnerDeployment) -> int:
    """Prefect would start every overdue run at once, however old."""
    try:
        known = client.read_deployment_by_name(deployment.full_name)
    except ObjectNotFound:
        return 0
    overdue = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [known.id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    missed = 0
    while page := client.read_flow_runs(flow_run_filter=overdue):
        for run in page:
            client.delete_flow_run(run.id)
        missed += len(page)
    return missed
