"""The files behind a table's location, and the digest of their content."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from foldwise.errors import ChangedWhileRead, InputError
from foldwise.files import file_digest, text_digest

PARQUET = {".parquet", ".pq", ".parq"}
WORKBOOK = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = PARQUET | WORKBOOK | {".csv", ".tsv", ".gz"}


def matching_files(data: str | Path) -> list[Path]:
    """The file itself, or the parts in a folder or glob by name, with 9 before 10."""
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
    return sorted((part for part in found if part.is_file()), key=_natural)


def table_files(data: str | Path) -> list[Path]:
    if files := matching_files(data):
        return files
    if Path(data).expanduser().is_dir():
        raise InputError(f"The folder {data} holds no CSV, Parquet or workbook files.")
    raise InputError(f"There is no file {data}.")


def content_digest(data: str | Path) -> str:
    """Covers all that decides how the table reads, and not where it lies."""
    try:
        parts = [
            (file_digest(file), file.suffix.lower(), partition_of(file, data))
            for file in table_files(data)
        ]
    except PermissionError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return text_digest(repr(parts))


@contextmanager
def unchanged(data: Path, digest: str) -> Iterator[None]:
    """What is read inside must still have that digest at the end."""
    try:
        yield
    except (InputError, OSError):  # A file that is still being written may look broken.
        _require_digest(data, digest)
        raise
    _require_digest(data, digest)


def _require_digest(data: Path, digest: str) -> None:
    if content_digest(data) != digest:
        raise ChangedWhileRead(data) from None


def _natural(path: Path) -> tuple[list[list[str | int]], Path]:
    steps = (enumerate(re.split(r"([0-9]+)", step)) for step in path.parts)
    return [[int(run) if at % 2 else run for at, run in runs] for runs in steps], path


def partition_of(file: Path, data: str | Path) -> dict[str, str]:
    """The columns that a partitioned folder keeps in its `name=value` subfolders."""
    root = Path(data).expanduser()
    steps = file.relative_to(root).parts[:-1] if root.is_dir() else ()
    pairs = (step.split("=", 1) for step in steps if "=" in step)
    return {unquote(k): unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}
