"""Start-up, reading, encoders, overhead and the encoding study, each against a yardstick.

python benchmarks/paths.py [NAME...] [--adult adult.csv]
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from measure import FOLDWISE, best_of, empty_cache, run
from sklearn.preprocessing import LabelEncoder, TargetEncoder

import foldwise
from foldwise.features.crosses import compact, cross_keys
from foldwise.features.target_means import InnerFolds, cross_fitted_means
from foldwise.flows import train
from foldwise.settings import Reading
from foldwise.synthetic import payments
from foldwise.tables.sources import read_table

SIZES = (10_000, 1_000_000)
EMPTY_FLOW = "from prefect import flow; flow(lambda: None, name='empty')()"
PYTHON = sys.executable


def show(name, ours, yardstick, theirs):
    print(
        f"{name}: {ours:.4g} s; {yardstick}: {theirs:.4g} s; ratio {ours / theirs:.3f}", flush=True
    )


def table(work, rows):
    """Payments with five more categories: eight in all, as many as the adult table has."""
    if not (path := work / f"payments-{rows}.csv").exists():
        frame, rng = payments(rows).drop(columns="payment_id"), np.random.default_rng(0)
        for levels in (2, 5, 7, 16, 42):
            frame[f"trait_{levels}"] = "level " + pd.Series(rng.integers(0, levels, rows)).astype(
                str
            )
        frame.to_csv(path, index=False)
    return path


def start_up(work, options):
    data, target = (options.adult, "income") if options.adult else (table(work, 30_000), "fraud")
    rerun = [FOLDWISE, "train", data, "--target", target, "--out", work / "run"]
    commands = [
        rerun,
        [PYTHON, "-c", EMPTY_FLOW],
        [FOLDWISE, "--help"],
        [PYTHON, "-c", "import prefect"],
    ]
    commands.append([PYTHON, "-c", "from prefect import flow, task"])
    cached, empty, help_, bare, imported = (
        min(run(*c).seconds for _ in range(4)) for c in commands
    )
    show("cached rerun", cached, "empty flow on the stock temporary server", empty)
    show("--help", help_, "import prefect", bare)
    show("--help", help_, "from prefect import flow, task", imported)


def reading(work, _):
    path = table(work, SIZES[-1])
    ours = best_of(5, lambda: read_table(path, Reading(), ["fraud"]))
    show("reading", ours, "pyarrow.csv.read_csv", best_of(5, lambda: pyarrow.csv.read_csv(path)))


def encoders(*_):
    for rows in SIZES:
        _time_encoders(rows)


def _time_encoders(rows):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(0, 200, (8, rows)), rng.integers(0, 2, rows)
    texts = pd.DataFrame(codes.T).astype(str)

    def means():
        inner = InnerFolds.by_unit(np.arange(rows), seed=0)
        return [cross_fitted_means(column, y, None, inner, 10) for column in codes]

    theirs = best_of(3, lambda: TargetEncoder(smooth=10.0).fit_transform(codes.T, y))
    show(
        f"target means, {rows:,} rows", best_of(3, means), "TargetEncoder on the same codes", theirs
    )
    ours = best_of(3, lambda: compact(cross_keys(codes[:2], [200, 200]), 200**2))
    theirs = best_of(3, lambda: LabelEncoder().fit_transform(texts[0] + "_" + texts[1]))
    show(f"a cross, {rows:,} rows", ours, "joined strings", theirs)


def overhead(work, _):
    for rows in SIZES:
        path, out = table(work, rows), work / "run"
        empty_cache(work / "workspace")
        usage = run(FOLDWISE, "train", path, "--target", "fraud", "--out", out)
        fits = re.findall(r"^(?:train|encode|try the filter)\b.*: ([\d.]+) s$", usage.output, re.M)
        rest = usage.seconds - sum(map(float, fits))
        show(
            f"all but fitting, {rows:,} rows",
            rest,
            f"the command ({usage.megabytes:.0f} MB)",
            usage.seconds,
        )
        frame, model = pd.read_csv(path), foldwise.load_model(out / "model")
        command = run(FOLDWISE, "predict", out / "model", path, "--out", work / "scored.csv")
        in_python = best_of(1, lambda f=frame, m=model: m.predict_proba(f))
        show(f"predict_proba, {rows:,} rows", in_python, "the command", command.seconds)
        empty_cache(work / "workspace")
        in_python = best_of(1, lambda f=frame: train(f, "fraud"))
        show(f"train in Python, {rows:,} rows", in_python, "the command", usage.seconds)


def encoding_study(work, _):
    path = table(work, SIZES[-1])
    empty_cache(work / "workspace")
    ours = run(FOLDWISE, "encodings", path, "--target", "fraud", "--out", work / "study")
    plain = run(PYTHON, Path(__file__).with_name("plain_recipes.py"), path, "fraud", "yes")
    show("encoding study", ours.seconds, "the plain recipes", plain.seconds)


def main():
    known = {one.__name__: one for one in (start_up, reading, encoders, overhead, encoding_study)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"Any of: {', '.join(known)}. Default: all.")
    parser.add_argument("--adult", type=Path, help="The adult table, for the cached rerun.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ.update(
            FOLDWISE_HOME=str(work / "workspace"),
            PREFECT_HOME=str(work / "prefect"),
            DO_NOT_TRACK="1",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
            PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS="false",
            PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="120",
        )
        run(FOLDWISE, "demo", "--out", work / "demo")  # Creates the workspace's database.
        for name in options.names or known:
            known[name](work, options)


if __name__ == "__main__":
    main()
