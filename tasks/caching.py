"""How Prefect's cache is keyed and stored for our tasks."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, ParamSpec

from prefect import Task, task
from prefect.cache_policies import CachePolicy
from prefect.context import TaskRunContext
from prefect.filesystems import WritableFileSystem
from prefect.serializers import Serializer
from prefect.utilities.annotations import quote
from pydantic import BaseModel

from foldwise.files import text_digest
from foldwise.jobs.cache import Cache
from foldwise.tasks.artifacts import Artifact, Digested, write_artifact
from foldwise.versions import code_digest, library_versions

P = ParamSpec("P")
# How a task is run, which must not change what it makes.
UNKEYED_INPUT = "allowance"


@dataclass
class ByContent(CachePolicy):
    def compute_key(
        self,
        task_ctx: TaskRunContext,
        inputs: dict[str, Any],
        flow_parameters: dict[str, Any],
        **kwargs: Any,
    ) -> str:
        keyed = {name: value for name, value in inputs.items() if name != UNKEYED_INPUT}
        parts = [task_ctx.task.name, code_digest(), library_versions(), _canonical(keyed)]
        return text_digest(json.dumps(parts, sort_keys=True))


class ArtifactSerializer(Serializer):
    """JSON, never pickle. Prefect takes a failure to load as a cache miss."""

    type: Literal["foldwise-artifact"] = "foldwise-artifact"

    def dumps(self, obj: Artifact) -> bytes:
        return obj.model_dump_json().encode()

    def loads(self, blob: bytes) -> Artifact:
        artifact = Artifact.model_validate_json(blob)
        artifact.verify()
        return artifact


def cached_task(
    name: str, run_name: str | None = None
) -> Callable[[Callable[P, Artifact]], Task[P, Artifact]]:
    """`run_name` may name the task's inputs, as in "encode · {fold}"."""
    return task(
        name=name,
        task_run_name=run_name or name,
        cache_policy=ByContent(),
        persist_result=True,
        result_serializer=ArtifactSerializer(),
    )


class RecordsOnS3(WritableFileSystem):
    """Prefect's records, beside the artifacts. Unlike its own blocks, this holds no keys."""

    _block_type_name = "Foldwise Cache"
    cache: str

    def read_path(self, path: str, _sync: bool = True) -> bytes:  # type: ignore[override]
        return Cache(self.cache).read(f"results/{path}")

    def write_path(self, path: str, content: bytes, _sync: bool = True) -> None:  # type: ignore[override]
        Cache(self.cache).write(f"results/{path}", content)


def records_in(cache: Cache) -> Path | RecordsOnS3:
    if not cache.is_remote:
        return cache.local / "results"
    records = RecordsOnS3(cache=cache.location)
    records.write_path("probe", b"")  # Prefect would take a refusal for a cache miss.
    records.save(f"foldwise-{text_digest(cache.location)[:12]}", overwrite=True, _sync=True)  # type: ignore[call-arg]
    return records


def store(save: Callable[[Path], object]) -> Artifact:
    """Write an artifact into the cache of the task that is running."""
    context = TaskRunContext.get()
    assert context is not None
    records = context.task.result_storage
    assert isinstance(records, Path | RecordsOnS3)
    location = str(records.parent) if isinstance(records, Path) else records.cache
    return write_artifact(Cache(location), save)


def _canonical(value: object) -> object:
    if isinstance(value, quote):
        return _canonical(value.unwrap())
    if isinstance(value, Digested):
        return value.digest
    if isinstance(value, BaseModel):
        return {name: _canonical(field) for name, field in value}
    if isinstance(value, Mapping):
        return {key: _canonical(item) for key, item in value.items()}
    return [_canonical(item) for item in value] if isinstance(value, list | tuple) else value
