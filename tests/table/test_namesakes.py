"""Several days' tables, which use the same case names."""

import logging
from pathlib import Path

import pytest

import dubio


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def test_days_may_reuse_names_and_differ_in_their_columns(caplog):
    write("r/2026-12-29/review.csv", "case,avg,site\ns1,0.1,A\ns2,0.2,B\nlost,,A\n")
    write("r/2026-12-30/review.csv", 'case,avg,bed,kept_columns\ns1,0.3,007,"[""bed""]"\nlost,,008,\n')
    with caplog.at_level(logging.INFO, "dubio"):
        table = dubio.score("r/*/review.csv")
    assert table[["case", "site", "bed"]].to_numpy().tolist() == [
        ["2026-12-29/s1", "A", ""],
        ["s2", "B", ""],
        ["2026-12-29/lost", "A", ""],
        ["2026-12-30/s1", "", "007"],
        ["2026-12-30/lost", "", "008"],
    ]
    assert set(table["kept_columns"]) == {'["site", "bed"]'}
    assert caplog.messages == [
        "4 cases share names across tables, so their paths tell them apart, as in 2026-12-29/s1."
    ]


@pytest.mark.parametrize(
    ("one", "other", "names"),
    [
        ("mon.csv", "tue.tsv", ["mon/s", "tue/s"]),
        ("t.csv", "t.tsv", ["t.csv/s", "t.tsv/s"]),
        ("t.csv", "old/t.csv", ["t/s", "old/t/s"]),
        ("r/11/30/out/t.csv", "r/12/01/out/t.csv", ["11/30/s", "12/01/s"]),
    ],
)
def test_the_part_of_the_paths_that_differs(one, other, names):
    sources = [write(one, "case,avg\ns,0.1\n"), Path(write(other, "case,avg\ns,0.2\n")).absolute()]
    assert dubio.score(sources)["case"].tolist() == names


def test_the_very_same_case_is_refused():
    first = write("a.csv", "case,avg,site\ns,0.123456789,A\nlost,,A\n")
    assert len(dubio.score([first, write("b.csv", "case,avg,site\ns,0.123456789,B\nlost,,A\n")])) == 4
    for again in (first, write("copy.csv", "case;avg;site\ns;0,12345679;A\n")):
        with pytest.raises(
            dubio.InputError, match=rf"a\.csv and {again} both give the case name s, with the"
        ):
            dubio.score([first, "b.csv", again])


def test_a_table_in_memory_has_no_path():
    first = write("a.csv", "case,avg\ns,0.1\n")
    with pytest.raises(dubio.InputError, match=r"a\.csv and the table both give the case name s\. Use"):
        dubio.score([first, dubio.score(first).assign(avg=0.2)])
