import csv
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import customers, read_table
from hypothesis import given
from hypothesis import strategies as st

from logitlab import LogitlabError
from logitlab.tables import delimited

CLEAN = "a,b,y\n" + "".join(f"{n % 7}.5,{'xz'[n % 2]},{n % 3 % 2}\n" for n in range(30))


def spell_number(value, mark, thousands, sign):
    whole, fraction = f"{abs(value):,.2f}".split(".")
    text = whole.replace(",", thousands) + mark + fraction
    return "-" * (value < 0) + sign.format(text)


@given(
    seed=st.integers(0, 1000),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from(
        [(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")]
    ),
    sign=st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
    blank=st.sampled_from(["", " ", "NA", "n/a", "?", "NULL", "#N/A", "-"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    layout=st.sets(
        st.sampled_from(["title", "empty rows", "empty column", "row names", "case", "gzip"])
    ),
)
def test_every_spelling_reads_back_the_same(
    seed, separator, marks, sign, blank, encoding, newline, quoting, layout
):
    rng = np.random.default_rng(seed)
    amounts = rng.normal(0, 5000, 24).round(2)
    amounts[rng.integers(24)] = np.nan
    towns, labels = rng.choice(["Köln", "São Paulo", "a, b"], 24), ["yes", "no"] * 12
    rows = [["Größe", "town", "y"]]
    for n, (amount, town, label) in enumerate(zip(amounts.tolist(), towns, labels)):
        number = blank if np.isnan(amount) else spell_number(amount, *marks, sign)
        rows.append(
            [number, town, label.upper() + " " if "case" in layout and n % 5 == 0 else label]
        )
    if "row names" in layout:
        rows = [[str(n or ""), *row] for n, row in enumerate(rows)]
    if "empty column" in layout:
        rows = [[*row, ""] for row in rows]
    if "empty rows" in layout:
        rows = [*rows[:5], [], *rows[5:], [""] * len(rows[0])]
    if "title" in layout:
        rows = [["Report for May"], [], *rows]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
    data = file.getvalue().encode(encoding)

    table = read_table(gzip.compress(data) if "gzip" in layout else data)
    assert list(table.features) == ["Größe", "town"]
    np.testing.assert_array_equal(table.features["Größe"], amounts / (100 if "%" in sign else 1))
    assert list(table.features["town"]) == list(towns)
    assert [table.classes[label] for label in table.labels] == labels


@given(
    st.binary(max_size=60) | st.text('ab1,.;"\n\t \0é-', max_size=20).map(str.encode),
    st.integers(0, 200),
    st.integers(0, 300),
    st.sampled_from([b"", b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\xff\xfe", b"\xd0\xcf\x11\xe0"]),
)
def test_any_bytes_give_a_table_or_a_named_error(noise, start, cut, magic):
    clean = CLEAN.encode()
    for data in (magic + noise, clean[:start] + noise + clean[start + cut :]):
        try:
            assert len(read_table(data, target="last").classes) >= 2
        except LogitlabError as error:
            assert str(error)


@given(st.integers(0, 10_000), st.integers(0, 255), st.sampled_from(["parquet", "xlsx"]))
def test_a_damaged_binary_file_gives_a_table_or_a_named_error(position, byte, kind):
    frame, file = pd.read_csv(io.StringIO(CLEAN)), io.BytesIO()
    frame.to_parquet(file) if kind == "parquet" else frame.to_excel(file, index=False)
    data = bytearray(file.getvalue())
    data[position % len(data)] = byte
    try:
        assert len(read_table(bytes(data)).classes) >= 2
    except LogitlabError as error:
        assert str(error)


def test_parquet_and_workbooks_equal_csv():
    frame = customers()
    frame.to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"Read me": ["notes"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        frame[:100].to_excel(book, sheet_name="Part", index=False)
    expected = read_table(frame.to_csv(index=False)).hash
    for name in ("t.parquet", "t.xlsx"):
        table = read_table(Path(name).read_bytes(), name=name)
        assert table.hash == expected
        assert table.identifiers["id"][7].as_py() == "0007"
    assert len(read_table(Path("t.xlsx").read_bytes(), "dataset.sheet=part").labels) == 100


def test_no_header():
    table = read_table(CLEAN.partition("\n")[2], target="last")
    assert (list(table.features), table.target, len(table.labels)) == (
        ["column_1", "column_2"],
        "column_3",
        30,
    )


@pytest.mark.parametrize("header", ["0,1,2,y", "2021,2022,2023,y"])
def test_a_header_of_numbers(header):
    rows = "".join(f"{n % 5},{n % 7},{n % 4},{'ab'[n % 2]}\n" for n in range(30))
    assert list(read_table(f"{header}\n{rows}").features) == header.split(",")[:3]


@pytest.mark.parametrize(
    "text",
    [
        "X1,,X3\n" + CLEAN,
        "sep=,\n# Exported: 2024-05-01\n" + CLEAN,
        CLEAN.replace("y\n", "y,\n", 1),
        CLEAN.replace(",", ", ").replace("x", '"x"'),
        CLEAN.replace(",", "   "),
        "a,b,y\n" + "".join(f"r{n},{line}\n" for n, line in enumerate(CLEAN.split()[1:])),
    ],
    ids=["codes above", "comments", "long header", "padded quotes", "spaces", "R row names"],
)
def test_layouts(text):
    assert read_table(text).hash == read_table(CLEAN).hash


def test_awkward_headers_are_kept():
    rows = "".join(f"{n % 3},{n % 5},{n % 7},{n % 2}\n" for n in range(20))
    table = read_table('a b,a_b,Größe,"outcome, 30d"\n' + rows, target="outcome, 30d")
    assert list(table.features) == ["a b", "a_b", "Größe"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,y\n", "no rows"),
        (CLEAN.replace("a,b", "a,a"), "'a' more than once"),
        (
            CLEAN + "\n1.5,x\n",
            "Line 33 has 2 cells and the table has 3; it stops before column 'y'",
        ),
        (CLEAN + "1.5,x,1,extra\n", "Line 32 has 4 cells"),
        (CLEAN + '1.5,x,"1\n2.5,z,0\n', "Line 32 opens a quote"),
        (CLEAN + '1.5,"x,1\n2.5,"z",0\n', "Line 32 opens a quote"),
        (CLEAN + "Total,,15\n", "Line 32, column 'a': 'Total' looks like a row of totals"),
        (CLEAN + "1.5," + "x" * 200_000 + ",1\n", "over 131,072 characters"),
        (CLEAN + "inf,x,1\n", "Line 32, column 'a': 'inf' is not a finite number"),
        ("a;y\n1.234;u\n2.345;v\n", "Line 2, column 'a': '1.234' could have .* dataset.decimal"),
    ],
    ids=range(11),
)
def test_a_broken_file_is_refused_with_its_cause(text, message):
    with pytest.raises(LogitlabError, match=message):
        read_table(text)


def test_the_named_settings_settle_it():
    assert list(read_table("a;y\n1.234;u\n2.345;v\n", "dataset.decimal=comma").features.a) == [
        1234,
        2345,
    ]
    assert (
        read_table(CLEAN + "Total,,15\n(30 rows)\n\n", "dataset.footer=2").hash
        == read_table(CLEAN).hash
    )
    japanese = read_table(
        CLEAN.replace("x", "猫").encode("shift_jis"), "dataset.encoding=shift_jis"
    )
    assert "猫" in japanese.features.b.cat.categories


def test_rows_and_line_numbers_hold_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 50_000)
    row = '1.5,"' + "word\n" * 7 + 'end",{}\n'
    text = "a,b,y\n" + "".join(row.format(n % 2) for n in range(30_000)) + "2.5,Zoë,1\n"
    table = read_table(text.encode("cp1252"))
    assert len(table.labels) == 30_001
    assert table.features.b.iloc[-1] == "Zoë"
    with pytest.raises(LogitlabError, match="Line 240003, column 'a'"):
        read_table(text + "oops,x,1\n")


def test_a_bomb_is_refused_before_it_is_unpacked():
    with pytest.raises(LogitlabError, match="unpacks to over 200 times"):
        read_table(gzip.compress(b"1,2,a\n" * 2_000_000) * 1_000)
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 150_000_000)
    with pytest.raises(LogitlabError, match="unpacks to over 200 times"):
        read_table(Path("bomb.xlsx").read_bytes())


def test_a_far_off_cell_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save("far.xlsx")
    with pytest.raises(LogitlabError, match="1,048,576 x 16,384 cells"):
        read_table(Path("far.xlsx").read_bytes())
