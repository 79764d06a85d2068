"""Which runs count as dead, on a real server."""

import pytest
from prefect.client.orchestration import get_client
from prefect.states import Pending, Running

from foldwise.flows.training import training
from foldwise.server import liveness
from foldwise.server.connection import connected
from foldwise.workspace import workspace


@pytest.mark.parametrize("case", ["alive", "dead", "elsewhere", "retried", "not yet signed in"])
def test_only_a_run_whose_own_process_has_gone_is_ended(case):
    with connected(), get_client(sync_client=True) as client:
        run = client.create_flow_run(training, state=Running())
        liveness.claim(client, run, workspace())
        own, process, attempt = client.read_flow_run(run.id).labels[liveness.LABEL].split("/")
        label = {
            "alive": f"{own}/{process}/{attempt}",
            "elsewhere": f"other/gone/{attempt}",
            "not yet signed in": "//",
        }.get(case, f"{own}/gone/{attempt}")
        client.update_flow_run_labels(run.id, {liveness.LABEL: label})
        for state in (Pending(), Running()) if case == "retried" else ():
            client.set_flow_run_state(run.id, state, force=True)
        liveness.end_dead_runs(client, workspace())
        assert client.read_flow_run(run.id).state.is_crashed() == (case == "dead")
        client.delete_flow_run(run.id)
