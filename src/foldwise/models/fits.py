"""A fitted model, with its validation loss and margins at each stage."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats
from foldwise.models.learner import Learner, Watch, learner_class
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import ModelKind

# Margins kept for each fit. Past this, only the stages nearest the best are kept: with so many
# validation rows the choice among them is no longer a matter of luck.
MARGIN_BUDGET = 1_000_000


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

    @classmethod
    def load(cls, folder: Path, kind: ModelKind) -> Fit:
        return cls(Staged.load(folder), learner_class(kind).load(folder))

    def at(self, stage: int) -> Learner:
        """The very stage whose validation margins were scored. A refit has only its last."""
        staged = self.staged
        return self.learner.at(staged.nearest(stage) if staged.margins else staged.curve.stages[-1])


def staged_from(watch: Watch) -> Staged:
    if not watch.stops_early:
        watch.stages, watch.losses = watch.stages[-1:], watch.losses[-1:]
        watch.margins = watch.margins[-1:]
    kept = np.argsort(watch.losses, kind="stable")[: max(2, MARGIN_BUDGET // max(len(watch.y), 1))]
    losses = [loss * float(watch.weight.sum()) for loss in watch.losses]
    curve = Curve(stages=watch.stages, losses=losses, was_cut_short=watch.was_cut_short)
    return Staged(curve, {watch.stages[at]: watch.margins[at] for at in sorted(kept)})
