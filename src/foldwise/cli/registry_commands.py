"""`foldwise models` and `foldwise cache`. Neither starts Prefect."""

from pathlib import Path
from typing import Any

from foldwise.errors import InputError
from foldwise.evaluation.scoring import METRIC_NAMES
from foldwise.findings import printable
from foldwise.jobs import pruning
from foldwise.jobs.registry import Registered, registered, registered_jobs
from foldwise.models.manifest import read_manifest
from foldwise.report.terminal import aligned
from foldwise.s3 import is_url
from foldwise.workspace import workspace


def models(given: dict[str, Any]) -> None:
    if given["action"] == "list":
        jobs = [registered(given["name"])] if "name" in given else registered_jobs()
        print(
            "\n\n".join(map(_versions, jobs))
            or "The registry is empty. `foldwise retrain` adds to it."
        )
        return
    job = registered(given["name"])
    if given["action"] == "show":
        print(_details(job, given.get("version")))
        return
    if given["action"] == "promote":
        job.promote(given["version"])
    else:
        job.roll_back()
    print(f"The champion of {job.name} is version {job.existing()}.")
    if given["action"] == "rollback":
        print("The next retraining on changed data may replace it, so mend the cause first.")


def cache(given: dict[str, Any]) -> None:
    if is_url(given.get("cache", "")):
        raise InputError("A cache on S3 is not pruned from here. Give its bucket a lifecycle rule.")
    folder = Path(given["cache"]).expanduser() if "cache" in given else workspace().cache
    if "cache" in given and not (folder / "prune.lock").exists():
        raise InputError(f"{folder} is not a foldwise cache.")
    if given["action"] == "prune":
        removed = pruning.prune(folder, given.get("keep_gb", 0) * 1e9)
        print(
            f"Removed {len(removed):,} artifacts, {sum(one.size for one in removed) / 1e6:,.1f} MB."
        )
    stored = pruning.stored_artifacts(folder)
    size, cap = sum(one.size for one in stored) / 1e6, pruning.cap_bytes() / 1e6
    print(f"{folder} holds {len(stored):,} artifacts: {size:,.1f} MB of at most {cap:,.0f} MB.")


def _versions(job: Registered) -> str:
    state = job.state()
    job.existing(max(state.versions, default=0))
    grid = [["Version", "Trained (UTC)", "Decision", "Rows", "Estimate"]]
    for event in (one for one in state.history if one.fingerprint):
        manifest = read_manifest(job.version_folder(event.version) / "model")
        version = f"{event.version}{' champion' * (event.version == state.champion)}"
        estimate = f"{METRIC_NAMES[manifest.metric]} {manifest.estimate}"
        decision = "not promoted" if event.action == "kept" else event.action
        grid.append(
            [version, f"{event.at:%Y-%m-%d %H:%M}", decision, f"{manifest.rows:,}", estimate]
        )
    return f"{job.name}\n{aligned(grid)}"


def _details(job: Registered, version: int | None) -> str:
    state = job.state()
    version = job.existing(version or state.champion or max(state.versions, default=0))
    folder = job.version_folder(version)
    manifest = read_manifest(folder / "model")
    lines = [
        f"{job.name}, version {version}{', the champion' * (version == state.champion)}",
        f"Predicts {manifest.labels.target} = {manifest.labels.positive}.",
        f"Trained on {manifest.rows:,} rows.",
        f"{METRIC_NAMES[manifest.metric]} {manifest.estimate}; threshold {manifest.threshold:.4g}.",
        *(
            f"{e.at:%Y-%m-%d %H:%M} UTC: {e.action}. {e.reason}"
            for e in state.history
            if e.version == version
        ),
        *map(str, manifest.findings),
        f"Report: {folder / 'report.html'}",
    ]
    return "\n".join(map(printable, lines))
