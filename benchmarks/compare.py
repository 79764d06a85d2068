"""foldwise against AutoGluon (tree models only) and FLAML, on the same splits.

python benchmarks/compare.py DATA_FOLDER... [--tables adult telco] [--tools default flaml]
"""

import argparse
import json
import logging
import os
import subprocess
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from measure import FOLDWISE, best_of, empty_cache, run
from splits import NOISY, TABLES, metric_of, write_split

import foldwise
from foldwise.evaluation.scoring import Scorer
from foldwise.tables.dataset import Outcomes

PEERS = {
    "autogluon": ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3"],
    "flaml": ["flaml[automl]==2.8.0", "scikit-learn==1.7.2"],
}
RIVAL = {"default": "autogluon", "best": "autogluon", "fast": "flaml"}


def peer_python(peer, work):
    folder = work / f"{peer}-env"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[peer]], check=True)
        (folder / "ready").touch()
    return python


def run_peer(peer, train, test, metric, out, work):
    script = [peer_python(peer, work), Path(__file__).parent / "peers" / f"run_{peer}.py"]
    usage = run(*script, "fit", train, metric, out)
    run(*script, "predict", test, metric, out)
    return usage


def run_foldwise(preset, train, test, metric, out, work):
    empty_cache(work / "workspace")
    flags = ["--target", "label", "--preset", preset, "--metric", metric, "--out", out]
    usage = run(FOLDWISE, "train", train, *flags)
    run(FOLDWISE, "predict", out / "model", test, "--out", out / "scored.csv")
    model, rows = foldwise.load_model(out / "model"), pd.read_csv(test)
    latency = {}
    for name, batch, repeats in (("batch", rows, 3), ("row", rows.head(1), 30)):
        model.predict_proba(batch)
        total = best_of(1, lambda b=batch, n=repeats: [model.predict_proba(b) for _ in range(n)])
        latency[name] = total / repeats / len(batch)
    (out / "latency.json").write_text(json.dumps(latency))
    return usage


def measure_split(table, split, source, options):
    work, metric = options.work, metric_of(table)
    train, test = write_split(table, split, source, work)
    y = pd.read_csv(test).label.to_numpy()
    scorer = Scorer(Outcomes(y, np.ones(len(y)), np.arange(len(y)), np.arange(len(y))))
    scores, records = {}, {}
    for tool in options.tools:
        out = work / f"{tool}-{table}-{split}"
        out.mkdir(exist_ok=True)
        if not (tool in options.reuse and (out / "usage.json").exists()):
            usage = (run_peer if tool in PEERS else run_foldwise)(
                tool, train, test, metric, out, work
            )
            used = {"seconds": usage.seconds, "MB": usage.megabytes}
            (out / "usage.json").write_text(json.dumps(used))
        scores[tool] = scorer.score(pd.read_csv(out / "scored.csv").probability.to_numpy())
        records[tool] = {"table": table, "tool": tool, "score": scores[tool][metric].value}
        records[tool]["log loss"] = scores[tool]["log_loss"].value
        for path in (out / "usage.json", out / "latency.json"):
            records[tool] |= json.loads(path.read_text()) if path.exists() else {}
    for tool in (one for one in records if RIVAL.get(one) in records):
        own, rival = records[tool], records[RIVAL[tool]]
        lead = scorer.difference(scores[tool][metric], scores[RIVAL[tool]][metric])
        own |= {"lead": lead.value, "noise": lead.high - lead.value}
        own |= {
            f"{key} ×": rival[key] / own[key] for key in ("seconds", "batch", "row") if key in rival
        }
    print(f"{table}, split {split}: done", flush=True)
    return list(records.values())


def summarise(records):
    """Ratios are the rival's time over ours, and are averaged geometrically."""
    frame = pd.DataFrame(records).drop(columns=["batch", "row"], errors="ignore")
    geometric = [name for name in frame if name.endswith("×")] + ["seconds"]
    frame[geometric] = np.log(frame[geometric])
    by_table = frame.groupby(["table", "tool"]).mean()
    for means in (by_table, by_table.groupby("tool").mean()):
        shown = means.assign(**np.exp(means[geometric]).round(1), MB=means.MB.round())
        print("\n" + shown.round(4).to_string(na_rep=""))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, help="Folders with the public tables.")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument(
        "--tools", nargs="+", choices=[*RIVAL, *PEERS], default=["default", "fast", *PEERS]
    )
    parser.add_argument("--splits", type=int, default=3, help="Splits of the small or rare tables.")
    parser.add_argument("--reuse", nargs="+", default=[], help="Tools whose last runs will do.")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    options = parser.parse_args()
    logging.getLogger("foldwise").setLevel(logging.ERROR)
    options.work.mkdir(parents=True, exist_ok=True)
    os.environ["FOLDWISE_HOME"] = str(options.work.resolve() / "workspace")
    run(FOLDWISE, "demo", "--out", options.work / "demo")  # Creates the workspace's database.
    records = []
    for table in options.tables:
        sources = [path for f in options.folders if (path := f / TABLES[table][0]).exists()]
        if not sources:
            print(f"{table}: skipped, as {TABLES[table][0]} is missing")
        for split in range(options.splits if table in NOISY else 1) if sources else ():
            records += measure_split(table, split, sources[0], options)
    summarise(records)


if __name__ == "__main__":
    main()
