"""From the fitted folds and the choices made among them to one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pydantic import JsonValue

from foldwise.evaluation.training import Evaluation
from foldwise.features.encoder import Encoder
from foldwise.models.drift import Profile
from foldwise.models.fitting import Staged
from foldwise.models.learner import Learner, learner_class
from foldwise.models.manifest import Manifest, Part
from foldwise.models.presets import Member
from foldwise.models.saved import Model
from foldwise.models.seen import SeenRows
from foldwise.settings import Running, Scheduling, Settings
from foldwise.tables.dataset import Dataset
from foldwise.versions import library_versions

PROFILED_ROWS = 2_000


@dataclass(frozen=True)
class Trained:
    """A member fitted on one fold, or on all rows, and the folders that hold the outcome."""

    member: Member
    encoder: Path
    fit: Path


def recorded_settings(settings: Settings) -> dict[str, JsonValue]:
    """What it takes to repeat a run. Where the files lie, and when it runs, is no part of that."""
    return settings.model_dump(
        mode="json",
        exclude={"data", "out", "filtered", *Scheduling.model_fields, *Running.model_fields},
        exclude_defaults=True,
    )


def assemble(
    dataset: Dataset,
    evaluation: Evaluation,
    out_of_fold: Path,
    trained: Sequence[Trained],
    settings: Mapping[str, JsonValue],
    data_hash: str,
) -> Model:
    choice, weights = evaluation.choice, evaluation.choice.mix.weights
    encoders = list(dict.fromkeys(one.encoder for one in trained))
    ordered = sorted(trained, key=lambda one: encoders.index(one.encoder))
    parts = [
        Part(
            name=one.member.name,
            recipe=one.member.recipe,
            weight=weights[one.member.name] * len(weights) / len(trained),
            encoder=f"encoder-{encoders.index(one.encoder) + 1}",
            folder=f"model-{number}",
        )
        for number, one in enumerate(ordered, start=1)
    ]
    manifest = Manifest(
        columns=dataset.schema.columns,
        labels=dataset.description.labels,
        threshold=choice.threshold,
        intercept=choice.mix.intercept,
        parts=parts,
        metric=evaluation.metric,
        estimate=evaluation.estimate,
        rows=dataset.typed.rows,
        positive_rate=dataset.outcomes.positive_rate,
        settings=dict(settings),
        data_hash=data_hash,
        versions=library_versions(),
    )
    model = Model(
        manifest,
        dataset.schema,
        {f"encoder-{number}": Encoder.load(one) for number, one in enumerate(encoders, start=1)},
        [_learner(one, choice.stages[one.member.name]) for one in ordered],
        SeenRows.of(dataset.typed),
        Profile(columns={}, scores=[]),
    )
    return replace(model, profile=_profile(model, dataset, out_of_fold))


def _profile(model: Model, dataset: Dataset, out_of_fold: Path) -> Profile:
    scored = pq.ParquetFile(out_of_fold).read(["probability", "weight"])
    scores, weight = (column.to_numpy() for column in scored.columns)
    rows = np.random.default_rng(0).permutation(dataset.typed.rows)[:PROFILED_ROWS]
    own = (model.probability(dataset.typed.take(rows)), dataset.outcomes.weight[rows] + 1e-12)
    return Profile.of(
        dataset.schema, dataset.typed, dataset.outcomes.weight, [(scores, weight), own]
    )


def _learner(trained: Trained, stage: int) -> Learner:
    """The very stage whose validation margins were scored. A refit has only its last."""
    learner = learner_class(trained.member.recipe.model).load(trained.fit)
    staged = Staged.load(trained.fit)
    return learner.at(staged.nearest(stage) if staged.margins else staged.curve.stages[-1])
