import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from services import TABLE, Site


@dataclass(frozen=True)
class Clean:
    """A job with a champion and a grown table, and what an undisturbed retraining makes of it."""

    folder: Path
    before: bytes
    after: bytes
    tasks: int

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Site(folder)


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    site = Site.with_job(tmp_path_factory.mktemp("clean"))
    site.run("retrain", "job.toml")
    site.deliver(TABLE[:3_000])
    shutil.rmtree(site.workspace / "cache")
    undisturbed = Site(
        shutil.copytree(site.folder, tmp_path_factory.mktemp("undisturbed") / "site")
    )
    result = undisturbed.result("retrain", "job.toml")
    before, after = site.predictions(), undisturbed.predictions()
    assert (result["decision"], before != after) == ("promoted", True)
    return Clean(site.folder, before, after, result["tasks"]["ran"])


@pytest.fixture
def site(clean, tmp_path):
    return clean.copy(tmp_path / "site")
