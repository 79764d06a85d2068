"""Tables for users: exact as Parquet, and safe to open in a spreadsheet as CSV."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from foldwise.errors import InputError
from foldwise.files import replacing
from foldwise.findings import Finding, finding
from foldwise.tables.levels import as_text, decoded
from foldwise.tables.locations import PARQUET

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


def write_table(parts: Iterable[pa.Table], path: Path) -> list[Finding]:
    """The file appears once the last of its parts, which have one schema, is written."""
    check_output(path)
    is_parquet, escaped = path.suffix.lower() in PARQUET, Counter[str]()
    with replacing(path) as draft, ExitStack() as stack:
        writer = None
        for part in parts:
            table = part if is_parquet else _for_spreadsheets(part, escaped, is_first=not writer)
            if writer is None:
                open_writer = pq.ParquetWriter if is_parquet else arrow_csv.CSVWriter
                writer = stack.enter_context(open_writer(draft, table.schema))
            writer.write_table(table)
    message = (
        f"{escaped.total():,} cells would run as formulas in a spreadsheet, so each got a leading "
        "apostrophe. Write .parquet for the exact text."
    )
    return [finding("escaped-cells", message, +escaped, escaped.total())] if +escaped else []


def _for_spreadsheets(table: pa.Table, escaped: Counter[str], is_first: bool) -> pa.Table:
    """Adds to `escaped` the cells that it changes, by column."""
    names = _escaped(pa.chunked_array([table.column_names], pa.string()))[0].to_pylist()
    columns, counts = zip(*map(_escaped, table.columns), strict=True)
    for name, safe_name, count in zip(table.column_names, names, counts, strict=True):
        escaped[name] += count + (is_first and name != safe_name)
    return pa.table(list(columns), names=names)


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
