"""The matrix that a model is given. Training, validation and prediction all make it here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_matrix

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError
from foldwise.features.encoder import Encoder, Scale, Term, Training
from foldwise.features.target_means import Others, smoothed
from foldwise.settings import Recipe
from foldwise.tables.schema import Typed

Matrix: TypeAlias = "Floats | csr_matrix"
EVERY_ROW = slice(None)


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
    directions: list[int]


@dataclass(frozen=True)
class CrossFitting:
    """Marks rows as the encoder's own training rows, whose labels must not come back to them."""

    training: Training
    noise: float
    seed: int


class Encoded:
    """Some rows as an encoder sees them. Recipes that share a term share the work on it."""

    def __init__(self, encoder: Encoder, typed: Typed, fitting: CrossFitting | None = None) -> None:
        self.encoder, self.typed, self.fitting = encoder, encoder.treated(typed), fitting
        self._positions: dict[tuple[str, ...], Ints] = {}

    def design(self, recipe: Recipe, rows: Ints | slice = EVERY_ROW) -> Design:
        blocks = [
            Block(block.sources, _narrowed(block, rows), block.width, block.direction)
            for block in (*self._numbers(recipe), *self._categories(recipe))
        ]
        if not blocks:
            raise InputError("A recipe has no column to learn from. Check its numbers and encoder.")
        widths = [block.width or 1 for block in blocks]
        directions = [b.direction for b, w in zip(blocks, widths, strict=True) for _ in range(w)]
        is_sparse = any(block.width for block in blocks)
        matrix = _sparse(blocks, widths) if is_sparse else np.array([b.values for b in blocks]).T
        return Design(matrix, [block.sources for block in blocks], widths, directions)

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
                yield Block(sources, labels[at], width=int(labels.max()) + 1)
            if "label" in kinds:
                labels = self.encoder.labels[sources][at]
                is_linear = recipe.model == "logistic"
                yield Block(sources, labels / term.spec.levels if is_linear else labels)
            if "count" in kinds:
                # A training row does not count itself, as no later row could.
                rows = term.rows[at] - 1 if self.fitting else np.where(at < 0, 0, term.rows[at])
                yield Block(sources, np.log1p(rows))
            if "target" in kinds:
                yield Block(sources, self._effects(term, at))

    def _effects(self, term: Term, at: Ints) -> Floats:
        """Target means less the prior, so that an unseen level is 0 in every inner fold too."""
        if self.fitting is None:
            return np.where(at < 0, 0, term.effect[at])
        training = self.fitting.training
        others = Others(at, training.inner)
        hits, totals = others.sums(training.y * training.weight), others.sums(training.weight)
        effects = others.per_row(smoothed(hits, totals, term.spec.smoothing)[0])
        if self.fitting.noise:
            rng = np.random.default_rng([self.fitting.seed, term.spec.levels, *term.spec.sizes])
            effects += rng.normal(0, self.fitting.noise * effects.std(), len(effects))
        return effects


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


def _narrowed(block: Block, rows: Ints | slice) -> Floats | Ints:
    values = block.values[rows]
    return values.astype(np.int32) if block.width else values.astype(np.float32)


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
