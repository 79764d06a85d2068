"""Tables for users: exact as Parquet, and safe to open in a spreadsheet as CSV."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from foldwise.errors import InputError
from foldwise.files import replacing
from foldwise.findings import Finding, finding
from foldwise.tables.levels import as_text, decoded
from foldwise.tables.sources import PARQUET

FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
# A lone sign, a signed number or a phone number calls nothing.
HARMLESS = r"^ *[+\-]([\d .,\-]*|[\d.]+[eE][+\-]?\d+)$"


def beside_ids(ids: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    names = [f"{name} (id)" if name in columns else name for name in ids.column_names]
    return pa.table([*ids.columns, *columns.values()], names=[*names, *columns])


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    if path.exists() and any(path.samefile(one) for one in inputs):
        raise InputError(f"The output {path} is the input itself. Give it another name.")
    if path.suffix.lower() not in PARQUET | {".csv"} or path.is_dir():
        raise InputError(f"The output must be a .csv or .parquet file, not {str(path)!r}.")


def write_table(table: pa.Table, path: Path) -> list[Finding]:
    check_output(path)
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET:
            pq.write_table(table, draft)
            return []
        names, escaped_names = _escaped(pa.chunked_array([table.column_names], pa.string()))
        columns, counts = zip(*map(_escaped, table.columns), strict=True)
        arrow_csv.write_csv(pa.table(list(columns), names=names.to_pylist()), draft)
    if not (total := sum(counts) + escaped_names):
        return []
    message = (
        f"{total:,} cells would run as formulas in a spreadsheet, so each got a leading "
        "apostrophe. Write .parquet for the exact text."
    )
    touched = [name for name, count in zip(table.column_names, counts, strict=True) if count]
    return [finding("escaped-cells", message, touched, total)]


def _escaped(values: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    values = decoded(values)
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return values, 0
    text = as_text(values)
    runs = pc.match_substring_regex(text, FORMULA_START)
    if pc.any(runs).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(text, HARMLESS))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    return text, pc.sum(runs).as_py() or 0
