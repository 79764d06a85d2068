import os

from samples import customers, quick_train

from foldwise.cli.main import run
from foldwise.jobs.cache import Cache
from foldwise.jobs.pruning import prune, stored_artifacts, using
from foldwise.tasks.artifacts import write_artifact
from foldwise.workspace import workspace


def artifact(cache, age):
    made = write_artifact(
        Cache.at(str(cache)), lambda folder: (folder / "x").write_bytes(b"x" * 100)
    )
    os.utime(made.path, (age, age))
    return made


def test_the_least_recently_used_go_first(tmp_path):
    old, middle, new = (artifact(tmp_path, age) for age in (1, 2, 3))
    old.verify()
    assert [one.folder for one in prune(tmp_path, keep_bytes=200)] == [middle.path]
    assert {one.folder for one in stored_artifacts(tmp_path)} == {old.path, new.path}


def test_what_a_running_flow_made_or_hit_is_never_pruned(tmp_path):
    hit, _ = artifact(tmp_path, 1), artifact(tmp_path, 2)
    with using(tmp_path):
        hit.verify()
        made = write_artifact(
            Cache.at(str(tmp_path)), lambda folder: (folder / "x").write_bytes(b"x")
        )
        prune(tmp_path, keep_bytes=0)
        assert {one.folder for one in stored_artifacts(tmp_path)} == {hit.path, made.path}
    assert len(prune(tmp_path, keep_bytes=0)) == 2


def test_a_run_holds_the_cache_to_its_cap_and_prune_empties_it(monkeypatch, capsys):
    quick_train(customers(seed=21))
    monkeypatch.setenv("FOLDWISE_CACHE_GB", "0")
    result = quick_train(customers(seed=22))
    assert len(stored_artifacts(workspace().cache)) == result.tasks.ran
    assert run(["cache", "prune"]) == 0
    assert "holds 0 artifacts" in capsys.readouterr().out
    assert quick_train(customers(seed=22)).estimate == result.estimate
