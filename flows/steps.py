"""Stretches of the DAG that several flows share, and so share in the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.evaluation.scoring import default_metric
from foldwise.flows.run import Run
from foldwise.models.assembly import recorded_settings
from foldwise.models.fits import Staged
from foldwise.models.footprint import Footprint
from foldwise.models.presets import Needs, Planned, encoding_of
from foldwise.results import Basics, basics_of
from foldwise.settings import Metric, Reading, Roles, Settings, Splitting
from foldwise.tables.dataset import Dataset
from foldwise.tables.folds import FoldPlan, Folds
from foldwise.tasks import preparing, training
from foldwise.tasks.artifacts import Artifact, FoldRef, Source, open_dataset
from foldwise.tasks.training import Done, Job


@dataclass(frozen=True)
class Table:
    """A loaded table with its folds."""

    whole: FoldRef
    dataset: Dataset
    plan: FoldPlan
    basics: Basics
    metric: Metric

    @property
    def folds(self) -> list[FoldRef]:
        return [self.whole.numbered(index) for index in range(self.plan.count)]


def load_and_split(run: Run, settings: Settings, source: Source) -> Table:
    loaded = run.one(preparing.load, source, settings.part(Reading), settings.part(Roles))
    folds = run.one(preparing.assign_folds, loaded, settings.part(Splitting))
    dataset, plan = open_dataset(loaded), Folds.load(folds.path).plan
    run.size_for(Footprint.of(dataset, plan.count))
    return Table(
        FoldRef(dataset=loaded, folds=folds, index=None, seed=settings.seed),
        dataset,
        plan,
        basics_of(dataset, plan, recorded_settings(settings), source.digest),
        settings.metric or default_metric(dataset.outcomes),
    )


def encode_and_train(run: Run, jobs: Sequence[Job], settings: Settings) -> list[Done]:
    """Jobs that need the same encoder share one."""
    keys = [(job.fold, Needs.of(job.member), job.treated) for job in jobs]
    distinct = list(dict.fromkeys(keys))
    calls = [
        (fold, encoding_of(settings, needs), needs, treated) for fold, needs, treated in distinct
    ]
    encoder_of = dict(zip(distinct, run.each(preparing.encode, calls), strict=True))
    pairs = [(job, encoder_of[key]) for job, key in zip(jobs, keys, strict=True)]
    fits = run.each(
        training.train,
        (
            (job, encoder, settings.noise, run.allowance(len(jobs), left=len(jobs) - at))
            for at, (job, encoder) in enumerate(pairs)
        ),
    )
    return [Done(job=j, encoder=e, fit=fit) for (j, e), fit in zip(pairs, fits, strict=True)]


def try_members(
    run: Run, table: Table, settings: Settings, asked: Sequence[Planned]
) -> list[Staged]:
    """A search's trials are ordinary cached fits, so a search resumes."""
    jobs = [Job(fold=table.whole.numbered(one.fold), member=one.member) for one in asked]
    return [Staged.load(done.fit.path) for done in encode_and_train(run, jobs, settings)]


def fits_by_member(done: Sequence[Done]) -> dict[str, list[Artifact]]:
    names = dict.fromkeys(one.job.member.name for one in done)
    return {name: [one.fit for one in done if one.job.member.name == name] for name in names}
