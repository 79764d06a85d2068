import json
import sys

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from samples import command, customers

from foldwise import InputError, load_model
from foldwise.cli.main import run
from foldwise.files import folder_digests
from foldwise.server.embedded import embedded_server
from foldwise.settings import Settings, read_config, validated
from foldwise.synthetic import payments
from foldwise.workspace import workspace


def servers():
    processes = psutil.process_iter(["cmdline", "status"])
    ours = [p for p in processes if "foldwise.server.process" in (p.info["cmdline"] or ())]
    return {p.pid for p in ours if p.cwd() == str(workspace().prefect)}


def test_the_demo_prints_only_json_and_leaves_no_process(tmp_path):
    before = servers()
    done = command("demo", "--json", cwd=tmp_path)
    assert done.returncode == 0
    assert json.loads(done.stdout) == json.loads(
        (tmp_path / "foldwise-demo/result.json").read_bytes()
    )
    assert json.loads(done.stdout)["estimate"]["low"] > 0.8
    assert "synthetic" in done.stderr
    assert "Traceback" not in done.stderr
    assert servers() <= before


@pytest.mark.parametrize("name", ["scored.csv", "scored.parquet"])
@pytest.mark.parametrize("rows", [0, 1, 50])
def test_predict_writes_one_row_for_each_in_order(trained, tmp_path, name, rows):
    new = payments(50, seed=2)[::-1][:rows]
    new.to_csv(tmp_path / "new.csv", index=False)
    out = tmp_path / name
    assert (
        run(["predict", str(trained[0].model), str(tmp_path / "new.csv"), "--out", str(out)]) == 0
    )
    scored = pd.read_csv(out) if name.endswith("csv") else pd.read_parquet(out)
    assert list(map(int, scored.payment_id)) == new.payment_id.tolist()
    expected = load_model(trained[0].model).predict_proba(new)[:, 1]
    np.testing.assert_allclose(scored.probability.astype(float), expected, rtol=1e-9)


def test_predict_never_overwrites_its_input(trained, capsys):
    table = str(trained[1] / "table.csv")
    assert run(["predict", str(trained[0].model), table, "--out", table]) == 2
    assert "the input itself" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.csv", "--target", "fraud"], "There is no file nothing.csv"),
        (["table.csv", "--target", "frod"], "Did you mean 'fraud'?"),
        (["one.csv", "--target", "churn"], "only one: 'no' (400)"),
        (["table.csv", "--target", "fraud", "--fold", "3"], "Did you mean '--folds'?"),
        (["table.csv", "--target", "fraud", "--folds", "1"], "folds: Input should be greater"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_outputs_whole(trained, arguments, message):
    folder = trained[1]
    customers().assign(churn="no").to_csv(folder / "one.csv", index=False)
    before = folder_digests(folder / "run")
    done = command("train", *arguments, "--out", "run", cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert folder_digests(folder / "run") == before


def test_help_imports_nothing_heavy():
    done = command("train", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--target" in done.stdout
    assert "pydantic" in imported
    assert not imported & {"prefect", "numpy", "pandas"}


def test_flags_overrule_the_settings_file_whose_paths_are_its_own(tmp_path, capsys):
    customers().to_csv(tmp_path / "t.csv", index=False)
    text = 'data = "t.csv"\ntarget = "churn"\nout = "run"\nfolds = 4\nmodel = "xgboost"\n'
    (tmp_path / "s.toml").write_text("\ufeff" + text + "[params.xgboost]\nmax_depth = 2\n", "utf-8")
    flags = ["--folds", "2", "--param", "xgboost.eta=0.5"]
    assert run(["train", "--config", str(tmp_path / "s.toml"), *flags]) == 0
    assert "Scored on 2 shuffled folds" in capsys.readouterr().out
    (part, _) = load_model(tmp_path / "run" / "model").model_.manifest.parts
    assert part.recipe.params == {"max_depth": 2, "eta": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fodls = 3", "Did you mean 'folds'"),
        ("[recipes.mine]\nmodle = 'xgboost'", "Did you mean 'model'"),
        ("gap = '3d'", "--gap needs --time"),
        ("min_recall = 0.5\nmin_precision = 0.5", "only one of"),
        ("folds = ", "not valid TOML"),
    ],
)
def test_a_bad_settings_file_says_what_to_mend(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(f"data = 't.csv'\ntarget = 'y'\n{text}")
    with pytest.raises(InputError, match=message):
        validated(Settings, read_config(tmp_path / "s.toml"))


def test_our_server_wants_its_password_and_sends_no_telemetry():
    server = embedded_server(workspace())
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        assert client.post("/flow_runs/count").status_code == 401
        settings = client.get("/admin/settings", auth=tuple(server.auth.split(":"))).json()
    assert settings["server"]["analytics_enabled"] is False


def test_our_server_leaves_the_cores_to_the_fits():
    server = embedded_server(workspace())
    httpx.get(f"{server.url}/health", trust_env=False)
    assert min(psutil.Process(server.process.pid).cpu_percent(0.5) for _ in range(4)) < 30


def test_a_users_own_server_is_used(tmp_path):
    server = embedded_server(workspace())
    customers().rename(columns={"churn": "left us"}).to_csv(tmp_path / "t.csv", index=False)
    env = {"PREFECT_API_URL": server.url, "PREFECT_API_AUTH_STRING": server.auth}
    env["FOLDWISE_HOME"] = str(tmp_path / "elsewhere")
    done = command(
        "train", "t.csv", "--target", "left us", "--preset", "fast", env=env, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    query = {"flow_runs": {"name": {"any_": ["train left us"]}}}
    auth = tuple(server.auth.split(":"))
    assert (
        httpx.post(f"{server.url}/flow_runs/count", json=query, auth=auth, trust_env=False).json()
        == 1
    )
    assert not (tmp_path / "elsewhere" / "prefect").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with an rlimit")
def test_a_table_too_large_for_a_memory_cap_is_refused_unread(tmp_path):
    import resource

    with (tmp_path / "big.csv").open("wb") as file:
        file.write(b"x,y\n1,0\n2,1\n")
        file.truncate(3 * 10**9)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)

    done = command("train", "big.csv", "--target", "y", cwd=tmp_path, preexec_fn=cap)
    assert done.returncode == 2
    assert "big.csv needs about 7.5 GB of memory" in done.stderr
