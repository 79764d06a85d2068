"""The cheap trial of whether an outlier treatment helps, and what follows from it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from foldwise.evaluation.quick_fits import quick_scores, with_fewer_rows
from foldwise.evaluation.scoring import METRIC_NAMES, Interval, verdict
from foldwise.features.outliers import Fences, Filter
from foldwise.features.ranking import Ranking
from foldwise.findings import Finding, finding
from foldwise.models.fitting import Fold
from foldwise.models.presets import PLAIN_LOGISTIC, TUNED, Member
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Metric, ModelKind, Treatment

TRIAL_COLUMNS = 10
TRIAL_ROWS = 8_000
SMALL_TREES = {"num_iterations": 20, "num_leaves": 8, "max_bin": 31, "feature_fraction": 0.7}
CHEAP = {
    "boosters": Member(
        name="boosters",
        recipe=TUNED["lightgbm"].model_copy(
            update={"params": SMALL_TREES | {"learning_rate": 0.3}}
        ),
    ),
    "logistic": Member(name="logistic", recipe=PLAIN_LOGISTIC),
}
# Refitting alone moves a score by about this much, which the paired interval does not cover.
LEAST_GAIN = 0.001
TREATED = {"drop": "Dropping", "clip": "Clipping", "flag": "Flagging"}


@dataclass(frozen=True)
class Trial:
    """For each cheap model on one fold: the treatment's effect on the metric, and its variance."""

    effects: dict[str, tuple[float, float]]
    removed: int

    def save(self, folder: Path) -> None:
        columns = {name: np.array([*effect, self.removed]) for name, effect in self.effects.items()}
        write_arrays(folder / "trial.parquet", columns)

    @classmethod
    def load(cls, folder: Path) -> Trial:
        columns = read_arrays(folder / "trial.parquet")
        effects = {name: (float(one[0]), float(one[1])) for name, one in columns.items()}
        return cls(effects, int(columns["logistic"][2]))


class OutlierOutcome(BaseModel, frozen=True):
    """`differences` is each cheap model's score with the treatment less its score without."""

    setting: str
    treatment: Treatment | None = None
    applied: bool = False
    applied_to: list[str] = []
    rows_outside: int = 0
    differences: dict[str, Interval] = {}
    message: str = "The outlier filter was off."

    def findings(self, fences: Fences) -> list[Finding]:
        found = finding("outliers-treated", self.message, count=self.rows_outside)
        return [found, *fences.findings] if self.applied else []


def family(kind: ModelKind) -> str:
    return "logistic" if kind == "logistic" else "boosters"


def try_treatment(
    fold: Fold, ranking: Ranking, filter_: Filter, treatment: Treatment, metric: Metric
) -> Trial:
    if not (removed := int((~filter_.kept).sum())):
        return Trial(dict.fromkeys(CHEAP, (0.0, 0.0)), 0)
    fenced = [fence.column for fence in filter_.fitted.fences]
    numbers = fold.with_only([*list(ranking.correlations)[:TRIAL_COLUMNS], *fenced])
    cheap, kept = with_fewer_rows(numbers, TRIAL_ROWS)
    filter_ = replace(filter_, kept=filter_.kept[kept])
    members = list(CHEAP.values())
    plain = quick_scores(cheap, members, metric)
    treated = quick_scores(cheap, members, metric, treatment, filter_)
    effects = {}
    for name in CHEAP:
        influence = treated[name].influence - plain[name].influence
        effects[name] = (treated[name].value - plain[name].value, float(influence @ influence))
    return Trial(effects, removed)


def pooled_effect(trials: Sequence[Trial], name: str) -> Interval:
    effects, variances = np.array([trial.effects[name] for trial in trials]).T
    value, reach = effects.mean(), 1.96 * np.sqrt(variances.sum()) / len(trials)
    if len(trials) > 1:  # Folds can disagree by more than their rows' noise, above all under time.
        reach = max(reach, 1.96 * effects.std(ddof=1) / np.sqrt(len(trials)))
    return Interval(value=value, low=value - reach, high=value + reach)


def treatment_wins(trials: Sequence[Trial], name: str, metric: Metric, fold: int | None) -> bool:
    """A fold has no say in its own treatment."""
    effect = pooled_effect([trial for index, trial in enumerate(trials) if index != fold], name)
    return is_real_change(effect, metric) > 0


def filtered_members(
    members: Sequence[Member], trials: Sequence[Trial], metric: Metric
) -> tuple[list[Member], dict[str, list[int]]]:
    """The members to train on filtered rows, and the folds in which the others would not.

    They join the unfiltered ones. The trial shows that the filter helps the recipe that was tried,
    not one that copes with outliers by itself, as binned logistic regression does.
    """
    added, barred = [], {}
    for kind in CHEAP:
        kin = next((one for one in members if family(one.recipe.model) == kind), None)
        if kin and treatment_wins(trials, kind, metric, None):
            name = f"{kin.name}-filtered"
            plain = {"numbers": "plain"} if kin.recipe.numbers == "binned" else {}
            added.append(
                kin.model_copy(update={"name": name, "recipe": kin.recipe.model_copy(update=plain)})
            )
            barred[name] = [
                k for k in range(len(trials)) if not treatment_wins(trials, kind, metric, k)
            ]
    return added, barred


def is_real_change(effect: Interval, metric: Metric) -> int:
    """+1 for a gain beyond noise, -1 for such a loss, else 0."""
    return verdict(effect, metric) if abs(effect.value) > LEAST_GAIN else 0


def treatment_of(setting: str) -> Treatment:
    return "clip" if setting == "clip" else "flag" if setting == "flag" else "drop"


def describe_outliers(
    setting: str,
    trials: Sequence[Trial],
    used: Collection[str],
    weights: Mapping[str, float],
    metric: Metric,
) -> OutlierOutcome:
    if not trials:
        return OutlierOutcome(setting=setting)
    treatment = treatment_of(setting)
    removed = round(sum(trial.removed for trial in trials) / len(trials))
    effects = {name: pooled_effect(trials, name) for name in CHEAP}
    evidence = (
        f"{TREATED[treatment]} outliers ({removed:,} training rows a fold) changed a cheap "
        f"trial's {METRIC_NAMES[metric]} by {effects['boosters'].signed()} for boosters and "
        f"{effects['logistic'].signed()} for logistic regression."
    )
    share = sum(weights.get(name, 0) for name in used) / (sum(weights.values()) or 1)
    outcome = (
        f"It was applied to {', '.join(used)}: {share:.0%} of the model."
        if used
        else "All rows were kept."
    )
    return OutlierOutcome(
        setting=setting,
        treatment=treatment if used else None,
        applied=bool(used and removed),
        applied_to=list(used),
        rows_outside=removed,
        differences=effects,
        message=f"{evidence} {outcome}" if removed else "No training row lay outside the fences.",
    )
