"""The column types of a trained model, and the one path from raw cells to typed columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.errors import Ambiguous, InputError, listed
from foldwise.findings import Finding, finding
from foldwise.settings import Reading
from foldwise.tables.dates import calendar_features, read_dates
from foldwise.tables.levels import distinct_texts, level_of
from foldwise.tables.names import match_column
from foldwise.tables.numbers import NumberReader, Parsed
from foldwise.tables.sources import RawTable
from foldwise.tables.typed import Typed

Kind = Literal[
    "number", "number and category", "coded category", "category", "date",
    "id", "constant", "leak", "dropped", "weight", "group", "time", "fold",
]  # fmt: skip
QUANTITIES: tuple[Kind, ...] = ("number", "number and category")
FEATURE_KINDS = (*QUANTITIES, "coded category", "category", "date")
UNSEEN = -1
KEPT_EXAMPLES = 1_000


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


@dataclass
class Oddities:
    """What conversion has met so far, over however many batches of one table."""

    unreadable: dict[str, Counter[str]] = field(default_factory=dict)
    unseen: Counter[str] = field(default_factory=Counter)
    spellings: dict[str, str] = field(default_factory=dict)

    def note(self, name: str, parsed: Parsed) -> None:
        if parsed.spelling and self.spellings.setdefault(name, parsed.spelling) != parsed.spelling:
            raise Ambiguous(f"The spelling of {name!r} changes along the table.")
        if parsed.unreadable:
            counts = self.unreadable.get(name, Counter()) + parsed.unreadable
            self.unreadable[name] = _bounded(counts)

    @property
    def findings(self) -> list[Finding]:
        unreadable = (unreadable_values(name, counts) for name, counts in self.unreadable.items())
        unseen = [_unseen_levels(name, count) for name, count in self.unseen.items() if count]
        return [*chain.from_iterable(unreadable), *unseen]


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
        oddities = Oddities()
        return self.convert_batch(raw, reading, oddities), oddities.findings

    def convert_batch(self, raw: RawTable, reading: Reading, oddities: Oddities) -> Typed:
        found = self._locate(raw.table.column_names)
        reader = NumberReader(raw.table, raw.sep, reading.decimal)
        cells: dict[str, NDArray[Any]] = {}
        for column in (one for one in self.columns if one.features):
            values = raw.table[found[column.name]]
            if column.kind == "category":
                cells[column.name] = self._codes(column.name, values)
                continue
            usual = oddities.spellings.get(column.name, column.spelling)
            if column.kind == "date":
                parsed = read_dates(values, column.name, reading.date_order, usual)
            else:
                parsed = reader.read(found[column.name], usual)
            oddities.note(column.name, parsed)
            cells[column.name] = parsed.values
        typed = self.typed(cells, len(raw.table))
        for name in self.names("category", "coded category"):
            oddities.unseen[name] += int((typed.codes[name] == UNSEEN).sum())
        return typed

    def typed(self, cells: Mapping[str, NDArray[Any]], rows: int) -> Typed:
        """`cells` holds each input column's level codes or parsed values."""
        numbers: dict[str, Floats] = {}
        codes: dict[str, Ints] = {}
        for column in (one for one in self.columns if one.features):
            name, values = column.name, cells[column.name]
            if column.kind == "category":
                codes[name] = values
            elif column.kind == "date":
                calendar = calendar_features(values)
                parts = [calendar[part] for part in column.calendar]
                numbers.update(zip(column.features, parts, strict=True))
            else:
                numbers[name] = values
                if name in self.levels:
                    codes[name] = _places(values, self.levels[name].to_numpy())
        narrow = {name: np.min_scalar_type(-len(self.levels[name])) for name in codes}
        return Typed(rows, numbers, {name: codes[name].astype(narrow[name]) for name in codes})

    def save_levels(self, path: Path) -> None:
        rows = [
            {"column": name, "texts" if levels.type == pa.string() else "numbers": levels}
            for name, levels in self.levels.items()
        ]
        kinds = {"column": pa.string(), "texts": pa.list_(pa.string())}
        layout = pa.schema(kinds | {"numbers": pa.list_(pa.float64())})
        pq.write_table(pa.Table.from_pylist(rows, layout), path, compression="zstd")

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

    def _codes(self, name: str, values: pa.ChunkedArray) -> Ints:
        (texts, positions), code_of = distinct_texts(values), self._code_of[name]
        codes = np.fromiter(map(code_of.get, texts, repeat(UNSEEN)), np.int32, len(texts))
        for at in np.flatnonzero(codes == UNSEEN):
            codes[at] = code_of.get(level_of(texts[at]), UNSEEN)
        return codes[positions]


def unreadable_values(name: str, counts: Counter[str]) -> list[Finding]:
    if not (count := counts.total()):
        return []
    examples = listed([text for text, _ in counts.most_common(3)])
    message = (
        f"{count:,} values of {name!r} could not be read and count as missing, such as {examples}."
    )
    return [finding("unreadable-values", message, [name], count)]


def _unseen_levels(name: str, count: int) -> Finding:
    message = (
        f"{count:,} rows have a value of {name!r} that training never saw. It counts as average; "
        "retrain if such rows are common."
    )
    return finding("unseen-levels", message, [name], count)


def _bounded(counts: Counter[str]) -> Counter[str]:
    """The same total, with only the commonest texts."""
    kept = Counter(dict(counts.most_common(KEPT_EXAMPLES)))
    kept[next(iter(kept))] += counts.total() - kept.total()
    return kept


def _places(values: Floats, levels: Floats) -> Ints:
    at = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
    seen = (levels[at] == values) | (np.isnan(values) & np.isnan(levels[at]))
    return np.where(seen, at, UNSEEN).astype(np.int32)
