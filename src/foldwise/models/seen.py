"""A sketch of the rows that a model learnt from, to notice when it is scored on them again."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldwise.arrays import Ints
from foldwise.parquet import read_arrays, write_arrays
from foldwise.tables.typed import Typed

SKETCH_ROWS = 5_000


@dataclass(frozen=True)
class SeenRows:
    """The smallest hashes of the rows' features: a sample that a new table can be matched to."""

    hashes: Ints

    @classmethod
    def of(cls, typed: Typed) -> SeenRows:
        return cls(np.sort(typed.hashes())[:SKETCH_ROWS])

    def count_in(self, typed: Typed) -> int:
        """About how many of these rows were learnt from, or 0 if chance explains the matches."""
        hashes = typed.hashes()
        sampled = hashes[hashes <= self.hashes[-1]]
        matches = int(np.isin(sampled, self.hashes).sum())
        singles = int((np.unique(self.hashes, return_counts=True)[1] == 1).sum())
        by_chance = 1 - singles / len(self.hashes)  # Good and Turing's estimate.
        allowed = min(1.5 * by_chance + 0.02, (1 + by_chance) / 2) * len(sampled)
        is_clear = matches > allowed + 2 * np.sqrt(allowed * (1 - allowed / max(len(sampled), 1)))
        return round(typed.rows * matches / len(sampled)) if is_clear else 0

    def save(self, folder: Path) -> None:
        write_arrays(folder / "seen.parquet", {"hash": self.hashes})

    @classmethod
    def load(cls, folder: Path) -> SeenRows:
        return cls(read_arrays(folder / "seen.parquet")["hash"])
