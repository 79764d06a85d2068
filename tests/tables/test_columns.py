import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_same_dataset, customers, found, kinds, load, read

from foldwise import InputError
from foldwise.settings import Reading

FRAME = customers()
ROWS = len(FRAME)
RNG = np.random.default_rng(1)
MOMENTS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 500_000, ROWS), "min")


def with_cells(column, cells):
    frame = FRAME.astype(str)
    frame.loc[: len(cells) - 1, column] = cells
    return frame


def test_missing_marks_leave_a_column_numeric():
    dataset = load(with_cells("income", ["", " ", "NA", "NULL", "?", "n/a"]))
    assert np.isnan(dataset.typed.numbers["income"]).tolist() == [True] * 6 + [False] * (ROWS - 6)
    assert not found(dataset, "unreadable-values")


def test_none_and_na_are_levels_apart_from_empty():
    dataset = load(with_cells("plan", ["None", "NA", ""]))
    assert len(set(dataset.typed.codes["plan"][:3])) == 3


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e39", "#DIV/0!", "about 12"])
def test_an_unusable_number_is_missing_with_a_finding_in_training_and_prediction(cell):
    frame = with_cells("income", [cell])
    dataset = load(frame)
    typed, findings = dataset.schema.convert(read(frame[:1]), Reading())
    assert np.isnan([dataset.typed.numbers["income"][0], typed.numbers["income"][0]]).all()
    for holder in (dataset, findings):
        assert [(f.columns, f.count) for f in found(holder, "unreadable-values")] == [
            (("income",), 1)
        ]


def test_leading_zeros_and_long_codes_are_kept_exactly():
    long = [10**18 + 1, 10**18 + 2]
    dataset = load(FRAME.assign(zip=["007", "7"] * 200, account=long * 200))
    assert dataset.schema.levels["zip"].to_pylist() == ["007", "7"]
    assert dataset.schema.levels["account"].to_pylist() == list(map(str, long))


def test_scattered_integers_are_codes_and_amounts_are_not():
    codes = RNG.integers(1_000, 900_000, 40)[(40 * RNG.random(ROWS) ** 3).astype(int)]
    found_kinds = kinds(load(FRAME.assign(store=codes, limit=RNG.integers(1, 50, ROWS) * 1_000)))
    assert (found_kinds["store"], found_kinds["limit"]) == ("coded category", "number and category")


def test_flags_overrule_the_inferred_kinds():
    frame = FRAME.assign(serial=range(ROWS), zip=["01", "02"] * 200, note="a")
    dataset = load(
        frame, categorical="visits", numeric="zip", keep="serial", id="plan", drop="note"
    )
    expected = {"visits": "category", "zip": "number", "serial": "number", "plan": "id"}
    assert kinds(dataset) == expected | {"income": "number", "note": "dropped"}


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%Y-%m-%d %H:%M UTC",
        "%Y년 %m월 %d일 %H:%M",
    ],
)
def test_dates_in_any_spelling_become_the_same_calendar_features(form):
    dataset = load(FRAME.assign(seen=MOMENTS.strftime(form)))
    assert_same_dataset(dataset, load(FRAME.assign(seen=MOMENTS)))
    for part, expected in (
        ("month", MOMENTS.month),
        ("day", MOMENTS.day),
        ("weekday", MOMENTS.day_of_week),
    ):
        assert dataset.typed.numbers[f"seen · {part}"].tolist() == expected.tolist()


def test_zones_are_brought_to_utc():
    zoned = MOMENTS.tz_localize("UTC").tz_convert("America/New_York")
    for spelling in (zoned, zoned.astype(str), zoned.strftime("%Y-%m-%d %H:%M %Z")):
        assert_same_dataset(load(FRAME.assign(seen=spelling)), load(FRAME.assign(seen=MOMENTS)))


def test_day_and_month_are_never_guessed():
    frame = FRAME.assign(seen=["01/02/2024", "03/04/2024"] * 200)
    with pytest.raises(InputError, match="--date-order"):
        load(frame)
    assert load(frame, date_order="dmy").typed.numbers["seen · month"][0] == 2
    with pytest.raises(InputError, match="day first but"):
        load(FRAME.assign(seen=["13/02/2024", "02/13/2024"] * 200))


def test_a_lone_row_is_read_with_the_trained_spellings():
    frame = FRAME.assign(
        seen=MOMENTS.strftime("%d/%m/%Y"), income=FRAME.income.map("{:.3f}".format)
    )
    schema = load(frame.assign(income=frame.income.str.replace(".", ","))).schema
    typed, _ = schema.convert(read(frame[:1].assign(seen="01/02/2024", income="1,234")), Reading())
    assert (typed.numbers["seen · month"][0], typed.numbers["income"][0]) == (2, 1.234)


def test_booleans_with_gaps_read_alike_in_every_form():
    flags = [True, False, None, True] * 100
    expected = load(FRAME.assign(flag=[1, 0, np.nan, 1] * 100))
    for form in (flags, pd.array(flags, "boolean"), ["TRUE", "false", "", "True"] * 100):
        assert_same_dataset(load(FRAME.assign(flag=form)), expected)


def test_mixed_numbers_and_text_are_levels():
    dataset = load(FRAME.assign(children=[0, 1.0, "2", "3+"] * 100))
    assert dataset.schema.levels["children"].to_pylist() == ["0", "1", "2", "3+"]


@given(
    text=st.sampled_from(
        [
            object,
            "str",
            "string[python]",
            "string[pyarrow]",
            "category",
            pd.ArrowDtype(pa.large_string()),
        ]
    ),
    whole=st.sampled_from(
        ["int8", "uint16", "Int64", "float32", "Float64", "category", object, "str"]
    ),
)
def test_storage_types_make_no_difference(text, whole):
    assert_same_dataset(
        load(FRAME.astype({"plan": text, "churn": text, "visits": whole})), load(FRAME)
    )


@pytest.mark.parametrize(
    "ids",
    [
        np.arange(ROWS),
        RNG.permutation(ROWS) + 5_000,
        np.cumsum(RNG.integers(1, 99, ROWS)),
        10**18 + RNG.permutation(ROWS) * 7,
        [f"C-{number:x}" for number in RNG.permutation(ROWS)],
    ],
    ids=["row number", "shuffled", "with gaps", "19 digits", "text"],
)
def test_an_id_in_a_file_sorted_by_label_is_left_out_and_carried(ids):
    dataset = load(FRAME.sort_values("churn").assign(ref=ids))
    assert "ref" not in dataset.schema.inputs
    assert found(dataset, "id-column")[0].columns == ("ref",)
    assert dataset.ids["ref"].to_pylist() == list(ids)


def test_distinct_whole_amounts_are_not_an_id():
    assert (
        kinds(load(FRAME.assign(price=RNG.choice(10**6, ROWS, replace=False))))["price"] == "number"
    )


def test_constant_and_empty_columns_are_left_out():
    dataset = load(FRAME.assign(same="x", one=1.0, empty=None, blank=""))
    assert found(dataset, "constant-column")[0].columns == ("blank", "empty", "one", "same")


def test_levels_that_differ_only_in_case_are_pointed_out():
    assert found(load(with_cells("plan", ["PLUS"])), "similar-levels")[0].columns == ("plan",)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("no", "yes"), ("FALSE", "TRUE"), (-1, 1), (0.0, 1.0), ("<=50K", ">50K"), (False, True)],
)
def test_the_conventional_label_is_positive_even_as_the_majority(negative, positive):
    dataset = load(FRAME.assign(churn=([positive] * 4 + [negative]) * 80))
    assert dataset.outcomes.y[:5].tolist() == [1, 1, 1, 1, 0]
    assert found(dataset, "majority-positive")


@pytest.mark.parametrize(("common", "rare"), [(1, 2), (2, 1), ("정상", "이탈"), ("None", "Fraud")])
def test_otherwise_the_rarer_label_is_positive(common, rare):
    dataset = load(FRAME.assign(churn=([common] * 4 + [rare]) * 80))
    assert dataset.description.labels.positive == str(rare)
    assert found(dataset, "positive-guessed")


def test_stray_case_and_spaces_make_no_new_class():
    dataset = load(with_cells("churn", [" YES", "No ", "yes."]))
    assert dataset.outcomes.y[:3].tolist() == [1, 0, 1]
    assert dataset.description.labels.positive == "yes"


def test_rows_without_a_target_are_set_aside_and_counted():
    dataset = load(with_cells("churn", ["", None, "NA"]))
    assert (dataset.typed.rows, dataset.outcomes.row[0]) == (ROWS - 3, 3)
    assert found(dataset, "missing-target")[0].count == 3


def test_three_values_need_positive():
    frame = FRAME.assign(churn=["a", "a", "b", "c"] * 100)
    with pytest.raises(InputError, match=r"'a' \(200\), 'b' \(100\), 'c' \(100\).*--positive"):
        load(frame)
    assert load(frame, positive=["b", "c"]).outcomes.y[:4].tolist() == [0, 0, 1, 1]


def test_a_label_that_looks_like_a_missing_mark_can_be_an_answer():
    assert load(FRAME.assign(churn=["+", "-"] * 200)).outcomes.y[:2].tolist() == [1, 0]
    graded = FRAME.assign(churn=["None", "Mild", "Severe", "None"] * 100)
    assert load(graded, positive="Severe").outcomes.y[:4].tolist() == [0, 0, 1, 0]
    assert load(with_cells("churn", ["None"])).typed.rows == ROWS - 1


def test_late_starting_and_open_ended_dates_and_padded_decimals_keep_their_kind():
    frame = customers(6_000).assign(padded=["02.90", "07", "11.5"] * 2_000)
    frame["late"] = [""] * 5_600 + list(MOMENTS.strftime("%Y-%m-%d"))
    frame["ends"] = ["9999-12-31", "2024-01-05", "2024-03-09"] * 2_000
    assert [kinds(load(frame))[name] for name in ("late", "ends", "padded")] == [
        "date",
        "date",
        "number",
    ]


def test_one_class_is_refused_with_its_count():
    with pytest.raises(InputError, match=r"only one: 'no' \(400\)"):
        load(FRAME.assign(churn="no"))


@pytest.mark.parametrize("bad", [-1, None, "heavy"])
def test_every_weight_must_be_a_number(bad):
    with pytest.raises(InputError, match=r"--weight.*data row 2"):
        load(FRAME.assign(w=[1, bad] + [1] * (ROWS - 2)), weight="w")


def test_a_duration_is_a_number_of_seconds():
    frame = customers()
    dataset = load(frame.assign(wait=pd.to_timedelta(frame.income.round() + 0.5, "s")))
    np.testing.assert_array_equal(dataset.typed.numbers["wait"], frame.income.round() + 0.5)
