"""The evaluation of a training run: leaderboard, estimate and out-of-fold table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from foldwise.arrays import Floats
from foldwise.evaluation import performance
from foldwise.evaluation.metrics import RANKED_BYTES
from foldwise.evaluation.performance import BASELINE, Curves, Entry, Performance
from foldwise.evaluation.scoring import Interval, Score
from foldwise.evaluation.selection import Choice, OutOfFold, Selection, select
from foldwise.evaluation.threshold import Cost, describe_rule
from foldwise.findings import Finding, finding
from foldwise.machine import on_every_core
from foldwise.settings import Deciding, Metric
from foldwise.tables.dataset import Dataset
from foldwise.tables.writing import beside_ids


class Evaluation(BaseModel, frozen=True):
    metric: Metric
    choice: Choice
    threshold_rule: str
    fold_thresholds: list[float]
    cost: Cost | None
    leaderboard: list[Entry]
    performance: Performance
    curves: Curves
    findings: list[Finding]

    @property
    def estimate(self) -> Interval:
        return self.performance.metrics[self.metric]

    @classmethod
    def load(cls, folder: Path) -> Evaluation:
        return cls.model_validate_json((folder / "evaluation.json").read_bytes())


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    predictions: pa.Table

    def save(self, folder: Path) -> None:
        (folder / "evaluation.json").write_text(self.evaluation.model_dump_json(), "utf-8")
        pq.write_table(
            self.predictions,
            folder / "oof.parquet",
            use_dictionary=["fold", "label", "weight", "prediction"],
            compression="zstd",
        )

    @classmethod
    def load(cls, folder: Path, columns: list[str]) -> Evaluated:
        return cls(Evaluation.load(folder), pq.ParquetFile(folder / "oof.parquet").read(columns))


def evaluate_folds(dataset: Dataset, out_of_fold: OutOfFold, deciding: Deciding) -> Evaluated:
    scorer, metric = out_of_fold.scorer, out_of_fold.metric(deciding)
    selection = select(out_of_fold, deciding)
    choice, probability, flagged = selection.choice, selection.probability, selection.flagged
    leaderboard, baseline = _leaderboard(out_of_fold, selection.candidates, metric)
    selection = replace(selection, candidates={})  # They are as long as the table.
    paid = scorer.score(probability, flagged)
    findings = performance.against_baseline(scorer, paid[metric], baseline)
    if not choice.threshold_is_met:
        message = (
            f"These rows cannot assure a {describe_rule(deciding)}. The threshold comes as close "
            "as it can; ask for less, or gather more rows."
        )
        findings.append(finding("threshold-unreachable", message))
    if short := sum(fit.curve.was_cut_short for fits in out_of_fold.fits.values() for fit in fits):
        message = f"The time limit cut {short} fits short. More time may give a better model."
        findings.append(finding("time-limit", message, count=short))
    measured = performance.measure(
        scorer, paid, probability, flagged, choice.threshold, out_of_fold.fold
    )
    evaluation = Evaluation(
        metric=metric,
        choice=choice,
        threshold_rule=describe_rule(deciding),
        leaderboard=leaderboard,
        performance=measured,
        fold_thresholds=selection.thresholds,
        cost=Cost.of(measured.confusion, deciding) if deciding.has_costs else None,
        curves=performance.trace_curves(out_of_fold.outcomes, probability),
        findings=findings + _moving_rate(measured),
    )
    return Evaluated(evaluation, _table(dataset, out_of_fold, selection))


def _leaderboard(
    out_of_fold: OutOfFold, candidates: dict[str, Floats], metric: Metric
) -> tuple[list[Entry], Score]:
    """With the baseline's score."""
    scorer, candidates = out_of_fold.scorer, candidates | {BASELINE: _baseline(out_of_fold)}
    scored = on_every_core(scorer.score, candidates.values(), RANKED_BYTES * len(out_of_fold.rows))
    scores = dict(zip(candidates, scored, strict=True))
    return performance.leaderboard(scorer, scores, metric), scores[BASELINE][metric]


def _moving_rate(measured: Performance) -> list[Finding]:
    """Under time, a latest period that is unlike the others."""
    if measured.periods == 1:
        return []
    latest = np.sum(measured.folds[-1].confusion, axis=1)
    earlier = np.sum(measured.confusion, axis=1) - latest
    now, before = latest[1] / latest.sum(), earlier[1] / earlier.sum()
    noise = np.sqrt(before * (1 - before) / measured.folds[-1].rows)
    if abs(now - before) < max(0.5 * min(before, 1 - before), 5 * noise):
        return []
    message = (
        f"The positive rate is {now:.1%} in the latest period and {before:.1%} in those before. "
        "The probabilities and the threshold rest on them all, so check both on recent rows."
    )
    return [finding("moving-rate", message, count=measured.folds[-1].rows)]


def _baseline(out_of_fold: OutOfFold) -> Floats:
    """The positive rate for every row: under time, the rate as it was known before each period."""
    known, folds = out_of_fold.all_outcomes, out_of_fold.folds
    if out_of_fold.period is None:
        return np.full(len(out_of_fold.rows), known.positive_rate)
    rates = [known.take(folds.training(k, known)).positive_rate for k in range(folds.plan.count)]
    return np.array(rates)[out_of_fold.period]


def _table(dataset: Dataset, out_of_fold: OutOfFold, selection: Selection) -> pa.Table:
    order, outcomes = np.argsort(out_of_fold.rows, kind="stable"), out_of_fold.outcomes
    columns = {
        "row": pa.array(outcomes.row[order]),
        "fold": pa.array(out_of_fold.fold[order] + 1),
        "label": pa.array(outcomes.y[order]),
        "weight": pa.array(outcomes.weight[order]),
        "probability": pa.array(selection.probability[order]),
        "prediction": dataset.description.labels.decode(selection.flagged[order]),
    }
    return beside_ids(dataset.ids.take(out_of_fold.rows[order]), columns)
