"""The whole table's correlations and class-wise spreads, for people to look at.

Nothing here feeds a model, so it may see every row.
"""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from foldwise.arrays import Floats
from foldwise.features.outliers import Fence, Filter
from foldwise.features.ranking import Ranking
from foldwise.models.saved import Model
from foldwise.tables.dataset import Dataset, thinned

HEATMAP_COLUMNS = 15
HEATMAP_ROWS = 100_000
BOXED_COLUMNS = 4
FLIERS = 30
IMPORTANCE_ROWS = 200


class Correlation(BaseModel, frozen=True):
    column: str
    correlation: float


class Box(BaseModel, frozen=True):
    column: str
    label: int
    quartiles: list[float]
    whiskers: list[float]
    fliers: list[float]


class Overview(BaseModel, frozen=True):
    ranking: list[Correlation]
    heatmap_columns: list[str]
    heatmap: list[list[float]]
    boxes: list[Box]
    fences: list[Fence]
    rows_after_filter: int


def overview(dataset: Dataset, ranking: Ranking, filter_: Filter, method: str) -> Overview:
    numbers, y = dataset.quantities, dataset.outcomes.y
    top, step = list(ranking.correlations)[:HEATMAP_COLUMNS], max(1, len(y) // HEATMAP_ROWS)
    frame = pd.DataFrame(np.column_stack([y[::step], *(numbers[name][::step] for name in top)]))
    matrix = (frame.rank() if method == "spearman" else frame).corr().fillna(0).to_numpy(copy=True)
    matrix[0, 1:] = matrix[1:, 0] = [ranking.correlations[name] for name in top]
    fenced = [fence.column for fence in filter_.fitted.fences]
    boxed = list(dict.fromkeys(fenced + top))[:BOXED_COLUMNS]
    boxes = [_box(name, label, numbers[name][y == label]) for name in boxed for label in (0, 1)]
    return Overview(
        ranking=[Correlation(column=k, correlation=v) for k, v in ranking.correlations.items()],
        heatmap_columns=[dataset.description.labels.target, *top],
        heatmap=matrix.tolist(),
        boxes=[box for box in boxes if box],
        fences=filter_.fitted.fences,
        rows_after_filter=int(filter_.kept.sum()),
    )


def importance(model: Model, dataset: Dataset) -> dict[str, float]:
    """Each column's share of the variation in log odds, on a sample with both classes alike."""
    rows, _ = thinned(dataset.outcomes.y, dataset.outcomes.weight, IMPORTANCE_ROWS, seed=0)
    parts = model.one_fold().contributions(dataset.typed.take(rows))
    sizes = np.abs(parts - parts.mean(axis=0)).mean(axis=0)
    shares = sizes / (sizes.sum() or 1)
    return {model.schema.inputs[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}


def _box(column: str, label: int, values: Floats) -> Box | None:
    values = values[~np.isnan(values)]
    if len(values) == 0:
        return None
    first, median, third = np.percentile(values, [25, 50, 75]).tolist()
    is_inside = np.abs(values - (first + third) / 2) <= 2 * (third - first)
    inside, outside = np.append(values[is_inside], median), np.sort(values[~is_inside])
    shown = np.linspace(0, len(outside) - 1, min(len(outside), FLIERS)).astype(int)
    return Box(
        column=column,
        label=label,
        quartiles=[first, median, third],
        whiskers=[inside.min(), inside.max()],
        fliers=outside[shown].tolist(),
    )
