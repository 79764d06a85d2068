"""Calling a flow from Python or the command line. Heavy imports wait for the server to start."""

from __future__ import annotations

import gc
import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from foldwise.flows.clock import called_at
from foldwise.server.connection import confirm_start, connected, start_early
from foldwise.settings import EvaluateSettings, Settings, read_config, validated
from foldwise.workspace import workspace

if TYPE_CHECKING:
    import pandas as pd

    from foldwise.jobs.inbox import Scored
    from foldwise.results import (
        EncodingsResult,
        EvaluateResult,
        OutliersResult,
        RetrainResult,
        TrainResult,
    )

# Their failures must be runs that show in the dashboard, so nothing is refused beforehand.
UNATTENDED = ("retraining", "scoring")
Data: TypeAlias = "str | Path | pd.DataFrame | None"


def train(data: Data = None, target: str | None = None, **settings: Any) -> TrainResult:
    """Train and evaluate a model. The keywords are the settings, and `config` a TOML file."""
    result: TrainResult = _call("training", Settings, data, settings | {"target": target})
    return result


def outliers(data: Data = None, target: str | None = None, **settings: Any) -> OutliersResult:
    """Should outliers be removed from this table?"""
    result: OutliersResult = _call("outlier_study", Settings, data, settings | {"target": target})
    return result


def encodings(data: Data = None, target: str | None = None, **settings: Any) -> EncodingsResult:
    """How should this table's categories be encoded?"""
    result: EncodingsResult = _call("encoding_study", Settings, data, settings | {"target": target})
    return result


def evaluate(model: str | Path, data: Data = None, **settings: Any) -> EvaluateResult:
    """Score a saved model on labelled rows that it has not learnt from."""
    result: EvaluateResult = _call(
        "evaluation", EvaluateSettings, data, settings | {"model": model}
    )
    return result


def retrain(config: str | Path | None = None, **settings: Any) -> RetrainResult:
    """Train a job's challenger, and promote it if it holds its own against the champion."""
    result: RetrainResult = _call(
        "retraining", Settings, settings.pop("data", None), settings | {"config": config}
    )
    return result


def score(config: str | Path | None = None, **settings: Any) -> list[Scored]:
    """Score the new files in a job's inbox with its champion."""
    scored: list[Scored] = _call("scoring", Settings, None, settings | {"config": config})
    return scored


def _call(
    name: str, kind: type[Settings | EvaluateSettings], data: Data, given: dict[str, Any]
) -> Any:
    """Run the flow `name` of the module `name`."""
    started = time.time()
    config = given.pop("config", None)
    values = read_config(config) if config else {}
    if kind is EvaluateSettings:  # The file that trained the model will do for its evaluation.
        for key in {"model", *Settings.model_fields.keys() - kind.model_fields.keys()}:
            values.pop(key, None)
    for key, value in given.items():
        if key == "params" and isinstance(values.get(key), dict):
            values[key] |= {k: values[key].get(k, {}) | own for k, own in value.items()}
        elif value is not None:
            values[key] = str(value) if isinstance(value, Path) else value
    with _as_path(data) as path:
        settings = validated(kind, values | ({"data": path} if path else {}))
        start_early()
        with _without_collection():
            from foldwise.flows.preflight import check_before_running

            if name not in UNATTENDED:
                check_before_running(settings, writes_model=name == "training")
            confirm_start()
            flow = getattr(importlib.import_module(f"foldwise.flows.{name}"), name)
        with connected():
            token = called_at.set(started)
            try:
                return flow(settings)
            finally:
                called_at.reset(token)


@contextmanager
def _as_path(data: Data) -> Iterator[str | None]:
    """A frame goes by way of Parquet, since flow parameters are stored on the server."""
    if data is None or isinstance(data, str | Path):
        yield None if data is None else str(data)
        return
    import pyarrow.parquet as pq

    from foldwise.jobs.pruning import using
    from foldwise.tables.sources import from_frame

    with using(workspace().cache) as scratch:
        path = scratch / "DataFrame.parquet"
        pq.write_table(from_frame(data).table, path)
        yield str(path)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Collecting garbage during large imports finds nothing, and takes a third of their time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
