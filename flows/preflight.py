"""What can be refused before a flow starts, so that it is refused at once."""

import os
from pathlib import Path

from foldwise.errors import InputError
from foldwise.jobs.registry import find_model
from foldwise.models.manifest import read_manifest, require_room_for_model
from foldwise.s3 import is_url
from foldwise.settings import EvaluateSettings, Settings
from foldwise.tables.locations import table_files
from foldwise.tables.sources import check_size
from foldwise.tables.writing import check_output


def check_before_running(settings: Settings | EvaluateSettings, writes_model: bool) -> None:
    is_local = not is_url(settings.data)
    if is_local:
        check_size(settings.data)
    if isinstance(settings, EvaluateSettings):
        read_manifest(find_model(settings.model))
    elif settings.filtered:
        check_output(Path(settings.filtered), table_files(settings.data) if is_local else ())
    if settings.out is not None:
        _check_folder(Path(settings.out).expanduser().absolute(), writes_model)


def _check_folder(out: Path, writes_model: bool) -> None:
    nearest = next(folder for folder in (out, *out.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out: {nearest} is not a folder that can be written to.")
    if writes_model:
        require_room_for_model(out / "model")
