"""Named arrays as the columns of a Parquet file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

SAMPLE_ROWS = 2_000
PIECEMEAL_ROWS = 100_000


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any] | None]) -> None:
    write_packed(path, pa.table({k: values for k, values in arrays.items() if values is not None}))


def write_packed(path: Path, table: pa.Table) -> None:
    """Small and quick to write. It has no statistics, as it is always read whole."""
    encodings = {name: _encoding(table[name]) for name in table.column_names}
    pq.write_table(
        table,
        path,
        use_dictionary=[name for name, encoding in encodings.items() if encoding is None],
        column_encoding={name: encoding for name, encoding in encodings.items() if encoding},
        compression="zstd",
        write_statistics=False,
    )


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        if file.metadata.num_rows < PIECEMEAL_ROWS:
            return {k: column.to_numpy() for k, column in zip(names, file.read(), strict=True)}
        # A column at a time, or the table would be in memory twice.
        return {name: file.reader.read_column(at).to_numpy() for at, name in enumerate(names)}


def _encoding(values: pa.ChunkedArray) -> str | None:
    """None stands for a dictionary, which is slow to build where values seldom repeat."""
    is_integer = pa.types.is_integer(values.type)
    if not (is_integer or pa.types.is_floating(values.type)):
        return None
    sample = values[:SAMPLE_ROWS].to_numpy()
    if is_integer and (sample[1:] > sample[:-1]).sum() > 0.9 * len(sample):
        return "DELTA_BINARY_PACKED"
    if len(np.unique(sample)) < 0.95 * len(sample):
        return None
    return "BYTE_STREAM_SPLIT" if values.type != pa.float64() else "PLAIN"
