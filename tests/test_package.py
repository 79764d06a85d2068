"""The package as users get it: a wheel built from the sdist, and an install from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foldwise

ROOT = Path(__file__).parent.parent
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]


def shipped(package):
    files = (path for depth in ("*", "*/*") for path in package.glob(depth))
    return {str(p.relative_to(package)) for p in files if p.suffix in (".py", ".html", ".typed")}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in ("src", "flows", "tasks"):
        # Without the links in src/, as a clone on Windows has it.
        ignored = shutil.ignore_patterns("flows", "tasks", "__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    return source


def installed(requirement, folder):
    """Runs the installed command in a folder that has a user's own `flows` and `tasks`."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps"]
    subprocess.run([*pip, "--target", folder / "site", requirement], check=True)
    assert shipped(folder / "site/foldwise") == shipped(Path(foldwise.__file__).parent)
    for name in ("flows", "tasks"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text("raise SystemExit('the user has their own')")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(folder / "site")])}
    command = shutil.which("foldwise", path=folder / "site/bin")
    return lambda *words: subprocess.check_output([command, *words], cwd=folder, env=env, text=True)


def test_the_wheel_from_the_sdist_runs_the_demo_and_predicts(source, tmp_path):
    build = [sys.executable, "-m", "build", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    assert len(list(tmp_path.glob("*.tar.gz"))) == 1
    run = installed(next(tmp_path.glob("*.whl")), tmp_path)
    assert run("--version") == f"foldwise {foldwise.__version__}\n"
    assert (tmp_path / "site/foldwise/py.typed").exists()
    assert "Expect ROC AUC 0.8" in run("demo", "--out", "run")
    run("predict", "run/model", "run/synthetic-payments.csv", "--out", "p.csv")
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 20_001


def test_an_install_from_a_git_url_trains_on_a_real_table(source, tmp_path, real_data):
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*GIT, *words], cwd=source, check=True)
    run = installed(f"git+{source.as_uri()}", tmp_path)
    assert "Expect ROC AUC 0.93" in run("train", real_data / "adult.csv", "--target", "income")
