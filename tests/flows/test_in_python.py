"""The flows as guests: in a notebook, in a user's own flow, and twice in one process."""

import os
import subprocess
import sys

import nbformat
from nbclient import NotebookClient
from prefect.settings import get_current_settings
from samples import customers, quick_train

from foldwise.server.embedded import embedded_server
from foldwise.workspace import workspace

OWN_FLOW = """
import psutil
from prefect import flow, task
from prefect.client.orchestration import get_client
from foldwise.flows import train
from foldwise.synthetic import payments

def fit():
    return train(payments(2_000), "fraud", preset="fast", folds=2, outliers="off")

@flow
def nightly():
    results = [fit(), task(fit)()]
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs()
    ours = [p for p in psutil.Process().children() if "foldwise.server.process" in p.cmdline()]
    print("seen", [bool(r.parent_task_run_id) for r in runs if r.name == "train fraud"], ours)
    print("ran again", results[1].tasks.ran)

nightly()
"""


def test_a_result_shows_in_a_notebook_with_users_text_as_text(tmp_path):
    customers().rename(columns={"churn": "<b>left</b>"}).to_csv(tmp_path / "t.csv", index=False)
    cells = [
        "import pandas as pd; from foldwise.flows import train; table = pd.read_csv('t.csv')",
        "train(table, '<b>left</b>', preset='fast', folds=2)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    (shown,) = notebook.cells[1].outputs
    assert "<td>no-skill baseline</td>" in shown.data["text/html"]
    assert "Positive: &lt;b&gt;left&lt;/b&gt; = yes" in shown.data["text/html"]
    assert shown.data["text/plain"].startswith("Expect ROC AUC 0.")


def test_in_a_users_flow_or_task_it_is_a_subflow_on_their_server(tmp_path):
    env = {
        "PREFECT_HOME": str(tmp_path),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    }
    done = subprocess.run(
        [sys.executable, "-c", OWN_FLOW],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.stdout.splitlines() == ["seen [True, True] []", "ran again 0"], done.stderr


def test_calls_share_one_server_and_leave_the_users_settings_alone(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    settings, variables = get_current_settings().model_dump(), dict(os.environ)
    quick_train(customers())
    server = embedded_server(workspace()).process.pid
    assert quick_train(customers()).tasks.ran == 0
    assert embedded_server(workspace()).process.pid == server
    assert get_current_settings().model_dump() == settings
    assert {name for name, _ in os.environ.items() ^ variables.items()} <= {"no_proxy"}
