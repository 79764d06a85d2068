"""One worksheet of a workbook, as the text cells that its CSV export would hold."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from foldwise.errors import InputError, listed, suggestion
from foldwise.findings import Finding, finding
from foldwise.tables.header import SAMPLE_ROWS, find_header
from foldwise.tables.levels import cell_text
from foldwise.tables.names import loose_name


def read_workbook(
    path: Path, sheet: str | None, expected: Collection[str]
) -> tuple[pa.Table, list[Finding]]:
    """Without a `sheet`, the first that has all the expected columns."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = workbook.sheet_names
            if sheet is not None and sheet not in sheets:
                raise InputError(f"--sheet: there is no {sheet!r}. {suggestion(sheet, sheets)}")
            fitting = (name for name in sheets if _has_names(workbook, name, expected))
            chosen = sheet or (next(fitting, sheets[0]) if len(sheets) > 1 else sheets[0])
            rows = _cells(workbook, chosen)
    except CalamineError as error:
        raise InputError(f"{path.name} cannot be read as a workbook: {error}.") from None
    others = [name for name in sheets if name != chosen and sheet is None]
    hint = f" (sheet {chosen!r}; --sheet picks one of {listed(others)})" if others else ""
    header = find_header(rows[:SAMPLE_ROWS], expected, path.name + hint)
    body = rows[header.first_data_row :]
    columns = [pa.array([row[at] for row in body], pa.string()) for at in range(len(header.names))]
    guess = [finding("sheet-chosen", f"Read one of several worksheets{hint}.")] if others else []
    return pa.table(columns, names=header.names), header.findings + guess


def _cells(workbook: CalamineWorkbook, sheet: str, rows: int | None = None) -> list[list[str]]:
    cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(nrows=rows)
    return [[cell_text(cell) for cell in row] for row in cells]


def _has_names(workbook: CalamineWorkbook, sheet: str, names: Collection[str]) -> bool:
    wanted = set(map(loose_name, names))
    return any(wanted <= set(map(loose_name, row)) for row in _cells(workbook, sheet, SAMPLE_ROWS))
