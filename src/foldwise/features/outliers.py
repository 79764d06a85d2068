"""Class-conditional IQR fences."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints, Mask
from foldwise.findings import Finding, finding
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Filtering
from foldwise.tables.names import find_column


class Fence(BaseModel, frozen=True):
    column: str
    label: int
    low: float
    high: float
    removed: int = 0

    def excludes(self, values: Floats) -> Mask:
        return (values < self.low) | (values > self.high)


class Fences(BaseModel, frozen=True):
    fences: list[Fence]
    findings: list[Finding]


@dataclass(frozen=True)
class Filter:
    """`kept` has one entry for each of the rows that the fences were fitted on."""

    fitted: Fences
    kept: Mask

    def save(self, folder: Path) -> None:
        (folder / "fences.json").write_text(self.fitted.model_dump_json(), "utf-8")
        write_arrays(folder / "mask.parquet", {"kept": self.kept})

    @classmethod
    def load(cls, folder: Path) -> Filter:
        fitted = Fences.model_validate_json((folder / "fences.json").read_bytes())
        return cls(fitted, read_arrays(folder / "mask.parquet")["kept"])


def fit_filter(
    numbers: Mapping[str, Floats],
    y: Ints,
    ranked: Iterable[str],
    filtering: Filtering,
    rows: Ints | slice = slice(None),
) -> Filter:
    """Columns are fenced in turn, each on the rows that the ones before it left."""
    y = y[rows]
    named = [
        find_column(name, numbers, "The column to fence must hold numbers")
        for name in filtering.column
    ]
    larger = int(y.mean() > 0.5)
    labels = {"larger": [larger], "negative": [0], "positive": [1], "both": [0, 1]}
    kept, flat = np.ones(len(y), bool), []
    fences: list[Fence] = []
    for name in named or ranked:
        if not named and len({fence.column for fence in fences}) == filtering.top_columns:
            break
        values, before = numbers[name][rows], len(fences)
        for label in labels[filtering.outlier_class]:
            members = kept & (y == label) & ~np.isnan(values)
            if fence := _fence(name, label, values[members], filtering.iqr_weight):
                kept &= ~(members & fence.excludes(values))
                fences.append(fence)
        if len(fences) == before:
            flat.append(name)
    return Filter(Fences(fences=fences, findings=[_no_spread(name) for name in flat[:10]]), kept)


def _fence(column: str, label: int, values: Floats, weight: float) -> Fence | None:
    first, third = np.percentile(values, [25, 75]) if len(values) else (0, 0)
    if first == third:
        return None
    reach = weight * (third - first)
    fence = Fence(column=column, label=label, low=first - reach, high=third + reach)
    return fence.model_copy(update={"removed": int(fence.excludes(values).sum())})


def _no_spread(name: str) -> Finding:
    message = f"The outlier filter skipped {name!r}: its IQR is 0, so any other value would go."
    return finding("no-spread", message, [name])
