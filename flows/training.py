"""The training flow.

load ─ assign folds ─┬─ fold 1: rank ─ IQR filter ─ encode ─ train each model ─┬─ evaluate ─ save ─ report
                     └─ fold k: …                                             ─┘
"""  # noqa: E501

from dataclasses import dataclass, field

from prefect import flow

from foldwise.evaluation.training import Evaluation
from foldwise.evaluation.trials import (
    Trial,
    describe_outliers,
    family,
    treatment_of,
    treatment_wins,
)
from foldwise.features.outliers import Filter
from foldwise.flows import steps
from foldwise.flows.outputs import deliver
from foldwise.flows.run import FLOW_OPTIONS, Run, running
from foldwise.flows.searching import search
from foldwise.models.manifest import read_manifest
from foldwise.models.presets import Member, members_to_train, refit_stage, ships_a_refit
from foldwise.report.content import Content
from foldwise.results import TrainResult, train_result
from foldwise.settings import Deciding, Metric, Settings
from foldwise.tasks import preparing
from foldwise.tasks import training as tasks
from foldwise.tasks.artifacts import Artifact, FoldRef
from foldwise.tasks.preparing import Treated
from foldwise.tasks.reporting import open_overview
from foldwise.tasks.training import Job, Provenance


@flow(name="foldwise train", flow_run_name="train {settings.target}", **FLOW_OPTIONS)
def training(settings: Settings) -> TrainResult:
    """Train, evaluate and save a classifier for a table with a yes/no outcome."""
    with running(settings.time_limit) as run:
        table = steps.load_and_split(run, settings)
        members = members_to_train(settings, table.dataset.schema)
        searched, steered_by = search(run, table, members, settings)
        members += searched
        outliers = _weigh_outliers(run, table, settings)

        jobs = [outliers.job(fold, member) for member in members for fold in table.folds]
        done = steps.encode_and_train(run, jobs, settings)
        fits = steps.fits_by_member(done)
        evaluated = run.one(tasks.evaluate, table.whole, fits, steered_by, settings.part(Deciding))
        evaluation = Evaluation.load(evaluated.path)

        choice = evaluation.choice
        shipped = [one for one in done if one.job.member.name in choice.mix.weights]
        if ships_a_refit(settings, table.dataset.outcomes):
            refits = [
                outliers.job(table.whole, member, refit_stage(member, choice.stages[member.name]))
                for member in members
                if member.name in choice.mix.weights
            ]
            shipped = steps.encode_and_train(run, refits, settings)

        treated = sorted({family(job.member.recipe.model) for job in jobs if job.treated})
        outcome = describe_outliers(settings.outliers, outliers.trials, treated, table.metric)
        skipped = Filter.load(outliers.filters[None].path).fitted.findings if treated else []
        provenance = Provenance(
            findings=[*table.basics.findings, *outcome.findings, *skipped],
            kept=settings.keep,
            settings=table.basics.settings,
            data_hash=table.basics.data_hash,
        )
        model = run.one(tasks.save, table.folds[-1], evaluated, shipped, provenance)

        result = train_result(table.basics, evaluation, read_manifest(model.path), outcome)
        content = Content(
            result=result, curves=evaluation.curves, overview=open_overview(outliers.overview)
        )
        files = {"model": model.path, "oof.parquet": evaluated.path / "oof.parquet"}
        return deliver(run, model, content, result, settings.out, files)


@dataclass(frozen=True)
class Outliers:
    """Each fold's filter and how it fared in the trial. Fold None has all rows."""

    setting: str
    metric: Metric
    filters: dict[int | None, Artifact]
    overview: Artifact
    trials: list[Trial] = field(default_factory=list)

    def job(self, fold: FoldRef, member: Member, last_stage: int | None = None) -> Job:
        is_used = self.setting != "off"
        if self.setting == "auto":
            kind = family(member.recipe.model)
            is_used = bool(self.trials) and treatment_wins(
                self.trials, kind, self.metric, fold.index
            )
        treated = self.treated(fold) if is_used else None
        return Job(fold=fold, member=member, treated=treated, last_stage=last_stage)

    def treated(self, fold: FoldRef) -> Treated:
        return Treated(treatment=treatment_of(self.setting), filter=self.filters[fold.index])


def _weigh_outliers(run: Run, table: steps.Table, settings: Settings) -> Outliers:
    tried = [] if settings.outliers == "off" else table.folds
    rankings, filters = steps.rank_and_fence(run, [*tried, table.whole], settings)
    by_fold = dict(zip([*(fold.index for fold in tried), None], filters, strict=True))
    overview = steps.describe(run, table, rankings[-1], filters[-1], settings)
    outliers = Outliers(settings.outliers, table.metric, by_fold, overview)
    calls = [
        (fold, ranking, outliers.treated(fold), table.metric)
        for fold, ranking in zip(tried, rankings, strict=False)
    ]
    outliers.trials.extend(Trial.load(one.path) for one in run.each(preparing.try_filter, calls))
    return outliers
