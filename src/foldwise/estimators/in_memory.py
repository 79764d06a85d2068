"""The training flow's steps in one process, with no cache and no server.

It only wires: each step is the function that the task of that name calls.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import TypeVar

from foldwise.evaluation.lineup import Lineup
from foldwise.evaluation.scoring import default_metric
from foldwise.evaluation.selection import OutOfFold
from foldwise.evaluation.training import evaluate_folds
from foldwise.evaluation.trials import Trial, treatment_of, try_treatment
from foldwise.features.outliers import Filter
from foldwise.features.ranking import Ranking
from foldwise.files import bytes_digest
from foldwise.machine import cores, side_by_side, this_machine
from foldwise.models.assembly import Trained, assemble, recorded_settings
from foldwise.models.budget import Budget, is_past
from foldwise.models.fits import Staged
from foldwise.models.fitting import Fold, Prepared
from foldwise.models.footprint import Footprint
from foldwise.models.presets import Needs, Planned, encoding_of, members_to_train, ships_a_refit
from foldwise.models.saved import Model
from foldwise.models.search import search
from foldwise.results import TrainResult, basics_of, train_result
from foldwise.settings import Deciding, Filtering, Metric, Reading, Roles, Settings, Splitting
from foldwise.tables.dataset import Dataset
from foldwise.tables.folds import Folds, assign_folds
from foldwise.tables.loading import load_dataset
from foldwise.tables.sources import RawTable

T = TypeVar("T")
R = TypeVar("R")


def train_in_memory(raw: RawTable, settings: Settings) -> tuple[Model, TrainResult]:
    budget = Budget(settings.time_limit, time.time())
    dataset = load_dataset(raw, settings.part(Reading), settings.part(Roles))
    folds = assign_folds(
        dataset.outcomes, settings.part(Splitting), dataset.description.time_is_date
    )
    bench, numbers = Bench(dataset, folds, settings, budget), range(folds.plan.count)
    metric = settings.metric or default_metric(dataset.outcomes)

    tried = [] if settings.outliers == "off" else numbers
    bench.each(bench.rank_and_fence, [*tried, None])
    trials = bench.each(partial(bench.try_filter, metric), tried)

    members = members_to_train(settings, dataset.schema)
    members, steered_by = search(members, settings, len(numbers), budget, bench.try_members)
    lineup = Lineup.of(members, steered_by, trials, settings.outliers, metric)

    is_refit = ships_a_refit(settings, dataset.outcomes)
    with budget.for_folds(is_refit):
        done = bench.train(lineup.plan(numbers))
    fits = {m.name: [one.fit.staged for one in done if one.member is m] for m in lineup.members}
    out_of_fold = OutOfFold(dataset.outcomes, folds, dict(sorted(fits.items())), lineup.barred)
    evaluated = evaluate_folds(dataset, out_of_fold, settings.part(Deciding))

    choice = evaluated.evaluation.choice
    shipped = [one for one in done if one.member.name in choice.mix.weights]
    if is_refit:
        shipped = bench.train(lineup.plan([None], choice))
    outliers = lineup.outcome(settings.outliers, choice, metric)
    data_hash = bytes_digest(dataset.typed.hashes().tobytes() + dataset.outcomes.y.tobytes())
    basics = basics_of(dataset, folds.plan, recorded_settings(settings), data_hash)
    provenance = basics.provenance(outliers.findings(bench.filters[None].fitted), settings.keep)
    model = assemble(bench.fold(numbers[-1]), evaluated, shipped, provenance)
    return model, train_result(basics, evaluated.evaluation, model.manifest, outliers)


class Bench:
    """Holds what the flow would keep as artifacts."""

    def __init__(self, dataset: Dataset, folds: Folds, settings: Settings, budget: Budget) -> None:
        self.settings, self.budget, self._is_abandoned = settings, budget, False
        self.fold = partial(Fold, dataset, folds, seed=settings.seed)
        self.slots = this_machine().slots(Footprint.of(dataset, folds.plan.count).fit)
        self.treatment = treatment_of(settings.outliers)
        self.rankings: dict[int | None, Ranking] = {}
        self.filters: dict[int | None, Filter] = {}

    def each(self, step: Callable[[T], R], items: Iterable[T]) -> list[R]:
        try:
            return side_by_side(step, items, self.slots)
        except BaseException:
            self._is_abandoned = True
            raise

    def rank_and_fence(self, number: int | None) -> None:
        fold = self.fold(number)
        self.rankings[number] = fold.rank(self.settings.correlation)
        self.filters[number] = fold.filter(self.rankings[number], self.settings.part(Filtering))

    def try_filter(self, metric: Metric, number: int) -> Trial:
        ranking, filter_ = self.rankings[number], self.filters[number]
        return try_treatment(self.fold(number), ranking, filter_, self.treatment, metric)

    def try_members(self, asked: Sequence[Planned]) -> list[Staged]:
        return [one.fit.staged for one in self.train(asked)]

    def train(self, jobs: Sequence[Planned]) -> list[Trained]:
        keys = [(job.fold, Needs.of(job.member), job.is_treated) for job in jobs]
        distinct = list(dict.fromkeys(keys))
        prepared = dict(zip(distinct, self.each(self._prepare, distinct), strict=True))
        threads = cores() // min(self.slots, len(jobs))

        def fit(at: int) -> Trained:
            job, shared, noise = jobs[at], prepared[keys[at]], self.settings.noise
            must_stop = partial(self._must_stop, self.budget.until(len(jobs) - at, self.slots))
            fit = self.fold(job.fold).fit(
                job.member, shared, noise, job.last_stage, threads, must_stop
            )
            return Trained(job.member, shared.encoder, fit)

        return self.each(fit, range(len(jobs)))

    def _prepare(self, key: tuple[int | None, Needs, bool]) -> Prepared:
        number, needs, is_treated = key
        treated = (self.treatment, self.filters[number]) if is_treated else (None, None)
        return self.fold(number).prepare(encoding_of(self.settings, needs), needs, *treated)

    def _must_stop(self, until: float | None) -> bool:
        if self._is_abandoned:
            raise CancelledError
        return is_past(until)
