import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from dubio import InputError, Monitor
from dubio.table.files import write_table
from tests.monitor.tables import table

#: Written by dubio 1.0, with what they then gave. They are never regenerated: every later version must agree.
VERSION_1 = Path(__file__).parents[1] / "data" / "monitor-v1"
#: The same for format 2: every kind of evidence, usual empty cases, truth, a lone stray and an island.
VERSION_2 = VERSION_1.with_name("monitor-v2")


@pytest.mark.parametrize("scaling", ["standard", "none", "quantile", "beta"])
@pytest.mark.parametrize("method", ["default", "gmm"])
def test_a_loaded_monitor_gives_the_same_results(method, scaling, tmp_path):
    monitor, new = Monitor.fit(table(20, dice=True), method=method, scaling=scaling), table(6, 1, eds=2)
    monitor.save(tmp_path / "monitor.json")
    loaded = Monitor.load(tmp_path / "monitor.json")
    assert_frame_equal(loaded.check(new), monitor.check(new), check_exact=True)
    assert_frame_equal(loaded.explain(new), monitor.explain(new), check_exact=True)
    assert "case_0" not in (tmp_path / "monitor.json").read_text()


@pytest.mark.parametrize("name", ["default", "gmm"])
def test_version_1_files_give_what_they_gave(name):
    expected = pd.read_csv(VERSION_1 / f"{name}.csv")
    checked = Monitor.load(VERSION_1 / f"{name}.json").check(expected).drop(columns="reason")
    assert_frame_equal(checked, expected[checked.columns], rtol=1e-8, check_dtype=False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.update(format=3), "format version 3.*Upgrade"),
        (lambda file: file.clear(), "is not a monitor"),
        (lambda file: file.pop("held_out"), "held_out is missing"),
        (lambda file: file["held_out"].reverse(), "not a sorted list"),
        (lambda file: file["scores"].pop(), "damaged"),
        (lambda file: file["density"]["model"].update(kind="state"), "damaged"),
        (lambda file: file["density"]["model"].update(spread=[0, 0, 0]), "damaged"),
        (lambda file: file["density"]["model"].update(mean=[0.4]), "damaged"),
        (lambda file: file["density"]["model"].update(typical=[1, 1]), "damaged"),
        (lambda file: file["density"]["model"].update(offset=float("nan")), "offset must be a finite number"),
        (lambda file: file["priority"].update(places=[7]), "damaged"),
        (lambda file: file["quality"].update(errors="none"), "damaged"),
    ],
)
def test_a_damaged_file_is_refused(damage, message, tmp_path):
    document = json.loads((VERSION_1 / "default.json").read_text())
    damage(document)
    (tmp_path / "monitor.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=f"monitor.json: .*{message}"):
        Monitor.load(tmp_path / "monitor.json")


def test_a_version_2_file_gives_what_it_gave():
    expected = pd.read_csv(VERSION_2 / "default.csv")
    checked = Monitor.load(VERSION_2 / "default.json").check(expected).drop(columns="reason")
    assert_frame_equal(checked, expected[checked.columns], rtol=1e-8, check_dtype=False)


@pytest.mark.parametrize(
    ("level", "given", "gave"),
    [
        ("case", "structures-scores.csv", "structures-cases.csv"),
        ("structure", "structures-scores.csv", "structures.csv"),
        ("object", "objects.csv", "objects.csv"),
    ],
)
def test_a_version_2_file_with_structures_and_objects_gives_what_it_gave(level, given, gave):
    table = pd.read_csv(VERSION_2 / given).drop(columns="priority", errors="ignore")
    checked = Monitor.load(VERSION_2 / "structures.json").check(table, level=level)
    expected = pd.read_csv(VERSION_2 / gave)
    assert_frame_equal(checked[expected.columns], expected, rtol=1e-8, check_dtype=False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file["aspects"].clear(),
        lambda file: file["aspects"].pop("map"),
        lambda file: file["aspects"]["shape"]["held_out"].pop(),
        lambda file: file["aspects"]["shape"]["model"].update(mean=[0.4]),
        lambda file: file["aspects"]["tone"].update(scale=0),
        lambda file: file["aspects"].update(tone=file["aspects"]["texture"]),
        lambda file: file.update(strays=[1000]),
        lambda file: file.update(strays=[]),
        lambda file: file["priority"]["doubt"]["weights"].pop(),
    ],
)
def test_a_damaged_version_2_file_is_refused(damage, tmp_path):
    document = json.loads((VERSION_2 / "default.json").read_text())
    damage(document)
    (tmp_path / "monitor.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="json: is damaged"):
        Monitor.load(tmp_path / "monitor.json")


@pytest.mark.parametrize("content", [None, b"", b'{"format": 1, "ki', b"\x80\x04pickle", b"[1]"])
def test_other_files_are_refused(content, tmp_path):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match="Make one with: dubio fit"):
        Monitor.load(tmp_path / "file")


def test_fit_reads_predictions_with_truth_and_goes_on_past_a_bad_one(cli, tmp_path):
    rng = np.random.default_rng(0)
    for folder in ("predictions", "truth"):
        (tmp_path / folder).mkdir()
    for number in range(13):
        probability = rng.random((8, 8), "f")
        np.save(tmp_path / f"predictions/{number}.npy", probability * (np.nan if number == 5 else 1))
        np.save(tmp_path / f"truth/{number}.npy", (probability > rng.random((8, 8))).astype("u1"))
    outcome = cli("fit", tmp_path / "predictions", "--truth", tmp_path / "truth", "-o", tmp_path / "m.json")
    assert outcome.code == 3
    assert "on 12 cases, which also estimates Dice" in outcome.out
    assert "needs 19 reference cases" in outcome.out
    assert "soft_dice_loss" in Monitor.load(tmp_path / "m.json").scores


def test_fit_passes_on_its_options(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference = table(24)
    write_table(reference, "scores.csv")
    write_table(reference[["case"]].assign(group=np.arange(24) // 3), "groups.csv")
    options = {"method": "gmm", "scaling": "quantile", "scores": "mor,eds", "groups": "groups.csv", "seed": 3}
    assert cli("fit", "scores.csv", "-o", "m.json", *(f"--{k}={v}" for k, v in options.items())).code == 0
    Monitor.fit(reference, **options).save("expected.json")
    assert Path("m.json").read_text() == Path("expected.json").read_text()


def test_fit_does_not_take_a_stray_column_for_a_score(cli, tmp_path):
    write_table(table(24, dice=True).assign(age=range(24)), tmp_path / "scores.csv")
    outcome = cli("fit", tmp_path / "scores.csv", "-o", tmp_path / "m.json")
    assert "not known to be scores: age" in outcome.err
    assert "age" not in Monitor.load(tmp_path / "m.json").scores


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["-o", "scores.csv"], "is also an input"), (["-o", "m.json", "--method", "gm"], "no method 'gm'")],
)
def test_fit_refuses(flags, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(table(24), "scores.csv")
    outcome = cli("fit", "scores.csv", *flags)
    assert outcome.code == 2
    assert message in outcome.err
