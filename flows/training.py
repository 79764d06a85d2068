"""The training flow.

load ─ assign folds ─┬─ fold 1: rank ─ filter ─ try it ─ encode ─ train each ─┬─ evaluate ─┐
                     ├─ fold k: …                                             ─┘           │
                     └─ all rows: rank ─ filter ─ describe ─ (encode ─ refit the chosen) ─ save

The report follows. Under `best`, a search's trials are encoded and trained before the rest.
"""

from dataclasses import dataclass
from functools import partial

from prefect import flow

from foldwise.evaluation.lineup import Lineup
from foldwise.evaluation.selection import Choice
from foldwise.evaluation.training import Evaluation
from foldwise.features.outliers import Filter
from foldwise.flows import filtering, steps
from foldwise.flows.outputs import deliver
from foldwise.flows.run import Run, running
from foldwise.models.manifest import read_manifest
from foldwise.models.presets import Planned, members_to_train, ships_a_refit
from foldwise.models.search import search
from foldwise.report.content import Content
from foldwise.results import TrainResult, train_result
from foldwise.settings import Deciding, Settings
from foldwise.tasks import training as tasks
from foldwise.tasks.artifacts import Artifact, Source
from foldwise.tasks.reporting import open_overview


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
    whole, folds, metric = table.whole, table.folds, table.metric

    tried = [] if settings.outliers == "off" else folds
    fenced = filtering.rank_and_fence(run, [*tried, whole], settings)
    overview = filtering.describe(run, whole, fenced)
    trials = filtering.try_filters(run, tried, fenced, metric)

    members = members_to_train(settings, table.dataset.schema)
    try_members = partial(steps.try_members, run, table, settings)
    members, steered_by = search(members, settings, len(folds), run.budget, try_members)
    lineup = Lineup.of(members, steered_by, trials, settings.outliers, metric)

    def train(planned: list[Planned]) -> list[tasks.Done]:
        return steps.encode_and_train(run, fenced.jobs(whole, planned), settings)

    is_refit = ships_a_refit(settings, table.dataset.outcomes)
    with run.budget.for_folds(is_refit):
        done = train(lineup.plan(range(len(folds))))
    fits = steps.fits_by_member(done)
    evaluated = run.one(tasks.evaluate, whole, fits, lineup.barred, settings.part(Deciding))
    evaluation = Evaluation.load(evaluated.path)

    choice = evaluation.choice
    shipped = [one for one in done if one.job.member.name in choice.mix.weights]
    if is_refit:
        shipped = train(lineup.plan([None], choice))
    outliers = lineup.outcome(settings.outliers, choice, metric)
    notes = outliers.findings(Filter.load(fenced.filters[whole].path).fitted)
    provenance = table.basics.provenance(notes, settings.keep)
    model = run.one(tasks.save, folds[-1], evaluated, shipped, provenance)

    result = train_result(table.basics, evaluation, read_manifest(model.path), outliers)
    content = Content(result=result, curves=evaluation.curves, overview=open_overview(overview))
    return Candidate(table, lineup, evaluated, choice, model, result, content)
