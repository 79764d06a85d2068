"""Crosses of categories, built on integer codes and selected by what they add."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import prod
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from foldwise.arrays import Floats, Ints
from foldwise.features.target_means import InnerFolds, Others

Cross = tuple[str, ...]
Signal = Literal["target", "count"]

PARENTS = 10
# A sample cannot judge a finer cross, and its levels would outweigh the table.
MOST_LEVELS = 500_000
LEVELS_TO_COUNT = 200
LEAST_Z = 2.5
LEAST_LATER_Z = 0.8
SHRINKAGE = 0.35
RIDGE = 1.0


def cross_keys(codes: Sequence[Ints], sizes: Sequence[int]) -> Ints:
    """One number for each combination, and -1 where any part is unseen."""
    keys = codes[0].astype(np.int64)
    for part, size in zip(codes[1:], sizes[1:], strict=True):
        keys *= size
        keys += part
    for part in codes:
        if len(part) and part.min() < 0:
            keys[part < 0] = -1
    return keys


def compact(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each row's position among them."""
    if size > 8 * len(keys):
        positions, distinct = pd.factorize(keys, sort=True)
        return distinct, positions
    is_present = np.zeros(size, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[keys]


def can_cross(cross: Cross, sizes: Mapping[str, int]) -> bool:
    return prod(sizes[name] for name in cross) < 2**63


class Residuals:
    """A running additive model of the target, cross-fitted, against which terms are tried."""

    def __init__(self, y: Ints, weight: Floats, inner: InnerFolds) -> None:
        self.y, self.weight, self.inner = y, weight, inner
        prior = np.clip(np.average(y, weights=weight), 1e-6, 1 - 1e-6)
        self._set(np.full(len(y), logit(prior)))

    def _set(self, margin: Floats) -> None:
        self.margin, probability = margin, expit(margin)
        self.gradient = self.weight * (self.y - probability)
        self.curvature = self.weight * probability * (1 - probability)

    def effect(self, codes: Ints) -> Floats:
        others = Others(codes, self.inner)
        step = others.sums(self.gradient) / (others.sums(self.curvature) + RIDGE)
        return np.clip(others.per_row(step), -2, 2)

    def z(self, effect: Floats) -> float:
        """The score test of the effect: its square is about twice the log likelihood gained."""
        return float(_z(effect, effect**2, self.gradient))

    def absorb(self, effect: Floats, share: float = 1.0) -> None:
        if (curvature := self.curvature @ effect**2) > 0:
            self._set(
                self.margin + np.clip(self.gradient @ effect / curvature, 0, 1) * share * effect
            )


def select_crosses(
    codes: Mapping[str, Ints],
    sizes: Mapping[str, int],
    residuals: Residuals,
    strength: Mapping[str, float],
    most: int,
    table_rows: int,
) -> list[tuple[Cross, Signal]]:
    """Pairs and triples of the strongest categories, taken one at a time by what each still adds.

    A cross can tell by its target mean or by how common its level is, and each is tried apart.
    `codes` may be a sample of `table_rows` rows.
    """
    parents = sorted(sorted(codes, key=lambda name: -strength[name])[:PARENTS])
    crosses = [*combinations(parents, 2), *combinations(parents, 3)]
    effects: dict[tuple[Cross, Signal], Floats] = {}
    for cross in (one for one in crosses if can_cross(one, sizes)):
        radices = [sizes[name] for name in cross]
        distinct, levels = compact(
            cross_keys([codes[name] for name in cross], radices), prod(radices)
        )
        if min(_levels_in_all(levels, table_rows), prod(radices)) > MOST_LEVELS:
            continue
        effects[cross, "target"] = residuals.effect(levels)
        if len(distinct) >= LEVELS_TO_COUNT:
            commonness = np.log2(np.bincount(levels)).astype(np.int64)[levels]
            effects[cross, "count"] = residuals.effect(commonness)
    effects = {key: effect for key, effect in effects.items() if residuals.z(effect) > LEAST_Z}
    candidates, matrix = list(effects), np.array(list(effects.values()), np.float32)
    squares = matrix**2
    chosen: list[int] = []
    while len(chosen) < min(most, len(candidates)):
        z = _z(matrix, squares, residuals.gradient.astype(np.float32))
        z[chosen] = -np.inf
        if z[best := int(np.argmax(z))] < LEAST_LATER_Z:
            break
        chosen.append(best)
        residuals.absorb(effects[candidates[best]], SHRINKAGE)
    return [candidates[at] for at in chosen]


def _levels_in_all(levels: Ints, table_rows: int) -> float:
    """At most about this many: further rows bring new levels as often as these are alone."""
    rows = np.bincount(levels)
    return float(len(rows) + (rows == 1).sum() * (table_rows / len(levels) - 1))


def _z(effects: Floats, squares: Floats, gradient: Floats) -> Floats:
    # Each pair of rows counts twice, once as teacher and once as pupil.
    return np.asarray(effects @ gradient / np.sqrt(2 * (squares @ gradient**2) + 1e-30))
