"""The matrix that a model is given. Training, validation and prediction all make it here."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_matrix

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError
from foldwise.features.crosses import Cross
from foldwise.features.encoder import Encoder, Scale, Term, Training
from foldwise.features.target_means import Others, smoothed
from foldwise.settings import Recipe
from foldwise.tables.typed import Typed

Matrix: TypeAlias = "Floats | csr_matrix"


@dataclass(frozen=True)
class Block:
    """One column of values or, given a `width`, indicator positions with -1 for none."""

    sources: tuple[str, ...]
    values: Floats | Ints
    width: int = 0
    direction: int = 0


@dataclass(frozen=True)
class Design:
    """`sources` and `widths` say which features each run of columns was made from."""

    matrix: Matrix
    sources: list[tuple[str, ...]]
    widths: list[int]
    signs: list[int]

    @property
    def directions(self) -> list[int]:
        """For each column, +1 or -1 if risk must follow it. Empty if it need follow none."""
        return np.repeat(self.signs, self.widths).tolist() if any(self.signs) else []


class CrossFitted:
    """An encoder's own training rows, whose labels must not come back to them."""

    def __init__(self, encoder: Encoder, training: Training, noise: float, seed: int) -> None:
        self.encoder, self.training, self.noise, self.seed = encoder, training, noise, seed
        self._effects: dict[Cross, Floats] = {}

    def design(self, recipe: Recipe, rows: Ints | None = None) -> Design:
        rows = np.arange(len(self.training.y)) if rows is None else rows
        effects = partial(self._effects_of, self.training.inner.reads[rows])
        return Encoded(self.encoder, self.training.typed.take(rows), effects).design(recipe)

    def _effects_of(self, inner_fold: Ints, term: Term, at: Ints) -> Floats:
        if term.spec.columns not in self._effects:
            self._effects[term.spec.columns] = self._by_inner_fold(term)
        effects = self._effects[term.spec.columns][inner_fold, at]
        if self.noise:
            rng = np.random.default_rng([self.seed, term.spec.levels, *term.spec.sizes])
            effects += rng.normal(0, self.noise * effects.std(), len(effects))
        return effects

    def _by_inner_fold(self, term: Term) -> Floats:
        """Target means less the prior, so that an unseen level is 0 in every inner fold too."""
        training = self.training
        others = Others(term.positions(training.typed), training.inner)
        hits, totals = others.sums(training.y * training.weight), others.sums(training.weight)
        table = np.empty(hits.shape, np.float32)
        for fold, sums in enumerate(zip(hits, totals, strict=True)):
            table[fold] = smoothed(*sums, term.spec.smoothing)[0]
        return table


class Encoded:
    """Some rows as an encoder sees them. Recipes that share a term share the work on it."""

    def __init__(
        self,
        encoder: Encoder,
        typed: Typed,
        cross_fitted: Callable[[Term, Ints], Floats] | None = None,
    ) -> None:
        self.encoder, self.typed, self.cross_fitted = encoder, encoder.treated(typed), cross_fitted
        self._positions: dict[Cross, Ints] = {}

    def design(self, recipe: Recipe) -> Design:
        blocks = list(map(_narrowed, chain(self._numbers(recipe), self._categories(recipe))))
        if not blocks:
            raise InputError("A recipe has no column to learn from. Check its numbers and encoder.")
        widths = [block.width or 1 for block in blocks]
        is_sparse = any(block.width for block in blocks)
        matrix = _sparse(blocks, widths) if is_sparse else np.array([b.values for b in blocks]).T
        return Design(matrix, [b.sources for b in blocks], widths, [b.direction for b in blocks])

    def _numbers(self, recipe: Recipe) -> Iterator[Block]:
        spec = self.encoder.spec
        for name in self._numeric(recipe) if recipe.numbers != "none" else ():
            values, direction = self.typed.numbers[name], spec.directions.get(name, 0)
            if recipe.model != "logistic":
                yield Block((name,), values, direction=direction)
                continue
            scale = spec.scales[name]
            yield Block((name,), _scaled(values, scale, recipe), direction=direction)
            if recipe.numbers == "binned" and not direction:
                yield Block((name,), scale.bins(values), width=len(scale.edges) + 2)
        for fence in spec.flagged:
            yield Block((fence.column,), fence.excludes(self.typed.numbers[fence.column]) * 1.0)

    def _numeric(self, recipe: Recipe) -> list[str]:
        """Tuned recipes also take codes as numbers: neighbouring codes are often alike."""
        spec = self.encoder.spec
        return recipe.numeric or [n for n in spec.scales if recipe.tuned or n not in spec.coded]

    def _uses(self, term: Term, recipe: Recipe, numeric: set[str]) -> bool:
        columns = term.spec.columns
        if recipe.tuned and recipe.crosses != "pairs" and not recipe.numeric:
            return bool(term.spec.signals) and (len(columns) == 1 or recipe.crosses == "selected")
        if recipe.crosses == "selected" and len(columns) > 1:
            return bool(term.spec.signals)
        most = 2 if recipe.crosses == "pairs" else 1
        return len(columns) <= most and numeric.isdisjoint(columns)

    def _categories(self, recipe: Recipe) -> Iterator[Block]:
        numeric = set(self._numeric(recipe))
        for term in self.encoder.terms:
            if not self._uses(term, recipe, numeric):
                continue
            sources = term.spec.columns
            if sources not in self._positions:
                self._positions[sources] = term.positions(self.typed)
            at, kinds = self._positions[sources], _encodings(term, recipe, self.encoder)
            if "one_hot" in kinds:
                labels = self.encoder.labels[sources]
                yield Block(sources, labels[at], width=self.encoder.widths[sources])
            if "label" in kinds:
                labels = self.encoder.labels[sources][at]
                is_linear = recipe.model == "logistic"
                yield Block(sources, labels / term.spec.levels if is_linear else labels)
            if "count" in kinds:
                # A training row does not count itself, as no later row could.
                rows = np.where(at < 0, 0, term.rows[at]) - bool(self.cross_fitted)
                yield Block(sources, np.log1p(rows))
            if "target" in kinds:
                yield Block(sources, self._effects(term, at))

    def _effects(self, term: Term, at: Ints) -> Floats:
        if self.cross_fitted:
            return self.cross_fitted(term, at)
        return np.where(at < 0, 0, term.effect[at])


def _encodings(term: Term, recipe: Recipe, encoder: Encoder) -> set[str]:
    """Tuned recipes spend columns only where they can tell a tree something new."""
    kinds: set[str] = set(recipe.encoder)
    if not recipe.tuned or recipe.crosses == "pairs":
        return kinds
    if len(term.spec.columns) > 1:
        return kinds & {*term.spec.signals, *(["one_hot"] if "target" in term.spec.signals else [])}
    if "target" not in kinds or len(kinds) == 1:
        return kinds
    if term.spec.columns[0] in encoder.spec.scales:
        kinds -= {"label"}
    elif term.spec.levels <= 3 and "label" in kinds:
        return {"label"}
    return kinds - {"count"} if term.spec.levels < 50 else kinds


def _narrowed(block: Block) -> Block:
    kind: type = np.int32 if block.width else np.float32
    values: Floats | Ints = block.values.astype(kind, copy=False)
    return Block(block.sources, values, block.width, block.direction)


def _scaled(values: Floats, scale: Scale, recipe: Recipe) -> Floats:
    values = np.where(np.isnan(values), scale.median, values)
    if recipe.numbers == "binned":
        values = np.minimum(np.maximum(values, scale.low), scale.high)
    return (values - scale.mean) / scale.spread


def _sparse(blocks: list[Block], widths: list[int]) -> csr_matrix:
    """Each block is one stored entry of a row, so the layout is known without sorting."""
    rows, starts = len(blocks[0].values), np.cumsum([0, *widths])
    columns = np.empty((rows, len(blocks)), np.int32)
    values = np.empty((rows, len(blocks)), np.float32)
    for at, block in enumerate(blocks):
        columns[:, at] = starts[at] + (np.maximum(block.values, 0) if block.width else 0)
        values[:, at] = block.values >= 0 if block.width else block.values
    row_starts = np.arange(rows + 1) * len(blocks)
    return csr_matrix((values.ravel(), columns.ravel(), row_starts), shape=(rows, starts[-1]))
