"""What the flows return. `result.json` is one of these."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from foldwise.evaluation.overview import Correlation
from foldwise.evaluation.performance import Entry, Performance
from foldwise.evaluation.scoring import METRIC_NAMES, Interval
from foldwise.evaluation.threshold import Cost
from foldwise.evaluation.training import Evaluation
from foldwise.evaluation.trials import OutlierOutcome
from foldwise.features.outliers import Fence
from foldwise.findings import DISQUALIFYING, Finding
from foldwise.jobs.contest import Evidence
from foldwise.models.assembly import Provenance
from foldwise.models.manifest import Manifest
from foldwise.settings import Metric, Treatment
from foldwise.tables.dataset import Dataset
from foldwise.tables.folds import FoldPlan
from foldwise.versions import library_versions


class TaskCounts(BaseModel):
    ran: int = 0
    cached: int = 0


class Basics(BaseModel):
    """What every result says of the table, and what it takes to repeat the run."""

    target: str
    positive: str
    negative: str
    rows: int
    positive_rate: float
    validation: str
    columns: dict[str, str]
    settings: dict[str, JsonValue]
    data_hash: str
    versions: dict[str, str]
    findings: list[Finding]

    def provenance(self, notes: list[Finding], kept: list[str]) -> Provenance:
        findings = self.findings + notes
        return Provenance(
            findings=findings, kept=kept, settings=self.settings, data_hash=self.data_hash
        )


class Result(Basics):
    command: str
    verdict: str
    metric: Metric
    estimate: Interval
    leaderboard: list[Entry]
    tasks: TaskCounts = TaskCounts()
    report: Path | None = Field(None, exclude=True)

    def __repr__(self) -> str:
        from foldwise.report.terminal import summary

        return summary(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from foldwise.report.page import notebook_summary

        return notebook_summary(self)


class EvaluateResult(Result):
    command: str = "evaluate"
    performance: Performance


class TrainResult(EvaluateResult):
    command: str = "train"
    winner: str
    weights: dict[str, float]
    threshold: float
    threshold_rule: str
    fold_thresholds: list[float] = []
    cost: Cost | None = None
    outliers: OutlierOutcome
    importance: dict[str, float]
    promotable: bool
    model: Path | None = Field(None, exclude=True)


class RetrainResult(TrainResult):
    """The scores are those of `version`: the challenger or, if skipped, the version it would be."""

    command: str = "retrain"
    decision: Literal["promoted", "kept", "skipped"]
    reason: str
    version: int
    champion: int | None
    evidence: Evidence | None


class Effect(BaseModel):
    """A treatment's score less that of no treatment, for one model."""

    model: str
    treatment: Treatment
    difference: Interval
    outcome: str


class OutliersResult(Result):
    command: str = "outliers"
    dropping: str
    winner: str
    effects: list[Effect]
    invalid: list[Entry]
    ranking: list[Correlation]
    fences: list[Fence]
    rows_after_filter: int


class EncodingsResult(Result):
    command: str = "encodings"
    winner: str


def basics_of(
    dataset: Dataset, plan: FoldPlan, settings: dict[str, JsonValue], data_hash: str
) -> Basics:
    labels = dataset.description.labels
    how = {"shuffled": "shuffled folds", "time": "folds forward in time", "given": "folds as given"}
    grouped = f", grouped by {settings['group']}" if "group" in settings else ""
    return Basics(
        target=labels.target,
        positive=labels.positive,
        negative=labels.negative,
        rows=dataset.typed.rows,
        positive_rate=dataset.outcomes.positive_rate,
        validation=f"{plan.count} {how[plan.kind]}{grouped}",
        columns={column.name: column.kind for column in dataset.schema.columns},
        settings=settings,
        data_hash=data_hash,
        versions=library_versions(),
        findings=[*dataset.description.findings, *plan.findings],
    )


def train_result(
    basics: Basics, evaluation: Evaluation, manifest: Manifest, outliers: OutlierOutcome
) -> TrainResult:
    choice = evaluation.choice
    model = ("a blend of " if len(choice.mix.weights) > 1 else "") + ", ".join(choice.mix.weights)
    verdict = (
        f"Expect {METRIC_NAMES[evaluation.metric]} {evaluation.estimate} on new rows, from {model}."
    )
    if doubts := {found.code for found in manifest.findings} & DISQUALIFYING:
        verdict = f"Do not rely on this model yet: see {' and '.join(sorted(doubts))}. " + (
            f"Its {METRIC_NAMES[evaluation.metric]} is {evaluation.estimate}, from {model}."
        )
    return TrainResult(
        **dict(basics) | {"findings": manifest.findings},
        verdict=verdict,
        metric=evaluation.metric,
        estimate=evaluation.estimate,
        leaderboard=evaluation.leaderboard,
        performance=evaluation.performance,
        winner=choice.winner,
        weights=choice.mix.weights,
        threshold=choice.threshold,
        threshold_rule=evaluation.threshold_rule,
        fold_thresholds=evaluation.fold_thresholds,
        cost=evaluation.cost,
        outliers=outliers,
        importance=manifest.importance,
        promotable=not doubts,
    )
