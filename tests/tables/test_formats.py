"""An ordinary file is read, whichever program wrote it."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pyreadstat
import pytest
from helpers import customers, from_file, predictor_for, read_table, real_file, table_for
from hypothesis import given
from hypothesis import strategies as st

from logitlab.base.errors import LogitlabError
from logitlab.tables.cells import Reading
from logitlab.tables.numbers import read_numbers
from logitlab.tables.reader import read_cells

FRAME = customers(120).drop(columns="id")


def write_arff(frame, path):
    head = "% made up\n@RELATION customers\n@attribute age numeric\n@attribute spend real\n"
    head += "@attribute region {EU,NA,APAC}\n@attribute plan {basic,plus}\n"
    head += "@attribute y {no,yes}\n@data\n"
    Path(path).write_text(head + frame.to_csv(index=False, header=False, na_rep="?"))


def write_labelled(write):
    def run(frame, path):
        codes = frame.assign(region=frame.region.map({"EU": 1, "NA": 2, "APAC": 3}))
        write(codes, path, variable_value_labels={"region": {1: "EU", 2: "NA", 3: "APAC"}})

    return run


WRITERS = {
    "t.json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "columns.json": lambda frame, path: frame.to_json(path),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.feather": lambda frame, path: frame.to_feather(path),
    "t.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.bz2": lambda frame, path: frame.to_csv(path, index=False),
    "t.csv.xz": lambda frame, path: frame.to_csv(path, index=False),
    "old.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "t.dta": write_labelled(pyreadstat.write_dta),
    "t.sav": write_labelled(pyreadstat.write_sav),
    "t.xpt": pyreadstat.write_xport,
    "t.arff": write_arff,
}


def read_as(name, *overrides, **options):
    return read_table(Path(name).read_bytes(), *overrides, name="no ending", **options)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_table_that_csv_does(name):
    WRITERS[name](FRAME, name)
    assert read_as(name).hash == read_table(FRAME.to_csv(index=False)).hash


@pytest.mark.parametrize("name", WRITERS)
@given(st.integers(0, 100_000), st.integers(0, 255), st.booleans())
def test_a_damaged_file_gives_a_table_or_a_named_error(name, position, byte, cut):
    WRITERS[name](FRAME[:20], name)
    data = bytearray(Path(name).read_bytes())
    data[position % len(data)] = byte
    try:
        assert read_table(bytes(data[: position % len(data) + 1] if cut else data)).classes
    except LogitlabError as error:
        assert str(error)


@pytest.mark.parametrize("name", ["sample.sav", "sample.dta", "sample.sas7bdat"])
def test_files_that_spss_stata_and_sas_wrote(name):
    cells = read_cells(real_file(f"formats/{name}"), Reading())
    assert cells.table["mynum"].to_pylist() == [1.1, 1.2, -1000.3, -1.4, 1000.3]
    assert read_numbers(cells, "mytime").values[0] == 10 * 3600 + 10 * 60 + 10


def test_reading_arff_leaves_the_limit_on_a_cell_in_place():
    write_arff(FRAME, "t.arff")
    read_as("t.arff")
    with pytest.raises(LogitlabError, match="over 131,072 characters"):
        read_table("a,y\n1,0\n" + "x" * 200_000 + ",1\n")


def test_a_partitioned_folder():
    frame = FRAME.assign(shop=["007", "7"] * 60).sort_values("shop")
    frame.to_parquet("folder", partition_cols=["shop"], index=False)
    Path("folder/_SUCCESS").touch()
    assert table_for(*from_file("folder", "y")).hash == read_table(frame.to_csv(index=False)).hash


def test_an_archive_of_several_files_names_them():
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.writestr("a.csv", "x")
        archive.writestr("__MACOSX/._a.csv", "x")
        archive.writestr("b.csv", "x")
    with pytest.raises(LogitlabError, match="holds 2 files: a.csv, b.csv"):
        read_as("two.zip")


def test_a_files_own_types_and_order_are_kept():
    doses = pd.Categorical(["high", "low", "medium"] * 40, ["low", "medium", "high"], ordered=True)
    frame = FRAME.assign(ward=pd.Categorical([3, 1, 2] * 40), dose=doses, tags=[["a"], []] * 60)
    frame.to_parquet("t.parquet")
    table = read_as("t.parquet")
    assert list(table.features.ward.cat.categories) == ["1", "2", "3"]
    assert list(table.features.dose.cat.categories) == ["low", "medium", "high"]
    assert "tags" not in table.features
    views = pa.table(FRAME)
    views = views.set_column(2, "region", views["region"].cast(pa.string()).cast(pa.string_view()))
    pyarrow.feather.write_feather(views, "views.feather")
    assert read_as("views.feather").hash == read_table(FRAME.to_csv(index=False)).hash


SECONDS = np.arange(120) * 977 % 7000


@pytest.mark.parametrize(
    "values",
    [
        [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" for s in SECONDS],
        [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:") for s in SECONDS],
        pd.to_timedelta(SECONDS, "s").astype(str),
        pd.to_timedelta(SECONDS, "s").as_unit("ms"),
        pd.to_timedelta(SECONDS, "s").as_unit("ns"),
        pd.to_datetime(SECONDS, unit="s").time,
    ],
)
def test_durations_are_seconds(values):
    assert list(read_table(FRAME.assign(call=values).to_parquet()).features.call) == list(SECONDS)


def column_of(values):
    table = read_table(FRAME.assign(v=np.resize(values, 120)).to_csv(index=False))
    return table.columns[-1].kind, table.features.get("v")


def test_missing_tags_and_limits_are_read_among_numbers():
    numbers = [str(n / 2) for n in range(2, 22)]
    _, values = column_of([".a", ".r", "<0.3", ">=50", *numbers])
    np.testing.assert_array_equal(values[:5], [np.nan, np.nan, 0.3, 50, 1])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1", "1,3", "2,4", "3"], "category"),
        (["1,2,4", "2", "3,1"], "category"),
        (["<18", "20", "30", ">60"], "category"),
        (["08:00", "12:00"], "category"),
        ([f"{year}{term}" for year in range(2005, 2020) for term in ("FA", "SP")], "category"),
        (700_000_000 + np.arange(120) ** 3 * 31, "identifier"),
        (1_700_000_000 + np.arange(120) ** 3 * 31, "number"),
    ],
)
def test_what_only_looks_like_a_number(values, kind):
    assert column_of(values)[0] == kind


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["no", "no", "NO", "yes", "yes", "Yes"], ["no", "yes"]),
        (["York", "York", "york", "NY"], ["NY", "York"]),
        (["NY"] * 58 + ["ny", "CA"], ["CA", "NY"]),
    ],
)
def test_only_common_spellings_of_short_codes_keep_their_case(values, levels):
    assert list(column_of(values)[1].cat.categories) == levels


BODY = FRAME.to_csv(index=False, header=False)
NAMES = "age,spend,region,plan,y\n"


@pytest.mark.parametrize(
    "heading",
    [
        NAMES + "years,EUR,,,\n",
        NAMES + "(years),(EUR),(code),(name),(outcome)\n",
        NAMES + ",,Response,Response,Response\n",
        NAMES + ",,EU,plus,Response\n",
        NAMES
        + "How old are you?,What do you pay?,Where?,Which plan?,Will you leave?\n"
        + ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(5))
        + "\n",
        "Person,,Contract,,Outcome\n" + NAMES,
        "Survey of May\n\n" + NAMES + "years,EUR,,,\n",
    ],
)
def test_rows_of_labels_are_not_data(heading):
    table = read_table(heading + BODY)
    assert (table.hash, list(table.features)) == (read_table(NAMES + BODY).hash, list(FRAME)[:4])
    assert len(predictor_for(data=FRAME).predict("table.csv")) == 120


@pytest.mark.parametrize("lines", ["null", "[1,2]"])
@pytest.mark.parametrize("groups", ["pay,pay,home,home,y", "pay,,home,,y"])
def test_a_header_of_two_levels(groups, lines):
    table = read_table(f"{groups}\nold,new,old,new,\n{BODY}", f"dataset.header={lines}")
    assert list(table.features) == ["pay old", "pay new", "home old", "home new"]
    assert len(predictor_for(*from_file("table.csv", "y")).predict("table.csv")) == 120


@given(st.integers(0, 999), st.integers(2, 40), st.floats(0, 0.9))
def test_no_row_of_data_is_taken_for_labels(seed, rows, gaps):
    frame = customers(rows, seed)
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < gaps).assign(y=frame.y)
    frame.to_csv("t.csv", index=False)
    assert read_cells("t.csv", Reading(expected=("y",))).table.num_rows == rows


@pytest.mark.parametrize(
    "text",
    [
        "name,age,city\nP999,,Paris\n" + "".join(f"P{n},{n},Leeds\n" for n in range(29)),
        "a,b\n3e-05,2.5E-05\n0.004,0.002\n0.007,0.001\n",
    ],
)
def test_an_unusual_first_row_is_data(text):
    Path("t.csv").write_text(text)
    assert read_cells("t.csv", Reading()).table.num_rows == text.count("\n") - 1


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["bad", "OK", "OK", "ok"], 2),
        (["Yes", "Y", "1", "No", "N", "0"], 2),
        (["AA", "Aa", "aa"], 3),
        (["-1", "0", "1"], 3),
    ],
)
def test_spellings_of_a_class(labels, classes):
    table = read_table(FRAME.assign(y=np.resize(labels, 120)).to_csv(index=False))
    assert len(table.classes) == classes


def test_labels_that_are_not_for_every_value():
    frame = FRAME.assign(mood=[1, 2, 3] * 39 + [1, 2, 6], age=FRAME.age.fillna(-1))
    labels = {"mood": {1: "low", 2: "fair", 3: "high"}, "age": {-1: "Refused"}}
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=labels)
    features = read_as("t.sav").features
    assert list(features.mood.cat.categories) == ["low", "fair", "high", "6.0"]
    np.testing.assert_array_equal(features.age, FRAME.age)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["40%", "50%", "0.3"], [0.4, 0.5, 0.3]),
        (["40%", "50%", "30"], [0.4, 0.5, 0.3]),
        (["40%", "50", "30"], [40, 50, 30]),
        (["$ -", "$12", "65+"], [0, 12, 65]),
        (["12:30", "45:00"], [750, 2700]),
        (["12:30 AM", "8:20 pm"], [1800, 73200]),
    ],
)
def test_mixed_spellings_of_numbers(cells, values):
    found = read_numbers(read_cells(pd.DataFrame({"v": cells}), Reading()), "v")
    assert list(found.values) == values


def test_a_merged_cell_fills_its_range_but_a_title_stays_one():
    frame = FRAME.sort_values("region")[["region", "plan", "age", "spend", "y"]]
    frame.set_index(["region", "plan"]).to_excel("t.xlsx", startrow=1)
    book = openpyxl.load_workbook("t.xlsx")
    book.active["A1"] = "Customers"
    book.active.merge_cells("A1:E1")
    book.save("t.xlsx")
    assert read_as("t.xlsx").hash == read_table(frame.to_csv(index=False)).hash


def test_the_sheet_is_the_visible_one_that_has_the_target():
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as book:
        FRAME[:30].to_excel(book, sheet_name="Old", index=False)
        codebook = pd.DataFrame({"name": FRAME.columns[::-1], "meaning": list("abcde")})
        codebook.to_excel(book, sheet_name="Codebook", index=False)
        FRAME[::-1].iloc[:, ::-1].to_excel(book, sheet_name="Data", index=False, startrow=3)
        book.sheets["Old"].sheet_state, book.book.active = "hidden", 2
    assert len(read_as("t.xlsx").labels) == 120


def test_a_file_taken_as_windows_1252_says_so():
    text = FRAME.replace("EU", "Тверь").to_csv(index=False).encode("cp1251")
    (note,) = read_table(text).notes
    assert "Òâåðü" in note and "dataset.encoding" in note
    named = read_table(text, "dataset.encoding=cp1251")
    assert "Тверь" in named.features.region.cat.categories and not named.notes
