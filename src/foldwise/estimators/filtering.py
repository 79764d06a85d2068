"""The correlation ranking as a function, and the IQR filter as a sampler."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, _safe_indexing

from foldwise.arrays import Floats
from foldwise.estimators import inputs
from foldwise.features import ranking
from foldwise.features.outliers import fit_filter
from foldwise.findings import printable
from foldwise.settings import Correlating, Filtering, validated
from foldwise.tables.numbers import NumberReader
from foldwise.tables.sources import from_frame

Method = Literal["pearson", "spearman"]


def rank_correlations(
    X: Any,
    y: ArrayLike,
    method: Method = "pearson",
    *,
    sample_weight: ArrayLike | None = None,
    positive: object = None,
) -> pd.Series[float]:
    """The numeric columns' correlations with the positive label, strongest first."""
    frame = inputs.as_frame(X)
    target = inputs.read_target(frame, y, sample_weight, positive)
    ranked = _rank(_numbers(frame), target, method).correlations
    return pd.Series(ranked, name="correlation", dtype=np.float64)


class IQRFilter(BaseEstimator):  # type: ignore[misc]
    """Drops one class's rows that lie outside its fences on the top-ranked or the named columns.

    In an imbalanced-learn pipeline it acts while fitting only, so no scored row is ever dropped.
    """

    def __init__(
        self,
        column: str | Sequence[str] | None = None,
        *,
        top_columns: int = 2,
        outlier_class: Literal["larger", "negative", "positive", "both"] = "larger",
        iqr_weight: float = 1.5,
        correlation: Method = "pearson",
        positive: object = None,
    ) -> None:
        self.column, self.top_columns, self.outlier_class = column, top_columns, outlier_class
        self.iqr_weight, self.correlation, self.positive = iqr_weight, correlation, positive

    def fit(self, X: Any, y: ArrayLike) -> Self:
        frame = inputs.frame_to_fit(self, X)
        numbers, target = _numbers(frame), inputs.read_target(frame, y, None, self.positive)
        given = {k: v for k in Filtering.model_fields if (v := getattr(self, k)) is not None}
        given["column"] = inputs.chosen_columns(given.get("column", []), X, list(frame.columns))
        ranked = _rank(numbers, target, self.correlation).correlations
        filter_ = fit_filter(numbers, target.y, ranked, validated(Filtering, given))
        self.fences_, self.sample_indices_ = filter_.fitted.fences, np.flatnonzero(filter_.kept)
        for found in filter_.fitted.findings if given["column"] != [] else ():
            logging.getLogger("foldwise").warning("%s", printable(str(found)))
        return self

    def fit_resample(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        kept = self.fit(X, y).sample_indices_
        return _safe_indexing(X, kept), _safe_indexing(y, kept)

    def __sklearn_tags__(self) -> Tags:
        tags = inputs.for_any_table(super().__sklearn_tags__())
        tags.target_tags.required = True
        return tags


def _numbers(frame: pd.DataFrame) -> dict[str, Floats]:
    table = from_frame(frame.infer_objects().select_dtypes(["number", "bool"])).table
    return {name: NumberReader(table, None, None).read(name).values for name in table.column_names}


def _rank(numbers: dict[str, Floats], target: inputs.Target, method: str) -> ranking.Ranking:
    method = validated(Correlating, {"correlation": method}).correlation
    return ranking.rank_correlations(numbers, target.y, target.weight, method)
