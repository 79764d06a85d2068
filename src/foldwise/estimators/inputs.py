"""scikit-learn's X, y and sample_weight as the library's tables and arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import (
    ClassifierTags,
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import validate_data

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError, listed
from foldwise.settings import Roles, validated
from foldwise.tables.labels import NO_LABEL, infer_labels
from foldwise.tables.sources import from_frame

ANY_CELLS: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}


@dataclass(frozen=True)
class Target:
    """`y` is 1 for the positive label, which is chosen as it is for a table's target."""

    labels: np.ndarray
    y: Ints
    weight: Floats
    is_guess: bool


def frame_to_fit(estimator: Any, X: Any) -> pd.DataFrame:
    """Also records the columns on the estimator."""
    cells = validate_data(estimator, X, skip_check_array=isinstance(X, pd.DataFrame), **ANY_CELLS)
    return _named(cells, column_names(estimator))


def frame_to_use(estimator: Any, X: Any) -> pd.DataFrame:
    """A frame's columns are matched by name, and an array's by their place."""
    is_frame = isinstance(X, pd.DataFrame)
    if is_frame and hasattr(estimator, "feature_names_in_"):
        return pd.DataFrame(X)
    cells = validate_data(estimator, X, reset=False, skip_check_array=is_frame, **ANY_CELLS)
    return _named(cells, column_names(estimator))


def column_names(estimator: Any) -> list[str]:
    numbered = [f"x{at}" for at in range(estimator.n_features_in_)]
    return list(getattr(estimator, "feature_names_in_", numbered))


def chosen_columns(selector: Any, X: Any, names: list[str]) -> Any:
    """Whole numbers are a frame's labels if it has such, or else places."""
    if isinstance(selector, Iterable) and not isinstance(selector, str):
        return [chosen_columns(one, X, names) for one in selector]
    labels = list(getattr(X, "columns", ()))
    if not isinstance(selector, Integral):
        return selector
    place = labels.index(selector) if selector in labels else int(selector)
    return names[place] if 0 <= place < len(names) else selector


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(check_array(X, **ANY_CELLS)).add_prefix("x")


def _two_labels(X: Any, y: ArrayLike | None) -> np.ndarray:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels: np.ndarray = column_or_1d(y, warn=True)
    check_consistent_length(X, labels)
    if pd.isna(labels).any():
        raise InputError("Input y contains NaN. Leave out the rows that have no label.")
    assert_all_finite(labels, input_name="y")
    if (kind := type_of_target(labels, "y", raise_unknown=True)) != "binary":
        raise InputError(f"Only binary classification is supported. The target is {kind}.")
    if len(classes := np.unique(labels)) < 2:
        raise InputError(
            f"y needs two classes, but has only one class: {listed(classes.tolist())}."
        )
    return labels


def read_target(
    X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None, positive: object
) -> Target:
    labels = _two_labels(X, y)
    column = from_frame(pd.DataFrame({"y": labels})).table["y"]
    stated = validated(Roles, {"target": "y", "positive": [] if positive is None else positive})
    inferred, findings = infer_labels(column, "y", stated.positive)
    codes, is_guess = (
        inferred.encode(column),
        any(one.code == "positive-guessed" for one in findings),
    )
    assert NO_LABEL not in codes
    return Target(labels, codes, _read_weights(sample_weight, len(codes)), is_guess)


def _read_weights(sample_weight: ArrayLike | None, rows: int) -> Floats:
    weight = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weight.shape != (rows,) or not np.isfinite(weight).all() or (weight < 0).any():
        raise InputError(f"sample_weight must hold {rows:,} numbers of 0 or more.")
    if not weight.any():
        raise InputError("Every sample weight is zero.")
    return weight


def for_any_table(tags: Tags) -> Tags:
    tags.input_tags.allow_nan = tags.input_tags.string = True
    tags.classifier_tags = ClassifierTags(multi_class=False)
    return tags


def _named(cells: Any, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(cells).set_axis(names, axis=1)
