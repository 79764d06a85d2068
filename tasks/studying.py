"""The tasks that compare fits for the two studies, and that score a saved model."""

from foldwise.evaluation import later, studies
from foldwise.features.outliers import Filter
from foldwise.models.saved import open_model
from foldwise.report.content import Content
from foldwise.results import Basics
from foldwise.settings import Deciding, Metric, Reading, Scoring
from foldwise.tables.folds import Folds
from foldwise.tasks.artifacts import Artifact, FoldRef, Reference, Source
from foldwise.tasks.caching import cached_task, store
from foldwise.tasks.reporting import open_overview
from foldwise.tasks.training import open_out_of_fold

Fits = dict[str, list[Artifact]]


@cached_task("filter before the split")
def filter_before_split(table: FoldRef, filter_: Artifact) -> Artifact:
    """The invalid way, made only so that the outlier study can show how far it flatters."""
    return store(Folds.load(table.folds.path).only(Filter.load(filter_.path).kept).save)


@cached_task("compare treatments")
def compare_treatments(
    table: FoldRef,
    fits: Fits,
    prefiltered: FoldRef,
    invalid_fits: Fits,
    overview: Artifact,
    deciding: Deciding,
    basics: Basics,
) -> Artifact:
    valid, invalid = open_out_of_fold(table, fits), open_out_of_fold(prefiltered, invalid_fits)
    seen = open_overview(overview)
    result = studies.compare_treatments(valid, invalid, seen, deciding, basics)
    return store(Content(result=result, overview=seen).save)


@cached_task("compare recipes")
def compare_recipes(table: FoldRef, fits: Fits, metric: Metric, basics: Basics) -> Artifact:
    result = studies.compare_recipes(open_out_of_fold(table, fits), metric, basics)
    return store(Content(result=result).save)


@cached_task("score the saved model")
def score_model(model: Reference, source: Source, reading: Reading, scoring: Scoring) -> Artifact:
    opened = open_model(model.path)
    target = scoring.target or opened.manifest.labels.target
    raw = source.read(reading, [target, *opened.schema.inputs])
    result, curves = later.evaluate_model(opened, raw, reading, scoring, source.digest)
    return store(Content(result=result, curves=curves).save)
