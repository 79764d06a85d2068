"""A table's features as arrays, and views of some of its rows that copy nothing until asked."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldwise.arrays import Floats, Ints
from foldwise.tables.limits import batch_rows
from foldwise.tables.units import row_hashes

Columns = Mapping[str, NDArray[Any]]
BATCH_CELLS = 500_000


@dataclass(frozen=True)
class Typed:
    """Numbers with NaN for missing, and category codes. A column can be in both."""

    rows: int
    numbers: Mapping[str, Floats]
    codes: Mapping[str, Ints]

    @property
    def columns(self) -> Columns:
        """Each feature once, as a number if it is one."""
        return ChainMap(self.numbers, self.codes)  # type: ignore[arg-type]

    def take(self, rows: Ints) -> Typed:
        return Typed(len(rows), _taken(self.numbers, rows), _taken(self.codes, rows))

    def batches(self, multiple_of: int = 1) -> list[Ints]:
        """The rows in runs that are short enough to bound the memory that features take."""
        most = batch_rows(BATCH_CELLS, len(self.columns))
        count = multiple_of * -(-self.rows // (most * multiple_of))
        return np.array_split(np.arange(self.rows), min(count, self.rows)) if self.rows else []

    def hashes(self) -> Ints:
        """Of each row's features. Saved models and the registry store these: never change them."""
        columns = self.columns
        return row_hashes((columns[name] for name in sorted(columns)), self.rows)

    def only(self, features: Iterable[str]) -> Typed:
        kept = set(features)
        return Typed(
            self.rows,
            {name: self.numbers[name] for name in self.numbers if name in kept},
            {name: self.codes[name] for name in self.codes if name in kept},
        )

    @classmethod
    def stacked(cls, parts: Sequence[Typed]) -> Typed:
        return cls(
            sum(part.rows for part in parts),
            {k: np.concatenate([part.numbers[k] for part in parts]) for k in parts[0].numbers},
            {k: np.concatenate([part.codes[k] for part in parts]) for k in parts[0].codes},
        )


class Taken(Columns):
    """Gathers a column when it is looked up, so that a fold never holds a copy of the table."""

    def __init__(self, whole: Columns, rows: Ints) -> None:
        self.whole, self.rows = whole, rows

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.whole[name][self.rows]

    def __contains__(self, name: object) -> bool:
        return name in self.whole

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)


def _taken(columns: Columns, rows: Ints) -> Taken:
    if isinstance(columns, Taken):
        return Taken(columns.whole, columns.rows[rows])
    return Taken(columns, rows)
