"""The manifest of a model folder, and the checks that it must pass to be opened."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue, ValidationError

from foldwise.errors import InputError
from foldwise.evaluation.scoring import Interval
from foldwise.files import file_digest, folder_digests, text_digest
from foldwise.findings import Finding
from foldwise.settings import Metric, Recipe
from foldwise.tables.labels import Labels
from foldwise.tables.schema import Column

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class Part(BaseModel, frozen=True):
    """One fitted model. Its margin, times `weight`, is added to the intercept."""

    name: str
    recipe: Recipe
    weight: float
    encoder: str
    folder: str


class Interface(BaseModel, frozen=True):
    """The order of the labels and of X's columns, for a model that `Classifier.fit` made."""

    classes: list[JsonValue]
    positive_at: int
    columns: list[str]
    has_names: bool


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    columns: list[Column]
    labels: Labels
    threshold: float
    intercept: float
    parts: list[Part]
    metric: Metric
    estimate: Interval
    rows: int
    positive_rate: float
    findings: list[Finding] = []
    importance: dict[str, float] = {}
    settings: dict[str, JsonValue]
    data_hash: str
    versions: dict[str, str]
    interface: Interface | None = None


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """Write it last: it records the digest of every other file in the folder."""
    files = {name: digest for name, digest in folder_digests(folder).items() if name != MANIFEST}
    content = manifest.model_dump(mode="json") | {"files": files}
    content["checksum"] = _checksum(content)
    (folder / MANIFEST).write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        hint = (
            f" Did you mean {folder / 'model'}?" if (folder / "model" / MANIFEST).exists() else ""
        )
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}.{hint}")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"The model in {folder} has format version {version}, and this foldwise reads up "
                f"to {FORMAT_VERSION}. Upgrade foldwise."
            )
        manifest, files = Manifest.model_validate(content), dict(content["files"])
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError):
        raise _damaged(folder, MANIFEST) from None
    named = [name for part in manifest.parts for name in (part.encoder, part.folder)]
    for name in [*named, *files]:
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The model in {folder} points outside its folder, at {name!r}.")
    if content.pop("checksum", None) != _checksum(content):
        raise _damaged(folder, MANIFEST)
    for name, digest in files.items():
        if not (folder / name).is_file() or file_digest(folder / name) != digest:
            raise _damaged(folder, name)
    return manifest


def require_room_for_model(folder: Path) -> None:
    """Saving replaces the folder, so it must hold nothing but an earlier model."""
    is_ours = (folder / MANIFEST).exists() and (folder / "levels.parquet").exists()
    if folder.exists() and not (is_ours or (folder.is_dir() and not any(folder.iterdir()))):
        raise InputError(f"{folder} exists and is not a foldwise model. Give another folder.")


def _checksum(content: dict[str, Any]) -> str:
    return text_digest(json.dumps(content, sort_keys=True))


def _damaged(folder: Path, name: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged: {name} is missing or has changed. "
        "Restore it from a copy, or train again."
    )
