"""A real Dask scheduler and workers, on loopback."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from samples import command, customers, last_run, quick_train
from services import ENDLESS, JOB, Site, dask_cluster, free_ports, until

import foldwise
from foldwise import InputError, flows, load_model
from foldwise.flows import cluster as joining
from foldwise.synthetic import payments

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def is_busy(worker):
    return worker.cpu_percent(0.5) > 30


def test_the_cluster_gives_the_results_of_threads_and_shares_their_cache(cluster, tmp_path):
    frame, settings = payments(5_000), {"target": "fraud", "folds": 2, "preset": "default"}
    there = quick_train(frame, **settings, dask=cluster.address, cache=tmp_path / "shared")
    tasks = last_run()
    assert [task.state_name for task in tasks.values()] == ["Completed"] * there.tasks.ran
    parents = {one.id for ones in tasks["evaluate"].task_inputs.values() for one in ones}
    assert tasks["train xgboost · fold 2"].id in parents
    assert all("Finished in state Completed" in one.log.read_text() for one in cluster.workers)

    here = quick_train(frame, **settings, cache=tmp_path / "own")
    assert (here.tasks.cached, here.model_dump()) == (0, there.model_dump())
    new = payments(200, seed=1)
    np.testing.assert_array_equal(*(load_model(r.model).predict_proba(new) for r in (here, there)))
    assert quick_train(frame, **settings, cache=tmp_path / "shared").tasks.ran == 0


def test_an_error_on_a_worker_reaches_the_user_as_it_is(cluster):
    with pytest.raises(InputError, match="LightGBM has no parameter 'leafs'"):
        quick_train(customers(), dask=cluster.address, params={"lightgbm": {"leafs": 3}})


def test_a_missing_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(joining, "CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        quick_train(customers(), dask=f"tcp://127.0.0.1:{free_ports(1)[0]}")


@slow
@pytest.mark.parametrize(
    ("flow", "settings"),
    [
        (flows.train, {"preset": "best", "trials": 2, "outliers": "drop"}),
        (flows.train, {"time": "file-order"}),
        (flows.outliers, {}),
        (flows.encodings, {}),
    ],
    ids=["search", "time", "outliers", "encodings"],
)
def test_every_flow_gives_the_results_of_threads(cluster, tmp_path, flow, settings):
    here, there = (
        flow(payments(60_000), "fraud", folds=3, dask=dask, cache=tmp_path / name, **settings)
        for name, dask in (("here", None), ("there", cluster.address))
    )
    assert here.model_dump(exclude={"tasks"}) == there.model_dump(exclude={"tasks"})


@slow
def test_a_cluster_that_cannot_see_the_artifacts_is_refused_at_the_start(tmp_path):
    (cache := tmp_path / "cache").mkdir()
    hiding = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs none {cache} && exec "$@"', "-"]
    if not shutil.which("unshare") or subprocess.call([*hiding, "true"]):
        pytest.skip("cannot give a worker a file system of its own")
    with dask_cluster(tmp_path, workers=0) as cluster:
        with pytest.raises(InputError, match="has no workers"):
            quick_train(customers(), dask=cluster.address, cache=cache)
        cluster.add_workers(1, prefix=hiding)
        with pytest.raises(InputError, match=r"cannot use the artifacts in .* Give --cache"):
            quick_train(customers(), dask=cluster.address, cache=cache)
    assert last_run() == {}


@slow
def test_a_worker_with_other_code_is_refused(tmp_path):
    shutil.copytree(Path(foldwise.__file__).parent, tmp_path / "other/foldwise")
    (tmp_path / "other/foldwise/patch.py").touch()
    with (
        dask_cluster(tmp_path, workers=1, env={"PYTHONPATH": str(tmp_path / "other")}) as cluster,
        pytest.raises(InputError, match="another version of 'foldwise'"),
    ):
        quick_train(customers(), dask=cluster.address)


@slow
@pytest.mark.parametrize("killed", [1, 2])
def test_workers_killed_in_a_fit_leave_the_clean_result_or_a_clear_error(tmp_path, killed):
    site = Site.with_job(tmp_path)
    (tmp_path / "job.toml").write_text(JOB + ENDLESS.replace("1000000", "20000"))
    arguments = ["train", "--config", "job.toml"]
    with (
        dask_cluster(tmp_path) as cluster,
        site.start(*arguments, "--dask", cluster.address, "--out", "there") as run,
    ):
        until(lambda: "encode" in run.log.read_text() and all(map(is_busy, cluster.workers)))
        assert "train ×" not in run.log.read_text()
        for worker in cluster.workers[:killed]:
            worker.kill()
        status = run.wait(200)
    assert "Traceback" not in run.log.read_text()
    assert "RUNNING" not in site.states("flow_run") + site.states("task_run")
    if killed == 2:
        assert (status, "has lost all its workers" in run.log.read_text()) == (1, True)
        return
    site.run(*arguments, "--cache", "own", "--out", "here")
    assert site.predictions("there/model") == site.predictions("here/model")


@slow
@pytest.mark.parametrize("ended", ["terminate", "kill", "scheduler"])
def test_a_run_that_ends_frees_its_workers(tmp_path, ended):
    site = Site.with_job(tmp_path)
    (tmp_path / "job.toml").write_text(JOB + ENDLESS)
    with (
        dask_cluster(tmp_path) as cluster,
        site.start("train", "--config", "job.toml", "--dask", cluster.address) as run,
    ):
        until(lambda: "encode" in run.log.read_text() and all(map(is_busy, cluster.workers)))
        if ended == "scheduler":
            cluster.scheduler.kill()
            assert run.wait(60) == 1
            assert "Lost the Dask scheduler" in run.log.read_text()
        else:
            getattr(run, ended)()
            assert run.wait(10) != 0
            until(lambda: not any(map(is_busy, cluster.workers)), seconds=15)
    assert "Traceback" not in run.log.read_text()


def test_without_the_extra_the_message_names_it(tmp_path):
    (tmp_path / "distributed.py").write_text("raise ModuleNotFoundError")
    customers().to_csv(tmp_path / "t.csv", index=False)
    flags = ["--target", "churn", "--dask", "tcp://127.0.0.1:1"]
    done = command("train", "t.csv", *flags, cwd=tmp_path)
    assert (done.returncode, "[dask]" in done.stderr) == (2, True)
