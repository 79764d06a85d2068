"""Cells as numbers, in the spellings that spreadsheets and people use."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Floats, Mask
from foldwise.errors import Ambiguous
from foldwise.tables.levels import as_text, decoded, is_text

Mark = Literal["point", "comma"]

MISSING_MARKS = frozenset(
    spelling
    for mark in ("", "?", "-", "--", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "None", "\\N")
    for spelling in (mark, mark.lower(), mark.upper(), mark.title())
)
LARGEST = float(np.finfo(np.float32).max)
EXPONENT = r"([eE][+-]?\d+)?$"
SPELLINGS: dict[Mark, str] = {
    "point": r"^[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)" + EXPONENT,
    "comma": r"^[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?|,\d+)" + EXPONENT,
}
DECORATIONS = (
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
    (r"^\((.*)\)$", r"-\1"),
    ("\u2212", "-"),
    (r"\s*[$€£¥₩₹]\s*|\s*%$", ""),
    (r"(\d)[ '\x{2019}](\d{3})", r"\1\2"),
    (r"(\d)[ '\x{2019}](\d{3})", r"\1\2"),  # Again, as matches cannot overlap.
)


@dataclass(frozen=True)
class Parsed:
    """Values with NaN for missing, and the cells that held something else, with their counts."""

    values: Floats
    unreadable: Counter[str] = field(default_factory=Counter)
    spelling: str | None = None


@dataclass(frozen=True)
class NumberReader:
    """Reads a table's columns. Where `1,234` leaves a column open, the others settle it."""

    table: pa.Table
    sep: str | None
    declared: Mark | None

    def read(self, name: str, trained: str | None = None) -> Parsed:
        values = decoded(self.table[name])
        kind = values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return _finite(Parsed(values.to_numpy().astype(np.float64, copy=False)))
        if pa.types.is_duration(kind):
            return Parsed(values.to_numpy() / np.timedelta64(1, "s"))
        text = as_text(values)
        if (self.declared or self._table_mark or self._unsure(trained)) == "point":
            try:
                return _finite(Parsed(_cast(text), spelling="point"))
            except pa.ArrowInvalid:
                pass
        return _finite(self._read_spelled(name, text, trained))

    def share_of_numbers(self, name: str) -> float:
        """Among a sample of the column's filled cells, in either spelling."""
        values = decoded(self.table[name])
        if pa.types.is_duration(values.type):
            return 1.0
        spread = np.linspace(0, len(values) - 1, min(len(values), 2_000)).astype(int)
        sample = as_text(values.take(spread) if len(values) > 2_000 else values)
        try:
            _cast(sample)
        except pa.ArrowInvalid:
            cells = _undecorated(_tidied(sample.combine_chunks()))
            filled = ~_is_missing(cells)
            fits = _fits(cells, "point") | _fits(cells, "comma")
            return float(fits.sum() / filled.sum()) if filled.any() else 1.0
        return 1.0

    def _unsure(self, trained: str | None) -> str | None:
        """The mark to assume without evidence. Files with semicolons use either."""
        return "point" if self.sep == "," else trained or (None if self.sep == ";" else "point")

    @cached_property
    def _table_mark(self) -> Mark | None:
        heads = [column[:200] for column in self.table.columns[:500] if is_text(column)]
        cells = [head.cast(pa.string()).combine_chunks() for head in heads]
        return _evident_mark(_undecorated(_tidied(pa.concat_arrays(cells)))) if cells else None

    def _read_spelled(self, name: str, text: pa.ChunkedArray, trained: str | None) -> Parsed:
        encoded = pc.dictionary_encode(text.fill_null("").combine_chunks())
        typed = _tidied(encoded.dictionary)
        cells, positions = _undecorated(typed), encoded.indices.to_numpy()
        mark = self.declared or _evident_mark(cells) or self._table_mark
        mark = mark or self._assumed_mark(name, cells, trained)
        fits = _fits(cells, mark)
        plain = pc.replace_substring(cells.filter(fits), "," if mark == "point" else ".", "")
        numbers = np.full(len(cells), np.nan)
        numbers[fits] = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy()
        numbers[pc.ends_with(typed, "%").to_numpy(zero_copy_only=False)] /= 100
        odd = np.flatnonzero(~fits & ~_is_missing(cells))
        counts = np.bincount(positions, minlength=len(cells))[odd].tolist()
        unreadable = Counter(dict(zip(typed.take(odd).to_pylist(), counts, strict=True)))
        return Parsed(numbers[positions], unreadable, mark)

    def _assumed_mark(self, name: str, cells: pa.Array, trained: str | None) -> Mark:
        either = cells.filter(_fits(cells, "point") & _fits(cells, "comma"))
        doubtful = either.filter(
            pc.match_substring_regex(either, "[.,]" if self.sep == ";" else ",")
        )
        if len(doubtful) and self.sep != "," and trained is None:
            raise Ambiguous(
                f"In column {name!r}, {doubtful[0].as_py()!r} may be a decimal or have a "
                "thousands separator. Give --decimal point or --decimal comma."
            )
        return "comma" if trained == "comma" else "point"


def _cast(text: pa.ChunkedArray) -> Floats:
    if pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    return np.asarray(text.cast(pa.float64()).to_numpy())


def _finite(parsed: Parsed) -> Parsed:
    too_large = np.abs(parsed.values) > LARGEST
    if not too_large.any():
        return parsed
    unreadable = parsed.unreadable + Counter(map(str, parsed.values[too_large]))
    return Parsed(np.where(too_large, np.nan, parsed.values), unreadable, parsed.spelling)


def _tidied(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.utf8_normalize(cells.fill_null(""), "NFKC"))


def _undecorated(cells: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(cells, r"[^\d.,+\-]")).as_py():
        for pattern, replacement in DECORATIONS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _fits(cells: pa.Array, mark: Mark) -> Mask:
    return np.asarray(pc.match_substring_regex(cells, SPELLINGS[mark]))


def _is_missing(cells: pa.Array) -> Mask:
    return np.asarray(pc.is_in(cells, pa.array(sorted(MISSING_MARKS))))


def _evident_mark(cells: pa.Array) -> Mark | None:
    lead = int(_fits(cells, "point").sum()) - int(_fits(cells, "comma").sum())
    return None if lead == 0 else "point" if lead > 0 else "comma"
