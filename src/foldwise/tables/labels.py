"""The target column as two classes, in the user's own words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from foldwise.arrays import Ints
from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.tables.levels import distinct_texts, level_of
from foldwise.tables.names import loose_name
from foldwise.tables.numbers import MISSING_MARKS

NO_LABEL = -1
YES = {"+", "1", "true", "t", "yes", "y", "positive", "pos"}
NO = {"-", "0", "-1", "false", "f", "no", "n", "negative", "neg"}
LARGE_MAJORITY = 0.75


class Labels(BaseModel, frozen=True):
    target: str
    positives: list[str]
    negatives: list[str]

    @property
    def positive(self) -> str:
        return " or ".join(self.positives)

    @property
    def negative(self) -> str:
        return self.negatives[0] if len(self.negatives) == 1 else f"not {self.positive}"

    def has_same_positives(self, other: "Labels") -> bool:
        is_same_target = loose_name(self.target) == loose_name(other.target)
        return is_same_target and set(map(_key, self.positives)) == set(map(_key, other.positives))

    def encode(self, values: pa.ChunkedArray) -> Ints:
        """1, 0, or NO_LABEL where the cell is empty."""
        known = dict.fromkeys(map(_key, MISSING_MARKS), NO_LABEL)
        known |= dict.fromkeys(map(_key, self.negatives), 0)
        known |= dict.fromkeys(map(_key, self.positives), 1)
        texts, positions = distinct_texts(values)
        if unknown := [text for text in texts if _key(text) not in known]:
            raise InputError(
                f"The target {self.target!r} holds {listed(unknown)}, but the model's labels are "
                f"{listed(self.positives + self.negatives)}. Spell them alike, or give --positive."
            )
        return np.array([known[_key(text)] for text in texts], np.int8)[positions]

    def decode(self, is_positive: np.ndarray) -> pa.Array:
        pair = [self.negative, self.positive]
        if set(pair) == {"False", "True"}:
            typed = pa.array([label == "True" for label in pair])
        elif all(_is_plain_integer(label) for label in pair):
            typed = pa.array([int(label) for label in pair])
        else:
            typed = pa.array(pair)
        return typed.take(is_positive.astype(np.int8))


def infer_labels(
    values: pa.ChunkedArray, target: str, positive: Sequence[str]
) -> tuple[Labels, list[Finding]]:
    counts = _label_counts(values)
    tally = ", ".join(f"{label!r} ({count:,})" for label, count in counts.most_common(10))
    tally += f" and {len(counts) - 10:,} more" if len(counts) > 10 else ""
    if len(counts) < 2:
        raise InputError(
            f"The target {target!r} needs two classes, but it has only one: {tally}."
            if counts
            else f"The target {target!r} is empty in every row."
        )
    if len(counts) > 2 and not positive:
        raise InputError(
            f"The target {target!r} has {len(counts):,} values: {tally}. "
            "Say which count as positive with --positive, or mend the stray ones."
        )
    if absent := [label for label in positive if _key(label) not in map(_key, counts)]:
        raise InputError(f"--positive: the target has no {listed(absent)}. It has {tally}.")
    stated = set(map(_key, positive)) or _conventional(set(map(_key, counts)))
    chosen = stated or {_key(min(sorted(counts, reverse=True), key=counts.__getitem__))}
    labels = Labels(
        target=target,
        positives=sorted(label for label in counts if _key(label) in chosen),
        negatives=sorted(label for label in counts if _key(label) not in chosen),
    )
    if not labels.negatives:
        raise InputError(f"--positive names every value of {target!r}, which leaves one class.")
    return labels, _doubts(labels, counts, is_guess=not stated)


def _key(text: str) -> str:
    return level_of(text).casefold().removesuffix(".")


def _is_plain_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal() and len(label) < 18 and str(int(label)) == label


def _label_counts(values: pa.ChunkedArray) -> Counter[str]:
    """Rows by label, each label in its commonest spelling."""
    texts, positions = distinct_texts(values)
    rows = np.bincount(positions, minlength=len(texts))
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for at in np.argsort(-rows, kind="stable"):
        if key := _key(texts[at]):
            counts[spelling.setdefault(key, texts[at].strip())] += int(rows[at])
    real = Counter({label: count for label, count in counts.items() if label not in MISSING_MARKS})
    if len(real) == 2 and _conventional(set(map(_key, real))):
        return real
    # These can be answers, unless the others make a whole pair such as yes and no.
    answers = ["none", "-"] if len(real) == 1 else ["none"]
    return real + Counter(
        {spelling[key]: counts[spelling[key]] for key in answers if key in spelling}
    )


def _conventional(keys: set[str]) -> set[str]:
    for key in keys:
        (other,) = keys - {key}
        negated = other in {f"{no}{gap}{key}" for no in ("no", "not", "non") for gap in " _-"}
        if (key in YES and other in NO) or (key[:1], other[:1]) == (">", "<") or negated:
            return {key}
    return set()


def _doubts(labels: Labels, counts: Counter[str], is_guess: bool) -> list[Finding]:
    positives = sum(counts[label] for label in labels.positives)
    if is_guess:
        message = f"Took the rarer label, {labels.positive!r}, as positive; --positive changes it."
        return [finding("positive-guessed", message, [labels.target], positives)]
    if (share := positives / counts.total()) >= LARGE_MAJORITY:
        message = (
            f"The positive label {labels.positive!r} is on {share:.0%} of rows, which makes "
            f"precision and F1 look good. For the rare class, give --positive {labels.negative}."
        )
        return [finding("majority-positive", message, [labels.target], positives)]
    return []
