"""One workspace and one real Prefect server serve the whole test run."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before Prefect is imported, so that no test can see the developer's own profile or server.
SCRATCH = Path(tempfile.mkdtemp(prefix="foldwise-tests-"))
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_HOME=str(SCRATCH / "prefect"),
    FOLDWISE_HOME=str(SCRATCH / "workspace"),
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionfinish():
    from foldwise.server.connection import disconnect

    disconnect()
    shutil.rmtree(SCRATCH, ignore_errors=True)


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("FOLDWISE_TEST_DATA")):
        pytest.skip("FOLDWISE_TEST_DATA is not set: see data/README.md")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def creditcard(real_data):
    path = Path(os.environ.get("FOLDWISE_TEST_CREDITCARD", real_data / "creditcard.csv"))
    if not path.exists():
        pytest.skip("creditcard.csv is not there: see data/README.md")
    return path


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A default run on a small synthetic table: its result, folder and table."""
    from foldwise.flows import train
    from foldwise.synthetic import payments

    folder = tmp_path_factory.mktemp("trained")
    frame = payments(6_000)
    frame.to_csv(folder / "table.csv", index=False)
    return train(folder / "table.csv", "fraud", folds=3, out=folder / "run"), folder, frame
