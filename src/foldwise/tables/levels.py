"""Cells as category levels: one spelling for a value, whatever type or file it came in."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.arrays import Ints

WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
BOOLEANS = {"true", "false"}


def is_text(values: pa.ChunkedArray) -> bool:
    return values.type in (pa.string(), pa.large_string())


def decoded(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the storage types that mean nothing to a user."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_string_view(values.type) or pa.types.is_null(values.type):
        return values.cast(pa.string())
    return values.cast(pa.float32()) if pa.types.is_float16(values.type) else values


def cell_text(cell: object) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def distinct_texts(values: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The distinct cells as typed, and each row's position among them. Null is empty text."""
    values = decoded(values)
    if pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([list(map(cell_text, values.to_pylist()))], pa.string())
    if len(values) == 0:
        return [], np.empty(0, np.int32)
    encoded = pc.dictionary_encode(values, null_encoding="encode").combine_chunks()
    if is_text(values):
        return encoded.dictionary.fill_null("").to_pylist(), encoded.indices.to_numpy()
    return list(map(cell_text, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    values = decoded(values)
    if is_text(values) or pa.types.is_integer(values.type):
        return values.cast(pa.string())
    texts, positions = distinct_texts(values)
    return pa.chunked_array([pa.array(texts, pa.string()).take(positions)])


def level_of(text: str) -> str:
    """`1.0` is `1` and `TRUE` is `true`, but `007` is not `7` and `NA` is not empty."""
    level = unicodedata.normalize("NFKC", text).strip().strip("\0")
    if whole := WHOLE_WITH_POINT.fullmatch(level):
        return whole[1]
    return lower if (lower := level.lower()) in BOOLEANS else level


def factorize(values: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The sorted levels and each row's code. Neither depends on row order or storage type."""
    texts, positions = distinct_texts(values)
    spelled = list(map(level_of, texts))
    levels = sorted(set(spelled))
    code_of = {level: code for code, level in enumerate(levels)}
    return levels, np.array([code_of[level] for level in spelled], np.int32)[positions]
