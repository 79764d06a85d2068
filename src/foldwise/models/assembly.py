"""From the fitted folds and the choices made among them to one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, JsonValue

from foldwise.evaluation.leak_probe import probe_for_leak
from foldwise.evaluation.overview import importance
from foldwise.evaluation.training import Evaluated, Evaluation
from foldwise.features.encoder import Encoder
from foldwise.findings import Finding, by_severity
from foldwise.models.drift import Profile
from foldwise.models.fits import Fit
from foldwise.models.fitting import Fold
from foldwise.models.manifest import Manifest, Part
from foldwise.models.presets import Member
from foldwise.models.saved import Model
from foldwise.models.seen import SeenRows
from foldwise.settings import PLACES_AND_TIMES, Settings
from foldwise.tables.dataset import Dataset
from foldwise.versions import library_versions

PROFILED_ROWS = 2_000


@dataclass(frozen=True)
class Trained:
    """A member fitted on one fold, or on all rows. Members may share an encoder."""

    member: Member
    encoder: Encoder
    fit: Fit


class Provenance(BaseModel, frozen=True):
    """What a model records besides its parts. `kept` columns are cleared of being leaks."""

    findings: list[Finding]
    kept: list[str]
    settings: dict[str, JsonValue]
    data_hash: str


def recorded_settings(settings: Settings) -> dict[str, JsonValue]:
    """What it takes to repeat a run."""
    return settings.model_dump(mode="json", exclude=PLACES_AND_TIMES, exclude_defaults=True)


def assemble(
    fold: Fold, evaluated: Evaluated, trained: Sequence[Trained], provenance: Provenance
) -> Model:
    """`fold` is where a near-perfect score is probed, so that the model carries the finding."""
    dataset, evaluation = fold.dataset, evaluated.evaluation
    model = _joined(dataset, evaluation, trained, provenance)
    shares, auc = importance(model, dataset), evaluation.performance.metrics["roc_auc"].value
    leaks = probe_for_leak(fold, auc, shares, provenance.kept)
    findings = by_severity([*provenance.findings, *evaluation.findings, *leaks])
    model = model.annotated(importance=shares, findings=findings)
    return replace(model, profile=_profile(model, dataset, evaluated.predictions))


def _joined(
    dataset: Dataset, evaluation: Evaluation, trained: Sequence[Trained], provenance: Provenance
) -> Model:
    choice, weights = evaluation.choice, evaluation.choice.mix.weights
    encoders = {id(one.encoder): one.encoder for one in trained}
    names = {key: f"encoder-{number}" for number, key in enumerate(encoders, start=1)}
    ordered = sorted(trained, key=lambda one: list(encoders).index(id(one.encoder)))
    parts = [
        Part(
            name=one.member.name,
            recipe=one.member.recipe,
            weight=weights[one.member.name] * len(weights) / len(trained),
            encoder=names[id(one.encoder)],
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
        settings=provenance.settings,
        data_hash=provenance.data_hash,
        versions=library_versions(),
    )
    return Model(
        manifest,
        dataset.schema,
        {names[key]: encoder for key, encoder in encoders.items()},
        [one.fit.at(choice.stages[one.member.name]) for one in ordered],
        SeenRows.of(dataset.typed),
        Profile(columns={}, scores=[]),
    )


def _profile(model: Model, dataset: Dataset, out_of_fold: pa.Table) -> Profile:
    scores, weight = (out_of_fold[name].to_numpy() for name in ("probability", "weight"))
    rows = np.random.default_rng(0).permutation(dataset.typed.rows)[:PROFILED_ROWS]
    own = (model.probability(dataset.typed.take(rows)), dataset.outcomes.weight[rows] + 1e-12)
    return Profile.of(
        dataset.schema, dataset.typed, dataset.outcomes.weight, [(scores, weight), own]
    )
