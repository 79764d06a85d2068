"""A job's numbered model versions, which never change, and the one that is its champion."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, Field, JsonValue

from foldwise.errors import InputError, suggestion
from foldwise.files import copy, replacing
from foldwise.models.manifest import MANIFEST, read_manifest
from foldwise.settings import JOB_NAME
from foldwise.workspace import workspace

REGISTRY_FORMAT = 1
Decision = Literal["promoted", "kept", "skipped"]


class Event(BaseModel, frozen=True):
    """`version` is the challenger of a retraining, or the version that a user made champion."""

    action: Literal["promoted", "kept", "promoted by hand", "rolled back"]
    version: int
    reason: str = ""
    fingerprint: str | None = None
    evidence: dict[str, JsonValue] | None = None
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class State(BaseModel, frozen=True):
    """`champions` is a stack: the last is live, and a rollback uncovers the one before."""

    format_version: int = REGISTRY_FORMAT
    champions: list[int] = []
    history: list[Event] = []

    @property
    def champion(self) -> int | None:
        return self.champions[-1] if self.champions else None

    @property
    def versions(self) -> list[int]:
        return sorted({event.version for event in self.history})

    def version_trained_on(self, fingerprint: str) -> int | None:
        """The champion or the latest challenger, if its data and settings were these."""
        trained = {event.version: event.fingerprint for event in self.history if event.fingerprint}
        candidates = (self.champion, max(trained, default=None))
        return next((one for one in candidates if one and trained[one] == fingerprint), None)


@dataclass(frozen=True)
class Registered:
    """One job's folder. A version exists once `state.json`, which is replaced whole, names it."""

    name: str
    folder: Path

    def state(self) -> State:
        if not (path := self.folder / "state.json").exists():
            return State()
        try:
            state = State.model_validate_json(path.read_bytes())
        except ValueError:
            raise InputError(f"{path} is damaged, or is from a newer foldwise.") from None
        if state.format_version > REGISTRY_FORMAT:
            raise InputError(f"{path} is from a newer foldwise. Upgrade foldwise.")
        return state

    def lock(self, purpose: str) -> FileLock:
        """An operating system lock, which a killed process gives up."""
        return FileLock(self.folder / f"{purpose}.lock")

    def version_folder(self, version: int) -> Path:
        return self.folder / "versions" / str(version)

    def existing(self, version: int | None = None) -> int:
        """That version, or the champion."""
        state = self.state()
        if not state.versions:
            known = [job.name for job in registered_jobs()]
            hint = suggestion(self.name, known) if known else "`foldwise retrain` adds one."
            raise InputError(f"There is no model folder or registered model {self.name!r}. {hint}")
        if (version := state.champion if version is None else version) is None:
            raise InputError(
                f"{self.name!r} has no champion. See `foldwise models show {self.name}`."
            )
        if version not in state.versions:
            raise InputError(
                f"{self.name!r} has no version {version}; the last is {state.versions[-1]}."
            )
        return version

    def next_version(self) -> int:
        """Past any folder that a killed run left without recording it."""
        folders = (self.folder / "versions").glob("[0-9]*")
        return (
            max([*(int(folder.name) for folder in folders), *self.state().versions], default=0) + 1
        )

    def add(self, event: Event, files: Mapping[str, Path], result: str) -> None:
        with replacing(self.version_folder(event.version)) as draft:
            draft.mkdir()
            for name, source in files.items():
                copy(source, draft / name)
            (draft / "result.json").write_text(result, "utf-8")
            read_manifest(draft / "model")
        with self.lock("state"):
            state = self.state()
            self._write(
                state, event, state.champions + [event.version] * (event.action == "promoted")
            )

    def promote(self, version: int) -> None:
        read_manifest(self.version_folder(self.existing(version)) / "model")
        with self.lock("state"):
            if (state := self.state()).champion != version:
                event = Event(action="promoted by hand", version=version)
                self._write(state, event, [*state.champions, version])

    def roll_back(self) -> int:
        self.existing()
        with self.lock("state"):
            state = self.state()
            if not (earlier := state.champions[:-1]):
                raise InputError(
                    f"{self.name!r} has had no champion before version {state.champion}."
                )
            read_manifest(self.version_folder(earlier[-1]) / "model")
            self._write(state, Event(action="rolled back", version=earlier[-1]), earlier)
        return earlier[-1]

    def _write(self, state: State, event: Event, champions: list[int]) -> None:
        changed = State(champions=champions, history=[*state.history, event])
        with replacing(self.folder / "state.json") as draft:
            draft.write_text(changed.model_dump_json(indent=1), "utf-8")


def registered(name: str) -> Registered:
    if not re.fullmatch(JOB_NAME, name):
        raise InputError(f"{name!r} is no model name: use letters, digits, '-', '_' and '.'.")
    return Registered(name, workspace().registry / name)


def registered_jobs() -> list[Registered]:
    return [
        registered(path.parent.name) for path in sorted(workspace().registry.glob("*/state.json"))
    ]


def find_model(model: str | Path) -> Path:
    """A model folder, `NAME` for a champion, or `NAME@3`. The folder found never changes."""
    path, named = Path(model).expanduser(), re.fullmatch(rf"({JOB_NAME})(?:@(\d+))?", str(model))
    if not named or (path / MANIFEST).exists():
        return path
    job = registered(named[1])
    if path.exists() and not job.state().versions:
        return path
    return job.version_folder(job.existing(int(named[2]) if named[2] else None)) / "model"
