"""A table made ready for learning, and its form on disk."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.findings import Finding
from foldwise.parquet import read_arrays, write_arrays
from foldwise.tables.labels import Labels
from foldwise.tables.schema import QUANTITIES, Column, Schema
from foldwise.tables.typed import Typed


class Description(BaseModel, frozen=True):
    columns: list[Column]
    labels: Labels
    findings: list[Finding]
    time_is_date: bool = False


@dataclass(frozen=True)
class Outcomes:
    """All that is known of the rows besides their features. `row` is the place in the source."""

    y: Ints
    weight: Floats
    unit: Ints
    row: Ints
    time: Floats | None = None
    given_fold: Ints | None = None

    def take(self, rows: Ints) -> Outcomes:
        return Outcomes(**{k: v[rows] for k, v in vars(self).items() if v is not None})

    @property
    def positive_rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))

    @property
    def minority(self) -> int:
        """Rows of the smaller class that have any weight."""
        return int(np.bincount(self.y[self.weight > 0], minlength=2).min())


@dataclass(frozen=True)
class Dataset:
    description: Description
    schema: Schema
    typed: Typed
    outcomes: Outcomes
    ids: pa.Table

    @property
    def quantities(self) -> dict[str, Floats]:
        """The columns for which a correlation or an outlier means something."""
        return {name: self.typed.numbers[name] for name in self.schema.names(*QUANTITIES)}

    def save(self, folder: Path) -> None:
        (folder / "description.json").write_text(self.description.model_dump_json(), "utf-8")
        self.schema.save_levels(folder / "levels.parquet")
        write_arrays(folder / "numbers.parquet", self.typed.numbers)
        write_arrays(folder / "codes.parquet", self.typed.codes)
        write_arrays(folder / "outcomes.parquet", vars(self.outcomes))
        pq.write_table(self.ids, folder / "ids.parquet")

    @classmethod
    def load(cls, folder: Path) -> Dataset:
        description = Description.model_validate_json((folder / "description.json").read_bytes())
        outcomes = Outcomes(**read_arrays(folder / "outcomes.parquet"))
        numbers, codes = (read_arrays(folder / f"{part}.parquet") for part in ("numbers", "codes"))
        return cls(
            description,
            Schema(description.columns, Schema.load_levels(folder / "levels.parquet")),
            Typed(len(outcomes.y), numbers, codes),
            outcomes,
            pq.ParquetFile(folder / "ids.parquet").read(),
        )


def thinned(y: Ints, weight: Floats, most: int, seed: int) -> tuple[Ints, Floats]:
    """At most `most` rows, and weights that make up for the rest. The smaller class is spared."""
    if len(y) <= most:
        return np.arange(len(y)), weight
    rng = np.random.default_rng(seed)
    smaller, larger = sorted((np.flatnonzero(y == label) for label in (0, 1)), key=len)
    of_smaller = min(len(smaller), most // 2)
    scale = np.zeros(len(y))
    for rows, kept in ((smaller, of_smaller), (larger, most - of_smaller)):
        scale[rng.choice(rows, kept, replace=False)] = len(rows) / max(kept, 1)
    rows = np.flatnonzero(scale)
    return rows, weight[rows] * scale[rows]
