"""Scoring each new file of a job once, with its champion."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from foldwise.files import replacing, text_digest
from foldwise.findings import Finding
from foldwise.jobs.registry import Registered
from foldwise.models.predictions import Extras, predict_file
from foldwise.models.saved import open_model
from foldwise.settings import Reading
from foldwise.tables.locations import PARQUET, content_digest, matching_files


class Scored(BaseModel, frozen=True):
    source: Path
    output: Path
    version: int
    rows: int
    findings: list[Finding]


def waiting_files(job: Registered, inbox: str, outbox: Path) -> dict[Path, str]:
    """The files not yet scored, with their digests. A file whose content changes is new again."""
    files = [
        one for one in matching_files(inbox) if not one.resolve().is_relative_to(outbox.resolve())
    ]
    digests = {file: content_digest(file) for file in files}
    return {
        file: digest for file, digest in digests.items() if not _receipt(job, file, digest).exists()
    }


def score_file(
    job: Registered, file: Path, digest: str, outbox: Path, reading: Reading, extras: Extras
) -> Scored:
    version = job.existing()
    model = open_model(job.version_folder(version) / "model")
    suffix = ".parquet" if file.suffix.lower() in PARQUET else ".csv"
    # A rerun after a crash writes the same name, and a changed file never overwrites an output.
    output = outbox / f"{Path(file.name.removesuffix('.gz')).stem}.{digest[:8]}{suffix}"
    extras = replace(extras, constants={"model_version": version})
    rows, findings = predict_file(model, file, digest, output, reading, extras)
    scored = Scored(source=file, output=output, version=version, rows=rows, findings=findings)
    with replacing(_receipt(job, file, digest)) as draft:
        draft.write_text(scored.model_dump_json(), "utf-8")
    return scored


def _receipt(job: Registered, file: Path, digest: str) -> Path:
    return job.folder / "scored" / f"{text_digest(file.name + digest)}.json"
