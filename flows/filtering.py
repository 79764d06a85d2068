"""The outlier stretch of the training flow: rank, fence, try, and decide who gets the treatment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldwise.evaluation.selection import Choice
from foldwise.evaluation.trials import Trial, filtered_members, treatment_of
from foldwise.flows import steps
from foldwise.flows.run import Run
from foldwise.models.presets import Member, refit_stage
from foldwise.settings import Settings
from foldwise.tasks import preparing
from foldwise.tasks.artifacts import Artifact, FoldRef
from foldwise.tasks.preparing import Treated
from foldwise.tasks.training import Job


@dataclass(frozen=True)
class Lineup:
    """The members to train, those among them that get the treatment, and each fold's filter.

    `barred` names the folds that must not be scored with a member, as they chose it.
    """

    members: list[Member]
    treated: list[str]
    barred: dict[str, list[int]]
    filters: dict[int | None, Treated]
    trials: list[Trial]
    overview: Artifact

    def job(self, fold: FoldRef, member: Member, last_stage: int | None = None) -> Job:
        treated = self.filters[fold.index] if member.name in self.treated else None
        return Job(fold=fold, member=member, treated=treated, last_stage=last_stage)

    def refits(self, folds: Sequence[FoldRef], choice: Choice) -> list[Job]:
        """The members that were chosen, each up to its chosen stage."""
        chosen = [member for member in self.members if member.name in choice.mix.weights]
        stages = [refit_stage(member, choice.stages[member.name]) for member in chosen]
        return [
            self.job(f, m, stage) for m, stage in zip(chosen, stages, strict=True) for f in folds
        ]

    def fenced_on(self, run: Run, folds: Sequence[FoldRef], settings: Settings) -> "Lineup":
        """The same members, with filters fitted on other folds."""
        if not self.treated:
            return self
        return replace(
            self, filters=_by_fold(folds, steps.rank_and_fence(run, folds, settings)[1], settings)
        )


def weigh_outliers(
    run: Run, table: steps.Table, members: Sequence[Member], settings: Settings
) -> Lineup:
    tried = [] if settings.outliers == "off" else table.folds
    rankings, fenced = steps.rank_and_fence(run, [*tried, table.whole], settings)
    overview = steps.describe(run, table, rankings[-1], fenced[-1], settings)
    filters = _by_fold([*tried, table.whole], fenced, settings)
    calls = [(fold, rankings[at], filters[at], table.metric) for at, fold in enumerate(tried)]
    trials = [Trial.load(trial.path) for trial in run.each(preparing.try_filter, calls)]
    lineup = Lineup(list(members), [], {}, filters, trials, overview)
    if settings.outliers == "auto":
        added, barred = filtered_members(members, trials, table.metric)
        return replace(lineup, members=[*members, *added], treated=list(barred), barred=barred)
    return replace(lineup, treated=[member.name for member in members if tried])


def _by_fold(
    folds: Sequence[FoldRef], filters: Sequence[Artifact], settings: Settings
) -> dict[int | None, Treated]:
    treatment = treatment_of(settings.outliers)
    return {
        fold.index: Treated(treatment=treatment, filter=one)
        for fold, one in zip(folds, filters, strict=True)
    }
