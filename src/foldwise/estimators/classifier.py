"""The whole recipe as a scikit-learn classifier."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from foldwise.arrays import Floats
from foldwise.errors import InputError, suggestion
from foldwise.estimators import inputs
from foldwise.files import replacing
from foldwise.findings import Finding, printable
from foldwise.models.manifest import Interface, require_room_for_model
from foldwise.models.saved import Model
from foldwise.settings import PLACES_AND_TIMES, Metric, Reading, Settings, validated
from foldwise.tables.loading import COLUMN_LISTS, ROLE_KINDS
from foldwise.tables.names import clean_name, match_column
from foldwise.tables.sources import from_frame
from foldwise.tables.typed import Typed

SETTINGS = [name for name in Settings.model_fields if name not in {"target", *PLACES_AND_TIMES}]
COLUMN_SETTINGS = {*ROLE_KINDS, *COLUMN_LISTS, "column", "increasing", "decreasing"}
NEARLY_HALF = 0.4


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """What `foldwise train` does, in memory. Any other setting may be given as a keyword.

    `predict` uses the tuned `threshold_`, not 0.5. After `fit`, `result_` has the estimate and the
    findings. Settings that name columns, such as `group` and `time`, name columns of X.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        metric: Metric | None = None,
        folds: int = 5,
        outliers: str = "auto",
        seed: int = 0,
        **settings: Any,
    ) -> None:
        self.preset, self.metric, self.folds = preset, metric, folds
        self.outliers, self.seed, self._settings = outliers, seed, settings

    @classmethod
    def of(cls, model: Model, sort_classes: bool = False) -> Self:
        manifest, labels = model.manifest, model.manifest.labels
        self = cls(**{k: v for k, v in manifest.settings.items() if k in SETTINGS})  # type: ignore[arg-type]
        interface = manifest.interface or Interface(
            classes=labels.decode(np.array([False, True])).to_pylist(),
            positive_at=1,
            columns=model.schema.inputs,
            has_names=True,
        )
        self.n_features_in_ = len(interface.columns)
        if interface.has_names:
            self.feature_names_in_ = np.array(interface.columns, dtype=object)
        classes = np.array(interface.classes)
        if sort_classes and classes[0] > classes[1]:
            return self._holding(model, classes[::-1], 1 - interface.positive_at)
        return self._holding(model, classes, interface.positive_at)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._settings}

    def set_params(self, **params: Any) -> Self:
        named = super().get_params()
        super().set_params(**{name: value for name, value in params.items() if name in named})
        self._settings |= {name: value for name, value in params.items() if name not in named}
        return self

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        from foldwise.estimators.in_memory import train_in_memory  # Predicting needs none of it.

        frame = inputs.frame_to_fit(self, X)
        columns, given = list(frame.columns), _known(self.get_params())
        given |= {
            k: inputs.chosen_columns(given[k], X, columns) for k in COLUMN_SETTINGS & given.keys()
        }
        target = inputs.read_target(frame, y, sample_weight, given.get("positive"))
        name = getattr(y, "name", None)
        given["target"] = _unused(name if isinstance(name, str) else "target", columns)
        frame[given["target"]] = target.labels
        if sample_weight is not None:
            if given.get("weight"):
                raise InputError("Give the weight setting or sample_weight, not both.")
            given["weight"] = _unused("sample_weight", columns)
            frame[given["weight"]] = target.weight
        settings = validated(Settings, given | {"data": "X"})
        _require_a_sure_positive(target, settings)
        with threadpool_limits(1, user_api="blas"):
            model, self.result_ = train_in_memory(from_frame(frame), settings)
        classes = np.unique(target.labels)
        interface = Interface(
            classes=classes.tolist(),
            positive_at=int(target.labels[target.y.argmax()] == classes[1]),
            columns=columns,
            has_names=hasattr(self, "feature_names_in_"),
        )
        recorded = dict(model.manifest.settings)
        if sample_weight is not None:  # It names no column of the user's.
            del recorded["weight"]
        model = model.annotated(interface=interface, settings=recorded)
        self._holding(model, classes, interface.positive_at)
        self._warn([found for found in self.result_.findings if found.severity == "critical"])
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the variation in log odds, in the order of X."""
        shares = self.model_.manifest.importance
        return np.array([shares.get(clean_name(name), 0) for name in inputs.column_names(self)])

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`."""
        typed = self._typed(X)
        positive = self.model_.probability(typed)
        return np.column_stack([1 - positive, positive][:: 1 if self._positive_at else -1])

    def predict(self, X: Any) -> np.ndarray:
        is_positive = self.predict_proba(X)[:, self._positive_at] >= self.threshold_
        return np.asarray(self.classes_[(is_positive == self._positive_at) * 1])

    def explain(self, X: Any) -> pd.DataFrame:
        """Each column's part in the positive label's log odds. With `(base)`, they add up to it."""
        typed = self._typed(X)
        parts = self.model_.contributions(typed)
        base = self.model_.margin(typed) - parts.sum(axis=1)
        index = X.index if isinstance(X, pd.DataFrame) else None
        used = pd.DataFrame(parts, index, self.model_.schema.inputs)
        in_order = used.reindex(
            columns=list(map(clean_name, inputs.column_names(self))), fill_value=0.0
        )
        return in_order.assign(**{"(base)": base})

    def save(self, path: str | Path) -> None:
        """Write a model folder, for `load_model` and `foldwise predict`."""
        check_is_fitted(self)
        require_room_for_model(folder := Path(path).expanduser().resolve())
        with replacing(folder) as draft:
            draft.mkdir()
            self.model_.save(draft)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        return inputs.for_any_table(super().__sklearn_tags__())

    def _holding(self, model: Model, classes: np.ndarray, positive_at: int) -> Self:
        self.model_, self.classes_, self.threshold_ = model, classes, model.threshold
        self.positive_ = classes[positive_at]
        self._positive_at, self._warned = positive_at, set[tuple[str, tuple[str, ...]]]()
        return self

    def _typed(self, X: Any) -> Typed:
        check_is_fitted(self)
        if self.model_.manifest.interface is None and not isinstance(X, pd.DataFrame):
            raise InputError(
                f"This model needs a DataFrame with named columns, not {type(X).__name__}."
            )
        raw = from_frame(inputs.frame_to_use(self, X))
        typed, findings = self.model_.schema.convert(raw, Reading())
        self._warn(findings)
        return typed

    def _warn(self, findings: list[Finding]) -> None:
        """Once for each kind and column, since a service may call with every row."""
        for found in findings:
            if (found.code, found.columns) not in self._warned:
                self._warned.add((found.code, found.columns))
                logging.getLogger("foldwise").warning("%s", printable(str(found)))


def _known(settings: dict[str, Any]) -> dict[str, Any]:
    for name in settings.keys() - SETTINGS:
        hint = suggestion(name.replace("random_state", "seed"), SETTINGS)
        raise InputError(f"The classifier has no setting {name!r}. {hint}")
    return {name: value for name, value in settings.items() if value is not None}


def _require_a_sure_positive(target: inputs.Target, settings: Settings) -> None:
    """Between near-equal classes, the rarer one changes from one split to the next."""
    is_lopsided = settings.has_costs or settings.min_precision or settings.min_recall
    if is_lopsided and target.is_guess and target.y.mean() > NEARLY_HALF:
        raise InputError(
            "Costs and minimums depend on which label is positive, and neither is clearly the "
            "rarer. Give positive=."
        )


def _unused(name: str, columns: list[str]) -> str:
    return _unused(f"{name}'", columns) if match_column(name, columns) else name
