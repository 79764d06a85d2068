"""Fit AutoGluon's default preset, tree models only. Runs in AutoGluon's own environment."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

step, table, metric, folder = sys.argv[1:]
out = Path(folder)
rows = pd.read_csv(table)
if step == "fit":
    predictor = TabularPredictor("label", eval_metric=metric, path=str(out / "model"), verbosity=0)
    predictor.fit(rows, excluded_model_types=["NN_TORCH", "FASTAI"])
else:
    predictor = TabularPredictor.load(str(out / "model"))
    predictor.persist()
    rows = rows.drop(columns="label")
    predictor.predict_proba(rows)[1].rename("probability").to_csv(out / "scored.csv")
    seconds = {}
    for name, batch, repeats in (("batch", rows, 3), ("row", rows.head(1), 30)):
        start = time.perf_counter()
        for _ in range(repeats):
            predictor.predict_proba(batch)
        seconds[name] = (time.perf_counter() - start) / repeats / len(batch)
    (out / "latency.json").write_text(json.dumps(seconds))
