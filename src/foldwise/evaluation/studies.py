"""The comparisons behind the outlier study and the encoding study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldwise.arrays import Floats
from foldwise.errors import InputError, listed
from foldwise.evaluation.metrics import confusion_matrix
from foldwise.evaluation.overview import Overview
from foldwise.evaluation.performance import Entry, leaderboard
from foldwise.evaluation.scoring import METRIC_NAMES, Interval, Score, Scorer, sign, verdict
from foldwise.evaluation.selection import OutOfFold, select
from foldwise.evaluation.trials import TREATED, is_real_change
from foldwise.findings import Finding, by_severity, finding
from foldwise.models.presets import PLAIN_LOGISTIC, TUNED, Member, member, studied_recipes
from foldwise.results import Basics, Effect, EncodingsResult, OutliersResult
from foldwise.settings import Deciding, Metric, Settings, Treatment
from foldwise.tables.dataset import Dataset
from foldwise.tables.schema import QUANTITIES, Schema

TREATMENTS: tuple[Treatment | None, ...] = (None, "drop", "clip", "flag")
MODEL_NAMES = {"lightgbm": "LightGBM", "logistic": "logistic regression"}
OUTCOMES = {1: "helps", 0: "makes no clear difference", -1: "hurts"}


def variant_name(model: str, treatment: Treatment | None) -> str:
    return f"{model} · {treatment or 'no treatment'}"


def treatment_members(settings: Settings, dataset: Dataset) -> list[Member]:
    if not dataset.quantities:
        raise InputError("The table has no numeric column to look for outliers in. See --numeric.")
    recipes = {"lightgbm": TUNED["lightgbm"], "logistic": PLAIN_LOGISTIC}
    return [member(name, recipe, settings, dataset.schema) for name, recipe in recipes.items()]


def recipe_members(settings: Settings, schema: Schema) -> tuple[list[Member], list[Finding]]:
    members = [member(*named, settings, schema) for named in studied_recipes(settings).items()]
    if schema.names("category", "coded category"):
        return members, []
    skipped = [one.name for one in members if one.recipe.numbers == "none"]
    message = (
        f"No column is a category, so {listed(skipped)} had nothing to learn from. If some of the "
        f"numbers are codes, name them with --categorical: {listed(schema.names(*QUANTITIES))}."
    )
    found = [finding("recipe-skipped", message, count=len(skipped))] if skipped else []
    return [one for one in members if one.name not in skipped], found


def compare_recipes(out_of_fold: OutOfFold, metric: Metric, basics: Basics) -> EncodingsResult:
    """Each recipe's score is the mean of its folds' scores."""
    scorer = Scorer(out_of_fold.outcomes, out_of_fold.fold)
    probabilities = {name: out_of_fold.probability(name) for name in out_of_fold.fits}
    scores = {name: scorer.score(values) for name, values in probabilities.items()}
    board = [
        entry.model_copy(update={"folds": scores[entry.name][metric].by_period.tolist()})
        for entry in leaderboard(scorer, scores, metric)
    ]
    best, *others = board
    level = [one.name for one in others if one.difference and not verdict(one.difference, metric)]
    text = (
        f"The best recipe is {best.name}, with a mean {METRIC_NAMES[metric]} of {best.interval}. "
    )
    text += f"Within noise of it: {', '.join(level)}. " if level else "It clearly beats the rest. "
    return EncodingsResult(
        **dict(basics) | {"findings": by_severity(basics.findings)},
        verdict=f"{text}To train with it, give --recipe {best.name}.",
        metric=metric,
        estimate=_winners_estimate(out_of_fold, scorer, probabilities, metric),
        leaderboard=board,
        winner=best.name,
    )


def compare_treatments(
    valid: OutOfFold, invalid: OutOfFold, overview: Overview, deciding: Deciding, basics: Basics
) -> OutliersResult:
    metric, scorer = valid.metric(deciding), valid.scorer
    board, scores, probabilities = _compare(valid, deciding)
    effects = [
        _effect(model, treatment, scorer, scores, metric)
        for treatment in filter(None, TREATMENTS)
        for model in MODEL_NAMES
    ]
    flattered = [
        entry.model_copy(
            update={
                "name": f"{entry.name} · filtered before the split",
                "valid": False,
                "difference": None,
            }
        )
        for entry in (_compare(invalid, deciding)[0] if invalid.has_both_classes else [])
    ]
    gains = {variant_name(e.model, e.treatment) for e in effects if e.outcome == "helps"}
    eligible = gains | {variant_name(model, None) for model in MODEL_NAMES}
    winner = next(entry.name for entry in board if entry.name in eligible)
    dropping = _overall([one for one in effects if one.treatment == "drop"])
    return OutliersResult(
        **dict(basics) | {"findings": by_severity(basics.findings)},
        verdict=_verdict(dropping, effects, winner, metric),
        metric=metric,
        estimate=_winners_estimate(valid, scorer, probabilities, metric),
        leaderboard=board,
        dropping=dropping,
        winner=winner,
        effects=effects,
        invalid=flattered,
        ranking=overview.ranking,
        fences=overview.fences,
        rows_after_filter=overview.rows_after_filter,
    )


def _compare(
    out_of_fold: OutOfFold, deciding: Deciding
) -> tuple[list[Entry], dict[str, dict[str, Score]], dict[str, Floats]]:
    """Each variant alone, with the stage, calibration and threshold that `train` would give it."""
    scorer, outcomes = out_of_fold.scorer, out_of_fold.outcomes
    scores, probabilities, confusion = {}, {}, {}
    for name, fits in out_of_fold.fits.items():
        alone = select(replace(out_of_fold, fits={name: fits}), deciding)
        scores[name], probabilities[name] = (
            scorer.score(alone.probability, alone.flagged),
            alone.probability,
        )
        confusion[name] = confusion_matrix(outcomes.y, alone.flagged, outcomes.weight)
    board = leaderboard(scorer, scores, out_of_fold.metric(deciding))
    board = [entry.model_copy(update={"confusion": confusion[entry.name]}) for entry in board]
    return board, scores, probabilities


def _winners_estimate(
    out_of_fold: OutOfFold, scorer: Scorer, probabilities: Mapping[str, Floats], metric: Metric
) -> Interval:
    """What picking the best is worth: each fold is scored with the other folds' pick."""
    by_fold = Scorer(out_of_fold.outcomes, out_of_fold.fold)
    merits = sign(metric) * np.array(
        [by_fold.score(one, metrics=[metric])[metric].by_period for one in probabilities.values()]
    )
    picks = (merits.sum(axis=1, keepdims=True) - merits).argmax(axis=0)[out_of_fold.fold]
    picked = np.array(list(probabilities.values()))[picks, np.arange(len(picks))]
    return scorer.interval(scorer.score(picked, metrics=[metric])[metric])


def _effect(
    model: str,
    treatment: Treatment,
    scorer: Scorer,
    scores: Mapping[str, Mapping[str, Score]],
    metric: Metric,
) -> Effect:
    treated, plain = (scores[variant_name(model, one)][metric] for one in (treatment, None))
    difference = scorer.difference(treated, plain)
    outcome = OUTCOMES[is_real_change(difference, metric)]
    return Effect(model=model, treatment=treatment, difference=difference, outcome=outcome)


def _overall(effects: Sequence[Effect]) -> str:
    clear = {effect.outcome for effect in effects} - {OUTCOMES[0]}
    return "depends on the model" if len(clear) == 2 else next(iter(clear), OUTCOMES[0])


def _verdict(dropping: str, effects: Sequence[Effect], winner: str, metric: Metric) -> str:
    def change(effect: Effect) -> str:
        return f"{effect.difference.signed()} for {MODEL_NAMES[effect.model]}"

    drops = " and ".join(change(effect) for effect in effects if effect.treatment == "drop")
    lead = f"Dropping outliers {dropping}"
    if dropping == "depends on the model":
        told = (f"{e.outcome} {MODEL_NAMES[e.model]}" for e in effects if e.treatment == "drop")
        lead = f"Dropping outliers {' but '.join(sorted(told))}"
    sentences = [f"{lead}: it changes {METRIC_NAMES[metric]} by {drops}."]
    sentences += [
        f"{TREATED[effect.treatment]} them gains {change(effect)}."
        for effect in effects
        if effect.treatment != "drop" and effect.outcome == "helps"
    ]
    model, treatment = winner.split(" · ")
    flag = "off" if treatment not in TREATED else treatment
    sentences.append(f"Best here is {MODEL_NAMES[model]} with --outliers {flag}.")
    return " ".join(sentences)
