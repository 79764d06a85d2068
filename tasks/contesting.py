"""The tasks of a job: recording rows, the contest with the champion, and scoring files."""

from pathlib import Path

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE

from foldwise.evaluation.training import Evaluation
from foldwise.jobs import contest, inbox
from foldwise.jobs.known_rows import RowKeys
from foldwise.jobs.registry import registered
from foldwise.models.predictions import Extras
from foldwise.models.saved import open_model
from foldwise.settings import Reading
from foldwise.tasks.artifacts import Artifact, FoldRef, Reference, Source, open_dataset
from foldwise.tasks.caching import cached_task, store
from foldwise.tasks.training import open_out_of_fold


@cached_task("record the rows")
def record_rows(dataset: Artifact) -> Artifact:
    table = open_dataset(dataset)
    return store(RowKeys.of(table.typed, table.ids, table.outcomes.y).save)


@cached_task("find the new rows")
def find_new_rows(
    champion: Reference, source: Source, reading: Reading, dataset: Artifact
) -> Artifact:
    """`champion` is a version's folder in the registry."""
    table = open_dataset(dataset)
    raw = source.read(reading, [table.description.labels.target])
    model, known = open_model(champion.path / "model"), RowKeys.load(champion.path)
    return store(contest.prepare_arena(model, known, raw, reading, table).save)


@cached_task("compare with the champion")
def compare(arena: FoldRef, fits: dict[str, list[Artifact]], evaluation: Artifact) -> Artifact:
    held_out, evaluated = open_out_of_fold(arena, fits), Evaluation.load(evaluation.path)
    margins = {
        name: np.concatenate([fit.margins[max(fit.margins)] for fit in staged])
        for name, staged in held_out.fits.items()
    }
    evidence = contest.compare(
        contest.Arena.load(arena.folds.path),
        held_out.all_outcomes,
        evaluated.choice.mix.probability(margins),
        evaluated.metric,
    )
    return store(
        lambda folder: (folder / "evidence.json").write_text(evidence.model_dump_json(), "utf-8")
    )


@task(
    name="score a file",
    task_run_name="score {file.name}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def score_file(
    name: str, file: Path, digest: str, outbox: Path, reading: Reading, extras: Extras
) -> inbox.Scored:
    return inbox.score_file(registered(name), file, digest, outbox, reading, extras)
