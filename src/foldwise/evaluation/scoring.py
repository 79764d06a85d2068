"""Scores with 95% intervals that respect groups, copies and periods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit, stdtrit

from foldwise.arrays import Floats, Ints, Mask
from foldwise.evaluation.metrics import Influenced, Ranked, decision_metrics
from foldwise.settings import Metric
from foldwise.tables.dataset import Outcomes

METRICS: tuple[Metric, ...] = ("roc_auc", "average_precision", "log_loss")
METRIC_NAMES = {
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
}
RARE_RATE = 0.02


class Interval(BaseModel, frozen=True):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ({self.low:.4f} to {self.high:.4f})"

    def signed(self) -> str:
        return f"{self.value:+.4f} ({self.low:+.4f} to {self.high:+.4f})"


@dataclass(frozen=True)
class Score:
    """A metric's value in each period, and each unit's influence on their mean."""

    metric: str
    by_period: Floats
    influence: Floats

    @property
    def value(self) -> float:
        return float(self.by_period.mean())

    @property
    def merit(self) -> float:
        """The value, turned so that more is better."""
        return sign(self.metric) * self.value


def sign(metric: str) -> int:
    return -1 if metric == "log_loss" else 1


def default_metric(outcomes: Outcomes) -> Metric:
    return "average_precision" if outcomes.positive_rate < RARE_RATE else "roc_auc"


class Scorer:
    """Given periods, each is scored apart and the scores are averaged."""

    def __init__(self, outcomes: Outcomes, period: Ints | None = None) -> None:
        self.outcomes = outcomes
        self.periods: list[Ints | slice] = [slice(None)]
        if period is not None:
            self.periods = [np.flatnonzero(period == one) for one in np.unique(period)]
        self.units = int(np.count_nonzero(np.bincount(outcomes.unit)))

    def score(
        self, probability: Floats, flagged: Mask | None = None, metrics: Sequence[Metric] = METRICS
    ) -> dict[str, Score]:
        values: dict[str, list[float]] = defaultdict(list)
        by_row: dict[str, Floats] = defaultdict(lambda: np.empty(len(probability), np.float32))
        for rows in self.periods:
            for metric, (value, influence) in self._measured(rows, probability, flagged, metrics):
                values[metric].append(value)
                by_row[metric][rows] = influence / len(self.periods)
        return {
            metric: Score(metric, np.array(by_period), self._by_unit(by_row.pop(metric)))
            for metric, by_period in values.items()
        }

    def interval(self, score: Score) -> Interval:
        value, reach = score.value, self._reach(score.by_period, score.influence)
        if score.metric == "log_loss":
            return Interval(value=value, low=max(value - reach, 0), high=value + reach)
        if min(value, 1 - value) < 1e-9:
            # No row is out of line, so the spread says nothing: use the rule of three.
            reach = min(3 / max(self.outcomes.minority, 1), 0.5)
            return Interval(value=value, low=max(value - reach, 0), high=min(value + reach, 1))
        # A share's error is lopsided near 0 and 1, and even on the logit scale.
        low, high = expit(logit(value) + np.array([-1, 1]) * reach / (value * (1 - value)))
        return Interval(value=value, low=min(low, value), high=max(high, value))

    def difference(self, score: Score, other: Score) -> Interval:
        """`score` less `other`, paired on the same rows."""
        value = score.value - other.value
        reach = self._reach(score.by_period - other.by_period, score.influence - other.influence)
        return Interval(value=value, low=value - reach, high=value + reach)

    def _measured(
        self,
        rows: Ints | slice,
        probability: Floats,
        flagged: Mask | None,
        metrics: Sequence[Metric],
    ) -> Iterator[tuple[str, Influenced]]:
        """One at a time, as each takes several arrays of the table's length."""
        y, weight = self.outcomes.y[rows], self.outcomes.weight[rows]
        ranked = Ranked(y, probability[rows], weight)
        for metric in metrics:
            yield metric, getattr(ranked, metric)()
        del ranked
        if flagged is not None:
            yield from decision_metrics(y, flagged[rows], weight).items()

    def _by_unit(self, influence: Floats) -> Floats:
        return np.bincount(self.outcomes.unit, influence).astype(np.float32)

    def _reach(self, by_period: Floats, influence: Floats) -> float:
        """Half the interval: the larger of the spread among units and that among periods."""
        freedom = max(self.units - 1, 1)
        variance = float(influence @ influence) * self.units / freedom
        reach = stdtrit(freedom, 0.975) * np.sqrt(variance)
        if (count := len(by_period)) > 1:
            reach = max(reach, stdtrit(count - 1, 0.975) * by_period.std(ddof=1) / np.sqrt(count))
        return float(reach)


def verdict(difference: Interval, metric: str) -> int:
    """+1 where the difference is a gain beyond noise, -1 where it is such a loss, else 0."""
    return sign(metric) * (int(difference.low > 0) - int(difference.high < 0))
