"""Any supported source of rows, as one Arrow table whose cells are still as they came."""

from __future__ import annotations

import glob
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldwise.errors import ChangedWhileRead, InputError, listed
from foldwise.files import file_digest, text_digest
from foldwise.findings import Finding, finding
from foldwise.settings import Reading
from foldwise.tables.header import unique_names
from foldwise.tables.levels import as_text, cell_text
from foldwise.tables.limits import check_memory, check_width

PARQUET = {".parquet", ".pq", ".parq"}
WORKBOOK = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = PARQUET | WORKBOOK | {".csv", ".tsv", ".gz"}


@dataclass(frozen=True)
class RawTable:
    table: pa.Table
    sep: str | None = None
    findings: list[Finding] = field(default_factory=list)
    name: str = "The DataFrame"


def matching_files(data: str | Path) -> list[Path]:
    """The file itself, or the parts in a folder or glob, in the order of their names."""
    path = Path(data).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            part
            for part in path.rglob("*")
            if part.suffix.lower() in TABLE_SUFFIXES
            and not any(step.startswith((".", "_", "~$")) for step in part.relative_to(path).parts)
        ]
    else:
        found = [Path(part) for part in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    return sorted(part for part in found if part.is_file())


def table_files(data: str | Path) -> list[Path]:
    if files := matching_files(data):
        return files
    if Path(data).expanduser().is_dir():
        raise InputError(f"The folder {data} holds no CSV, Parquet or workbook files.")
    raise InputError(f"There is no file {data}.")


def check_size(data: str | Path) -> None:
    check_memory(sum(map(_bytes_in_memory, table_files(data))), Path(data).name)


def content_digest(data: str | Path) -> str:
    """Covers all that decides how the table reads, and not where it lies."""
    try:
        parts = [
            (file_digest(file), file.suffix.lower(), _partition(file, data))
            for file in table_files(data)
        ]
    except PermissionError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return text_digest(repr(parts))


def read_table(data: str | Path, reading: Reading, expected: Collection[str] = ()) -> RawTable:
    check_size(data)
    files = table_files(data)
    parts = [_read_file(file, reading, expected) for file in files]
    tables = [
        _with_partition(part.table, _partition(file, data))
        for part, file in zip(parts, files, strict=True)
    ]
    findings = [found for part in parts for found in part.findings]
    return RawTable(_stacked(tables, files), parts[0].sep, findings, Path(data).name)


def read_unchanged(
    data: Path, digest: str, reading: Reading, expected: Collection[str]
) -> RawTable:
    """The table, which must still have that digest once it is read."""
    try:
        return read_table(data, reading, expected)
    finally:  # A file that is still being written may also look broken.
        if content_digest(data) != digest:
            raise ChangedWhileRead(
                f"{data} changed while it was read. Run again once it is complete."
            )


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
def _opened_parquet(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file) as parquet:
            check_width(parquet.metadata.num_columns, file.name)
            yield parquet
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the file's.
            raise
        raise InputError(f"{file.name} is cut off, damaged or not Parquet: {error}") from None


def _read_file(file: Path, reading: Reading, expected: Collection[str]) -> RawTable:
    if file.suffix.lower() in PARQUET:
        with _opened_parquet(file) as parquet:
            table = parquet.read()
        table = table.rename_columns(unique_names(table.column_names, file.name))
        unnamed_index = [name for name in table.column_names if name.startswith("__index_level_")]
        return RawTable(table.drop_columns(unnamed_index))
    if file.suffix.lower() in WORKBOOK:
        from foldwise.tables.workbook import read_workbook

        sep, (table, findings) = None, read_workbook(file, reading.sheet, expected)
    else:
        from foldwise.tables.delimited import read_delimited

        table, sep, findings = read_delimited(file, reading, expected)
    filled = _without_blank_rows(table)
    if blank := len(table) - len(filled):
        findings = [*findings, finding("skipped-rows", f"Skipped {blank:,} empty rows.", (), blank)]
    return RawTable(filled, sep, findings)


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for column in table.columns:
        empty = pc.equal(pc.ascii_trim_whitespace(column), "")
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _partition(file: Path, data: str | Path) -> dict[str, str]:
    """The columns that a partitioned folder keeps in its `name=value` subfolders."""
    root = Path(data).expanduser()
    steps = file.relative_to(root).parts[:-1] if root.is_dir() else ()
    pairs = (step.split("=", 1) for step in steps if "=" in step)
    return {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}


def _with_partition(table: pa.Table, partition: dict[str, str]) -> pa.Table:
    for name, value in partition.items():
        if name not in table.column_names:
            table = table.append_column(name, pa.repeat(value, len(table)))
    return table


def _stacked(tables: Sequence[pa.Table], files: Sequence[Path]) -> pa.Table:
    if len(tables) == 1:
        return tables[0]
    names = tables[0].column_names
    for table, file in zip(tables, files, strict=True):
        if odd := sorted(set(names) ^ set(table.column_names)):
            raise InputError(f"{file.name} and {files[0].name} differ in the column {listed(odd)}.")
    columns = []
    for name in names:
        parts = [table[name] for table in tables]
        if len({part.type for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        chunks = [chunk for part in parts for chunk in part.chunks]
        columns.append(pa.chunked_array(chunks, parts[0].type))
    return pa.table(columns, names=names)
