"""The outlier stretch of the training flow: rank, fence and try."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.evaluation.trials import Trial, treatment_of
from foldwise.flows.run import Run
from foldwise.models.presets import Planned
from foldwise.settings import Filtering, Metric, Settings
from foldwise.tasks import preparing, reporting
from foldwise.tasks.artifacts import Artifact, FoldRef
from foldwise.tasks.preparing import Treated
from foldwise.tasks.training import Job


@dataclass(frozen=True)
class Fenced:
    """Some folds' rankings and filters."""

    rankings: dict[FoldRef, Artifact]
    filters: dict[FoldRef, Artifact]
    settings: Settings

    def treated(self, fold: FoldRef) -> Treated:
        return Treated(treatment=treatment_of(self.settings.outliers), filter=self.filters[fold])

    def jobs(self, table: FoldRef, planned: Sequence[Planned]) -> list[Job]:
        return [
            Job(
                fold=table.numbered(one.fold),
                member=one.member,
                treated=self.treated(table.numbered(one.fold)) if one.is_treated else None,
                last_stage=one.last_stage,
            )
            for one in planned
        ]


def rank_and_fence(run: Run, folds: Sequence[FoldRef], settings: Settings) -> Fenced:
    ranked = run.each(preparing.rank, [(fold, settings.correlation) for fold in folds])
    rankings = dict(zip(folds, ranked, strict=True))
    calls = [(fold, rankings[fold], settings.part(Filtering)) for fold in folds]
    return Fenced(
        rankings, dict(zip(folds, run.each(preparing.fence, calls), strict=True)), settings
    )


def try_filters(run: Run, folds: Sequence[FoldRef], fenced: Fenced, metric: Metric) -> list[Trial]:
    calls = [(fold, fenced.rankings[fold], fenced.treated(fold), metric) for fold in folds]
    return [Trial.load(trial.path) for trial in run.each(preparing.try_filter, calls)]


def describe(run: Run, whole: FoldRef, fenced: Fenced) -> Artifact:
    ranking, filter_ = fenced.rankings[whole], fenced.filters[whole]
    return run.one(reporting.describe, whole.dataset, ranking, filter_, fenced.settings.correlation)
