"""One fold's rows, and one recipe fitted on them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from foldwise.arrays import Ints, Mask
from foldwise.errors import InputError
from foldwise.features.design import CrossFitted, Encoded, Matrix
from foldwise.features.encoder import Encoder, EncoderPlan, Training, fit_encoder
from foldwise.features.outliers import Filter, fit_filter
from foldwise.features.ranking import Ranking, rank_correlations
from foldwise.features.target_means import InnerFolds
from foldwise.models import sampling
from foldwise.models.fits import Fit, staged_from
from foldwise.models.learner import Problem, Watch, learner_class
from foldwise.models.presets import FASTEST_PACE, TUNED, Member, Needs, tuned_params
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Encoding, Filtering, Recipe, Treatment
from foldwise.tables.dataset import Dataset, thinned
from foldwise.tables.folds import Folds
from foldwise.tables.names import find_column
from foldwise.tables.schema import QUANTITIES, Schema


@dataclass(frozen=True)
class Prepared:
    """What the fits of one fold share. `kept` and `likeness` are over its training rows."""

    encoder: Encoder
    kept: Mask | None = None
    likeness: Ints | None = None

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        write_arrays(folder / "likeness.parquet", {"likeness": self.likeness})

    @classmethod
    def load(cls, folder: Path, kept: Mask | None) -> Prepared:
        likeness = read_arrays(folder / "likeness.parquet").get("likeness")
        return cls(Encoder.load(folder), kept, likeness)


@dataclass(frozen=True)
class Fold:
    """The steps of one fold. Each learns from `training_rows` alone. Fold None has every row."""

    dataset: Dataset
    folds: Folds
    index: int | None
    seed: int

    @cached_property
    def training_rows(self) -> Ints:
        return self.folds.training(self.index, self.dataset.outcomes)

    def with_only(self, features: Iterable[str]) -> Fold:
        return replace(self, dataset=replace(self.dataset, typed=self.dataset.typed.only(features)))

    def rank(self, method: str) -> Ranking:
        outcomes = self.dataset.outcomes
        return rank_correlations(
            self.dataset.quantities, outcomes.y, outcomes.weight, method, self.training_rows
        )

    def filter(self, ranking: Ranking, filtering: Filtering) -> Filter:
        y = self.dataset.outcomes.y
        return fit_filter(
            self.dataset.quantities, y, ranking.correlations, filtering, self.training_rows
        )

    def training(self, kept: Mask | None = None) -> Training:
        rows = self.training_rows if kept is None else self.training_rows[kept]
        outcomes = self.dataset.outcomes.take(rows)
        inner = InnerFolds.like_outer(outcomes, self.folds.plan.gap, self.seed)
        weight = outcomes.weight / outcomes.weight.mean()
        return Training(self.dataset.typed.take(rows), outcomes.y, weight, inner)

    def encode(
        self,
        encoding: Encoding,
        needs: Needs,
        treatment: Treatment | None = None,
        filter_: Filter | None = None,
    ) -> Encoder:
        schema, fences = self.dataset.schema, filter_.fitted.fences if filter_ else []
        plan = EncoderPlan(
            encoding,
            sizes={name: len(levels) for name, levels in schema.levels.items()},
            directions=directions(schema, encoding),
            coded=schema.names("coded category"),
            seed=self.seed,
            select=needs.select,
            all_pairs=needs.all_pairs,
            clipped=fences if treatment == "clip" else (),
            flagged=fences if treatment == "flag" else (),
        )
        return fit_encoder(self.training(kept_rows(treatment, filter_)), plan)

    def prepare(
        self,
        encoding: Encoding,
        needs: Needs,
        treatment: Treatment | None = None,
        filter_: Filter | None = None,
    ) -> Prepared:
        encoder, kept = (
            self.encode(encoding, needs, treatment, filter_),
            kept_rows(treatment, filter_),
        )
        return Prepared(encoder, kept, self._likeness(encoder, kept) if needs.select else None)

    def _likeness(self, encoder: Encoder, kept: Mask | None) -> Ints | None:
        """How much each training row looks like the rare class, if fits will sample by that."""
        training = self.training(kept)
        if sampling.rows_to_fit(training.y, FASTEST_PACE) == len(training.y):
            return None
        own, recipe = CrossFitted(encoder, training, 0, self.seed), TUNED["lightgbm"]
        rows, _ = thinned(training.y, training.weight, sampling.PILOT_ROWS, self.seed)
        is_rare = training.y[rows] == (training.y.mean() <= 0.5)
        batches = (own.design(recipe, batch).matrix for batch in training.typed.batches())
        return sampling.likeness(own.design(recipe, rows).matrix, is_rare, batches, self.seed)

    def fit(
        self,
        member: Member,
        prepared: Prepared,
        noise: float = 0,
        last_stage: int | None = None,
        threads: int = 1,
        is_out_of_time: Callable[[], bool] = lambda: False,
    ) -> Fit:
        encoder, likeness = prepared.encoder, prepared.likeness
        training, recipe = self.training(prepared.kept), member.recipe
        rows: Ints = np.arange(len(training.y))
        weight = training.weight
        most, seed = sampling.rows_to_fit(training.y, member.pace), self.seed + (self.index or 0)
        if recipe.tuned and likeness is not None and most < len(rows):
            rows, weight = sampling.sample_rows(training.y, weight, likeness, most, seed)
        design = CrossFitted(encoder, training, noise, self.seed).design(recipe, rows)
        y, defaults = training.y[rows], tuned_params(member, training.y)
        del training, rows
        scored = self.folds.validation(self.index)
        outcomes = self.dataset.outcomes.take(scored)
        problem = Problem(
            design,
            y,
            weight,
            validation=self._matrices(encoder, recipe, scored),
            params=defaults | recipe.params,
            tuned=recipe.tuned,
            seed=seed,
            threads=threads,
            last_stage=last_stage,
        )
        stops_early = recipe.tuned and last_stage is None
        # A refit must reach the stage that was scored, however late it is.
        watch = Watch(
            outcomes.y, outcomes.weight, stops_early, lambda: is_out_of_time() and not last_stage
        )
        learner = learner_class(recipe.model).fit(problem, watch)
        return Fit(staged_from(watch), learner)

    def _matrices(self, encoder: Encoder, recipe: Recipe, rows: Ints) -> list[Matrix]:
        typed = self.dataset.typed.take(rows)
        return [Encoded(encoder, typed.take(one)).design(recipe).matrix for one in typed.batches()]


def kept_rows(treatment: Treatment | None, filter_: Filter | None) -> Mask | None:
    return filter_.kept if filter_ and treatment == "drop" else None


def directions(schema: Schema, encoding: Encoding) -> dict[str, int]:
    numbers = schema.names(*QUANTITIES)
    found: dict[str, int] = {}
    for key, sign in (("increasing", 1), ("decreasing", -1)):
        for given in getattr(encoding, key):
            name = find_column(given, numbers, f"--{key}, which takes numbers")
            if found.setdefault(name, sign) != sign:
                raise InputError(f"{name!r} is given to both --increasing and --decreasing.")
    return found
