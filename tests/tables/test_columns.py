import numpy as np
import pandas as pd
import pytest
from helpers import problem_for, read_table

from logitlab import LogitlabError


def table_with(values, *overrides, name="v", y=None):
    rows = len(values)
    frame = pd.DataFrame(
        {name: values, "x": np.arange(rows) % 7 / 2, "y": y or [0, 1] * (rows // 2)}
    )
    return read_table(frame.to_csv(index=False), *overrides)


def levels(table):
    return list(table.features.v.cat.categories)


@pytest.mark.parametrize("blank", [" ", "NA", "unknown"])
def test_a_blank_leaves_a_column_numeric(blank):
    values = table_with(["1.5", blank, "3", "4"]).features.v
    np.testing.assert_array_equal(values, [1.5, np.nan, 3, 4])


def test_a_stray_word_is_named_and_can_be_settled():
    values = [str(n / 4) for n in range(5000)]
    values[1234] = "12x"
    with pytest.raises(
        LogitlabError, match=r"Line 1236, column 'v': '12x'.*dataset.blanks=\[12x\]"
    ):
        table_with(values)
    assert table_with(values, "dataset.blanks=[12x]").features.v.isna().sum() == 1


def test_a_code_for_blank_is_matched_by_value():
    assert (
        table_with(["1", "-999.0", "3", "-999"], "dataset.blanks=[-999]").features.v.isna().sum()
        == 2
    )


def test_accountants_negatives():
    assert list(table_with(["(1,200.50)", "3-", "−2", "1e3"]).features.v) == [-1200.5, -3, -2, 1000]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["01234", "1234"], ["01234", "1234"]),
        (["NA", "EU", ""], ["EU", "NA"]),
        (["NA", "male", "female"], ["female", "male"]),
        (["Yes", "Yes", "yes ", "YES", "No"], ["No", "Yes"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
        (["+", "-", "None"], ["+", "-", "None"]),
    ],
)
def test_levels(values, expected):
    assert levels(table_with(values * 10)) == expected


def test_one_and_one_point_zero_are_one_level():
    table = table_with(
        ["1", "1", "1.0", "2"] * 5, "dataset.categorical=[v]", y=["1", "1.0", "1", "0"] * 5
    )
    assert (levels(table), table.classes) == (["1", "2"], ("0", "1"))


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("v", [f"C-{n}" for n in range(50_000)], "identifier"),
        ("v", list(range(1, 101)), "identifier"),
        ("customer_id", RANDOM.choice(10**6, 100).tolist(), "identifier"),
        ("salary", RANDOM.choice(10**6, 100, replace=False).tolist(), "number"),
        ("paid", RANDOM.choice(10**6, 100).tolist(), "number"),
        ("v", RANDOM.random(100).tolist(), "number"),
        ("v", [f"call me back after {n} days" for n in range(100)], "text"),
        ("v", [f"{n % 28 + 1}-Mar-39" for n in range(100)], "date"),
        ("v", [f"2024-01-{n % 28 + 1:02}T10:00:00Z" for n in range(100)], "date"),
        ("v", [2015] * 100, "constant"),
    ],
)
def test_kinds(name, values, kind):
    table = table_with(values, name=name)
    assert table.columns[0].kind == kind
    assert (name in table.features) == (kind == "number")


def test_a_decision_can_be_overridden():
    assert "v" in table_with(list(range(100)), "dataset.numeric=[v]").features


@pytest.mark.parametrize(
    ("labels", "positive", "event"),
    [
        (["Churned", "Stayed", "Stayed", "Stayed"], "null", "Churned"),
        (["Churned", "Stayed", "Stayed", "Stayed"], "stayed", "Stayed"),
        (["1", "1", "1", "0"], "null", "1"),
        (["yes", "yes", "yes", "no"], "null", "yes"),
        (["TRUE", "TRUE", "TRUE", "FALSE"], "null", "TRUE"),
        (["No", "Yes", "Yes", "Yes"], "False", "No"),
        (["'-1'", "'1'", "'1'", "'1'"], "null", "1"),
    ],
)
def test_the_event(labels, positive, event):
    assert table_with([1, 2, 3, 5], f"dataset.positive={positive}", y=labels).classes[1] == event


def test_targets_that_are_refused():
    with pytest.raises(LogitlabError, match="looks continuous"):
        table_with([1, 2] * 50, y=RANDOM.random(100).tolist())
    with pytest.raises(LogitlabError, match="only the class 'a'"):
        table_with([1, 2] * 50, y=["a"] * 100)
    with pytest.raises(LogitlabError, match="limit is 1,000 classes"):
        table_with([1, 2] * 2000, y=[f"k{n % 1001}" for n in range(4000)])
    with pytest.raises(LogitlabError, match="Did you mean Churn"):
        read_table("a,Churn\n1,0\n2,1\n", target="chrun")


def test_dropped_rows_are_counted():
    table = table_with([1, 2, None, 5, 7, 8], "dataset.missing=drop", y=[0, 1, 0, None, 1, 0])
    assert table.notes == (
        "Dropped 1 row without a label.",
        "Dropped 1 row with a missing value.",
        "Values were missing in v.",
    )
    assert list(table.source_rows) == [0, 1, 4, 5]


def test_day_or_month_first():
    dates = ["01/02/2024", "02/01/2024", "03/01/2024", "01/03/2024"]
    with pytest.raises(LogitlabError, match=r"Line 2, column 'v'.*dataset.day_first"):
        table_with(dates, "split.time=v")
    assert list(table_with(dates, "split.time=v", "dataset.day_first=true").times.argsort()) == [
        1,
        2,
        0,
        3,
    ]
    assert list(table_with([*dates[:3], "01/13/24"], "split.time=v").times.argsort()) == [
        0,
        3,
        1,
        2,
    ]


def test_a_leak_is_kept_and_named():
    y = np.arange(200) % 4 == 0
    frame = pd.DataFrame(
        {"paid": y * RANDOM.gamma(2, 100, 200), "noise": RANDOM.random(200), "y": y}
    )
    problem = problem_for(data=frame)
    assert "paid" in problem.final.encoder.inputs
    assert problem.facts.warnings[0].startswith("Likely leak: paid alone")


def test_only_numeric_columns_decide_anothers_decimal_mark():
    rows = "".join(
        f'192.168.100.{n % 3 + 1}00,"1,{n}34",{n % 2}\n10.0.0.1,950,0\n' for n in range(10)
    )
    assert read_table("ip,amount,y\n" + rows).features.amount.min() == 950
    with pytest.raises(LogitlabError, match="dataset.decimal"):
        read_table('picks,amount,y\n"1,2","1,234",0\n"2,3",950,1\n')


def test_a_saved_pandas_index_is_no_feature():
    frame = pd.DataFrame({"x": RANDOM.random(200), "y": [0, 1] * 100}).sample(
        frac=0.5, random_state=0
    )
    assert list(read_table(frame.to_parquet()).features) == ["x"]


def test_merged_spellings_are_reported_and_numbers_stay_apart():
    assert (
        table_with(["Leeds", "Leeds", "leeds", "B"] * 10).columns[0].reason
        == "merged leeds into Leeds"
    )
    assert len(levels(table_with(["1", "1,000", "3.1", "3.10"], "dataset.categorical=[v]"))) == 4


def test_months_and_short_years_are_not_misordered():
    assert list(table_with(["12.2023", "01.2024"], "split.time=v").times.argsort()) == [0, 1]
    with pytest.raises(LogitlabError, match="could start with the year"):
        table_with(["23-01-31", "24-01-15"], "split.time=v")


def test_the_targets_name_finds_the_header():
    assert list(read_table("smoker,y\n" + "smoker,a\nnon,b\n" * 5).features) == ["smoker"]


def test_a_sparse_first_row_without_a_header_is_kept():
    rows = "".join(f"{n % 7}.5,{n % 3},{n % 5},{n % 4},{n % 2}\n" for n in range(30))
    assert len(read_table("0.1,,,,1\n" + rows, target="last").labels) == 31
