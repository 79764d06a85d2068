"""Which members are trained, which of them on treated rows, and which folds may score them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foldwise.evaluation.selection import Choice
from foldwise.evaluation.trials import OutlierOutcome, Trial, describe_outliers, filtered_members
from foldwise.models.presets import Member, Planned, refit_stage
from foldwise.settings import Metric


@dataclass(frozen=True)
class Lineup:
    """`barred` names the folds that must not be scored with a member, as they chose it."""

    members: list[Member]
    treated: list[str]
    barred: dict[str, list[int]]
    trials: Sequence[Trial]

    @classmethod
    def of(
        cls,
        members: Sequence[Member],
        steered_by: Mapping[str, list[int]],
        trials: Sequence[Trial],
        outliers: str,
        metric: Metric,
    ) -> Lineup:
        if outliers == "auto":
            added, barred = filtered_members(members, trials, metric)
            return cls([*members, *added], list(barred), {**steered_by, **barred}, trials)
        treated = [member.name for member in members if outliers != "off"]
        return cls(list(members), treated, dict(steered_by), trials)

    def plan(self, folds: Sequence[int | None], choice: Choice | None = None) -> list[Planned]:
        """Every member on each fold or, given a `choice`, the refits of those that it chose."""
        return [
            Planned(
                member,
                fold,
                is_treated=member.name in self.treated,
                last_stage=refit_stage(member, choice.stages[member.name]) if choice else None,
            )
            for member in self.members
            if choice is None or member.name in choice.mix.weights
            for fold in folds
        ]

    def outcome(self, outliers: str, choice: Choice, metric: Metric) -> OutlierOutcome:
        return describe_outliers(outliers, self.trials, self.treated, choice.mix.weights, metric)
