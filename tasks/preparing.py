"""The tasks before any model: load, assign folds, rank, filter and encode."""

from pydantic import BaseModel

from foldwise.evaluation import trials
from foldwise.features.outliers import Filter
from foldwise.features.ranking import Ranking
from foldwise.models.presets import Needs
from foldwise.settings import Encoding, Filtering, Metric, Reading, Roles, Splitting, Treatment
from foldwise.tables import folds
from foldwise.tables.loading import load_dataset
from foldwise.tasks.artifacts import Artifact, FoldRef, Source, open_dataset
from foldwise.tasks.caching import cached_task, store


class Treated(BaseModel, frozen=True):
    treatment: Treatment
    filter: Artifact


def open_treated(treated: Treated | None) -> tuple[Treatment | None, Filter | None]:
    return (treated.treatment, Filter.load(treated.filter.path)) if treated else (None, None)


@cached_task("load")
def load(source: Source, reading: Reading, roles: Roles) -> Artifact:
    return store(load_dataset(source.read(reading, [roles.target]), reading, roles).save)


@cached_task("assign folds")
def assign_folds(dataset: Artifact, splitting: Splitting) -> Artifact:
    table = open_dataset(dataset)
    return store(folds.assign_folds(table.outcomes, splitting, table.description.time_is_date).save)


@cached_task("rank correlations", "rank correlations · {fold}")
def rank(fold: FoldRef, method: str) -> Artifact:
    return store(fold.open().rank(method).save)


@cached_task("IQR filter", "IQR filter · {fold}")
def fence(fold: FoldRef, ranking: Artifact, filtering: Filtering) -> Artifact:
    return store(fold.open().filter(Ranking.load(ranking.path), filtering).save)


@cached_task("try the filter", "try the filter · {fold}")
def try_filter(fold: FoldRef, ranking: Artifact, treated: Treated, metric: Metric) -> Artifact:
    ranked, filter_ = Ranking.load(ranking.path), Filter.load(treated.filter.path)
    return store(trials.try_treatment(fold.open(), ranked, filter_, treated.treatment, metric).save)


@cached_task("encode", "encode · {fold}")
def encode(fold: FoldRef, encoding: Encoding, needs: Needs, treated: Treated | None) -> Artifact:
    return store(fold.open().prepare(encoding, needs, *open_treated(treated)).save)
