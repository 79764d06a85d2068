import csv
import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import assert_same_dataset, assert_same_typed, customers, found, kinds, load, read

from foldwise import InputError
from foldwise.settings import Reading
from foldwise.tables import limits

FRAME = customers()
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()


def spelled(pattern, swaps):
    return FRAME.assign(
        income=[pattern.format(v).translate(str.maketrans(swaps)) for v in FRAME.income]
    )


SAVED_AS = {
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" "),
    "aligned": FRAME.to_csv(index=False, sep="|")
    .replace("café pro", '"café pro"')
    .replace("|", "   "),
    "comma and space": CLEAN.replace(",", ", "),
    "comma, space and quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": spelled("{:,.2f}", {}).to_csv(index=False),
    "thousands points": spelled("{:,.2f}", {",": ".", ".": ","}).to_csv(index=False, sep=";"),
    "thousands spaces": spelled("{:,.2f}", {",": "\u00a0", ".": ","}).to_csv(index=False, sep=";"),
    "currency": spelled("${:,.2f}", {}).to_csv(index=False),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "empty rows": "\n".join([*LINES[:5], "", ",,,", "   ", *LINES[5:], "", ",,,"]),
    "title": "Customers, January\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "row of codes above the header": "X1,X2,X3,Y\n" + CLEAN,
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "nul padding": CLEAN.replace("plus", "plus\0", 3),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 3),
}


def saved(tmp_path, text, name="table.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize("dialect", SAVED_AS)
def test_a_dialect_reads_like_the_frame_in_training_and_prediction(tmp_path, dialect):
    path, clean = saved(tmp_path, SAVED_AS[dialect]), load(FRAME)
    assert_same_dataset(load(path), clean)
    assert_same_typed(
        clean.schema.convert(read(path, clean.schema.inputs), Reading())[0], clean.typed
    )


@pytest.mark.parametrize("name", ["t.tsv", "t.csv.gz", "t.parquet", "t.xlsx", "parts", "hive"])
def test_every_format_gives_the_same_dataset(tmp_path, name):
    path, frame = tmp_path / name, FRAME.sort_values("visits", key=lambda v: v.astype(str))
    if name == "parts":
        path.mkdir()
        frame[:150].to_parquet(path / "part-0.parquet")
        frame[150:].astype({"visits": float}).to_parquet(path / "part-1.parquet")
        (path / "_SUCCESS").touch()
    elif name == "hive":
        frame = frame.sort_values("plan", kind="stable")
        frame.to_parquet(path, partition_cols=["plan"], index=False)
    elif name == "t.parquet":
        frame.to_parquet(path)
    elif name == "t.xlsx":
        frame.to_excel(path, index=False, startrow=2)
    else:
        frame.to_csv(path, index=False, sep="\t" if name == "t.tsv" else ",")
    assert_same_dataset(load(path), load(frame))


@given(
    order=st.permutations(list(FRAME.columns)),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    ending=st.sampled_from(["\n", "\r\n"]),
    visits=st.sampled_from(["int64", "float64", "str"]),
)
def test_any_mix_of_dialect_and_order_reads_alike(
    tmp_path, order, sep, decimal, quoting, ending, visits
):
    options = {"sep": sep, "decimal": decimal, "quoting": quoting, "lineterminator": ending}
    text = FRAME[order].astype({"visits": visits}).to_csv(index=False, **options)
    assert_same_dataset(load(saved(tmp_path, text)), load(FRAME))


def test_without_a_header_columns_are_numbered_and_the_first_row_kept(tmp_path):
    dataset = load(saved(tmp_path, "\n".join(LINES[1:])), target="column_4")
    assert dataset.typed.numbers["column_1"].tolist() == FRAME.income.tolist()
    assert found(dataset, "no-header")


def test_a_target_whose_name_is_also_its_value_still_finds_the_header(tmp_path):
    frame = FRAME[["plan"]].assign(spam=["spam", "ham", "ham", "ham"] * 100)
    for index in (False, True):
        assert load(saved(tmp_path, frame.to_csv(index=index)), target="spam").typed.rows == 400


def test_a_misspelt_target_gets_the_nearest_name_not_a_missing_header(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'churn'"):
        load(saved(tmp_path, CLEAN), target="chrun")


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp949", "요금제"), ("cp1252", "café"), ("utf-16", "🙂")]
)
def test_other_encodings_need_the_flag(tmp_path, encoding, word):
    text = CLEAN.replace("café pro", word).replace("plan", word)
    path = saved(tmp_path, text, encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        load(path)
    assert word in load(path, encoding=encoding).schema.levels[word].to_pylist()


def test_a_bad_byte_far_down_names_the_flag_too(tmp_path):
    text = (CLEAN + "\n".join(LINES[1:] * 20)).replace("é", "e") + "\n1.5,2,café,no\n"
    with pytest.raises(InputError, match="--encoding"):
        load(saved(tmp_path, text, encoding="cp1252"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join([*LINES[:199], "1,2,a,b,no", *LINES[199:]]), "table.csv, line 200: 5 cells"),
        ("\n".join([LINES[0], "1,2,a,b,no", *LINES[1:]]), "table.csv, line 2: 5 cells"),
        (CLEAN + "12.5,3", "table.csv, line 402: 2 cells"),
        ("\n".join([*LINES[:99], '1,2,a,"no', *LINES[99:]]), "table.csv, line 100: a quote"),
        ("", "table.csv is empty: line 1"),
        (LINES[0], "table.csv has a header on line 1 but no rows"),
        (CLEAN.replace("visits", "income", 1), "repeats the column name 'income'"),
    ],
    ids=["extra cell", "extra cell first", "cut off", "open quote", "empty", "header", "repeated"],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_cut_binary_file_is_refused(tmp_path, name):
    path = tmp_path / name
    {"t.csv.gz": FRAME.to_csv, "t.parquet": FRAME.to_parquet, "t.xlsx": FRAME.to_excel}[name](path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=name):
        load(path)


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path):
    lines = [*LINES[:99], '1,2,"big,no', *LINES[99:200], '1,2,12",no', *LINES[200:]]
    with pytest.raises(InputError, match="line 100: a quote opens here"):
        load(saved(tmp_path, "\n".join(lines)))


def test_a_lone_quoted_decimal_comma_is_read_as_in_training(tmp_path):
    schema = load(saved(tmp_path, SAVED_AS["quoted decimal commas"])).schema
    lone = read(saved(tmp_path, 'income,visits,plan\n"4,868",1,plus\n'), schema.inputs)
    assert schema.convert(lone, Reading())[0].numbers["income"].tolist() == [4.868]


def test_a_quoted_line_break_is_part_of_its_cell(tmp_path):
    frame = FRAME.replace("plus", 'two\nlines, "quoted"')
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
    assert_same_dataset(load(path), load(frame))


def test_an_open_decimal_mark_asks_for_the_flag(tmp_path):
    frame = FRAME.assign(income=[f"{1 + row % 7},{100 + row}" for row in range(len(FRAME))])
    path = saved(tmp_path, frame.to_csv(index=False, sep=";"))
    with pytest.raises(InputError, match="--decimal"):
        load(path)
    assert load(path, decimal="comma").typed.numbers["income"][0] == 1.1
    assert load(path, decimal="point", numeric="income").typed.numbers["income"][0] == 1100


def test_a_worksheet_is_picked_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Exported today": []}).to_excel(book, sheet_name="cover")
        FRAME[:200].to_excel(book, sheet_name="old", index=False)
        FRAME.to_excel(book, sheet_name="new", index=False)
    assert "sheet 'old'" in found(load(tmp_path / "t.xlsx"), "sheet-chosen")[0].message
    assert load(tmp_path / "t.xlsx", sheet="new").typed.rows == len(FRAME)
    with pytest.raises(InputError, match="Did you mean 'new'"):
        load(tmp_path / "t.xlsx", sheet="neww")


def test_too_many_columns_are_refused(tmp_path):
    names = [f"c{number}" for number in range(limits.MAX_COLUMNS)]
    text = ",".join([*names, "churn"]) + "\n" + ("1," * len(names) + "0\n") * 3
    with pytest.raises(InputError, match="20,001 columns, and the limit is 20,000"):
        load(saved(tmp_path, text))


def test_the_index_of_a_frame_is_ignored_and_the_frame_left_alone():
    frame = FRAME.set_axis([7, 3] * 200)
    before = frame.copy()
    assert_same_dataset(load(frame), load(FRAME))
    pd.testing.assert_frame_equal(frame, before)
    assert set(kinds(load(frame))) == {"income", "visits", "plan"}


def test_numbered_parts_are_read_in_their_order(tmp_path):
    for number in (10, 9, 100):
        (tmp_path / f"part-{number}.csv").write_text(f"x,churn\n{number},no\n")
    assert read(tmp_path).table["x"].to_pylist() == ["9", "10", "100"]
