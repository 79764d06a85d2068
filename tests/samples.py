"""Small tables, and short ways to put them through the library or the command."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from scipy.special import expit

from foldwise.flows import train
from foldwise.models.predictions import Extras, Predictor
from foldwise.server.connection import connected
from foldwise.settings import Reading, Roles, Splitting
from foldwise.tables.folds import assign_folds
from foldwise.tables.loading import load_dataset
from foldwise.tables.sources import from_frame, read_table


def customers(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(7.5, 0.6, rows).round(2)
    visits = rng.integers(0, 12, rows)
    plan = rng.choice(["basic", "plus", "café pro"], rows)
    risk = 2 * (np.log(income) - 7.5) - 0.25 * visits + 1.5 * (plan == "plus")
    churn = np.where(rng.random(rows) < expit(risk), "yes", "no")
    return pd.DataFrame({"income": income, "visits": visits, "plan": plan, "churn": churn})


def random_labels(rows=3_000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(0, 200, rows).astype(str) for name in "abc"}
    frame = "v" + pd.DataFrame(columns)
    return frame.assign(x=rng.normal(size=rows), churn=rng.integers(0, 2, rows))


def corrupt_rows(rows=4_000, seed=0):
    """One row in 25 is corrupt: a unit error in its numbers, and the default label."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    y = rng.random(rows) < expit(x @ [2, 1.5, 0] - 2)
    is_corrupt = rng.random(rows) < 0.04
    x[is_corrupt, :2] *= 50
    y[is_corrupt] = False
    return pd.DataFrame(x, columns=["a", "b", "c"]).assign(churn=y * 1)


def read(source, expected=("churn",), **reading):
    if isinstance(source, pd.DataFrame):
        return from_frame(source)
    return read_table(source, Reading(**reading), expected)


def load(source, target="churn", **settings):
    reading = {key: settings.pop(key) for key in list(settings) if key in Reading.model_fields}
    raw = read(source, [target], **reading)
    return load_dataset(raw, Reading(**reading), Roles(target=target, **settings))


def split(dataset, **splitting):
    return assign_folds(dataset.outcomes, Splitting(**splitting), dataset.description.time_is_date)


def quick_train(data, target="churn", **settings):
    return train(data, target, **{"preset": "fast", "folds": 3, "outliers": "off"} | settings)


def predict_table(model, raw, **extras):
    predictor = Predictor(getattr(model, "model_", model), Reading(), Extras(**extras))
    return predictor.predict(raw), predictor.findings


def last_run():
    """The state of each task run in the newest flow run, by name."""
    with connected(), get_client(sync_client=True) as client:
        (run,) = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
        tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run.id]}))
    return {task.name: task for task in tasks}


def kinds(dataset):
    return {column.name: column.kind for column in dataset.schema.columns}


def found(holder, code):
    findings = getattr(holder, "description", holder)
    return [one for one in getattr(findings, "findings", findings) if one.code == code]


def assert_same_typed(one, other):
    for part in ("numbers", "codes"):
        assert list(getattr(one, part)) == list(getattr(other, part))
        for name, values in getattr(one, part).items():
            np.testing.assert_array_equal(values, getattr(other, part)[name], err_msg=name)


def assert_same_dataset(one, other):
    assert kinds(one) == kinds(other)
    assert_same_typed(one.typed, other.typed)
    np.testing.assert_array_equal(one.outcomes.y, other.outcomes.y)


def command(*arguments, env=None, **options):
    return subprocess.run(
        [sys.executable, "-m", "foldwise", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        check=False,
        timeout=600,
        **options,
    )
