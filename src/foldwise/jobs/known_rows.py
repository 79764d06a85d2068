"""Which rows of a delivery a champion has learnt from. A row's label is no part of its identity."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from foldwise.arrays import Ints, Mask
from foldwise.parquet import read_arrays, write_arrays
from foldwise.tables.levels import factorize
from foldwise.tables.typed import Typed
from foldwise.tables.units import scrambled

ROWS_FILE = "rows.parquet"


@dataclass(frozen=True)
class RowKeys:
    """For each row, hashes of its features and of its IDs, and the label that it had."""

    features: Ints
    y: Ints
    ids: Ints | None = None

    @classmethod
    def of(cls, typed: Typed, ids: pa.Table, y: Ints) -> RowKeys:
        hashes: Ints | None = None
        for column in ids.columns:
            levels, codes = factorize(column)
            own = np.array([xxhash.xxh3_64_intdigest(one.encode()) for one in levels], np.uint64)[
                codes
            ]
            hashes = own if hashes is None else scrambled(hashes) ^ own
        return cls(typed.hashes(), y, hashes)

    def save(self, folder: Path) -> None:
        write_arrays(folder / ROWS_FILE, vars(self))

    @classmethod
    def load(cls, folder: Path) -> RowKeys:
        return cls(**read_arrays(folder / ROWS_FILE))


@dataclass(frozen=True)
class Match:
    is_new: Mask
    changed_labels: int


def match_rows(known: RowKeys, delivered: RowKeys, is_id_declared: bool, has_copies: bool) -> Match:
    """Where equal rows are chance and not copies, those past the known number of them are new."""
    old, now = _identities(known, delivered, is_id_declared)
    codes, distinct = pd.factorize(np.concatenate([old, now]))
    old, now = codes[: len(old)], codes[len(old) :]
    known_rows = np.bincount(old, minlength=len(distinct))
    is_known = pd.Series(now).groupby(now).cumcount().to_numpy() < known_rows[now]
    # Equal rows cannot be told apart, so compare how many of them are positive.
    rows, positives = (np.bincount(now, of, len(distinct)) for of in (None, delivered.y))
    had = np.bincount(old, known.y, len(distinct))
    unchanged = np.minimum(positives, had) + np.minimum(rows - positives, known_rows - had)
    changed = np.minimum(rows, known_rows) - unchanged
    return Match(known_rows[now] == 0 if has_copies else ~is_known, int(changed.sum()))


def _identities(known: RowKeys, delivered: RowKeys, is_id_declared: bool) -> tuple[Ints, Ints]:
    if known.ids is None or delivered.ids is None:
        return known.features, delivered.features
    both = [
        scrambled(ids) ^ keys.features
        for keys, ids in ((known, known.ids), (delivered, delivered.ids))
    ]
    pairs = zip((known.ids, delivered.ids), both, strict=True)
    if any(len(pd.unique(ids)) < len(pd.unique(rows)) for ids, rows in pairs):
        # It names an entity, not a row.
        return both[0], both[1]
    by_id, by_features, by_both = (
        pd.Index(now).isin(old).sum()
        for old, now in ((known.ids, delivered.ids), (known.features, delivered.features), both)
    )
    # A row number that each export counts afresh is no ID, even if it looks like one.
    is_renumbered = by_both < by_id / 2 and by_both < by_features / 2
    if is_renumbered and not is_id_declared:
        return known.features, delivered.features
    return known.ids, delivered.ids
