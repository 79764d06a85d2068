"""The training flow.

load ─ assign folds ─┬─ fold 1: rank ─ filter ─ encode ─ train each ─┬─ evaluate ─ save ─ report
                     └─ fold k: …                                    ─┘
"""

from dataclasses import dataclass

from prefect import flow

from foldwise.evaluation.selection import Choice
from foldwise.evaluation.training import Evaluation
from foldwise.evaluation.trials import describe_outliers
from foldwise.features.outliers import Filter
from foldwise.flows import steps
from foldwise.flows.filtering import Lineup, weigh_outliers
from foldwise.flows.outputs import deliver
from foldwise.flows.run import Run, running
from foldwise.flows.searching import search
from foldwise.models.manifest import read_manifest
from foldwise.models.presets import members_to_train, ships_a_refit
from foldwise.report.content import Content
from foldwise.results import TrainResult, train_result
from foldwise.settings import Deciding, Settings
from foldwise.tasks import training as tasks
from foldwise.tasks.artifacts import Artifact, Source
from foldwise.tasks.reporting import open_overview
from foldwise.tasks.training import Provenance


@dataclass(frozen=True)
class Candidate:
    table: steps.Table
    lineup: Lineup
    evaluated: Artifact
    choice: Choice
    model: Artifact
    result: TrainResult
    content: Content


@flow(name="foldwise train", flow_run_name="train {settings.target}", persist_result=False)
def training(settings: Settings) -> TrainResult:
    """Train, evaluate and save a classifier for a table with a yes/no outcome."""
    with running(settings, settings.time_limit) as run:
        trained = train_candidate(run, settings, run.source(settings.data))
        files = {"model": trained.model.path, "oof.parquet": trained.evaluated.path / "oof.parquet"}
        return deliver(run, trained.model, trained.content, trained.result, settings.out, files)


def train_candidate(run: Run, settings: Settings, source: Source) -> Candidate:
    table = steps.load_and_split(run, settings, source)
    members = members_to_train(settings, table.dataset.schema)
    searched, steered_by = search(run, table, members, settings)
    lineup = weigh_outliers(run, table, members + searched, settings)

    jobs = [lineup.job(fold, member) for member in lineup.members for fold in table.folds]
    is_refit = ships_a_refit(settings, table.dataset.outcomes)
    with run.share_of_time(0.6 if is_refit else 1):
        done = steps.encode_and_train(run, jobs, settings)
    fits, barred = steps.fits_by_member(done), steered_by | lineup.barred
    evaluated = run.one(tasks.evaluate, table.whole, fits, barred, settings.part(Deciding))
    evaluation = Evaluation.load(evaluated.path)

    choice, weights = evaluation.choice, evaluation.choice.mix.weights
    shipped = [one for one in done if one.job.member.name in weights]
    if is_refit:
        shipped = steps.encode_and_train(run, lineup.refits([table.whole], choice), settings)

    outliers = describe_outliers(
        settings.outliers, lineup.trials, lineup.treated, weights, table.metric
    )
    fences = Filter.load(lineup.filters[None].filter.path).fitted
    provenance = Provenance(
        findings=table.basics.findings + outliers.findings(fences),
        kept=settings.keep,
        settings=table.basics.settings,
        data_hash=table.basics.data_hash,
    )
    model = run.one(tasks.save, table.folds[-1], evaluated, shipped, provenance)

    result = train_result(table.basics, evaluation, read_manifest(model.path), outliers)
    content = Content(
        result=result, curves=evaluation.curves, overview=open_overview(lineup.overview)
    )
    return Candidate(table, lineup, evaluated, choice, model, result, content)
