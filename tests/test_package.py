import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_installed_package_trains_and_predicts_beside_a_users_own_flows(tmp_path):
    source = tmp_path / "source"
    for folder in ("src", "flows", "tasks"):
        # Without the links in src/, as a clone on Windows has it.
        ignored = shutil.ignore_patterns("flows", "tasks", "__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, source / folder, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    for name in ("flows", "tasks"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user has their own')")

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=env, text=True
        )

    assert str(tmp_path / "site") in python("-c", "import foldwise.flows as f; print(f.__file__)")
    assert "Expect ROC AUC 0.8" in python("-m", "foldwise", "demo", "--out", "run")
    python("-m", "foldwise", "predict", "run/model", "run/synthetic-payments.csv", "--out", "p.csv")
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 20_001
