"""Which rows each fold trains on and which it is scored on."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints, Mask
from foldwise.errors import InputError
from foldwise.findings import Finding, finding
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Splitting
from foldwise.tables.dataset import Outcomes

REMOVED = -2


class FoldPlan(BaseModel, frozen=True):
    kind: Literal["shuffled", "time", "given", "contest"]
    count: int
    gap: float = 0
    findings: list[Finding] = []


@dataclass(frozen=True)
class Folds:
    """`fold` is the fold that scores each row. Under time, the oldest period has -1."""

    plan: FoldPlan
    fold: Ints

    def validation(self, index: int | None) -> Ints:
        return np.empty(0, np.int64) if index is None else np.flatnonzero(self.fold == index)

    def scored_rows(self) -> Ints:
        """Fold after fold."""
        return np.concatenate([self.validation(k) for k in [None, *range(self.plan.count)]])

    def training(self, index: int | None, outcomes: Outcomes) -> Ints:
        """Fold None is the refit on all rows. No unit is ever on both sides."""
        if index is None:
            return np.arange(len(self.fold))
        scored = self.fold == index
        if self.plan.kind == "contest":
            # The champion knows every older row, groups and all, so its challenger may too.
            is_later = outcomes.time is not None and outcomes.time > outcomes.time[scored].min()
            return np.flatnonzero(~(scored | is_later))
        is_scored_unit = np.zeros(int(outcomes.unit.max()) + 1, bool)
        is_scored_unit[outcomes.unit[scored]] = True
        allowed = ~is_scored_unit[outcomes.unit] & (self.fold != REMOVED)
        if outcomes.time is not None:
            allowed &= outcomes.time < outcomes.time[scored].min() - self.plan.gap
        return np.flatnonzero(allowed)

    def only(self, kept: Mask) -> Folds:
        return replace(self, fold=np.where(kept, self.fold, REMOVED).astype(np.int8))

    def save(self, folder: Path) -> None:
        (folder / "plan.json").write_text(self.plan.model_dump_json(), "utf-8")
        write_arrays(folder / "folds.parquet", {"fold": self.fold})

    @classmethod
    def load(cls, folder: Path) -> Folds:
        plan = FoldPlan.model_validate_json((folder / "plan.json").read_bytes())
        return cls(plan, read_arrays(folder / "folds.parquet")["fold"])


def assign_folds(outcomes: Outcomes, splitting: Splitting, time_is_date: bool = False) -> Folds:
    """As many folds as asked for, or fewer where one would lack a class."""
    gap = _gap(splitting.gap, time_is_date)
    for count in range(splitting.folds, 1, -1):
        folds = _assign(outcomes, count, gap, splitting.seed)
        if folds.plan.count >= 2 and has_both_classes(folds, outcomes):
            notes = _notes(folds, outcomes, splitting.folds)
            return replace(folds, plan=folds.plan.model_copy(update={"findings": notes}))
    positives = int(outcomes.y[outcomes.weight > 0].sum())
    raise InputError(
        f"These rows cannot be split so that each fold has both classes: {positives:,} are "
        f"positive and {int((outcomes.weight > 0).sum()) - positives:,} negative. "
        + _advice(outcomes)
    )


def periods(times: Floats, count: int) -> Ints:
    """Up to `count` periods of about equal size. Rows of one moment are never parted."""
    edges = np.quantile(times, np.arange(1, count) / count, method="higher")
    return np.searchsorted(np.unique(edges[edges > times.min()]), times, side="right")


def _assign(outcomes: Outcomes, count: int, gap: float, seed: int) -> Folds:
    if outcomes.given_fold is not None:
        fold, kind = outcomes.given_fold, "given"
    elif outcomes.time is not None:
        fold, kind = periods(outcomes.time, count + 1) - 1, "time"
    else:
        fold, kind = dealt(outcomes, count, seed), "shuffled"
    plan = FoldPlan.model_validate({"kind": kind, "count": int(fold.max()) + 1, "gap": gap})
    return Folds(plan, fold.astype(np.int8))


def dealt(outcomes: Outcomes, count: int, seed: int) -> Ints:
    """Deals shuffled units like cards, back and forth, those with most of the rare class first."""
    is_rare = (outcomes.y == (outcomes.y.mean() <= 0.5)) & (outcomes.weight > 0)
    sizes, rare = np.bincount(outcomes.unit), np.bincount(outcomes.unit, is_rare)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    rank = rare.astype(np.int64) * (sizes.max() + 1) + sizes
    order = shuffled[np.argsort(-rank[shuffled], kind="stable")]
    turn, seat = np.divmod(np.arange(len(order)), count)
    fold_of_unit = np.empty(len(order), np.int64)
    fold_of_unit[order] = np.where(turn % 2, count - 1 - seat, seat)
    return fold_of_unit[outcomes.unit]


def has_both_classes(folds: Folds, outcomes: Outcomes) -> bool:
    classes = np.where(outcomes.weight > 0, outcomes.y, 2)

    def has_both(rows: Ints) -> bool:
        return bool(np.bincount(classes[rows], minlength=2)[:2].all())

    return all(
        has_both(folds.training(index, outcomes)) and has_both(folds.validation(index))
        for index in range(folds.plan.count)
    )


def _advice(outcomes: Outcomes) -> str:
    if outcomes.given_fold is not None:
        return "Mend the fold column, or leave --fold-column out."
    if outcomes.time is not None:
        return "Each period, and the rows before it less any --gap and --group, needs both."
    return "Each class needs at least two rows that are not copies or of one group."


def _notes(folds: Folds, outcomes: Outcomes, asked: int) -> list[Finding]:
    notes, count = [], folds.plan.count
    if count < asked and folds.plan.kind != "given":
        message = f"Used {count} folds, not {asked}: with more, a fold would lack a class."
        notes.append(finding("fewer-folds", message, count=count))
    apart = replace(outcomes, unit=np.arange(len(outcomes.y)))
    withheld = folds.plan.kind != "shuffled" and max(
        len(folds.training(index, apart)) - len(folds.training(index, outcomes))
        for index in range(count)
    )
    if withheld:
        message = (
            f"Up to {withheld:,} rows were withheld from a fold's training, as a copy of them or "
            "their group is scored in that fold."
        )
        notes.append(finding("withheld-rows", message, count=withheld))
    return notes


def _gap(text: str | None, time_is_date: bool) -> float:
    if not text:
        return 0.0
    is_bare_number = text.replace(".", "", 1).isdecimal()
    if not time_is_date and is_bare_number:
        return float(text)
    if time_is_date and (not is_bare_number or float(text) == 0):
        try:
            seconds = pd.Timedelta(
                re.sub(r"[dw]$", lambda unit: unit[0].upper(), text)
            ).total_seconds()
        except ValueError:
            seconds = -1
        if seconds >= 0:
            return seconds
    wanted = (
        "a duration such as 30d or 12h"
        if time_is_date
        else "a number of rows, or in --time's units"
    )
    raise InputError(f"--gap must be {wanted}, not {text!r}.")
