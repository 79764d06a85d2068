"""A trained model: predicting with it, explaining it, and its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix, issparse
from scipy.special import expit

from foldwise.arrays import Floats
from foldwise.features.design import Design, Encoded
from foldwise.features.encoder import Encoder
from foldwise.findings import Finding
from foldwise.machine import cores, on_every_core
from foldwise.models.drift import Profile
from foldwise.models.learner import Learner, learner_class
from foldwise.models.manifest import Manifest, Part, read_manifest, write_manifest
from foldwise.models.seen import SeenRows
from foldwise.tables.schema import Schema
from foldwise.tables.typed import Typed


@dataclass(frozen=True, repr=False)
class Model:
    manifest: Manifest
    schema: Schema
    encoders: dict[str, Encoder]
    learners: Sequence[Learner]
    seen: SeenRows
    profile: Profile

    def __repr__(self) -> str:
        manifest = self.manifest
        return (
            f"<foldwise model of {manifest.labels.target!r}: {manifest.metric} {manifest.estimate}>"
        )

    @property
    def threshold(self) -> float:
        return self.manifest.threshold

    def probability(self, typed: Typed) -> Floats:
        return np.asarray(expit(self.margin(typed)))

    def margin(self, typed: Typed) -> Floats:
        return self._in_batches(self._margin, typed) if typed.rows else np.empty(0)

    def contributions(self, typed: Typed) -> Floats:
        """One column for each of `schema.inputs`. A cross is shared evenly among its columns."""
        if typed.rows == 0:
            return np.empty((0, len(self.schema.inputs)))
        return self._in_batches(self._contributions, typed)

    def drift(
        self, typed: Typed, probability: Floats, weight: Floats | None = None
    ) -> list[Finding]:
        weight = np.ones(typed.rows) if weight is None else weight
        return self.profile.drift(self.schema, typed, probability, weight)

    def annotated(self, **notes: object) -> Model:
        return replace(self, manifest=self.manifest.model_copy(update=notes))

    def one_fold(self) -> Model:
        """One fit of each member: a cheap stand-in where only proportions matter."""
        first = {part.name: at for at, part in reversed(list(enumerate(self.manifest.parts)))}
        model = self.annotated(parts=[self.manifest.parts[at] for at in first.values()])
        return replace(model, learners=[self.learners[at] for at in first.values()])

    def save(self, folder: Path) -> None:
        self.schema.save_levels(folder / "levels.parquet")
        for name, encoder in self.encoders.items():
            (folder / name).mkdir()
            encoder.save(folder / name)
        for part, learner in zip(self.manifest.parts, self.learners, strict=True):
            (folder / part.folder).mkdir()
            learner.save(folder / part.folder)
        self.seen.save(folder)
        (folder / "profile.json").write_text(self.profile.model_dump_json(), "utf-8")
        write_manifest(self.manifest, folder)

    def _in_batches(self, compute: Callable[[Typed], Floats], typed: Typed) -> Floats:
        if typed.rows < 64:
            return compute(typed)
        batches = typed.batches(multiple_of=cores())
        return np.concatenate(on_every_core(lambda rows: compute(typed.take(rows)), batches))

    def _designs(self, typed: Typed) -> Iterator[tuple[Part, Learner, Design]]:
        encoded = {name: Encoded(encoder, typed) for name, encoder in self.encoders.items()}
        last, design = None, None
        for part, learner in zip(self.manifest.parts, self.learners, strict=True):
            features = (part.encoder, part.recipe.features)
            if design is None or features != last:
                last, design = features, encoded[part.encoder].design(part.recipe)
            yield part, learner, design

    def _margin(self, typed: Typed) -> Floats:
        total = np.full(typed.rows, self.manifest.intercept)
        for part, learner, design in self._designs(typed):
            total += part.weight * learner.margin(design.matrix)
        return total

    def _contributions(self, typed: Typed) -> Floats:
        total = np.zeros((typed.rows, len(self.schema.inputs)))
        for part, learner, design in self._designs(typed):
            by_column = learner.contributions(design.matrix) @ self._ownership(design)
            total += part.weight * (by_column.toarray() if issparse(by_column) else by_column)
        return total

    def _ownership(self, design: Design) -> csr_matrix:
        """The share of each matrix column that belongs to each of the user's columns."""
        place = {name: at for at, name in enumerate(self.schema.inputs)}
        shares = [
            (1 / len(sources), block, place[self.schema.column_of[feature]])
            for block, sources in enumerate(design.sources)
            for feature in sources
        ]
        share, block, column = zip(*shares, strict=True)
        by_block = csr_matrix((share, (block, column)), shape=(len(design.sources), len(place)))
        return by_block[np.repeat(np.arange(len(design.widths)), design.widths)]


def open_model(path: str | Path) -> Model:
    folder = Path(path).expanduser()
    manifest = read_manifest(folder)
    return Model(
        manifest,
        Schema(manifest.columns, Schema.load_levels(folder / "levels.parquet")),
        {name: Encoder.load(folder / name) for name in {part.encoder for part in manifest.parts}},
        [learner_class(part.recipe.model).load(folder / part.folder) for part in manifest.parts],
        SeenRows.load(folder),
        Profile.model_validate_json((folder / "profile.json").read_bytes()),
    )
