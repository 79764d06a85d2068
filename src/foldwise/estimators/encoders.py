"""The target encoder and the crosses as transformers. Every column given to them is a category."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError
from foldwise.estimators import inputs
from foldwise.features.design import CrossFitted, Design, Encoded
from foldwise.features.encoder import EncoderPlan, Training, fit_encoder
from foldwise.features.target_means import InnerFolds
from foldwise.settings import Encoding, Reading, Recipe, validated
from foldwise.tables.levels import factorize
from foldwise.tables.schema import Column, Schema
from foldwise.tables.sources import from_frame

MEANS = Recipe(encoder=["target"], numbers="none")


class CategoryTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    seed: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "encoder_")

    def __sklearn_tags__(self) -> Tags:
        tags = inputs.for_any_table(super().__sklearn_tags__())
        tags.target_tags.required = True
        return tags

    def _learn(
        self,
        X: Any,
        target: inputs.Target,
        groups: ArrayLike | None,
        recipe: Recipe,
        **encoding: Any,
    ) -> Training:
        table = from_frame(X).table
        found = {name: factorize(table[name]) for name in table.column_names}
        levels = {name: pa.array(texts, pa.string()) for name, (texts, _) in found.items()}
        self._schema = Schema([Column(name=name, kind="category") for name in found], levels)
        typed = self._schema.typed({name: codes for name, (_, codes) in found.items()}, len(table))
        inner = InnerFolds.by_unit(_units(groups, typed.rows), self.seed)
        training = Training(typed, target.y, target.weight / target.weight.mean(), inner)
        plan = EncoderPlan(
            validated(Encoding, encoding),
            sizes={name: len(one) for name, one in levels.items()},
            directions={},
            coded=[],
            seed=self.seed,
            select=recipe.crosses == "selected",
            all_pairs=recipe.crosses == "pairs",
        )
        self.encoder_, self._recipe = fit_encoder(training, plan), recipe
        return training

    def _design(self, X: Any) -> Design:
        check_is_fitted(self)
        typed, _ = self._schema.convert(from_frame(inputs.frame_to_use(self, X)), Reading())
        return Encoded(self.encoder_, typed).design(self._recipe)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        check_is_fitted(self)
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        name_of = dict(zip(self._schema.inputs, given, strict=True))
        crosses = (term.spec.columns for term in self.encoder_.terms)
        return np.array([" × ".join(name_of[one] for one in cross) for cross in crosses], object)


class TargetEncoder(CategoryTransformer):
    """Each level's smoothed share of positives. An unseen level gets the overall share.

    `fit_transform` is not `fit` then `transform`: it gives each row the mean of other rows, so that
    no row's label comes back to it. Rows of one of the `groups` never inform each other.
    """

    def __init__(
        self,
        smoothing: float | None = None,
        *,
        noise: float = 0,
        positive: object = None,
        seed: int = 0,
    ) -> None:
        self.smoothing, self.noise, self.positive, self.seed = smoothing, noise, positive, seed

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        self._fit(X, y, sample_weight, groups)
        return self

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Floats:
        training = self._fit(X, y, sample_weight, groups)
        return self._means(
            CrossFitted(self.encoder_, training, self.noise, self.seed).design(MEANS)
        )

    def transform(self, X: Any) -> Floats:
        return self._means(self._design(X))

    def _fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Training:
        frame = inputs.frame_to_fit(self, X)
        target = inputs.read_target(frame, y, sample_weight, self.positive)
        self.prior_ = float(np.average(target.y, weights=target.weight))
        return self._learn(frame, target, groups, MEANS, smoothing=self.smoothing, noise=self.noise)

    def _means(self, design: Design) -> Floats:
        return np.asarray(design.matrix, np.float64) + self.prior_


class Crosses(CategoryTransformer):
    """Each column as integer codes, and then the crosses: those `selected` by gain, or all `pairs`.

    Levels with fewer than `min_level_rows` rows share a code, and unseen ones get -1.
    """

    def __init__(
        self,
        crosses: Literal["selected", "pairs"] = "selected",
        *,
        max_crosses: int = 30,
        min_level_rows: int = 2,
        seed: int = 0,
    ) -> None:
        self.crosses, self.max_crosses = crosses, max_crosses
        self.min_level_rows, self.seed = min_level_rows, seed

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        frame = inputs.frame_to_fit(self, X)
        target = inputs.read_target(frame, y, sample_weight, positive=None)
        recipe = validated(Recipe, {"crosses": self.crosses, "numbers": "none"})
        limits = {"max_crosses": self.max_crosses, "min_level_rows": self.min_level_rows}
        self._learn(frame, target, groups, recipe, **limits)
        return self

    def transform(self, X: Any) -> Ints:
        return np.asarray(self._design(X).matrix, np.int64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _units(groups: ArrayLike | None, rows: int) -> Ints:
    if groups is None:
        return np.arange(rows)
    if np.shape(groups) != (rows,):
        raise InputError(f"groups must hold one value for each of the {rows:,} rows.")
    return pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
