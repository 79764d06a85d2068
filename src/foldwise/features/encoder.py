"""All that a fold learns about its columns: levels, means, crosses, scales and bins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.features.crosses import (
    Cross,
    Residuals,
    Signal,
    can_cross,
    compact,
    cross_keys,
    select_crosses,
)
from foldwise.features.outliers import Fence
from foldwise.features.target_means import InnerFolds, estimate_smoothing, smoothed
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Encoding
from foldwise.tables.dataset import thinned
from foldwise.tables.typed import Typed
from foldwise.tables.units import one_in

BINS = 16
SELECTION_ROWS = 40_000
SCALE_ROWS = 50_000
LEAST_Z_AS_CATEGORY = 2.0
PAIRED_CATEGORIES = 30
DENSE_LOOKUP = 2**16


class Scale(BaseModel, frozen=True):
    median: float
    mean: float
    spread: float
    low: float
    high: float
    edges: list[float]

    def bins(self, values: Floats) -> Ints:
        """Bin numbers up to `len(edges)`, and one more for missing."""
        bins = np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), len(self.edges) + 1, bins)


class TermSpec(BaseModel, frozen=True):
    """A category or a cross. `signals` holds the ways in which selection found it to tell."""

    columns: Cross
    sizes: list[int]
    levels: int
    smoothing: float
    signals: list[Signal]


class EncoderSpec(BaseModel, frozen=True):
    terms: list[TermSpec]
    scales: dict[str, Scale]
    min_level_rows: int
    directions: dict[str, int]
    coded: list[str]
    clipped: list[Fence] = []
    flagged: list[Fence] = []


@dataclass(frozen=True)
class Term:
    """For each level seen in training: its key, its rows and its mean less the prior."""

    spec: TermSpec
    keys: Ints
    rows: Ints
    effect: Floats

    def positions(self, typed: Typed) -> Ints:
        """Each row's level, or -1 where training never saw it."""
        keys = cross_keys([typed.codes[name] for name in self.spec.columns], self.spec.sizes)
        if typed.rows < 64:
            at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
            return np.where(self.keys[at] == keys, at, -1)
        if isinstance(self._lookup, pd.Index):
            return self._lookup.get_indexer(pd.Index(keys))
        return self._lookup[keys]

    @cached_property
    def _lookup(self) -> Ints | pd.Index:
        if (size := prod(self.spec.sizes)) > max(DENSE_LOOKUP, 8 * len(self.keys)):
            index = pd.Index(self.keys)
            index.get_indexer(index[:1])  # Builds its table before other threads can share it.
            return index
        lookup = np.full(size + 1, -1, np.int32)
        lookup[self.keys] = np.arange(len(self.keys))
        return lookup


@dataclass(frozen=True)
class Training:
    """A fold's training rows. The weights average 1, so that penalties count in rows."""

    typed: Typed
    y: Ints
    weight: Floats
    inner: InnerFolds

    def thinned(self, most: int, seed: int) -> Training:
        rows, weight = thinned(self.y, self.weight, most, seed)
        if len(rows) == len(self.y):
            return self
        return Training(self.typed.take(rows), self.y[rows], weight, self.inner.take(rows))


@dataclass(frozen=True)
class Encoder:
    spec: EncoderSpec
    terms: list[Term]

    def treated(self, typed: Typed) -> Typed:
        return _clip(typed, self.spec.clipped)

    @cached_property
    def labels(self) -> dict[Cross, Ints]:
        """Each level's label. Rare levels share the highest; the last entry is for unseen ones."""
        labels: dict[Cross, Ints] = {}
        for term in self.terms:
            is_common = term.rows >= self.spec.min_level_rows
            numbered = np.where(is_common, np.cumsum(is_common) - 1, is_common.sum())
            labels[term.spec.columns] = np.append(numbered, -1).astype(np.int32)
        return labels

    @cached_property
    def widths(self) -> dict[Cross, int]:
        return {columns: int(labels.max()) + 1 for columns, labels in self.labels.items()}

    def save(self, folder: Path) -> None:
        (folder / "encoder.json").write_text(self.spec.model_dump_json(), "utf-8")
        kinds = {"keys": np.int64, "rows": np.int32, "effect": np.float32}
        arrays = {
            part: np.concatenate([np.empty(0, kind), *(getattr(t, part) for t in self.terms)])
            for part, kind in kinds.items()
        }
        write_arrays(folder / "levels.parquet", arrays)

    @classmethod
    def load(cls, folder: Path) -> Encoder:
        spec = EncoderSpec.model_validate_json((folder / "encoder.json").read_bytes())
        arrays = read_arrays(folder / "levels.parquet")
        ends = np.cumsum([term.levels for term in spec.terms])
        terms = [
            Term(term, **{part: values[end - term.levels : end] for part, values in arrays.items()})
            for term, end in zip(spec.terms, ends, strict=True)
        ]
        return cls(spec, terms)


@dataclass(frozen=True)
class EncoderPlan:
    """`directions` holds +1 or -1 for the columns that risk must follow."""

    encoding: Encoding
    sizes: Mapping[str, int]
    directions: Mapping[str, int]
    coded: Sequence[str]
    seed: int
    select: bool = True
    all_pairs: bool = False
    clipped: Sequence[Fence] = ()
    flagged: Sequence[Fence] = ()


def fit_encoder(training: Training, plan: EncoderPlan) -> Encoder:
    rows = training.typed.rows
    typed = _clip(training.typed.take(one_in(rows // SCALE_ROWS, np.arange(rows))), plan.clipped)
    scales = {name: _fit_scale(values) for name, values in typed.numbers.items()}
    # A column that is held monotone or clipped must not come back in as a category.
    barred = {*plan.directions, *(fence.column for fence in plan.clipped)}
    categories = [name for name in typed.codes if name not in barred]
    chosen = _singles(name for name in categories if name not in typed.numbers)
    if plan.select and categories:
        chosen = _select(training, categories, scales, plan)
    crosses: list[Cross] = [(name,) for name in categories]
    crosses += chosen
    if plan.all_pairs:
        pairs = combinations(categories[:PAIRED_CATEGORIES], 2)
        crosses += [pair for pair in pairs if can_cross(pair, plan.sizes)]
    terms = [
        _fit_term(cross, training, plan, chosen.get(cross, [])) for cross in dict.fromkeys(crosses)
    ]
    spec = EncoderSpec(
        terms=[term.spec for term in terms],
        scales=scales,
        min_level_rows=plan.encoding.min_level_rows,
        directions=dict(plan.directions),
        coded=[name for name in plan.coded if name in categories],
        clipped=list(plan.clipped),
        flagged=[fence for fence in plan.flagged if fence.column not in plan.directions],
    )
    return Encoder(spec, terms)


def _clip(typed: Typed, fences: Sequence[Fence]) -> Typed:
    """Where a column has fences for both classes, it is clipped to the span of the two."""
    if not fences:
        return typed
    numbers = dict(typed.numbers)
    for name in {fence.column for fence in fences}:
        own = [fence for fence in fences if fence.column == name]
        numbers[name] = np.clip(numbers[name], min(f.low for f in own), max(f.high for f in own))
    return Typed(typed.rows, numbers, typed.codes)


def _fit_scale(values: Floats) -> Scale:
    known = np.sort(values[~np.isnan(values)])
    if len(known) == 0:
        return Scale(median=0, mean=0, spread=1, low=0, high=0, edges=[])
    at = (np.array([0.002, 0.5, 0.998, *np.arange(1, BINS) / BINS]) * (len(known) - 1)).round()
    low, median, high, *edges = known[at.astype(int)].tolist()
    if low == high:
        low, high = known[0], known[-1]
    spread = float(known.std()) or 1.0
    edges = sorted({edge for edge in edges if edge < known[-1]})
    return Scale(median=median, mean=known.mean(), spread=spread, low=low, high=high, edges=edges)


def _fit_term(cross: Cross, training: Training, plan: EncoderPlan, signals: list[Signal]) -> Term:
    sizes = [plan.sizes[name] for name in cross]
    keys = cross_keys([training.typed.codes[name] for name in cross], sizes)
    distinct, positions = compact(keys, prod(sizes))
    totals = np.bincount(positions, training.weight).astype(float, copy=False)
    hits = np.bincount(positions, training.weight * training.y).astype(float, copy=False)
    smoothing = plan.encoding.smoothing or estimate_smoothing(hits, totals)
    effect, _ = smoothed(hits, totals, smoothing)
    spec = TermSpec(
        columns=cross, sizes=sizes, levels=len(distinct), smoothing=smoothing, signals=signals
    )
    return Term(spec, distinct, np.bincount(positions).astype(np.int32), effect.astype(np.float32))


def _select(
    training: Training, categories: list[str], scales: Mapping[str, Scale], plan: EncoderPlan
) -> dict[Cross, list[Signal]]:
    """The true categories, the whole numbers that act as codes, and the crosses that add most."""
    sample = training.thinned(SELECTION_ROWS, plan.seed)
    typed, residuals = sample.typed, Residuals(sample.y, sample.weight, sample.inner)
    codes = {name: compact(typed.codes[name], plan.sizes[name])[1] for name in categories}
    strength = {name: residuals.z(residuals.effect(codes[name])) for name in categories}
    plain = [name for name in categories if name not in typed.numbers]
    for name, values in typed.numbers.items():
        residuals.absorb(residuals.effect(scales[name].bins(values)))
    for name in sorted(plain, key=lambda name: -strength[name]):
        residuals.absorb(residuals.effect(codes[name]))
    coded = {name: residuals.effect(codes[name]) for name in categories if name in scales}
    coded = {name: e for name, e in coded.items() if residuals.z(e) > LEAST_Z_AS_CATEGORY}
    for name in sorted(coded, key=lambda name: -strength[name]):
        residuals.absorb(residuals.effect(codes[name]))
    chosen = _singles(name for name in categories if name not in scales or name in coded)
    if not plan.encoding.max_crosses:
        return chosen
    parents = {
        name: typed.codes[name]
        for name in categories
        if (name,) in chosen or plan.sizes[name] <= 2 * BINS
    }
    most, rows = plan.encoding.max_crosses, len(training.y)
    for cross, signal in select_crosses(parents, plan.sizes, residuals, strength, most, rows):
        chosen.setdefault(cross, []).append(signal)
    return chosen


def _singles(names: Iterable[str]) -> dict[Cross, list[Signal]]:
    return {(name,): ["target", "count"] for name in names}
