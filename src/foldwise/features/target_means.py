"""Smoothed target means, and the cross-fitting that keeps a row's own label out of its mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Floats, Ints
from foldwise.tables.dataset import Outcomes
from foldwise.tables.folds import periods
from foldwise.tables.units import scrambled

INNER_FOLDS = 10
INNER_PERIODS = 20


@dataclass(frozen=True)
class InnerFolds:
    """A row's label is filed under `writes`, and its mean comes from the inner folds that
    `sees[reads]` marks. The two differ only under time, for a unit that spans periods.
    """

    writes: Ints
    reads: Ints
    sees: Floats

    @classmethod
    def given(cls, fold: Ints) -> InnerFolds:
        return cls(fold, fold, 1 - np.eye(int(fold.max()) + 1))

    @classmethod
    def by_unit(cls, unit: Ints, seed: int) -> InnerFolds:
        salted = unit.astype(np.uint64) + np.uint64(seed + 1 << 32)
        return cls.given(((scrambled(salted) >> np.uint64(32)) % INNER_FOLDS).astype(np.int64))

    @classmethod
    def like_outer(cls, outcomes: Outcomes, gap: float, seed: int) -> InnerFolds:
        if outcomes.time is None:
            return cls.by_unit(outcomes.unit, seed)
        period = periods(outcomes.time, INNER_PERIODS)
        starts, ends = np.full(period.max() + 1, np.inf), np.full(period.max() + 1, -np.inf)
        np.minimum.at(starts, period, outcomes.time)
        np.maximum.at(ends, period, outcomes.time)
        first_of_unit = np.full(outcomes.unit.max() + 1, period.max())
        np.minimum.at(first_of_unit, outcomes.unit, period)
        sees = (ends[None, :] < starts[:, None] - gap).astype(np.float64)
        return cls(period, first_of_unit[outcomes.unit], sees)

    def take(self, rows: Ints) -> InnerFolds:
        writes = self.writes[rows]
        return InnerFolds(
            writes, writes if self.reads is self.writes else self.reads[rows], self.sees
        )


class Others:
    """Sums, for each level, over the inner folds that a row may learn from."""

    def __init__(self, codes: Ints, inner: InnerFolds) -> None:
        self.inner, self.levels = inner, int(codes.max()) + 1
        self.written = inner.writes * self.levels + codes
        self.read = (
            self.written if inner.reads is inner.writes else inner.reads * self.levels + codes
        )

    def sums(self, values: Floats | Ints | None) -> Floats:
        """One row for each inner fold and one column for each level."""
        cells = np.bincount(self.written, values, len(self.inner.sees) * self.levels)
        return np.asarray(self.inner.sees @ cells.reshape(-1, self.levels))

    def per_row(self, table: Floats) -> Floats:
        return np.asarray(table.ravel()[self.read])


def smoothed(hits: Floats, totals: Floats, smoothing: float) -> tuple[Floats, Floats]:
    """Each level's distance from the prior, and the prior. The levels are the last axis."""
    prior = hits.sum(-1, keepdims=True) / np.maximum(totals.sum(-1, keepdims=True), 1e-12)
    return (hits - prior * totals) / (totals + smoothing), prior


def cross_fitted_means(
    codes: Ints, y: Ints, weight: Floats | None, inner: InnerFolds, smoothing: float
) -> Floats:
    """Each row's level mean, with the prior too taken from the other inner folds."""
    others = Others(codes, inner)
    hits = others.sums(y if weight is None else y * weight)
    effect, prior = smoothed(hits, others.sums(weight), smoothing)
    return others.per_row(effect + prior)


def estimate_smoothing(hits: Floats, totals: Floats) -> float:
    """The variance within levels over that between them, by the method of moments."""
    hits, totals = hits[totals > 0], totals[totals > 0]
    total = totals.sum()
    prior = hits.sum() / total
    variance = prior * (1 - prior)
    excess = ((hits - prior * totals) ** 2 / totals).sum() - (len(totals) - 1) * variance
    if excess <= 0:
        return 100.0
    return float(np.clip(variance * (total - totals @ totals / total) / excess - 1, 1, 100))
