"""Named arrays as the columns of a Parquet file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any] | None]) -> None:
    table = pa.table({name: values for name, values in arrays.items() if values is not None})
    # Dictionaries and statistics triple the time to write, and these files are always read whole.
    pq.write_table(table, path, use_dictionary=False, write_statistics=False, compression="lz4")


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with pq.ParquetFile(path) as file:
        table = file.read()
    return {name: column.to_numpy() for name, column in zip(table.column_names, table, strict=True)}
