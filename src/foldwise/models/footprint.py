"""The memory that fitting takes, which decides how many fits run at once."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.models import sampling
from foldwise.tables.dataset import Dataset

# Measured on logistic regression, whose sparse features are the largest.
FITTED_CELL_BYTES, SCORED_CELL_BYTES, ROW_BYTES = 50, 20, 60


@dataclass(frozen=True)
class Footprint:
    """About how many bytes the table takes in memory, and how many more one fit does."""

    table: int
    fit: int

    @classmethod
    def of(cls, dataset: Dataset, folds: int) -> Footprint:
        typed, y = dataset.typed, dataset.outcomes.y
        arrays = (*typed.numbers.values(), *typed.codes.values(), *vars(dataset.outcomes).values())
        held = FITTED_CELL_BYTES * sampling.rows_to_fit(y, 1) + SCORED_CELL_BYTES * len(y) // folds
        return cls(
            table=sum(values.nbytes for values in arrays if values is not None),
            fit=held * len(typed.columns) + ROW_BYTES * len(y),
        )
