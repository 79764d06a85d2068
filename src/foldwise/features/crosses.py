"""Crosses of categories, built on integer codes and selected by what they add."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from foldwise.arrays import Floats, Ints
from foldwise.features.target_means import InnerFolds, Others

Cross = tuple[str, ...]

PARENTS = 10
BEAM = 12
LEAST_Z = 3.0
RIDGE = 2.0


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
        pulls = self.gradient * effect
        # Each pair of rows counts twice, once as teacher and once as pupil.
        spread = np.sqrt(2 * (pulls @ pulls))
        return float(pulls.sum() / spread) if spread else 0.0

    def absorb(self, effect: Floats) -> None:
        if (curvature := self.curvature @ effect**2) > 0:
            self._set(self.margin + np.clip(self.gradient @ effect / curvature, 0, 1) * effect)


def select_crosses(
    codes: Mapping[str, Ints],
    sizes: Mapping[str, int],
    residuals: Residuals,
    strength: Mapping[str, float],
    most: int,
) -> list[Cross]:
    """Pairs of the strongest categories, then triples grown from the best pairs."""
    parents = sorted(codes, key=lambda name: -strength[name])[:PARENTS]

    def gains(candidates: set[Cross]) -> dict[Cross, float]:
        found = {}
        for cross in sorted(one for one in candidates if can_cross(one, sizes)):
            radices = [sizes[name] for name in cross]
            keys = cross_keys([codes[name] for name in cross], radices)
            found[cross] = residuals.z(residuals.effect(compact(keys, prod(radices))[1]))
        return {cross: z for cross, z in found.items() if z > LEAST_Z}

    gain = gains({tuple(sorted(pair)) for pair in combinations(parents, 2)})
    best_pairs = sorted(gain, key=lambda cross: -gain[cross])[:BEAM]
    gain |= gains(
        {tuple(sorted((*p, name))) for p in best_pairs for name in parents if name not in p}
    )
    return sorted(gain, key=lambda cross: -gain[cross])[:most]
