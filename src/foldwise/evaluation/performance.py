"""All that is said of one set of predictions, and leaderboards of several."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints, Mask
from foldwise.evaluation.metrics import Influenced, Ranked, confusion_matrix, decision_metrics
from foldwise.evaluation.scoring import METRIC_NAMES, METRICS, Interval, Score, Scorer, verdict
from foldwise.findings import Finding, finding
from foldwise.tables.dataset import Outcomes

BASELINE = "no-skill baseline"
TOP_SHARES = (0.001, 0.01, 0.1)
CURVE_POINTS = 200


class Entry(BaseModel, frozen=True):
    """A leaderboard row. `difference` is this row less the best one, paired."""

    name: str
    value: float
    low: float
    high: float
    difference: Interval | None = None
    metrics: dict[str, Interval]
    folds: list[float] = []
    confusion: list[list[float]] | None = None
    valid: bool = True

    @property
    def interval(self) -> Interval:
        return Interval(value=self.value, low=self.low, high=self.high)


class Top(BaseModel, frozen=True):
    share: float
    precision: float
    recall: float


class FoldScores(BaseModel, frozen=True):
    fold: int
    rows: int
    metrics: dict[str, float]
    confusion: list[list[float]]


class Performance(BaseModel, frozen=True):
    threshold: float
    metrics: dict[str, Interval]
    gini: float
    ks: float
    top: list[Top]
    confusion: list[list[float]]
    folds: list[FoldScores]
    periods: int = 1


class Curves(BaseModel, frozen=True):
    """A few hundred points, however many rows there are."""

    thresholds: list[float]
    precision: list[float]
    recall: list[float]
    false_alarm_rate: list[float]
    predicted: list[float]
    observed: list[float]


def leaderboard(
    scorer: Scorer, scores: Mapping[str, Mapping[str, Score]], metric: str
) -> list[Entry]:
    order = sorted(scores, key=lambda name: -scores[name][metric].merit)
    best = scores[order[0]][metric]
    return [
        Entry(
            name=name,
            **scorer.interval(scores[name][metric]).model_dump(),
            difference=scorer.difference(scores[name][metric], best),
            metrics={key: scorer.interval(score) for key, score in scores[name].items()},
        )
        for name in order
    ]


def measure(
    scorer: Scorer,
    scores: Mapping[str, Score],
    probability: Floats,
    flagged: Mask,
    threshold: float,
    fold: Ints | None,
) -> Performance:
    y, weight = scorer.outcomes.y, scorer.outcomes.weight
    rankings = [Ranked(y[rows], probability[rows], weight[rows]) for rows in scorer.periods]
    tops = [np.mean([ranked.top(share) for ranked in rankings], axis=0) for share in TOP_SHARES]
    return Performance(
        threshold=threshold,
        periods=len(scorer.periods),
        metrics={name: scorer.interval(score) for name, score in scores.items()},
        gini=2 * scores["roc_auc"].value - 1,
        ks=float(np.mean([ranked.ks() for ranked in rankings])),
        top=[
            Top(share=s, precision=p, recall=r) for s, (p, r) in zip(TOP_SHARES, tops, strict=True)
        ],
        confusion=confusion_matrix(y, flagged, weight),
        folds=[] if fold is None else fold_scores(scorer.outcomes, probability, flagged, fold),
    )


def fold_scores(
    outcomes: Outcomes, probability: Floats, flagged: Mask, fold: Ints
) -> list[FoldScores]:
    def of(index: int) -> FoldScores:
        rows = np.flatnonzero(fold == index)
        y, weight = outcomes.y[rows], outcomes.weight[rows]
        ranked = Ranked(y, probability[rows], weight)
        found: dict[str, Influenced] = {metric: getattr(ranked, metric)() for metric in METRICS}
        metrics = {**found, **decision_metrics(y, flagged[rows], weight)}
        return FoldScores(
            fold=index + 1,
            rows=len(rows),
            metrics={name: value for name, (value, _) in metrics.items()},
            confusion=confusion_matrix(y, flagged[rows], weight),
        )

    return [of(index) for index in np.flatnonzero(np.bincount(fold)).tolist()]


def trace_curves(outcomes: Outcomes, probability: Floats) -> Curves:
    ranked = Ranked(outcomes.y, probability, outcomes.weight)
    path = ranked.recall + ranked.false_alarm_rate + (1 - ranked.thresholds)
    steps = np.searchsorted(path, np.linspace(0, path[-1], CURVE_POINTS))
    steps = np.unique(np.minimum(steps, len(path) - 1))
    # Bins of equal expected positives, so that rare positives do not all land in the last one.
    rows = ranked.positives + ranked.negatives
    expected = np.cumsum(rows * ranked.thresholds)
    bins = np.minimum((10 * expected / max(expected[-1], 1e-300)).astype(int), 9)
    sizes = np.bincount(bins, rows)
    filled = sizes > 0
    return Curves(
        thresholds=ranked.thresholds[steps].tolist(),
        precision=ranked.precision[steps].tolist(),
        recall=ranked.recall[steps].tolist(),
        false_alarm_rate=ranked.false_alarm_rate[steps].tolist(),
        predicted=(np.bincount(bins, rows * ranked.thresholds)[filled] / sizes[filled]).tolist(),
        observed=(np.bincount(bins, ranked.positives)[filled] / sizes[filled]).tolist(),
    )


def against_baseline(scorer: Scorer, score: Score, baseline: Score) -> list[Finding]:
    difference = scorer.difference(score, baseline)
    if verdict(difference, score.metric) > 0:
        return []
    message = (
        f"The model cannot be shown to beat guessing: its {METRIC_NAMES[score.metric]} differs "
        f"from the no-skill baseline's by {difference.signed()}. It needs better columns or more "
        f"rows{', or more --folds' * (len(scorer.periods) > 1)}."
    )
    return [finding("no-better-than-baseline", message, count=len(scorer.outcomes.y))]
