"""A job end to end: real commands, a real server and scheduler, and a browser."""

import os
import shutil
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright
from prefect.states import Scheduled
from samples import command
from services import JOB, TABLE, Site, until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site.with_job(tmp_path_factory.mktemp("site"))
    site.run("train", "--config", "job.toml")
    with site.dashboard() as process:
        yield site
    assert "Traceback" not in process.log.read_text()


def test_the_dashboard_is_safe_by_default(site):
    mode = (site.folder / "workspace/prefect/password").stat().st_mode
    assert os.name != "posix" or stat.S_IMODE(mode) == 0o600
    with httpx.Client(base_url=site.address, trust_env=False) as client:
        assert client.get("/api/admin/settings").status_code == 401
        assert client.get("/api/admin/settings", auth=("foldwise", "guess")).status_code == 401
        auth, origin = tuple(site.password.split(":")), {"Origin": "https://elsewhere.example"}
        answer = client.get("/api/admin/settings", auth=auth, headers=origin)
        assert "access-control-allow-origin" not in answer.headers
        assert answer.json()["server"]["analytics_enabled"] is False
    assert "already running" in command("dashboard", env=site.env).stderr


def test_a_browser_logs_in_and_sees_earlier_and_later_runs(site):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    site.run("train", "--config", "job.toml")
    earlier, later = sorted(site.runs("train churn"), key=lambda run: run.start_time)
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(site.address)
        page.locator("input[type=password]").fill(site.password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Runs", exact=True).first.click()
        expect(page.get_by_text("train churn")).to_have_count(2, timeout=20_000)
        for run, state in ((earlier, "Completed"), (later, "Cached")):
            page.goto(f"{site.address}/runs/flow-run/{run.id}")
            expect(page.locator("canvas").first).to_be_visible(timeout=20_000)
            page.get_by_role("tab", name="Task Runs").click()
            expect(page.get_by_text("train lightgbm · fold 2").first).to_be_visible()
            expect(page.get_by_text(state, exact=True).nth(5)).to_be_attached()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("foldwise-plots").first.click()
        expect(page.get_by_alt_text("roc").first).to_be_visible()
        assert page.get_by_alt_text("roc").first.evaluate("image => image.naturalWidth") > 100
    assert all(url.startswith((site.address, "data:", "blob:")) for url in requests)


def test_a_schedule_promotes_refuses_and_can_be_rolled_back(site):
    (site.folder / "job.toml").write_text(JOB + 'interval = "8s"\n')

    def decided(version):
        return (site.folder / f"workspace/registry/churn/versions/{version}").exists()

    with site.start("schedule", "job.toml") as schedule:
        until(lambda: decided(1))
        first = site.predictions()
        site.deliver(TABLE[:3_000])
        until(lambda: decided(2))
        second = site.predictions()
        site.deliver(TABLE.replace({"yes": "no", "no": "yes"}))
        until(lambda: decided(3))
        site.deliver(TABLE.rename(columns={"churn": "left"}))
        until(lambda: "Engine execution exited" in schedule.log.read_text())
        assert "'churn'" in schedule.log.read_text()
        assert "Traceback" not in schedule.log.read_text()
    assert "suspect" in site.run("models", "show", "churn", "3")
    assert site.predictions() == second != first
    site.run("models", "rollback", "churn")
    assert site.predictions() == first


@pytest.mark.slow
def test_a_backlog_collapses_to_one_run(site):
    (site.folder / "yearly.toml").write_text(
        JOB.replace('"churn"', '"yearly"', 1) + 'cron = "0 3 29 2 *"\n'
    )
    with site.start("schedule", "yearly.toml") as schedule:
        until(lambda: "Serving" in schedule.log.read_text())
    with site.client() as client:
        deployment = client.read_deployment_by_name("foldwise retrain/yearly")
        for days in range(1, 6):
            missed = Scheduled(scheduled_time=datetime.now(UTC) - timedelta(days=days))
            client.create_flow_run_from_deployment(deployment.id, state=missed)
    with site.start("schedule", "yearly.toml") as schedule:
        until(lambda: any(run.state.is_completed() for run in site.runs("retrain yearly")))
    with site.client() as client:
        runs = [run for run in client.read_flow_runs() if run.deployment_id == deployment.id]
    assert len([run for run in runs if run.expected_start_time < datetime.now(UTC)]) == 1
    assert "makes up for 5 missed" in schedule.log.read_text()


@pytest.mark.slow
def test_the_shipped_prefect_yaml_runs_on_a_work_pool(site):
    project = yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())
    project["deployments"][0]["parameters"]["settings"] |= {
        "data": str(site.folder / "t.csv"),
        "target": "churn",
    }
    (site.folder / "prefect.yaml").write_text(yaml.safe_dump(project))
    env = (
        os.environ
        | site.env
        | {"PREFECT_API_URL": f"{site.address}/api", "PREFECT_API_AUTH_STRING": site.password}
    )
    env["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"
    env["PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS"] = "false"
    for words in (
        ["work-pool", "create", "foldwise", "--type", "process"],
        ["deploy", "--all"],
        ["deployment", "run", "foldwise retrain/bank"],
        ["worker", "start", "--pool", "foldwise", "--run-once"],
    ):
        subprocess.run(
            [sys.executable, "-m", "prefect", *words],
            env=env,
            cwd=site.folder,
            check=True,
            timeout=300,
        )
    assert "the champion" in site.run("models", "show", "bank")


@pytest.mark.parametrize(
    ("timing", "message"),
    [
        ("", "needs its timing"),
        ('cron = "at night"', "bad schedule"),
        ('cron = "0 3 * * *"\ntimezone = "Mars"', "bad schedule"),
    ],
)
def test_a_job_without_good_timing_is_refused(tmp_path, capsys, timing, message):
    from foldwise.cli.main import run

    (tmp_path / "job.toml").write_text(JOB + timing)
    assert run(["schedule", str(tmp_path / "job.toml")]) == 2
    assert message in capsys.readouterr().err
