"""dubio.score and `dubio score` over whole sources."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dubio
from dubio.errors import DubioWarning
from dubio.table.files import read_table
from tests.formats.writers import WRITERS
from tests.refusals import refused

VERSION_1 = Path(__file__).parents[1] / "data" / "scores-v1.csv"


def test_the_table_holds_each_cases_own_scores_whatever_the_threads(predict):
    table = dubio.score(predict("p", 9), workers=1)
    expected = [stats.entropy(np.load(f"p/{name}.npy"), base=2).mean() for name in table["case"]]
    assert table["case"].tolist() == [f"p{n:02}" for n in range(9)]
    np.testing.assert_allclose(table["avg"], expected, atol=1e-5)
    pd.testing.assert_frame_equal(dubio.score("p", workers=4), table, check_exact=True)


@pytest.mark.parametrize("output", ["t.csv", "deep/er/t.parquet"])
def test_the_command_writes_what_python_returns(predict, cli, output):
    predict("p", ["007", "NA", "=1+1", "a.b é"])
    Path("p/broken.npy").write_bytes(b"")
    outcome = cli("score", "p", "-o", output)
    assert outcome.code == 3
    assert outcome.err.count("Read as:") == 1
    assert "broken.npy: is empty" in outcome.err
    pd.testing.assert_frame_equal(read_table(output), dubio.score("p"), check_exact=True)
    assert set(read_table(output)["case"]) == {"007", "NA", "=1+1", "a.b é", "broken"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_is_spelled_out(predict):
    assert dubio.score(predict("p", [os.fsdecode(b"caf\xe9")]))["case"].tolist() == [r"caf\xe9"]


def test_equal_values_give_equal_scores_in_every_format(tmp_path):
    # Alike along every spatial axis, since formats differ in which of them comes first.
    line = np.random.default_rng(0).random(8, np.float32)
    foreground = (line[:, None, None] + line[:, None] + line) / 3
    rows = []
    for name, write in WRITERS.items():
        (folder := tmp_path / name.replace(".", "_")).mkdir()
        write(folder / name, np.stack([1 - foreground, foreground]))
        rows.append(dubio.score(folder, axes="CZYX", scores="intensity").select_dtypes(float).iloc[0])
    np.testing.assert_allclose(rows, [rows[0]] * len(rows), atol=1e-6)


def test_a_source_of_masks_is_read_so_but_one_such_case_is_not(predict, cli):
    Path("masks").mkdir()
    for name in "ab":
        np.save(f"masks/{name}.npy", np.eye(8, dtype=np.float32))
    predict("p", 2)
    for sources in (["masks"], ["masks/a.npy", "masks/b.npy"]):
        outcome = cli("score", *sources, "-o", "t.csv")
        assert outcome.code == 0
        assert "no probabilities" in outcome.err and "--save_probabilities" in outcome.err
    shutil.copy("masks/a.npy", "p")
    for sources in ("p", sorted(Path("p").iterdir())):
        table = dubio.score(sources)
        assert table["status"].tolist() == ["ok"] * 3
        assert "only 0 and 1" in table["note"][0]


def test_when_no_case_can_be_read_the_run_is_refused_and_leaves_nothing(predict, cli):
    for name in "ab":
        Path(predict("p", []), f"{name}.npy").write_bytes(b"junk" * 9)
    outcome = cli("score", "p", "-o", "out/t.csv")
    assert outcome.code == 2
    assert "None of the 2 cases" in outcome.err and "a.npy" in outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "t.txt"], "End the name in .csv"),
        (["-o", "t.csv", "--workers", "0"], "--workers 0"),
        (["-o", "t.csv", "--scores", "avgg"], "Did you mean avg"),
        (["-o", "t.csv", "--scheduler", "nonsense://"], "unknown address scheme"),
        (["-o", "p/p00.npy/t.csv"], "cannot be written"),
    ],
)
def test_mistakes_are_refused_before_any_case_is_scored(predict, scored, cli, flags, cause):
    outcome = cli("score", predict("p", 2), *flags)
    assert (outcome.code, scored) == (2, [])
    assert cause in outcome.err


def test_tables_and_files_mix_in_the_order_given(predict, cli):
    for folder in "abc":
        predict(folder, 2)
    assert cli("score", "b", "-o", "b.csv").code == 0
    everything = dubio.score(["a", "b", "c"])
    for middle in ("b.csv", "*.csv", dubio.score("b")):
        pd.testing.assert_frame_equal(dubio.score(["a", middle, Path("c")]), everything, check_exact=True)
    with pytest.raises(dubio.InputError, match=r"b and b\.csv both give the case name b00"):
        dubio.score(["b", "b.csv"])


def test_a_table_from_elsewhere(predict):
    Path("t.csv").write_text("age;Case;AVG;own\n61;007;0,25;3\n;b;;\n")
    table = dubio.score("t.csv")
    assert table.columns.tolist() == ["case", "status", "note", "avg", "age", "own"]
    assert table["status"].tolist() == ["ok", "invalid"]
    assert dubio.score("t.csv", scores="paper,own").columns.tolist()[3:] == ["avg", "own"]
    with pytest.raises(dubio.InputError, match=r"t\.csv: has no column mor"):
        dubio.score("t.csv", scores="avg,mor")
    with pytest.warns(DubioWarning, match=r"t\.csv: lacks ata_0\.3"):
        dubio.score(["t.csv", predict("p", 1)])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (pd.DataFrame({"case": ["a", "a"], "avg": 0.1}), "two rows for the case a"),
        (pd.DataFrame({"case": ["a"], "group": "g"}), "no column of scores"),
        (pd.DataFrame({"case": ["a"], "avg": 0.1, "status": "done"}), "neither ok nor invalid"),
        (pd.DataFrame({"avg": [0.1]}), "no column `case`"),
        (np.zeros((4, 4)), "dubio.aggregate"),
        ([], "No SOURCE"),
        pytest.param("x" * 300, "Check the path", id="too long"),
        ("absent.csv", "absent.csv: cannot be read"),
    ],
)
def test_unusable_sources(source, cause):
    with pytest.raises(dubio.InputError, match=cause):
        dubio.score(source)


def test_an_ambiguous_case_stops_every_thread(predict, scored):
    np.savez(Path(predict("p", 200), "a.npz"), one=np.zeros((4, 4)), other=np.zeros((4, 4)))
    with refused("--key"):
        dubio.score("p", workers=2)
    assert len(scored) < 200


def test_a_table_of_the_first_release_still_joins_new_scores(predict):
    table = dubio.score([VERSION_1, predict("p", 1)])
    old = VERSION_1.read_text("utf-8").splitlines()[0].split(",")
    assert table.columns.tolist()[: len(old)] == old
    assert table["case"].tolist() == ["007", "=1+1", "NA", "broken", "p00"]
    assert table["status"].tolist() == ["ok", "ok", "ok", "invalid", "ok"]
    # The table was made from constant probabilities of 0.5, 0.75 and 0.9.
    np.testing.assert_allclose(table["avg"][:3], [1, 0.811278, 0.468996], atol=1e-5)
    settings = table.loc[table["status"] == "ok", "measure":"ignore"].drop_duplicates()
    assert settings.to_numpy().tolist() == [["entropy", 2, 1, 2, 0, "none"]]
