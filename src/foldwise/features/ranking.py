"""Numeric columns, ranked by the size of their correlation with the target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.parquet import read_arrays, write_arrays


@dataclass(frozen=True)
class Ranking:
    """Correlations by column, strongest first."""

    correlations: dict[str, float]

    def save(self, folder: Path) -> None:
        columns = np.array(list(self.correlations), dtype=object)
        values = np.array(list(self.correlations.values()))
        write_arrays(folder / "ranking.parquet", {"column": columns, "correlation": values})

    @classmethod
    def load(cls, folder: Path) -> Ranking:
        table = read_arrays(folder / "ranking.parquet")
        return cls(dict(zip(table["column"], table["correlation"].tolist(), strict=True)))


def rank_correlations(
    numbers: Mapping[str, Floats],
    y: Ints,
    weight: Floats | None = None,
    method: str = "pearson",
    rows: Ints | slice = slice(None),
) -> Ranking:
    """Each column is correlated over those of `rows` in which it is not missing."""
    target = y[rows].astype(np.float64)
    weights = np.ones(len(target)) if weight is None else weight[rows]
    found = {
        name: _correlation(values[rows], target, weights, method)
        for name, values in numbers.items()
    }
    return Ranking(dict(sorted(found.items(), key=lambda item: -abs(item[1]))))


def _correlation(values: Floats, y: Floats, weight: Floats, method: str) -> float:
    if (missing := np.isnan(values)).any():
        values, y, weight = values[~missing], y[~missing], weight[~missing]
    if (total := weight.sum()) == 0 or values.min() == values.max():
        return 0.0
    if method == "spearman":
        values = pd.Series(values).rank().to_numpy()
    centred, rate = values - weight @ values / total, weight @ y / total
    weighted = weight * centred
    spread = np.sqrt(max((weighted @ centred) * total * rate * (1 - rate), 0))
    return float(weighted @ y / spread) if spread else 0.0
