"""Time, memory and cache size from 100,000 to ten million rows, and at 2,000 columns.

python benchmarks/scale.py [--format csv] [--rows N]... [--work DIR]
"""

import argparse
import os
import tempfile
from pathlib import Path

from large_tables import write_transactions
from measure import FOLDWISE, empty_cache, run

from foldwise.jobs.pruning import stored_artifacts

WIDE_ROWS = 20_000


def measure(work, suffix, rows, numbers=20, categories=10):
    """Prints one row of the table."""
    parquet, data = (work / f"{rows}x{numbers}.{kind}" for kind in ("parquet", suffix))
    arrow = max(write_transactions(path, rows, numbers, categories) for path in {parquet, data})
    empty_cache(work / "workspace")
    train = run(FOLDWISE, "train", data, "--target", "fraud", "--preset", "fast", "--out", work)
    cache = sum(one.size for one in stored_artifacts(work / "workspace/cache"))
    predict = run(FOLDWISE, "predict", work / "model", data, "--out", work / f"scored.{suffix}")
    cells = [
        f"{rows:,} × {numbers + categories:,}",
        f"{arrow / 1e6:,.0f} MB",
        f"{train.seconds:.0f} s",
        f"{train.megabytes:,.0f} MB, {train.megabytes * 1e6 / arrow:.1f}×",
        f"{cache / 1e6:,.0f} MB, {cache / parquet.stat().st_size:.1f}×",
        f"{predict.seconds:.0f} s, {predict.megabytes:,.0f} MB",
        f"{(work / 'report.html').stat().st_size / 1e6:.2f} MB",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    for path in {parquet, data}:
        path.unlink()
    return train, predict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--rows", type=int, action="append", help="These lengths and no widths.")
    parser.add_argument("--work", type=Path, help="Where to put about 5 GB for a while.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        work = Path(folder)
        os.environ["FOLDWISE_HOME"] = str(work / "workspace")
        run(FOLDWISE, "demo", "--out", work / "demo")  # Creates the workspace's database.
        print(
            "| Table | Arrow | train | Peak, over Arrow | Cache, over Parquet | predict | Report |"
        )
        long = [measure(work, options.format, n) for n in options.rows or (10**5, 10**6, 10**7)]
        for (train, predict), (more_train, more_predict) in zip(
            long[-2:-1], long[-1:], strict=False
        ):
            print(
                f"Last over last but one: train time {more_train.seconds / train.seconds:.1f}×, "
                f"predict memory {more_predict.megabytes / predict.megabytes:.2f}×"
            )
        for columns in () if options.rows else (500, 2_000):
            measure(work, options.format, WIDE_ROWS, columns * 3 // 4, columns // 4)


if __name__ == "__main__":
    main()
