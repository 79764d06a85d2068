"""A saved model on labelled rows from later."""

import numpy as np

from foldwise.errors import InputError
from foldwise.evaluation import performance
from foldwise.evaluation.performance import BASELINE, Curves
from foldwise.evaluation.scoring import METRIC_NAMES, Scorer
from foldwise.findings import Finding, by_severity, finding
from foldwise.models.saved import Model
from foldwise.results import EvaluateResult
from foldwise.settings import Reading, Roles, Scoring
from foldwise.tables import screens
from foldwise.tables.dataset import Outcomes
from foldwise.tables.folds import periods
from foldwise.tables.labels import infer_labels
from foldwise.tables.loading import read_outcomes, resolve_roles, with_units
from foldwise.tables.names import match_column
from foldwise.tables.sources import RawTable
from foldwise.versions import library_versions

PERIODS = 5


def evaluate_model(
    model: Model, raw: RawTable, reading: Reading, scoring: Scoring, data_hash: str
) -> tuple[EvaluateResult, Curves]:
    manifest, roles = model.manifest, _roles(model, scoring, raw.table.column_names)
    labels = manifest.labels
    if scoring.positive:
        labels, _ = infer_labels(raw.table[roles.target], roles.target, scoring.positive)
    reader, outcomes, findings = read_outcomes(raw, reading, roles, labels)
    if outcomes.minority == 0:
        raise InputError(
            f"Scoring needs both classes, but {int(outcomes.y.sum()):,} of the "
            f"{len(outcomes.y):,} labelled rows are {labels.positive!r}."
        )
    typed, unusual = model.schema.convert(RawTable(reader.table, raw.sep), reading)
    features = list(typed.columns.values())
    outcomes, copies = with_units(outcomes, (features, []), reader.table, roles)
    scorer, probability = Scorer(outcomes, _periods(outcomes)), model.probability(typed)
    flagged, metric = probability >= model.threshold, scoring.metric or manifest.metric
    scores = {
        "saved model": scorer.score(probability, flagged),
        BASELINE: scorer.score(np.full(typed.rows, manifest.positive_rate)),
    }
    own = scores["saved model"]
    findings += performance.against_baseline(scorer, own[metric], scores[BASELINE][metric])
    findings += [found for found in manifest.findings if found.code == "suspected-leak"]
    findings += filter(None, [screens.few_positives(outcomes, roles.target)])
    findings += model.drift(typed, probability, outcomes.weight)
    findings += _learnt_from(model.seen.count_in(typed))
    estimate = scorer.interval(own[metric])
    result = EvaluateResult(
        target=roles.target,
        positive=labels.positive,
        negative=labels.negative,
        rows=typed.rows,
        positive_rate=outcomes.positive_rate,
        validation=f"{len(scorer.periods)} periods" if len(scorer.periods) > 1 else "these rows",
        columns={column.name: column.kind for column in manifest.columns},
        settings=scoring.model_dump(exclude_defaults=True)
        | reading.model_dump(exclude_defaults=True),
        data_hash=data_hash,
        versions=library_versions(),
        findings=by_severity([*raw.findings, *findings, *unusual, *copies]),
        verdict=f"On these rows the model's {METRIC_NAMES[metric]} is {estimate}. In training, its "
        f"{METRIC_NAMES[manifest.metric]} was estimated at {manifest.estimate}.",
        metric=metric,
        estimate=estimate,
        leaderboard=performance.leaderboard(scorer, scores, metric),
        performance=performance.measure(scorer, own, probability, flagged, model.threshold, None),
    )
    return result, performance.trace_curves(outcomes, probability)


def _roles(model: Model, scoring: Scoring, columns: list[str]) -> Roles:
    """Weights, groups and time count as in training, wherever the table has those columns."""

    def column(key: str) -> str | None:
        trained = model.manifest.settings.get(key)
        return getattr(scoring, key) or (match_column(str(trained), columns) if trained else None)

    roles = {key: column(key) for key in ("weight", "group", "time")}
    target = scoring.target or model.manifest.labels.target
    return resolve_roles(Roles.model_validate({"target": target, **roles}), columns)


def _periods(outcomes: Outcomes) -> np.ndarray | None:
    """As many as leave both classes in each."""
    for count in range(PERIODS if outcomes.time is not None else 0, 1, -1):
        assert outcomes.time is not None
        period = periods(outcomes.time, count)
        if all(outcomes.take(np.flatnonzero(period == one)).minority for one in np.unique(period)):
            return period
    return None


def _learnt_from(rows: int) -> list[Finding]:
    message = (
        f"About {rows:,} of these rows are ones that the model learnt from, so the scores flatter "
        "it. Score it on later rows only."
    )
    return [finding("training-rows", message, count=rows)] if rows else []
