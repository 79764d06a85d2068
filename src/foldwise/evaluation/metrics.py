"""Weighted metrics, each with its influence: how far every row moves the value.

Summing influences by unit gives the variance that resampling those units would find, without
the resampling, and the difference of two influences gives a paired comparison.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from foldwise.arrays import Floats, Ints, Mask

Influenced = tuple[float, Floats]
SUREST = 1e-15
# What ranking and scoring hold for each row.
RANKED_BYTES = 130


class Ranked:
    """Rows by falling score. Equal scores form one step."""

    def __init__(self, y: Ints, scores: Floats, weight: Floats | None = None) -> None:
        self.y, self.scores = y, scores
        self.weight = np.ones(len(y)) if weight is None else weight
        self.thresholds, self.step = _steps(scores)
        self.positives = np.bincount(self.step, self.weight * y)
        self.negatives = np.bincount(self.step, self.weight * (1 - y))
        self.true_positives = np.cumsum(self.positives)
        self.false_positives = np.cumsum(self.negatives)
        self.all_positives = float(self.true_positives[-1])
        self.all_negatives = float(self.false_positives[-1])

    @cached_property
    def flagged(self) -> Floats:
        return np.asarray(np.maximum(self.true_positives + self.false_positives, 1e-300))

    @cached_property
    def precision(self) -> Floats:
        return self.true_positives / self.flagged

    @cached_property
    def recall(self) -> Floats:
        return self.true_positives / self.all_positives

    @cached_property
    def false_alarm_rate(self) -> Floats:
        return self.false_positives / self.all_negatives

    def roc_auc(self) -> Influenced:
        beats = 1 - (self.false_positives - self.negatives / 2) / self.all_negatives
        is_beaten = (self.true_positives - self.positives / 2) / self.all_positives
        value = float(self.positives @ beats / self.all_positives)
        beats, is_beaten = (
            (beats - value) / self.all_positives,
            (is_beaten - value) / self.all_negatives,
        )
        return value, self._by_class(beats, is_beaten)

    def average_precision(self) -> Influenced:
        value = float(self.positives @ self.precision / self.all_positives)
        share = self.positives / self.flagged
        as_negative = -np.cumsum((share * self.precision)[::-1])[::-1]
        as_positive = self.precision - value + np.cumsum(share[::-1])[::-1] + as_negative
        return value, self._by_class(as_positive, as_negative) / self.all_positives

    def log_loss(self) -> Influenced:
        """The scores must be probabilities."""
        of_own_label = np.where(self.y == 1, self.scores, 1 - self.scores)
        return ratio(-np.log(np.maximum(of_own_label, SUREST)), np.ones(len(self.y)), self.weight)

    def ks(self) -> float:
        return float(np.abs(self.recall - self.false_alarm_rate).max())

    def top(self, share: float) -> tuple[float, float]:
        """Precision and recall among that share of rows. A tie at the edge counts in part."""
        size = share * self.flagged[-1]
        caught = float(
            np.interp(size, np.append(0, self.flagged), np.append(0, self.true_positives))
        )
        return caught / size, caught / self.all_positives

    def _by_class(self, as_positive: Floats, as_negative: Floats) -> Floats:
        influence, positives = as_negative[self.step], np.flatnonzero(self.y)
        influence[positives] = as_positive[self.step[positives]]
        influence *= self.weight
        return influence


def _steps(scores: Floats) -> tuple[Floats, Ints]:
    """The distinct scores, falling, and each row's place among them."""
    order = np.argsort(-scores)
    falling = scores[order]
    starts_step = np.append(True, falling[1:] != falling[:-1])
    step = np.empty(len(scores), np.int64)
    step[order] = np.cumsum(starts_step) - 1
    return falling[starts_step], step


def ratio(top: Floats, bottom: Floats, weight: Floats) -> Influenced:
    if (total := float(weight @ bottom)) == 0:
        return 0.0, np.zeros(len(weight))
    value = float(weight @ top) / total
    return value, weight * (top - value * bottom) / total


def decision_metrics(y: Ints, flagged: Mask, weight: Floats) -> dict[str, Influenced]:
    actual, said = y.astype(np.float64), flagged.astype(np.float64)
    return {
        "precision": ratio(actual * said, said, weight),
        "recall": ratio(actual * said, actual, weight),
        "f1": ratio(2 * actual * said, actual + said, weight),
    }


def confusion_matrix(y: Ints, flagged: Mask, weight: Floats) -> list[list[float]]:
    """[[true negatives, false positives], [false negatives, true positives]]"""
    cells = np.bincount(2 * y + flagged, weight, 4).reshape(2, 2)
    return [[float(cell) for cell in row] for row in cells]


def roc_auc(y: Ints, scores: Floats, weight: Floats | None = None) -> float:
    return Ranked(y, scores, weight).roc_auc()[0]


def margin_loss(y: Ints, margins: Floats, weight: Floats) -> float:
    losses = np.log1p(np.exp(-np.abs(margins))) + np.maximum(margins, 0) - y * margins
    return float(weight @ losses / weight.sum())
