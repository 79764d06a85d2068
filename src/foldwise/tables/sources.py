"""Any supported source of rows, as one Arrow table whose cells are still as they came."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.settings import Reading
from foldwise.tables.header import unique_names
from foldwise.tables.levels import as_text, cell_text
from foldwise.tables.limits import batch_rows, check_memory, check_width
from foldwise.tables.locations import PARQUET, WORKBOOK, partition_of, table_files

STREAMED_CELLS = 3_000_000


@dataclass(frozen=True)
class RawTable:
    table: pa.Table
    sep: str | None = None
    findings: list[Finding] = field(default_factory=list)
    name: str = "The DataFrame"


def check_size(data: str | Path) -> None:
    check_memory(sum(map(_bytes_in_memory, table_files(data))), Path(data).name)


def read_table(data: str | Path, reading: Reading, expected: Collection[str] = ()) -> RawTable:
    check_size(data)
    return _stacked(list(_parts(data, reading, expected, is_streamed=False)))


def stream_table(data: Path, reading: Reading, expected: Collection[str]) -> Iterator[RawTable]:
    """The same rows in batches, of which there is at least one. A workbook is read whole."""
    waiting: list[RawTable] = []
    rows = 0
    for part in _parts(data, reading, expected, is_streamed=True):
        if rows >= batch_rows(STREAMED_CELLS, part.table.num_columns) and len(part.table):
            yield _stacked(waiting)
            waiting, rows = [], 0
        waiting.append(part)
        rows += len(part.table)
    yield _stacked(waiting)


def from_frame(frame: pd.DataFrame) -> RawTable:
    """The frame's columns in row order. Its index plays no part."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
    check_width(frame.shape[1], "The DataFrame")
    names = unique_names([str(name) for name in frame.columns], "The DataFrame")
    return RawTable(pa.table([_to_arrow(column) for _, column in frame.items()], names=names))


def _to_arrow(column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column, from_pandas=True)
        if not isinstance(getattr(values.type, "value_type", values.type), pa.BaseExtensionType):
            return values
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    cells = zip(column, column.isna(), strict=True)
    return pa.array([None if missing else cell_text(cell) for cell, missing in cells], pa.string())


def _bytes_in_memory(file: Path) -> int:
    size = file.stat().st_size
    if file.suffix.lower() in PARQUET:
        with _opened_parquet(file) as parquet:
            return int(parquet.metadata.num_rows * parquet.metadata.num_columns * 8)
    is_compressed = file.suffix.lower() in WORKBOOK | {".gz"}
    return size * 4 if is_compressed else size


@contextmanager
def _opened_parquet(file: Path, is_streamed: bool = False) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file, buffer_size=2**16 * is_streamed, pre_buffer=False) as parquet:
            check_width(parquet.metadata.num_columns, file.name)
            yield parquet
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the file's.
            raise
        raise InputError(f"{file.name} is cut off, damaged or not Parquet: {error}") from None


def _parts(
    data: str | Path, reading: Reading, expected: Collection[str], is_streamed: bool
) -> Iterator[RawTable]:
    files, names = table_files(data), None
    for file in files:
        is_parquet, partition = file.suffix.lower() in PARQUET, partition_of(file, data)
        read = (
            _parquet(file, is_streamed)
            if is_parquet
            else _text(file, reading, expected, is_streamed)
        )
        for part in read:
            table = _with_partition(part.table, partition)
            names = names or table.column_names
            if odd := sorted(set(names) ^ set(table.column_names)):
                raise InputError(
                    f"{file.name} and {files[0].name} differ in the column {listed(odd)}."
                )
            yield replace(part, table=table, name=Path(data).name)


def _parquet(file: Path, is_streamed: bool) -> Iterator[RawTable]:
    with _opened_parquet(file, is_streamed) as parquet:
        names = unique_names(parquet.schema_arrow.names, file.name)
        unnamed_index = [name for name in names if name.startswith("__index_level_")]
        if is_streamed and parquet.metadata.num_rows:
            batches = parquet.iter_batches(batch_rows(STREAMED_CELLS, len(names)))
            tables = (pa.Table.from_batches([batch]) for batch in batches)
        else:
            tables = (table for table in [parquet.read()])
        for table in tables:
            yield RawTable(table.rename_columns(names).drop_columns(unnamed_index))


def _text(
    file: Path, reading: Reading, expected: Collection[str], is_streamed: bool
) -> Iterator[RawTable]:
    """The last part has no rows, only the file's findings."""
    if file.suffix.lower() in WORKBOOK:
        from foldwise.tables.workbook import read_workbook

        table, findings = read_workbook(file, reading.sheet, expected)
        tables, sep = iter([table]), None
    else:
        from foldwise.tables.delimited import read_delimited

        tables, sep, findings = read_delimited(file, reading, expected, is_streamed)
    blank = 0
    for table in tables:
        filled = _without_blank_rows(table)
        blank += len(table) - len(filled)
        yield RawTable(filled, sep)
    if blank:
        findings = [*findings, finding("skipped-rows", f"Skipped {blank:,} empty rows.", (), blank)]
    if findings:
        yield RawTable(table.schema.empty_table(), sep, findings)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.columns:
        empty = pc.equal(pc.ascii_trim_whitespace(column), "")
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _with_partition(table: pa.Table, partition: dict[str, str]) -> pa.Table:
    for name, value in partition.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def _stacked(parts: Sequence[RawTable]) -> RawTable:
    first, columns = parts[0], []
    if len(parts) == 1:
        return first
    for name in first.table.column_names:
        pieces = [part.table[name] for part in parts]
        if len({piece.type for piece in pieces}) > 1:
            pieces = [as_text(piece) for piece in pieces]
        chunks = [chunk for piece in pieces for chunk in piece.chunks]
        columns.append(pa.chunked_array(chunks, pieces[0].type))
    findings = [found for part in parts for found in part.findings]
    return replace(first, table=pa.table(columns, first.table.column_names), findings=findings)
