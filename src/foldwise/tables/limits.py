"""The sizes past which a table is refused before it is read, and the size of a batch."""

from foldwise.errors import InputError
from foldwise.machine import free_memory

MAX_COLUMNS = 20_000
# The cells as read, their typed copy and a fold's features are in memory together.
WORKING_COPIES = 2.5


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Select the columns that matter first."
        )


def check_memory(table_bytes: int, name: str) -> None:
    needed, free = table_bytes * WORKING_COPIES, free_memory()
    if needed > free:
        raise InputError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            "Use a larger machine, or fewer rows: sample the negatives down and pass --weight."
        )


def batch_rows(cells: int, columns: int) -> int:
    """For about that many cells, or more on a wide table, where each column has a fixed cost."""
    return max(cells * min(max(columns // 200, 1), 10) // max(columns, 1), 1)
