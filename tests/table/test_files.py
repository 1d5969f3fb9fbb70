import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dubio.errors import InputError
from dubio.table import files as tables
from dubio.table.files import read_groups, read_table, write_table

CLEAN = "case,avg,dice\n007,0.125,0.5\nZoë,1.5e-05,\n"
NAMES = [
    *("007", "NA", "nan", "1e5", "True", "=1+1", "+1", "-a", "@b", "'=c", "''-d", "'e", "<b>x", " f", "g "),
    *("a,b", 'say "x"', "two\nlines", "a\rb", "a;b", "\tt", "case", "Total", "Zoë"),
]


def read(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("ë", "e\u0308"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Scores, by case; May\n\nCase,,\n" + CLEAN,
        " Case ,AVG,Dice,\n\n007,0.125,0.5,\n,,,\nZoë,1.5E-05,n/a,\n\n",
        'case,avg,dice\n"007","0,125",50%\ncase,avg,dice\nZoë,1.5e-05',
        ",case,avg,dice\n0,007,0.125,0.5\n1,Zoë,1.5e-05,NaN\n",
    ],
)
def test_as_people_save_them(tmp_path, text):
    expected = pd.DataFrame({"case": ["007", "Zoë"], "avg": [0.125, 1.5e-5], "dice": [0.5, np.nan]})
    pd.testing.assert_frame_equal(read(tmp_path, text), expected, check_exact=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("name,avg\na,1\n", "no header with a column `case`.*'name,avg'"),
        ("case,avg\na,0,5\n", "line 2 has 3 cells"),
        ("case,avg\na,0.5\n,0.6\n", "line 3 names no case"),
        ("case,avg\na,0.5\nb,#DIV/0!\n", "line 3: '#DIV/0!' in column 'avg'"),
        ('case,sum\na,"1,234"\nb,12\n', "line 2.*'1,234'.*thousands"),
        ("case;avg;sum\na;0,5;1.234\n", "'1.234'.*thousands"),
        ("case,avg\na,0.5\nMean,0.5\n", "line 3.*summary"),
        ("case,avg,AVG\na,1,2\n", "two columns named 'avg'"),
        ('case,avg\n"a,0.5\nb,0.6\n', "quotes"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"t\.csv: .*{cause}"):
        read(tmp_path, content)


def test_other_files(tmp_path, monkeypatch):
    for name, cause in (("t.xlsx", "Save the sheet as CSV"), ("t.parquet", "not a whole Parquet")):
        with pytest.raises(InputError, match=cause):
            read(tmp_path, CLEAN, name)
    with pytest.raises(InputError, match=r"End the name in \.csv"):
        write_table(pd.DataFrame({"case": ["a"]}), tmp_path / "t.json")
    monkeypatch.setattr(tables, "TABLE_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
def test_names_and_floats_read_back_exactly(tmp_path, suffix):
    rng = np.random.default_rng(0)
    floats = rng.standard_normal(len(NAMES)) * 10.0 ** rng.integers(-300, 300, len(NAMES))
    floats[:4] = np.nan, np.inf, 5e-324, 0.1 + 0.2
    frame = pd.DataFrame(
        {"case": NAMES, "status": "ok", "note": NAMES[::-1], "avg": floats, "MyScore": -floats}
    )
    frame = frame.assign(flagged=floats > 0, classes=pd.array([None, *[3] * (len(NAMES) - 1)], "Int64"))
    write_table(frame, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read_table(tmp_path / f"t{suffix}"), frame, check_exact=True)


def test_no_text_cell_is_a_formula(tmp_path):
    write_table(pd.DataFrame({"case": NAMES, "=x": NAMES, "avg": -1.5}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert not [cell for row in rows for cell in row[:2] if cell.lstrip().startswith(tuple("=+-@"))]
    assert {row[2] for row in rows[1:]} == {"-1.5"}


@given(st.lists(st.text("'=-\" \t\r\n,;a1.", min_size=1, max_size=5), min_size=1, max_size=20))
def test_any_name_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_table(pd.DataFrame({"case": names, "avg": 0.5}), path)
    assert read_table(path)["case"].tolist() == names


def test_fuzzed_text_gives_a_table_or_a_refusal(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    pieces = [*",;\t\"'\n\r\0%.-e1 \xa0−", "case", "inf", "9" * 30, "status", "classes", "ignore", ""]
    for _ in range(150):
        text = list("case,avg,classes,x\n007,0.125,2,1\nb,1e-05,,2\n")
        for _ in range(rng.integers(1, 4)):
            text[rng.integers(len(text))] = pieces[rng.integers(len(pieces))]
        try:
            assert all(isinstance(name, str) for name in read(tmp_path, "".join(text))["case"])
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_groups(tmp_path):
    path = tmp_path / "g.csv"
    path.write_text("Case;Group\n007;01\nb;1\nc;\nb;1\n")
    assert read_groups(path) == {"007": "01", "b": "1"}
    for text, cause in (
        ("case,group\na,1\na,2\n", "two groups"),
        ("case,patient\na,1\n", "no column `group`"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_groups(path)
