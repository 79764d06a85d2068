"""Generated card transactions of any length and width, written a part at a time."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from scipy.special import expit

LEVELS = (1_000_000, 20_000, 2_000, 200, 50, 24, 12, 7, 4, 2)
PART_CELLS = 30_000_000


def write_transactions(path: Path, rows: int, numbers: int = 20, categories: int = 10) -> int:
    """About 1% are positive. Returns the table's size in Arrow."""
    step = PART_CELLS // (numbers + categories)
    open_writer = pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter
    size = 0
    with open_writer(path, _part(1, numbers, categories, 0).schema) as writer:
        for start in range(0, rows, step):
            part = _part(min(step, rows - start), numbers, categories, start)
            writer.write_table(part)
            size += part.nbytes
    return size


def _part(rows, numbers, categories, seed):
    world, rng = np.random.default_rng(1), np.random.default_rng([2, seed])
    hidden = rng.normal(size=(numbers, rows))
    risk = world.normal(0, 0.35, 12) @ hidden[:12] + 0.5 * hidden[0] * hidden[1] - 5.6
    columns = {f"x{at}": _number(at, values, rng) for at, values in enumerate(hidden)}
    codes = []
    for at in range(categories):
        levels = LEVELS[at] if at < len(LEVELS) else LEVELS[3 + at % 7]
        # Half of the rows are spread evenly, and half crowd on the first levels.
        codes.append((levels * rng.random(rows) ** rng.choice([1, 6], rows)).astype(np.int64))
        if at < 6:
            risk += world.normal(0, 0.4, levels)[codes[-1]]
        columns[f"c{at}"] = pc.binary_join_element_wise("k", pa.array(codes[-1]).cast("string"), "")
    risk += world.normal(0, 0.4, (12, 7))[codes[6], codes[7]]
    return pa.table(columns | {"fraud": (rng.random(rows) < expit(risk)).astype(np.int8)})


def _number(at, values, rng):
    """In turn an amount in cents, a score, a count, and a ratio with gaps."""
    if at % 4 == 0:
        return np.exp(3.5 + values).round(2)
    if at % 4 == 1:
        return values.round(6)
    if at % 4 == 2:
        return rng.poisson(np.exp(1 + values / 2))
    return pa.array(expit(values).round(4), mask=rng.random(len(values)) < 0.05)
