"""CSV and its relatives, read as text so that no cell is changed before it is typed."""

import codecs
import csv
import io
import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.settings import Reading
from foldwise.tables.header import SAMPLE_ROWS, Header, find_header, is_blank

SEPARATORS = [",", ";", "\t", "|"]
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
SNIFFED_CHARACTERS = 4_000
LONGEST_CELL = 2**24
PADDED_CELLS = 500_000


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    sep: str = ","
    quote: str = '"'
    escape: str | None = None

    def stream(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression="gzip" if is_gzip(self.path) else None)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with io.TextIOWrapper(self.stream(), encoding=encoding) as text:
                yield text
        except UnicodeError:
            raise _not_text(self) from None
        except OSError as error:
            if not is_gzip(self.path):
                raise
            raise InputError(f"{self.path.name} is cut off or is not gzip: {error}.") from None

    def rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line on which it starts."""
        csv.field_size_limit(LONGEST_CELL)
        with self.text() as text:
            reader = csv.reader(
                (line.strip(" \n") + "\n" for line in text) if self.sep == " " else text,
                delimiter=self.sep,
                quotechar=self.quote,
                escapechar=self.escape,
                skipinitialspace=True,
                strict=strict,
            )
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self.path.name}, line {line}: a quote is not closed properly ({error})."
                ) from None


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_delimited(
    path: Path, reading: Reading, expected: Collection[str], is_streamed: bool
) -> tuple[Iterator[pa.Table], str, list[Finding]]:
    """The text cells in one or more parts, their separator, and what was guessed."""
    file, sample = _sniffed(path, reading)
    head = list(itertools.islice(file.rows(), SAMPLE_ROWS))
    header = find_header([row for _, row in head], expected, path.name)
    if (
        header.first_data_row >= len(head)
        or file.sep == " "
        or f"{file.sep} {file.quote}" in sample
    ):
        parts = _read_padded(file, header)
    else:
        parts = _read_plain(file, header, head[header.first_data_row][0] - 1, is_streamed)
    return parts, file.sep, header.findings


def _not_text(file: TextFile) -> InputError:
    return InputError(
        f"{file.path.name} is not {file.encoding} text. Name its encoding with --encoding, "
        "such as cp1252, cp949 or utf-16."
    )


def _sniffed(path: Path, reading: Reading) -> tuple[TextFile, str]:
    try:
        file = TextFile(path, codecs.lookup(reading.encoding).name)
    except LookupError:
        raise InputError(f"--encoding: {reading.encoding!r} is not a known encoding.") from None
    with file.text() as text:
        lines = list(itertools.islice(text, SAMPLE_ROWS))
    if lines and "\0" in lines[0]:
        raise _not_text(file)
    given = SEPARATOR_NAMES.get(reading.sep or "", reading.sep)
    if given and (len(given) != 1 or not given.isascii() or given in '"\r\n'):
        raise InputError(f"--sep takes one plain character or 'tab', not {given!r}.")
    lines = [line.replace("\0", "") for line in lines]
    sample = "".join(lines)
    usual = [sep for sep in SEPARATORS if sample.count(sep) > len(lines) / 2]
    kept = max(4, SNIFFED_CHARACTERS * len(lines) // max(len(sample), 1))
    longest = max(map(len, lines), default=0)
    # Titles would mislead the sniffer, and they are the short lines.
    table_lines = (
        [line for line in lines if len(line) > longest / 4] if len(lines) > kept else lines
    )
    excerpt = "".join(line[:SNIFFED_CHARACTERS].rstrip("\n") + "\n" for line in table_lines[:kept])
    is_spaced = sum(" " in line.strip() for line in table_lines) > 0.8 * len(table_lines)
    choices = [given] if given else usual or [",", " "][: 1 + is_spaced]
    dialect = None
    if excerpt.strip() and (len(choices) > 1 or "'" in excerpt or "\\" in excerpt):
        from clevercsv import Detector  # Slow to import, and most files leave it no choice.

        dialect = Detector().detect(excerpt, delimiters=choices)
    sep = given or (dialect and dialect.delimiter) or choices[0]
    quote = "'" if dialect and dialect.quotechar == "'" else '"'
    escape = "\\" if dialect and dialect.escapechar == "\\" else None
    return TextFile(path, file.encoding, sep, quote, escape), sample


def _read_plain(
    file: TextFile, header: Header, skipped_lines: int, is_streamed: bool
) -> Iterator[pa.Table]:
    options = (
        arrow_csv.ReadOptions(
            column_names=header.names,
            skip_rows=skipped_lines,
            encoding=file.encoding,
            block_size=max(2**20, 2**12 * len(header.names)),
        ),
        arrow_csv.ParseOptions(
            delimiter=file.sep,
            quote_char=file.quote,
            escape_char=file.escape or False,
            newlines_in_values=True,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.string())),
    )
    rows, has_line_break = 0, False
    try:
        read = arrow_csv.open_csv if is_streamed else lambda *given: [arrow_csv.read_csv(*given)]
        for table in map(pa.table, read(file.stream(), *options)):
            has_line_break = has_line_break or any(map(_has_line_break, table.columns))
            rows += len(table)
            yield table
    except (pa.ArrowInvalid, UnicodeError, OSError):
        # Arrow does not say on which line it failed, and it refuses lines of blanks.
        yield from _read_padded(file, header, rows)
        return
    if has_line_break:  # Arrow lets a stray quote swallow the rows that follow it.
        for _ in _data_rows(file, header):
            pass
    if rows == 0:
        yield from _read_padded(file, header)


def _read_padded(file: TextFile, header: Header, already_read: int = 0) -> Iterator[pa.Table]:
    schema = pa.schema([(name, pa.string()) for name in header.names])
    rows = itertools.islice(_data_rows(file, header), already_read, None)
    while chunk := list(itertools.islice(rows, PADDED_CELLS // len(schema))):
        yield pa.table(list(zip(*chunk, strict=True)), schema=schema)
    yield schema.empty_table()


def _data_rows(file: TextFile, header: Header) -> Iterator[list[str]]:
    width = len(header.names)
    for line, row in itertools.islice(file.rows(strict=True), header.first_data_row, None):
        if len(row) == width:
            if any(_holds_rows(cell, file.sep, width) for cell in row if "\n" in cell):
                raise InputError(
                    f"{file.path.name}, line {line}: a quote opens here and swallows the rows "
                    "below it. Remove it, or quote the whole cell and double the quote."
                )
            yield row
        elif not is_blank(row):
            cause = "Is a separator unquoted?" if len(row) > width else "Is the file cut off?"
            raise InputError(
                f"{file.path.name}, line {line}: {len(row)} cells where {width} are expected. "
                f"{cause} If {file.sep!r} is not the separator, give --sep."
            )


def _holds_rows(cell: str, sep: str, width: int) -> bool:
    whole_lines = cell.split("\n")[1:-1]
    rows = sum(line.count(sep) == width - 1 for line in whole_lines)
    return width > 1 and cell.count(sep) >= 2 * (width - 1) and rows > 0.8 * len(whole_lines)


def _has_line_break(column: pa.ChunkedArray) -> bool:
    cells = (chunk.buffers()[2] for chunk in column.chunks)
    return any((np.frombuffer(text, np.uint8) == ord("\n")).any() for text in cells if text)
