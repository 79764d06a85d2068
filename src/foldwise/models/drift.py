"""How the training rows were spread, and how far other rows have moved from that."""

from __future__ import annotations

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.findings import Finding, finding
from foldwise.tables.schema import Schema
from foldwise.tables.typed import Typed
from foldwise.tables.units import one_in

BINS = 10
COMMON_LEVELS = 20
SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 3_000_000
LEAST_ROWS = 100
LARGE_PSI = 0.25
LARGE_MISSING_SHIFT = 0.1
EMPTIED_SHARE = 0.6
MOST_FINDINGS = 20


class Spread(BaseModel, frozen=True):
    """Shares by bin, and missing last. Numbers have `edges`; categories their common `codes`."""

    edges: list[float] = []
    codes: list[int] | None = None
    empty_code: int | None = None
    shares: list[float] = []

    def measured(self, values: Floats | Ints, weight: Floats) -> Floats:
        if self.codes is None:
            bins, count = np.searchsorted(self.edges, values), len(self.edges) + 1
            is_missing = np.isnan(values)
        else:
            count = len(self.codes) + 1
            bins = np.where(
                np.isin(values, self.codes), np.searchsorted(self.codes, values), count - 1
            )
            is_missing = values == self.empty_code
        return np.asarray(
            np.bincount(np.where(is_missing, count, bins), weight, count + 1) / weight.sum()
        )


class Profile(BaseModel, frozen=True):
    columns: dict[str, Spread]
    scores: list[Spread]

    @classmethod
    def of(
        cls, schema: Schema, typed: Typed, weight: Floats, scores: list[tuple[Floats, Floats]]
    ) -> Profile:
        """`scores` holds samples of training scores, with weights. Drift is distance from all.

        Neither kind will do alone: the saved model is surer of the rows that it learnt from, and
        out-of-fold scores come from other fits than its own.
        """
        columns, kept = {}, _sample(typed.rows)
        for name, values in _watched(schema, typed.take(kept)).items():
            has_empty = name not in typed.numbers and schema.levels[name][0].as_py() == ""
            columns[name] = _spread(values, weight[kept], empty_code=0 if has_empty else None)
        samples = ((values, weights, _sample(len(values))) for values, weights in scores)
        return cls(columns=columns, scores=[_spread(v[at], w[at]) for v, w, at in samples])

    def emptied(self, schema: Schema, typed: Typed, weight: Floats) -> list[str]:
        if typed.rows < LEAST_ROWS or not weight.any():
            return []
        spreads = (
            (name, self.columns[name], values) for name, values in _watched(schema, typed).items()
        )
        return [
            name
            for name, spread, values in spreads
            if spread.measured(values, weight)[-1] - spread.shares[-1] > EMPTIED_SHARE
        ]

    def drift(self, schema: Schema, typed: Typed, scores: Floats, weight: Floats) -> list[Finding]:
        if typed.rows < LEAST_ROWS or not weight.any():
            return []
        kept, found = _sample(typed.rows), []
        weight, rows = weight[kept], len(kept)
        for name, values in _watched(schema, typed.take(kept)).items():
            before = np.array(self.columns[name].shares)
            now = self.columns[name].measured(values, weight)
            if abs(now[-1] - before[-1]) > LARGE_MISSING_SHIFT + 1 / np.sqrt(rows):
                message = (
                    f"{name!r} is missing in {now[-1]:.0%} of these rows, against "
                    f"{before[-1]:.0%} in training. Check the export."
                )
                found.append(finding("missing-shift", message, [name], typed.rows))
            elif is_large(value := psi(before, now), len(now), rows):
                message = f"{name!r} has drifted (PSI {value:.2f}). Check its source, or retrain."
                found.append(finding("column-drift", message, [name], typed.rows))
        value = min(psi(np.array(s.shares), s.measured(scores[kept], weight)) for s in self.scores)
        message = f"The scores have drifted (PSI {value:.2f}). The threshold may no longer fit."
        moved = (
            [finding("score-drift", message, count=typed.rows)]
            if is_large(value, BINS, rows)
            else []
        )
        return moved + found[:MOST_FINDINGS]


class RunningSample:
    """A bounded sample of a table that comes in batches, with its scores."""

    def __init__(self) -> None:
        self.rows, self._step = 0, 1
        self._parts: list[tuple[Ints, Typed, Floats]] = []

    def add(self, typed: Typed, scores: Floats) -> None:
        self._parts.append(self._thinned(self.rows + np.arange(typed.rows), typed, scores))
        self.rows += typed.rows
        while self.rows > max(SAMPLE_CELLS // len(typed.columns), 20 * LEAST_ROWS) * self._step:
            self._step *= 2
            self._parts = [self._thinned(*part) for part in self._parts]

    def taken(self) -> tuple[Typed, Floats]:
        _, parts, scores = zip(*self._parts, strict=True)
        return Typed.stacked(parts), np.concatenate(scores)

    def _thinned(self, numbers: Ints, typed: Typed, scores: Floats) -> tuple[Ints, Typed, Floats]:
        kept = one_in(self._step, numbers)
        return numbers[kept], Typed.stacked([typed.take(kept)]), scores[kept]


def psi(before: Floats, now: Floats) -> float:
    """The population stability index. Empty bins count as a thousandth."""
    before, now = np.maximum(before, 1e-3), np.maximum(now, 1e-3)
    return float((now - before) @ np.log(now / before))


def is_large(value: float, bins: int, rows: int) -> bool:
    """Chance alone gives a PSI of about bins / rows."""
    return value > LARGE_PSI + 2 * bins / rows


def _sample(rows: int) -> Ints:
    return one_in(rows // SAMPLE_ROWS, np.arange(rows))


def _watched(schema: Schema, typed: Typed) -> dict[str, Floats | Ints]:
    """Dates are not watched, as later rows always have later ones."""
    columns = typed.columns
    return {name: columns[name] for name in schema.inputs if name in columns}


def _spread(values: Floats | Ints, weight: Floats, empty_code: int | None = None) -> Spread:
    if values.dtype.kind == "f":
        known = values[~np.isnan(values)]
        edges = np.unique(np.quantile(known, np.arange(1, BINS) / BINS)) if len(known) else known
        spread = Spread(edges=edges.tolist())
    else:
        distinct, rows = np.unique(values, return_counts=True)
        common = np.sort(distinct[np.argsort(-rows, kind="stable")[:COMMON_LEVELS]])
        spread = Spread(codes=common.tolist(), empty_code=empty_code)
    return spread.model_copy(update={"shares": spread.measured(values, weight).tolist()})
