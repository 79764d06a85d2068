"""Units: the sets of rows that must stay together, because they are copies or one group.

Folds, inner folds and intervals all work on units. Labels never decide which rows go together.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from foldwise.arrays import Floats, Ints

MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(columns: Iterable[Floats | Ints], rows: int) -> Ints:
    hashes: Ints = np.zeros(rows, np.uint64)
    for values in columns:
        plain = np.where(np.isnan(values), np.inf, values + 0.0).astype(np.float64, copy=False)
        hashes = scrambled(hashes ^ plain.view(np.uint64))
    return hashes


def scrambled(bits: Ints) -> Ints:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * MIXER
    return bits


def one_in(step: int, numbers: Ints) -> Ints:
    """The places of about one in `step` of these row numbers. A stride would fall in with a
    table that repeats itself. Those for twice the step are among those for the step.
    """
    if step <= 1:
        return np.arange(len(numbers))
    mixed = scrambled(numbers.astype(np.uint64) + MIXER) >> np.uint64(32)
    return np.flatnonzero(mixed < 2**32 // step)


def find_copies(columns: Sequence[Floats | Ints], y: Ints) -> Ints | None:
    """A unit number for each row, or None where rows are equal only as often as few distinct
    values make them. Such rows recur in use as well, so it is fair to learn them.
    """
    rows = len(y)
    units, distinct = _patterns(columns, rows)
    if distinct == rows:
        return None
    if distinct > 0.99 * rows:
        return units
    by_chance = _by_chance(columns, rows)
    is_chance = distinct >= 0.9 * by_chance and rows - by_chance >= (rows - distinct) / 2
    is_small_grid = distinct < rows / 10 and by_chance < 0.95 * rows
    return None if (is_chance or is_small_grid) and not _is_oversampled(columns, y) else units


def joined(groups: Ints, copies: Ints | None) -> Ints:
    """Groups, merged where a copy links them, unless that chains most of the table into one."""
    if copies is None:
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(groups.max()) + 1
    nodes = offset + int(copies.max()) + 1
    links = coo_array((np.ones(len(groups)), (groups, copies + offset)), shape=(nodes, nodes))
    merged: Ints = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    largest = max(np.bincount(groups).max() * 2, len(groups) / 10)
    return merged if np.bincount(merged).max() <= largest else groups


def _patterns(columns: Iterable[Floats | Ints], rows: int) -> tuple[Ints, int]:
    units, distinct = pd.factorize(row_hashes(columns, rows))
    return units, len(distinct)


def _by_chance(columns: Sequence[Floats | Ints], rows: int) -> int:
    """The distinct rows that these columns would make if they had nothing to do with each other."""
    rng = np.random.default_rng(0)
    return _patterns((rng.permutation(values) for values in columns), rows)[1]


def _is_oversampled(columns: Sequence[Floats | Ints], y: Ints) -> bool:
    """Copies of a rare class are too few to stand out in the whole table."""
    is_rare = y == (y.mean() <= 0.5)
    rare, rows = [values[is_rare] for values in columns], int(is_rare.sum())
    by_chance = _by_chance(rare, rows)
    return by_chance >= max(30, 0.4 * rows) and _patterns(rare, rows)[1] < 0.75 * by_chance
