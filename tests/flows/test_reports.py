import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.sorting import FlowRunSort
from samples import customers, quick_train

from foldwise.flows import encodings, evaluate, outliers
from foldwise.report.terminal import summary
from foldwise.server.connection import connected

NAMES = ["<script>alert(1)</script>", "a|b $x_$ [l](u)", "요금제 🙂", "\x1b[31mred"]
FRAME = customers(600).assign(extra=np.arange(600) % 9, same=1)
FRAME = FRAME.rename(columns=dict(zip(["income", "visits", "extra", "same"], NAMES, strict=True)))
FRAME["churn"] = FRAME.churn.map({"yes": "<b>이탈</b>", "no": "=1+1"})
CURVES = {"leaderboard", "roc", "precision-recall", "calibration", "threshold"}
OVERVIEW = {"ranking", "heatmap", "boxes"}
REPORTS = {
    "train": (lambda: quick_train(FRAME), CURVES | OVERVIEW | {"importance"}),
    "evaluate": (lambda: evaluate(quick_train(FRAME).model, FRAME), CURVES),
    "outliers": (lambda: outliers(FRAME, "churn", folds=2), OVERVIEW | {"leaderboard"}),
    "encodings": (lambda: encodings(FRAME, "churn", folds=2), {"leaderboard"}),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_opens_offline_with_its_figures_and_text_stays_text(name):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    make, figures = REPORTS[name]
    result, problems, requests = make(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(str(problem)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(result.report.as_uri())
        drawn = "all => all.filter(f => f.firstChild.naturalWidth > 100).map(f => f.id)"
        assert set(page.eval_on_selector_all("figure", drawn)) == figures
        assert page.inner_text("#verdict") == result.verdict
        assert page.locator("script").count() == 0
        assert all(text in page.inner_text("body") for text in [*NAMES[:3], "<b>이탈</b>"])
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [result.report.as_uri()]


def test_plots_and_the_terminal_keep_names_as_text():
    result = quick_train(FRAME)
    labels = set(ElementTree.parse(result.report.with_name("importance.svg")).getroot().itertext())
    assert set(NAMES[:3]) <= labels
    assert "\x1b" not in summary(result)


def test_a_cached_run_publishes_its_artifacts_as_plain_text():
    quick_train(FRAME)
    assert quick_train(FRAME).tasks.ran == 0
    with connected(), get_client(sync_client=True) as client:
        (run,) = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
        artifacts = client.read_artifacts(
            artifact_filter=ArtifactFilter(flow_run_id={"any_": [run.id]})
        )
    pages = {artifact.key: artifact.data for artifact in artifacts}
    assert pages["foldwise-plots"].count("data:image/") == 7
    assert "positive-guessed" in pages["foldwise-findings"]
    rendered = MarkdownIt("commonmark").enable("table").render(pages["foldwise-leaderboard"])
    assert "&lt;b&gt;이탈&lt;/b&gt;" in rendered
    assert "<td>no-skill baseline</td>" in rendered
