import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from prefect.client.orchestration import get_client
from prefect.client.schemas.sorting import FlowRunSort
from samples import customers, found

from foldwise import InputError, load_model
from foldwise.cli.main import run
from foldwise.files import folder_digests
from foldwise.flows import retrain, score, unattended
from foldwise.flows.run import Run
from foldwise.jobs.registry import registered
from foldwise.server.connection import connected

TABLE = customers(6_000).assign(customer_id=lambda frame: "C" + frame.index.astype(str))
PROBE = customers(50, seed=9)


class Job:
    def __init__(self, folder):
        self.folder, self.name = folder, f"job-{uuid.uuid4().hex[:8]}"
        self.config = folder / "job.toml"
        self.config.write_text(
            f'name = "{self.name}"\ndata = "t.csv"\ntarget = "churn"\npreset = "fast"\nfolds = 3\n'
            'outliers = "off"\ninbox = "in"\noutbox = "in/scored"\n'
        )

    def deliver(self, frame, **settings):
        frame.to_csv(self.folder / "t.csv", index=False)
        return retrain(self.config, **settings)

    def live(self):
        return load_model(self.name).predict_proba(PROBE).tobytes()

    def events(self):
        query = {"filter": {"resource": {"id": [f"foldwise.job.{self.name}"]}, "order": "ASC"}}
        with connected(), get_client(sync_client=True) as client:
            return [
                e["event"]
                for e in client.request("POST", "/events/filter", json=query).json()["events"]
            ]


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def flipped(frame, rows):
    frame = frame.copy()
    frame.loc[rows, "churn"] = frame.churn[rows].map({"yes": "no", "no": "yes"})
    return frame


def test_a_first_model_is_promoted_and_unchanged_data_skipped(job):
    first = job.deliver(TABLE[:2_000])
    again = retrain(job.config, cron="0 4 * * *")
    assert [(r.decision, r.version, r.champion) for r in (first, again)] == [
        ("promoted", 1, 1),
        ("skipped", 1, 1),
    ]
    assert job.events() == ["foldwise.retrain.promoted", "foldwise.retrain.skipped"]


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        (list(TABLE), {}),
        (list(TABLE)[:-1], {}),
        (list(TABLE), {"time": "file-order", "outliers": "clip"}),
    ],
    ids=["by ID", "by features", "under time"],
)
def test_a_healthy_growing_table_gets_fresh_models(job, columns, settings):
    results = [job.deliver(TABLE[columns][:rows], **settings) for rows in range(2_000, 4_001, 500)]
    assert [result.decision for result in results].count("promoted") >= 4
    assert (results[1].evidence.new_rows, results[1].evidence.changed_labels) == (500, 0)
    assert registered(job.name).state().history[1].evidence["compared_rows"] in (250, 500)


def test_neither_model_has_learnt_from_the_rows_that_judge_it(job):
    """The new rows' labels are noise, which only a model that had seen them could score well on."""
    frame = TABLE[:2_600].copy()
    frame.loc[2_000:, "churn"] = np.random.default_rng(3).choice(["yes", "no"], 600)
    memorising = {"recipe": "label-numeric-xgboost"}
    job.deliver(frame[:2_000], **memorising)
    result = job.deliver(frame, **memorising)
    assert result.evidence.challenger.high < 0.6
    learnt = load_model(result.model).predict_proba(frame[2_000:])[:, 1]
    assert pd.Series(learnt).corr(pd.Series((frame.churn[2_000:] == "yes").to_numpy())) > 0.3


def test_a_handful_of_new_rows_waits_for_more(job):
    job.deliver(TABLE[:2_000])
    assert "too few" in job.deliver(TABLE[:2_012]).reason
    assert job.deliver(TABLE[:2_400]).evidence.new_rows == 400


@pytest.mark.parametrize("columns", [list(TABLE), list(TABLE)[:-1]], ids=["by ID", "by features"])
def test_flipped_labels_are_refused_but_a_few_late_ones_are_not(job, columns):
    table = TABLE[columns][:3_000]
    job.deliver(table[:2_000])
    before = job.live()
    for rows, reason in (
        (table.index, "2,000 of 2,000 known rows"),
        (table.index[2_000:], "below chance"),
    ):
        result = job.deliver(flipped(table, rows))
        assert (result.decision, result.champion, job.live()) == ("kept", 1, before)
        assert reason in result.reason
    assert job.events()[-1] == "foldwise.retrain.kept"
    late = job.deliver(flipped(table, table.index[:20]).sample(frac=1, random_state=0))
    assert (late.decision, late.evidence.changed_labels) == ("promoted", 20)


def test_a_broken_export_is_suspect(job):
    job.deliver(TABLE[:2_000])
    old, new = TABLE[:2_000], TABLE[2_000:]
    for broken, reason in [
        (new.assign(income=np.nan), "lost most values of 'income'"),
        (
            new.assign(churn=new.churn.where(new.index % 20 == 0, "no")),
            "where the champion expects",
        ),
        (new.assign(churn=new.churn.sample(frac=1, random_state=1).to_numpy()), "chance"),
    ]:
        result = job.deliver(pd.concat([old, broken]))
        assert (result.decision, reason in result.reason) == ("kept", True)


def test_new_rows_may_come_first_and_repeat_an_entitys_id(job):
    job.deliver(TABLE[:2_000])
    next_month = TABLE[2_000:4_000].assign(customer_id=TABLE.customer_id[:2_000].to_numpy())
    evidence = job.deliver(pd.concat([next_month, TABLE[:2_000]])).evidence
    assert (evidence.new_rows, evidence.changed_labels) == (2_000, 0)


def test_a_row_number_counted_afresh_is_not_taken_for_an_id(job):
    rows = TABLE.drop(columns="customer_id")
    job.deliver(rows[:2_000].assign(line=range(2_000)))
    evidence = job.deliver(rows[500:2_500].assign(line=range(2_000))).evidence
    assert (evidence.new_rows, evidence.changed_labels) == (500, 0)


def test_a_table_with_few_distinct_rows_still_has_new_ones(job):
    rows = TABLE[["plan", "visits", "churn"]]
    job.deliver(rows[:2_000])
    evidence = job.deliver(rows[:2_500][::-1]).evidence
    assert (evidence.new_rows, evidence.changed_labels) == (500, 0)


def test_the_positive_label_stays_the_champions(job):
    frame = TABLE.assign(churn=TABLE.churn.map({"yes": "A", "no": "B"}))
    assert job.deliver(frame[:1_000]).positive == "A"
    assert (
        job.deliver(pd.concat([frame[:1_000], frame[1_000:].query("churn == 'A'")])).positive == "A"
    )


def test_a_worse_or_incomparable_challenger_is_kept(job):
    job.deliver(TABLE[:2_000])
    assert "is worse" in job.deliver(TABLE[:3_000], drop="income").reason
    assert "needs the column 'visits'" in job.deliver(TABLE[:3_000].drop(columns="visits")).reason
    assert "cannot be compared" in job.deliver(TABLE[:3_000], positive="no").reason
    assert registered(job.name).state().champion == 1


def test_a_first_model_without_skill_is_no_champion(job):
    result = job.deliver(TABLE[:1_000].assign(churn=np.arange(1_000) % 2))
    assert (result.decision, result.champion) == ("kept", None)
    with pytest.raises(InputError, match="has no champion"):
        load_model(job.name)


def test_a_failed_run_shows_as_failed_and_leaves_the_registry_alone(job, monkeypatch):
    job.deliver(TABLE[:2_000])
    before = folder_digests(registered(job.name).folder)
    monkeypatch.setattr(unattended, "RETRY_SECONDS", (600,))  # Bad input must not wait for this.
    with pytest.raises(InputError, match="no column 'churn'"):
        job.deliver(TABLE.drop(columns="churn"))
    with connected(), get_client(sync_client=True) as client:
        (failed,) = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
    assert failed.state.is_failed()
    assert "no column 'churn'" in failed.state.message
    assert job.events()[-1] == "foldwise.retrain.failed"
    assert folder_digests(registered(job.name).folder) == before


def test_a_file_that_changes_while_it_is_read_is_tried_again(job, monkeypatch):
    source_of, deliveries = Run.source, [TABLE[:1_500]]

    def then_overwritten(run, data):
        source = source_of(run, data)
        if deliveries:
            deliveries.pop().to_csv(data, index=False)
        return source

    monkeypatch.setattr(Run, "source", then_overwritten)
    monkeypatch.setattr(unattended, "RETRY_SECONDS", (0,))
    assert job.deliver(TABLE[:1_234]).rows == 1_500


def test_runs_of_one_job_never_overlap(job):
    TABLE[:2_000].to_csv(job.folder / "t.csv", index=False)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(retrain, [job.config] * 2))
    assert sorted(result.decision for result in results) == ["promoted", "skipped"]


def test_models_lists_promotes_and_rolls_back(job, capsys):
    job.deliver(TABLE[:2_000])
    first, files = job.live(), folder_digests(registered(job.name).version_folder(1))
    job.deliver(TABLE[:2_005])
    assert run(["models", "promote", job.name, "2"]) == 0
    assert job.live() != first
    assert load_model(f"{job.name}@1").predict_proba(PROBE).tobytes() == first
    assert run(["models", "rollback", job.name]) == 0
    assert job.live() == first
    assert retrain(job.config).decision == "skipped"
    assert [run(["models", *words]) for words in (["list"], ["show", job.name, "2"])] == [0, 0]
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("1 champion", "too few to compare", "promoted by hand"))
    refused = (
        ["rollback", job.name],
        ["promote", job.name, "7"],
        ["show", "../cache"],
        ["show", "nobody"],
    )
    assert [run(["models", *words]) for words in refused] == [2] * 4
    assert folder_digests(registered(job.name).version_folder(1)) == files


def test_each_new_file_is_scored_once_and_a_bad_one_holds_up_no_other(job):
    assert score(job.config) == []
    job.deliver(TABLE[:2_000])
    (inbox := job.folder / "in").mkdir()
    TABLE[3_000:3_300].to_csv(inbox / "a.csv", index=False)
    (first,) = score(job.config, explain=1, carry="visits")
    written = pd.read_csv(first.output)
    assert set(written.reason_1) <= {"income", "visits", "plan"}
    assert written.visits.tolist() == TABLE.visits[3_000:3_300].tolist()
    assert written.model_version.tolist() == [1] * 300
    np.testing.assert_allclose(
        written.probability, load_model(job.name).predict_proba(TABLE[3_000:3_300])[:, 1]
    )
    assert (first.findings, score(job.config)) == ([], [])

    TABLE[["plan"]].to_csv(inbox / "b.csv", index=False)
    TABLE.assign(income=TABLE.income * 100).to_parquet(inbox / "c.parquet")
    with pytest.raises(InputError, match=r"Scored 1 files.*b\.csv: The model needs"):
        score(job.config)
    assert sorted(path.suffix for path in (inbox / "scored").iterdir()) == [".csv", ".parquet"]
    assert job.events()[-2:] == ["foldwise.score.drift", "foldwise.score.failed"]


def test_retraining_reports_drift_in_the_new_rows(job, capsys):
    job.deliver(TABLE[:2_000])
    frame = TABLE[:2_600].copy()
    frame.loc[2_000:, "income"] *= 3
    frame.loc[2_000:2_300, ["visits", "plan"]] = [np.nan, "gold"]
    result = job.deliver(frame)
    assert {one.columns for one in found(result, "column-drift")} == {("income",), ("plan",)}
    assert [one.columns for one in found(result, "missing-shift")] == [("visits",)]
    assert all(found(result, code) for code in ("score-drift", "unseen-levels"))
    assert run(["retrain", str(job.config), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["decision"] == "skipped"
