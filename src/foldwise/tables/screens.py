"""Screens for what would flatter a score. They alone may look at the whole table's labels."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints
from foldwise.evaluation.metrics import roc_auc
from foldwise.features.target_means import InnerFolds, cross_fitted_means
from foldwise.findings import Finding, finding
from foldwise.machine import on_every_core
from foldwise.settings import FILE_ORDER, Roles
from foldwise.tables.dataset import Outcomes, thinned
from foldwise.tables.inference import Inferred, is_named_like_id
from foldwise.tables.schema import QUANTITIES

LEAK_AUC = 0.99
LEAK_LEAST_ROWS = 20
LEAK_SAMPLE = 30_000
ENOUGH_POSITIVES = 50
PERIODS = 10
# What typing or screening one column holds for each row.
COLUMN_BYTES = 60
# Chi-square with nine degrees of freedom passes this once in a million times.
SHIFT_CHI_SQUARE = 45


def leaking_columns(
    columns: Sequence[Inferred], outcomes: Outcomes, kept: Collection[str]
) -> list[Finding]:
    if outcomes.minority < LEAK_LEAST_ROWS:
        return []
    rows, _ = thinned(outcomes.y, outcomes.weight, LEAK_SAMPLE, seed=0)
    y, inner = outcomes.y[rows], InnerFolds.by_unit(outcomes.unit[rows], seed=0)
    scores = {
        one.column.name: _lone_auc(one.cells[rows], y, inner)
        for one in columns
        if one.column.features and one.column.name not in kept
    }
    return [
        finding(
            "target-leak",
            f"{name!r} alone gives the target away (cross-fitted AUC {auc:.3f}), so it was left "
            "out. If it really is known before the outcome, put it back with --keep.",
            [name],
            len(outcomes.y),
        )
        for name, auc in scores.items()
        if auc >= LEAK_AUC
    ]


def doubts(columns: Sequence[Inferred], outcomes: Outcomes, roles: Roles) -> list[Finding]:
    found = [few_positives(outcomes, roles.target)]
    if not roles.group:
        # One row of each set of copies: those already share a fold.
        rows = np.flatnonzero(~pd.Index(outcomes.unit).duplicated())
        found += on_every_core(
            lambda one: _repeated_entity(one, outcomes, rows), columns, COLUMN_BYTES * len(rows)
        )
    if not roles.time:
        found.append(_time_shift(None, outcomes.row.astype(np.float64), outcomes))
        dates = [one for one in columns if one.column.kind == "date"]
        found += [_time_shift(one.column.name, one.cells, outcomes) for one in dates]
    return [one for one in found if one]


def _lone_auc(cells: Floats | Ints, y: Ints, inner: InnerFolds) -> float:
    """The better of the values as levels and, for numbers, as bins."""
    views = [pd.factorize(cells, use_na_sentinel=False)[0]]
    if views[0].max() > len(y) / 2:
        views = []
    if cells.dtype.kind == "f":
        ordered = np.sort(cells)
        bins = int(np.clip(len(y) / 10, 4, 200))
        edges = ordered[np.linspace(0, len(y) - 1, bins).astype(int)]
        # A cut where the classes would part, so that no bin straddles a clean threshold.
        for label in (0, 1):
            edges = np.append(edges, np.fmin.reduce(cells[y == label]))
        views.append(np.searchsorted(np.unique(edges), cells, side="right"))
    means = (cross_fitted_means(codes, y, None, inner, smoothing=1.0) for codes in views)
    return max((roc_auc(y, scores) for scores in means), default=0.5)


def few_positives(outcomes: Outcomes, target: str) -> Finding | None:
    if (count := outcomes.minority) >= ENOUGH_POSITIVES:
        return None
    message = (
        f"The rarer class has only {count} rows, so the scores and the threshold are rough. "
        "Go by the interval, and gather more such rows."
    )
    return finding("few-positives", message, [target], count)


def _repeated_entity(one: Inferred, outcomes: Outcomes, rows: Ints) -> Finding | None:
    name, kind = one.column.name, one.column.kind
    is_coded = kind == "number" and not (one.cells[:1_000] % 1 > 0).any()
    if kind not in ("id", "category", "coded category", "number and category") and not is_coded:
        return None
    codes, distinct = pd.factorize(one.cells[rows])
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    repeated = int(sizes[sizes > 1].sum())
    is_entity_sized = len(distinct) >= 30 and len(rows) <= 100 * len(distinct)
    if not is_entity_sized or repeated < 0.05 * len(rows) or sizes.max() > 0.1 * len(rows):
        return None
    is_named = kind == "id" or is_named_like_id(name)
    is_amount = kind in QUANTITIES and (distinct.min() <= 0 or sizes.max() > 20 * sizes.mean())
    if not is_named and is_amount:
        return None
    if not (
        is_named
        or _labels_cluster(one.cells[rows], outcomes.y[rows], 0.25 if kind in QUANTITIES else 0.1)
    ):
        return None
    message = (
        f"{name!r} looks like an entity, and {repeated:,} rows share it with a row that may be in "
        f"another fold. For new ones the score is too high: to measure that, give --group {name}."
    )
    return finding("repeated-entity", message, [name], repeated)


def _labels_cluster(cells: Floats | Ints, y: Ints, least: float) -> bool:
    """Do rows of one value agree far more than rows of neighbouring values?"""
    order = np.argsort(cells, kind="stable")
    residual = (y[order] - y.mean()) / y.std()
    agreement = residual[1:] * residual[:-1]
    same = cells[order][1:] == cells[order][:-1]
    lead = agreement[same].mean() - agreement[~same].mean()
    return bool(
        lead > max(least, 4 * agreement.std() * np.sqrt(1 / same.sum() + 1 / (~same).sum()))
    )


def _time_shift(name: str | None, times: Floats, outcomes: Outcomes) -> Finding | None:
    known = ~np.isnan(times)
    edges = np.quantile(times[known], np.linspace(0, 1, PERIODS + 1)[1:-1])
    period = np.searchsorted(edges, times[known])
    rows, hits = np.bincount(period), np.bincount(period, outcomes.y[known])
    rows, rates = rows[rows > 0], hits[rows > 0] / rows[rows > 0]
    rate = hits.sum() / rows.sum()
    spread = rate * (1 - rate) * len(outcomes.y) / (outcomes.unit.max() + 1)
    is_clear = (rows * (rates - rate) ** 2).sum() > SHIFT_CHI_SQUARE * spread
    if not is_clear or np.ptp(rates) < 0.4 * min(rate, 1 - rate):
        return None
    along = repr(name) if name else "the file"
    message = (
        f"The positive rate moves between {rates.min():.1%} and {rates.max():.1%} along {along}. "
        "Shuffled folds measure rows like those seen, not later ones. If that order is time and "
        f"you will predict ahead, give --time {name or FILE_ORDER}."
    )
    return finding("time-shift", message, [name] if name else [], int(rows.sum()))
