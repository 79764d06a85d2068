"""Where the header and the data begin, among the first rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.tables.limits import check_width
from foldwise.tables.names import clean_name, loose_name, numbered_name
from foldwise.tables.numbers import MISSING_MARKS

SAMPLE_ROWS = 60
NUMBER_OR_DATE = re.compile(r"[-+$€£(]?[\d.,]*\d[\d.,:/\-+ eET%)]*")
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data_row: int
    findings: list[Finding]


def is_blank(row: Row) -> bool:
    return not any(cell.strip() for cell in row)


def find_header(rows: Sequence[Row], expected: Collection[str], file: str) -> Header:
    """`expected` holds names that the header should have. They settle which row it is."""
    filled = [index for index, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        raise InputError(f"{file} is empty: line 1 should hold the column names.")
    width = Counter(len(rows[index]) for index in filled).most_common(1)[0][0]
    check_width(width, file)
    start = next((index for index in filled if not _is_title(rows[index], width)), filled[0])
    candidates = [index for index in filled if index >= start]
    body = [rows[index] for index in candidates[1:] if len(rows[index]) == width]
    named = _row_naming(expected, rows, candidates)
    if named is None and not _looks_like_names(rows[start], body):
        names = [numbered_name(position) for position in range(len(rows[start]))]
        message = f"There is no header, so the columns are named {names[0]} to {names[-1]}."
        return Header(names, start, [finding("no-header", message), *_skipped(filled, start)])
    at = _last_of_stacked(rows, candidates) if named is None else named
    return Header(unique_names(rows[at], file), at + 1, _skipped(filled, at))


def unique_names(cells: Row, file: str) -> list[str]:
    names = [clean_name(cell) or numbered_name(position) for position, cell in enumerate(cells)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{file} repeats the column name {listed(repeated)}. Rename the copies.")
    return names


def _is_title(row: Row, width: int) -> bool:
    cells = sum(bool(cell.strip()) for cell in row)
    return cells <= width / 2 and (len(row) != width or (cells == 1 and width > 2))


def _row_naming(expected: Collection[str], rows: Sequence[Row], among: list[int]) -> int | None:
    """The first row with most of the expected names. Later ones may hold them as values."""
    wanted = {loose_name(name) for name in expected if not name.isdigit()}
    hits = {index: len(wanted.intersection(map(loose_name, rows[index]))) for index in among[:20]}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] else None


def _is_value(cell: str) -> bool:
    return bool(NUMBER_OR_DATE.fullmatch(cell.strip()))


def _looks_like_names(row: Row, body: Sequence[Row]) -> bool:
    if [cell for cell in row if cell] == [str(number) for number in range(sum(map(bool, row)))]:
        return len(row) > 2
    columns = list(zip(row, zip(*body, strict=True), strict=False))
    above_numbers = [top for top, below in columns if sum(map(_is_value, below)) > len(below) / 2]
    if above_numbers:
        words = [top for top in above_numbers if top.strip() not in MISSING_MARKS]
        return sum(not _is_value(top) for top in words) > len(words) / 2
    return not any(top.strip() and top in below for top, below in columns)


def _last_of_stacked(rows: Sequence[Row], candidates: list[int]) -> int:
    """Of two rows of names above numbers, the upper one is a title."""
    if len(candidates) > 2:
        second, first_data = rows[candidates[1]], rows[candidates[2]]
        if any(map(_is_value, first_data)) and all(cell and not _is_value(cell) for cell in second):
            return candidates[1] if len(set(second)) == len(second) else candidates[0]
    return candidates[0]


def _skipped(filled: list[int], start: int) -> list[Finding]:
    count = sum(index < start for index in filled)
    message = f"Skipped {count} line(s) of titles above the table."
    return [finding("skipped-rows", message, count=count)] if count else []
