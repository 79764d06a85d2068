import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, last_run, quick_train

from foldwise import machine
from foldwise.features.crosses import MOST_LEVELS, Residuals, select_crosses
from foldwise.features.target_means import InnerFolds
from foldwise.flows import run
from foldwise.machine import Room, room_in_cgroups
from foldwise.parquet import read_arrays, write_arrays
from foldwise.tables.typed import Typed


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ("0::/", {"memory.max": "900", "memory.stat": "anon 200\nfile 650"}),
        (
            "0::/jobs/7",
            {
                "jobs/7/memory.max": "max",
                "jobs/7/memory.stat": "anon 50",
                "jobs/memory.max": "900",
                "jobs/memory.stat": "anon 200",
            },
        ),
        (
            "5:cpu:/\n4:memory:/docker/abc",
            {"memory/memory.limit_in_bytes": "900", "memory/memory.stat": "total_rss 200"},
        ),
    ],
    ids=["container", "a limit above", "version 1"],
)
def test_a_containers_memory_limit_is_found(tmp_path, listing, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": listing, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(room_in_cgroups(tmp_path)) == [700]


@pytest.mark.parametrize(("memory", "side_by_side"), [(10**12, True), (1, False)])
def test_memory_decides_how_many_fits_run_at_once(monkeypatch, tmp_path, memory, side_by_side):
    monkeypatch.setattr(run, "cores", lambda: 4)
    monkeypatch.setattr(run, "this_machine", lambda: Room(4, memory))
    quick_train(customers(3_000), cache=tmp_path)
    fits = sorted(
        (t.start_time, t.end_time) for k, t in last_run().items() if k.startswith("train")
    )
    overlaps = [start < end for (_, end), (start, _) in itertools.pairwise(fits)]
    assert any(overlaps) == side_by_side


def test_a_containers_cpu_limit_is_respected(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib's stand-in for a quota, which it reads.
    assert machine.cores.__wrapped__() == 1


def test_a_cross_that_would_have_too_many_levels_is_not_taken():
    rng = np.random.default_rng(0)
    codes = {name: (2_000 * rng.random(20_000) ** 8).astype(int) for name in "ab"}
    y = rng.random(20_000) < 0.2 + 0.6 * ((codes["a"] + codes["b"]) % 2)

    def selected(table_rows):
        residuals = Residuals(y, np.ones(len(y)), InnerFolds.by_unit(np.arange(len(y)), 0))
        sizes = dict.fromkeys(codes, 2_000)
        return select_crosses(codes, sizes, residuals, sizes, 1, table_rows)

    assert (selected(20_000), selected(20 * MOST_LEVELS)) == ([(("a", "b"), "target")], [])


@given(seed=st.integers(0, 99), rows=st.sampled_from([0, 1, 50, 3_000, 120_000]))
def test_packed_arrays_come_back_as_they_were(tmp_path, seed, rows):
    rng = np.random.default_rng(seed)
    arrays = {
        "rising": np.cumsum(rng.integers(1, 9, rows)),
        "rising bytes": np.arange(rows).astype(np.int8),
        "hashes": rng.integers(0, 2**64, rows, np.uint64),
        "a.b": rng.normal(size=rows),
        "margins": rng.normal(size=rows).astype(np.float32),
        "gaps": rng.choice([1.5, np.nan], rows),
        "mask": rng.random(rows) < 0.5,
    }
    write_arrays(tmp_path / "a.parquet", arrays)
    for name, values in read_arrays(tmp_path / "a.parquet").items():
        np.testing.assert_array_equal(values, arrays.pop(name), strict=True)
    assert arrays == {}


def test_taking_rows_twice_equals_indexing_twice():
    values, first, second = np.arange(10.0), np.array([9, 3, 5, 1]), np.array([2, 0])
    typed = Typed(10, {"x": values}, {}).take(first).take(second)
    assert (typed.rows, typed.numbers["x"].tolist()) == (2, values[first][second].tolist())
