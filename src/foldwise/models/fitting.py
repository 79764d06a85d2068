"""One fold's rows, and one recipe fitted on them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints, Mask
from foldwise.errors import InputError
from foldwise.features.design import CrossFitted, Encoded, Matrix
from foldwise.features.encoder import Encoder, EncoderPlan, Training, fit_encoder
from foldwise.features.outliers import Filter, fit_filter
from foldwise.features.ranking import Ranking, rank_correlations
from foldwise.features.target_means import InnerFolds
from foldwise.models import sampling
from foldwise.models.learner import Learner, Problem, Watch, learner_class
from foldwise.models.presets import FASTEST_PACE, TUNED, Member, tuned_params
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Encoding, Filtering, Recipe, Treatment
from foldwise.tables.dataset import Dataset, thinned
from foldwise.tables.folds import Folds
from foldwise.tables.names import find_column
from foldwise.tables.schema import QUANTITIES, Schema

# Margins kept for each fit. Past this, only the stages nearest the best are kept: with so many
# validation rows the choice among them is no longer a matter of luck.
MARGIN_BUDGET = 1_000_000
# Measured on logistic regression, whose sparse features are the largest.
FITTED_CELL_BYTES, SCORED_CELL_BYTES, ROW_BYTES = 50, 20, 60


@dataclass(frozen=True)
class Footprint:
    """About how many bytes the table takes in memory, and how many more one fit does."""

    table: int
    fit: int

    @classmethod
    def of(cls, dataset: Dataset, folds: int) -> Footprint:
        typed, y = dataset.typed, dataset.outcomes.y
        arrays = (*typed.numbers.values(), *typed.codes.values(), *vars(dataset.outcomes).values())
        held = FITTED_CELL_BYTES * sampling.rows_to_fit(y, 1) + SCORED_CELL_BYTES * len(y) // folds
        return cls(
            table=sum(values.nbytes for values in arrays if values is not None),
            fit=held * len(typed.columns) + ROW_BYTES * len(y),
        )


class Needs(BaseModel, frozen=True):
    """The optional parts of an encoder that some recipe will use."""

    select: bool
    all_pairs: bool

    @classmethod
    def of(cls, recipe: Recipe) -> Needs:
        select = recipe.tuned or recipe.crosses == "selected"
        return cls(select=select, all_pairs=recipe.crosses == "pairs")


class Curve(BaseModel, frozen=True):
    """The validation loss at each stage, summed over the fold's weight."""

    stages: list[int]
    losses: list[float]
    was_cut_short: bool


@dataclass(frozen=True)
class Staged:
    """A fit's validation margins, by stage."""

    curve: Curve
    margins: dict[int, Floats]

    def nearest(self, stage: int) -> int:
        return min(self.margins or self.curve.stages, key=lambda kept: abs(kept - stage))

    @classmethod
    def load(cls, folder: Path) -> Staged:
        margins = read_arrays(folder / "margins.parquet")
        curve = Curve.model_validate_json((folder / "curve.json").read_bytes())
        return cls(curve, {int(stage): values for stage, values in margins.items()})


@dataclass(frozen=True)
class Fit:
    staged: Staged
    learner: Learner

    def save(self, folder: Path) -> None:
        (folder / "curve.json").write_text(self.staged.curve.model_dump_json(), "utf-8")
        margins = {str(stage): values for stage, values in self.staged.margins.items()}
        write_arrays(folder / "margins.parquet", margins)
        self.learner.save(folder)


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

    def likeness(self, encoder: Encoder, kept: Mask | None = None) -> Ints | None:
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
        encoder: Encoder,
        kept: Mask | None = None,
        likeness: Ints | None = None,
        noise: float = 0,
        last_stage: int | None = None,
        threads: int = 1,
        is_out_of_time: Callable[[], bool] = lambda: False,
    ) -> Fit:
        training, recipe = self.training(kept), member.recipe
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
        watch = Watch(outcomes.y, outcomes.weight, stops_early, is_out_of_time)
        learner = learner_class(recipe.model).fit(problem, watch)
        return Fit(_staged(watch), learner)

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


def _staged(watch: Watch) -> Staged:
    if not watch.stops_early:
        watch.stages, watch.losses = watch.stages[-1:], watch.losses[-1:]
        watch.margins = watch.margins[-1:]
    kept = np.argsort(watch.losses, kind="stable")[: max(2, MARGIN_BUDGET // max(len(watch.y), 1))]
    losses = [loss * float(watch.weight.sum()) for loss in watch.losses]
    curve = Curve(stages=watch.stages, losses=losses, was_cut_short=watch.was_cut_short)
    return Staged(curve, {watch.stages[at]: watch.margins[at] for at in sorted(kept)})
