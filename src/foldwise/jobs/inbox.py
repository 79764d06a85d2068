"""Scoring each new file of a job once, with its champion."""

from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from foldwise.files import replacing, text_digest
from foldwise.findings import Finding, by_severity
from foldwise.jobs.registry import Registered
from foldwise.models.predictions import predict_table
from foldwise.models.saved import open_model
from foldwise.settings import Reading
from foldwise.tables.sources import PARQUET, content_digest, matching_files, read_unchanged
from foldwise.tables.writing import write_table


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


def score_file(job: Registered, file: Path, digest: str, outbox: Path, reading: Reading) -> Scored:
    version = job.existing()
    model = open_model(job.version_folder(version) / "model")
    raw = read_unchanged(file, digest, reading, model.schema.inputs)
    table, findings = predict_table(model, raw, reading, ids=[])
    table = table.append_column("model_version", pa.repeat(version, len(table)))
    suffix = ".parquet" if file.suffix.lower() in PARQUET else ".csv"
    # A rerun after a crash writes the same name, and a changed file never overwrites an output.
    output = outbox / f"{Path(file.name.removesuffix('.gz')).stem}.{digest[:8]}{suffix}"
    findings = by_severity(findings + write_table(table, output))
    scored = Scored(source=file, output=output, version=version, rows=len(table), findings=findings)
    with replacing(_receipt(job, file, digest)) as draft:
        draft.write_text(scored.model_dump_json(), "utf-8")
    return scored


def _receipt(job: Registered, file: Path, digest: str) -> Path:
    return job.folder / "scored" / f"{text_digest(file.name + digest)}.json"
