"""The flow that a schedule runs: train a challenger, and promote it only if it should be."""

import json

from prefect import flow, get_run_logger

from foldwise.files import folder_digest, text_digest
from foldwise.findings import by_severity, printable
from foldwise.flows import filtering, steps
from foldwise.flows.outputs import deliver
from foldwise.flows.run import Run, running
from foldwise.flows.training import Candidate, train_candidate
from foldwise.flows.unattended import announce, exclusively, patiently
from foldwise.jobs.contest import Arena, Evidence, decide
from foldwise.jobs.known_rows import ROWS_FILE
from foldwise.jobs.registry import Event, Registered
from foldwise.models.assembly import recorded_settings
from foldwise.models.manifest import read_manifest
from foldwise.results import RetrainResult, TaskCounts
from foldwise.settings import Reading, Settings
from foldwise.tables.names import loose_name
from foldwise.tasks import contesting
from foldwise.tasks.artifacts import Reference, Source


@flow(name="foldwise retrain", flow_run_name="retrain {settings.name}", persist_result=False)
def retraining(settings: Settings) -> RetrainResult:
    """Retrain a job's model, and make it the champion if it holds its own on new rows."""
    with exclusively(settings, "retrain") as job:
        result = patiently(lambda: _retrain(job, settings))
        outcome = {"version": result.version, "champion": result.champion, "reason": result.reason}
        get_run_logger().info("%s", printable(result.verdict))
        announce(job, f"retrain.{result.decision}", **outcome)
        return result


def _retrain(job: Registered, settings: Settings) -> RetrainResult:
    with running(settings, settings.time_limit) as run:
        state, source = job.state(), run.source(settings.data)
        recorded = json.dumps(recorded_settings(settings), sort_keys=True)
        fingerprint = text_digest(source.digest + recorded)
        if unchanged := state.version_trained_on(fingerprint):
            return _skipped(job, unchanged, state.champion)

        settings = _with_champions_label(job, state.champion, settings)
        challenger = train_candidate(run, settings, source)
        evidence = (
            _contest(run, job, state.champion, challenger, source, settings)
            if state.champion
            else None
        )
        trained, version = challenger.result, job.next_version()
        is_promoted, reason = decide(trained.findings, evidence, trained.metric)
        champion = version if is_promoted else state.champion
        outcome = f"Version {version} is {'the new champion' if is_promoted else 'not promoted'}."
        result = RetrainResult.model_validate(
            dict(trained)
            | {
                "command": "retrain",
                "verdict": f"{outcome} {reason} {trained.verdict}",
                "findings": by_severity(trained.findings + (evidence.findings if evidence else [])),
                "decision": "promoted" if is_promoted else "kept",
                "reason": reason,
                "version": version,
                "champion": champion,
                "evidence": evidence,
            }
        )
        rows = run.one(contesting.record_rows, challenger.table.whole.dataset)
        content = challenger.content.model_copy(update={"result": result})
        result = deliver(run, challenger.model, content, result, out=None)

        # Last, so that a run that fails leaves the champion as it was.
        assert result.report is not None
        files = {
            "model": challenger.model.path,
            "report.html": result.report,
            ROWS_FILE: rows.path / ROWS_FILE,
        }
        event = Event(
            action="promoted" if is_promoted else "kept",
            version=version,
            reason=reason,
            fingerprint=fingerprint,
            evidence=evidence.model_dump(mode="json") if evidence else None,
        )
        job.add(event, files, result.model_dump_json(indent=1))
    return _in_registry(result, job)


def _contest(
    run: Run,
    job: Registered,
    version: int,
    challenger: Candidate,
    source: Source,
    settings: Settings,
) -> Evidence:
    """The challenger's recipe is fitted again without the rows that it is judged on."""
    folder, table = job.version_folder(version), challenger.table.whole
    champion = Reference(path=folder, digest=folder_digest(folder))
    found = run.one(
        contesting.find_new_rows, champion, source, settings.part(Reading), table.dataset
    )
    arena = Arena.load(found.path)
    if arena.folds.plan.count == 0:
        return arena.evidence
    contested, numbers = table.model_copy(update={"folds": found}), range(arena.folds.plan.count)
    treated = [contested.numbered(k) for k in numbers if challenger.lineup.treated]
    planned = challenger.lineup.plan(numbers, challenger.choice)
    jobs = filtering.rank_and_fence(run, treated, settings).jobs(contested, planned)
    fits = steps.fits_by_member(steps.encode_and_train(run, jobs, settings))
    compared = run.one(contesting.compare, contested, fits, challenger.evaluated)
    return Evidence.model_validate_json((compared.path / "evidence.json").read_bytes())


def _with_champions_label(job: Registered, champion: int | None, settings: Settings) -> Settings:
    """Left to itself, the positive label would follow whichever class is the rarer today."""
    if champion is None or settings.positive:
        return settings
    labels = read_manifest(job.version_folder(champion) / "model").labels
    is_same_target = loose_name(labels.target) == loose_name(settings.target)
    return (
        settings.model_copy(update={"positive": labels.positives}) if is_same_target else settings
    )


def _skipped(job: Registered, version: int, champion: int | None) -> RetrainResult:
    stored = RetrainResult.model_validate_json(
        (job.version_folder(version) / "result.json").read_bytes()
    )
    reason = f"The data and settings are those of version {version}."
    standing = f"The champion is version {champion}." if champion else "There is no champion."
    changes = {
        "decision": "skipped",
        "reason": reason,
        "verdict": f"Skipped. {reason} {standing}",
        "champion": champion,
        "tasks": TaskCounts(),
    }
    return _in_registry(stored.model_copy(update=changes), job)


def _in_registry(result: RetrainResult, job: Registered) -> RetrainResult:
    folder = job.version_folder(result.version)
    return result.model_copy(update={"model": folder / "model", "report": folder / "report.html"})
