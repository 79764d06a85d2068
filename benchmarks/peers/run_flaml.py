"""Fit FLAML for 60 seconds. Runs in FLAML's own environment."""

import sys
from pathlib import Path

import joblib
import pandas as pd
from flaml import AutoML

step, table, metric, folder = sys.argv[1:]
out = Path(folder)
rows = pd.read_csv(table)
label = rows.pop("label")
if step == "fit":
    automl = AutoML()
    name = {"average_precision": "ap"}.get(metric, metric)
    automl.fit(rows, label, task="classification", metric=name, time_budget=60, seed=0, verbose=0)
    joblib.dump(automl, out / "model.joblib")
else:
    probability = joblib.load(out / "model.joblib").predict_proba(rows)[:, 1]
    pd.DataFrame({"probability": probability}).to_csv(out / "scored.csv")
