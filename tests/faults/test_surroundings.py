"""Other runs, the server, the disk and the files change under a run."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from samples import customers, quick_train
from services import ENDLESS, JOB, TABLE, Site, free_ports, until

from foldwise import InputError, load_model
from foldwise.cli.main import run
from foldwise.errors import ChangedWhileRead
from foldwise.models import predictions
from foldwise.tasks import artifacts

slow = pytest.mark.slow
LONG = JOB + ENDLESS.replace("1000000", "15000")


def tidy_error(log):
    """The one line that a failed command ends with."""
    assert "Traceback" not in log
    assert log.splitlines()[-1].startswith("foldwise: ")
    return log.splitlines()[-1]


@slow
def test_four_runs_at_once_in_a_new_workspace_agree(clean, tmp_path):
    site = Site.with_job(tmp_path)
    commands = [("retrain", "job.toml")] * 2 + [("train", "--config", "job.toml")] * 2
    with ExitStack() as stack:
        runs = [stack.enter_context(site.start(*words)) for words in commands]
        assert [one.wait(300) for one in runs] == [0] * 4, [one.log.read_text() for one in runs]
    assert site.predictions() == site.predictions("foldwise-train/model") == clean.before
    state = json.loads((site.workspace / "registry/churn/state.json").read_bytes())
    assert (state["champions"], len(state["history"])) == ([1], 1)
    assert site.states("flow_run") == ["COMPLETED"] * 4


@slow
def test_pruning_all_through_a_run_takes_nothing_that_it_needs(clean, site, monkeypatch):
    site.run("train", "--config", "job.toml")  # So that the run has hits, too.
    monkeypatch.setenv("FOLDWISE_HOME", str(site.workspace))
    with site.start("retrain", "job.toml") as process:
        until(lambda: "load" in process.log.read_text())
        while process.poll() is None:
            assert run(["cache", "prune"]) == 0
    assert process.returncode == 0, process.log.read_text()
    assert site.predictions() == clean.after


@slow
@pytest.mark.parametrize("is_back_in_time", [True, False])
def test_the_server_is_restarted_during_a_run(site, is_back_in_time):
    (site.folder / "long.toml").write_text(LONG)
    if not is_back_in_time:
        site.env["PREFECT_CLIENT_MAX_RETRIES"] = "1"
    (port,), arguments = free_ports(1), ["train", "--config", "long.toml"]
    with ExitStack() as stack:
        dashboard = stack.enter_context(site.dashboard(port))
        process = stack.enter_context(site.start(*arguments, "--out", "shaken"))
        until(lambda: "encode" in process.log.read_text())
        for one in (*dashboard.children(), dashboard):
            one.kill()
        if not is_back_in_time:
            assert process.wait(150) == 1
            assert "The Prefect server" in tidy_error(process.log.read_text())
        stack.enter_context(site.dashboard(port))
        if is_back_in_time:
            assert process.wait(150) == 0, process.log.read_text()
        else:
            assert site.result(*arguments, "--out", "shaken")["tasks"]["ran"] == 0
        until(lambda: "RUNNING" not in site.states("flow_run") + site.states("task_run"), 30)
    site.run(*arguments, "--cache", "own", "--out", "calm")
    assert site.predictions("shaken/model") == site.predictions("calm/model")


@slow
@pytest.mark.parametrize(
    ("folder", "spare_kb"),
    [
        ("cache", 8),
        ("cache", 400),
        ("registry", 4),
        ("registry", 120),
        ("", 0),
        ("", 100),
        ("", 900),
    ],
)
def test_a_full_disk_is_a_clear_error_and_leaves_the_champion(clean, site, folder, spare_kb):
    """The folder moves to a small disk of its own for one run, and then back."""
    (disk := site.workspace / folder).mkdir(exist_ok=True)
    script = f"""
        set -e; mv {disk} saved; mkdir {disk}; mount -t tmpfs -o size=50m none {disk}
        cp -a saved/. {disk}; rm -r saved
        mount -o remount,size=$(($(du -sk {disk} | cut -f1) + {spare_kb} + 4))k {disk}
        {sys.executable} -m foldwise retrain job.toml 2>log && echo 0 >status || echo $? >status
        cp -a {disk} saved; umount {disk}; rmdir {disk}; mv saved {disk}
    """
    own_mounts = ["unshare", "-rm", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.call([*own_mounts, "true"]):
        pytest.skip("cannot make a small disk")
    options = {"cwd": site.folder, "env": os.environ | site.env, "timeout": 150}
    subprocess.run([*own_mounts, script], check=True, **options)
    assert (site.folder / "status").read_text() == "1\n"
    assert "disk is full" in tidy_error((site.folder / "log").read_text())
    assert site.predictions() == clean.before
    assert site.result("retrain", "job.toml")["decision"] == "promoted"
    assert site.predictions() == clean.after


def test_a_disk_that_fills_under_predict_leaves_the_earlier_output(
    trained, tmp_path, monkeypatch, capsys
):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (out := tmp_path / "p.csv").write_text("earlier")
    monkeypatch.setattr(predictions.Predictor, "predict", fill_up)
    assert (
        run(["predict", str(trained[0].model), str(trained[1] / "table.csv"), "--out", str(out)])
        == 1
    )
    assert "disk is full" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("added", ["1,2,basic,no\n", "1,2,bas"], ids=["a row", "half a row"])
def test_a_table_that_grows_while_it_is_read_is_refused(tmp_path, monkeypatch, added):
    customers(seed=31).to_csv(path := tmp_path / "t.csv", index=False)
    read = artifacts.read_table

    def grow_then_read(*arguments):
        with path.open("a") as file:
            file.write(added)
        return read(*arguments)

    monkeypatch.setattr(artifacts, "read_table", grow_then_read)
    with pytest.raises(ChangedWhileRead, match=r"t\.csv changed while it was read"):
        quick_train(path)


def test_a_table_that_changes_under_predict_gives_no_output(trained, tmp_path, monkeypatch, capsys):
    path, predict = tmp_path / "t.csv", predictions.Predictor.predict
    trained[2].to_csv(path, index=False)

    def change_then_predict(*arguments):
        trained[2][::-1].to_csv(path, index=False)
        return predict(*arguments)

    monkeypatch.setattr(predictions.Predictor, "predict", change_then_predict)
    assert run(["predict", str(trained[0].model), str(path), "--out", str(tmp_path / "p.csv")]) == 2
    assert "changed while it was read" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("where", ["artifacts", "results"])
def test_one_changed_byte_anywhere_in_the_cache_is_never_served(tmp_path, where):
    first = quick_train(TABLE[:500], folds=2, cache=tmp_path)
    expected = load_model(first.model).predict_proba(TABLE[:50])
    for folder in (tmp_path / where).iterdir():
        path = max(folder.rglob("*.*"), key=os.path.getsize) if folder.is_dir() else folder
        content = bytearray(path.read_bytes())
        content[len(content) // 2 if folder.is_dir() else content.index(b"digest") + 15] ^= 1
        path.write_bytes(content)
    again = quick_train(TABLE[:500], folds=2, cache=tmp_path)
    assert (again.tasks.cached, again.estimate) == (0, first.estimate)
    assert (load_model(again.model).predict_proba(TABLE[:50]) == expected).all()


def test_a_registry_with_a_changed_byte_is_refused(site, monkeypatch):
    monkeypatch.setenv("FOLDWISE_HOME", str(site.workspace))
    (booster, *_) = site.workspace.glob("registry/churn/versions/1/model/model-1/*")
    booster.write_bytes(b"#" + booster.read_bytes()[1:])
    with pytest.raises(InputError, match="is damaged"):
        load_model("churn")
