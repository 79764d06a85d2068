"""The column types of a trained model, and the one path from raw cells to typed columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.settings import Reading
from foldwise.tables.dates import calendar_features, read_dates
from foldwise.tables.levels import distinct_texts, level_of
from foldwise.tables.names import match_column
from foldwise.tables.numbers import NumberReader, Parsed
from foldwise.tables.sources import RawTable
from foldwise.tables.units import row_hashes

Kind = Literal[
    "number", "number and category", "coded category", "category", "date",
    "id", "constant", "leak", "dropped", "weight", "group", "time", "fold",
]  # fmt: skip
QUANTITIES: tuple[Kind, ...] = ("number", "number and category")
FEATURE_KINDS = (*QUANTITIES, "coded category", "category", "date")
UNSEEN = -1


class Column(BaseModel, frozen=True):
    name: str
    kind: Kind
    spelling: str | None = None
    calendar: list[str] = []

    @property
    def features(self) -> list[str]:
        if self.kind == "date":
            return [f"{self.name} · {part}" for part in self.calendar]
        return [self.name] if self.kind in FEATURE_KINDS else []


@dataclass(frozen=True)
class Typed:
    """Numbers with NaN for missing, and category codes. A column can be in both."""

    rows: int
    numbers: dict[str, Floats] = field(default_factory=dict)
    codes: dict[str, Ints] = field(default_factory=dict)

    def take(self, rows: Ints) -> Typed:
        return Typed(
            len(rows),
            {name: values[rows] for name, values in self.numbers.items()},
            {name: codes[rows] for name, codes in self.codes.items()},
        )

    def hashes(self) -> Ints:
        """Of each row's features. Saved models and the registry store these: never change them."""
        columns = self.codes | self.numbers
        return row_hashes((columns[name] for name in sorted(columns)), self.rows)

    def only(self, features: Iterable[str]) -> Typed:
        kept = set(features)
        return Typed(
            self.rows,
            {name: values for name, values in self.numbers.items() if name in kept},
            {name: codes for name, codes in self.codes.items() if name in kept},
        )


@dataclass(frozen=True)
class Schema:
    """`levels` only numbers the distinct values. Which of them a fold has seen is up to its
    encoder, and nothing that it learns depends on the numbering beyond its order.
    """

    columns: list[Column]
    levels: dict[str, pa.Array]

    def names(self, *kinds: Kind) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]

    @cached_property
    def column_of(self) -> dict[str, str]:
        """The user's column behind each feature."""
        return {feature: column.name for column in self.columns for feature in column.features}

    @cached_property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns if column.features]

    def convert(self, raw: RawTable, reading: Reading) -> tuple[Typed, list[Finding]]:
        found = self._locate(raw.table.column_names)
        reader = NumberReader(raw.table, raw.sep, reading.decimal)
        typed, findings = Typed(len(raw.table)), []
        for column in self.columns:
            if not column.features:
                continue
            values = raw.table[found[column.name]]
            if column.kind == "category":
                texts, positions = distinct_texts(values)
                code_of = self._code_of[column.name]
                codes = [code_of.get(level_of(text), UNSEEN) for text in texts]
                typed.codes[column.name] = np.array(codes, np.int32)[positions]
                continue
            if column.kind == "date":
                parsed = read_dates(values, column.name, reading.date_order, column.spelling)
            else:
                parsed = reader.read(found[column.name], column.spelling)
            self.add_parsed(typed, column, parsed.values)
            findings += unreadable_values(column.name, parsed)
        return typed, findings + self._unseen_levels(typed)

    def add_parsed(self, typed: Typed, column: Column, values: Floats) -> None:
        if column.kind == "date":
            calendar = calendar_features(values)
            parts = [calendar[part] for part in column.calendar]
            typed.numbers.update(zip(column.features, parts, strict=True))
            return
        typed.numbers[column.name] = values
        if column.name in self.levels:
            levels = self.levels[column.name].to_numpy()
            at = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
            seen = (levels[at] == values) | (np.isnan(values) & np.isnan(levels[at]))
            typed.codes[column.name] = np.where(seen, at, UNSEEN).astype(np.int32)

    def save_levels(self, path: Path) -> None:
        rows = [
            {"column": name, "texts" if levels.type == pa.string() else "numbers": levels}
            for name, levels in self.levels.items()
        ]
        kinds = {"column": pa.string(), "texts": pa.list_(pa.string())}
        layout = pa.schema(kinds | {"numbers": pa.list_(pa.float64())})
        pq.write_table(pa.Table.from_pylist(rows, layout), path)

    @staticmethod
    def load_levels(path: Path) -> dict[str, pa.Array]:
        table = pq.ParquetFile(path).read()
        rows = zip(table["column"], table["texts"], table["numbers"], strict=True)
        return {
            name.as_py(): (texts if texts.is_valid else numbers).values
            for name, texts, numbers in rows
        }

    @cached_property
    def _code_of(self) -> dict[str, dict[str, int]]:
        return {
            name: {level: code for code, level in enumerate(self.levels[name].to_pylist())}
            for name in self.names("category")
        }

    def _locate(self, present: list[str]) -> dict[str, str]:
        exact = set(present)
        spare = exact - {column.name for column in self.columns}
        found = {name: name if name in exact else match_column(name, spare) for name in self.inputs}
        if missing := [name for name, match in found.items() if match is None]:
            raise InputError(
                f"The model needs the column {listed(missing)}, which the data lacks. "
                f"The data has {listed(present)}."
            )
        return {name: match for name, match in found.items() if match}

    def _unseen_levels(self, typed: Typed) -> list[Finding]:
        categories = self.names("category", "coded category")
        counts = {name: int((typed.codes[name] == UNSEEN).sum()) for name in categories}
        return [
            finding(
                "unseen-levels",
                f"{count:,} rows have a value of {name!r} that training never saw. It "
                "counts as average; retrain if such rows are common.",
                [name],
                count,
            )
            for name, count in counts.items()
            if count
        ]


def unreadable_values(name: str, parsed: Parsed) -> list[Finding]:
    if not (count := parsed.unreadable.total()):
        return []
    examples = listed([text for text, _ in parsed.unreadable.most_common()], most=3)
    message = f"{count:,} values of {name!r} could not be read and count as missing: {examples}."
    return [finding("unreadable-values", message, [name], count)]
