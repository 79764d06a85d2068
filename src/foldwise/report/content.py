"""All that a report shows, as data."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel

from foldwise.evaluation.overview import Overview
from foldwise.evaluation.performance import Curves
from foldwise.results import (
    EncodingsResult,
    EvaluateResult,
    OutliersResult,
    RetrainResult,
    TrainResult,
)


class Content(BaseModel):
    result: RetrainResult | TrainResult | EvaluateResult | OutliersResult | EncodingsResult
    curves: Curves | None = None
    overview: Overview | None = None

    def save(self, folder: Path) -> None:
        (folder / "content.json").write_text(self.model_dump_json(), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> Content:
        return cls.model_validate_json((folder / "content.json").read_bytes())
