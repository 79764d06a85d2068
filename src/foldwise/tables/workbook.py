"""One worksheet of a workbook, as the text cells that its CSV export would hold."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from foldwise.errors import InputError, listed, suggestion
from foldwise.findings import Finding, finding
from foldwise.tables.header import SAMPLE_ROWS, find_header
from foldwise.tables.levels import cell_text


def read_workbook(
    path: Path, sheet: str | None, expected: Collection[str]
) -> tuple[pa.Table, list[Finding]]:
    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as workbook,
        ):
            sheets = workbook.sheet_names
            if sheet is not None and sheet not in sheets:
                raise InputError(f"--sheet: there is no {sheet!r}. {suggestion(sheet, sheets)}")
            cells = workbook.get_sheet_by_name(
                sheet or sheets[0], load_merged_cells=False
            ).to_python()
    except CalamineError as error:
        raise InputError(f"{path.name} cannot be read as a workbook: {error}.") from None
    rows = [[cell_text(cell) for cell in row] for row in cells]
    is_guess = sheet is None and len(sheets) > 1
    hint = f" (sheet {sheets[0]!r}; --sheet picks one of {listed(sheets[1:])})" if is_guess else ""
    header = find_header(rows[:SAMPLE_ROWS], expected, path.name + hint)
    body = rows[header.first_data_row :]
    columns = [pa.array([row[at] for row in body], pa.string()) for at in range(len(header.names))]
    chosen = [finding("sheet-chosen", f"Read the first worksheet{hint}.")] if is_guess else []
    return pa.table(columns, names=header.names), header.findings + chosen
