"""Ordinary slips that would give plausible numbers, and so must be read rightly, refused or remarked on."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import entropy

import dubio
from dubio import InputError
from dubio.errors import DubioWarning

LOGITS = np.random.default_rng(0).normal(0, 3, (2, 20, 24))
PROBABILITIES = softmax(LOGITS, axis=0)


@pytest.fixture
def table():
    scores = np.random.default_rng(1).random((24, 2))
    return pd.DataFrame(scores, columns=["avg", "bca"]).assign(case=[f"c.{n}" for n in range(24)])


@pytest.mark.parametrize(("part", "axes"), [(slice(None), "CYX"), (1, "YX")])
def test_probabilities_get_no_second_softmax(tmp_path, part, axes):
    np.save(tmp_path / "a.npy", PROBABILITIES[part])
    with pytest.raises(InputError, match="probabilities already"):
        dubio.score(tmp_path, kind="logits", axes=axes)
    with pytest.raises(InputError, match="probabilities already"):
        dubio.uncertainty(PROBABILITIES[part], kind="logits", axes=axes)


def test_small_logits_are_still_logits():
    logits = np.random.default_rng(2).random((3, 9, 9))
    expected = entropy(softmax(logits, axis=0), base=3)
    np.testing.assert_allclose(dubio.uncertainty(logits, kind="logits", axes="CYX"), expected, atol=1e-5)
    expected = entropy(softmax([logits[0] / 2, 0 * logits[0]], axis=0), base=2)
    np.testing.assert_allclose(dubio.uncertainty(logits[0] / 2, kind="logits"), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["auto", "probabilities"])
@pytest.mark.parametrize(("top", "dtype"), [(100, "u1"), (255, "u2"), (255, "f4"), (2**32 - 1, "u4")])
def test_an_integer_export_keeps_its_scale_in_a_wider_type(tmp_path, top, dtype, kind):
    stored = np.round(PROBABILITIES * top)
    np.save(tmp_path / "a.npy", stored.astype(dtype))
    found = dubio.score(tmp_path, kind=kind)["avg"].item()
    assert found == pytest.approx(entropy(stored, base=2).mean(), abs=1e-5)


@pytest.mark.parametrize("function", [dubio.aggregate, dubio.uncertainty, lambda a: dubio.dice(a, a)])
def test_a_masked_array_does_not_lose_its_mask(function):
    with pytest.raises(InputError, match=r"^A masked array"):
        function(np.ma.masked_equal([[0, 1], [1, 0]], 1))


def test_spacing_needs_a_number_for_each_axis():
    with pytest.raises(InputError, match="for each axis"):
        dubio.aggregate(PROBABILITIES[0], spacing=2)


def test_dice_does_not_give_0_for_the_same_mask_as_0_and_255():
    mask = np.array([0, 1, 1])
    with pytest.raises(InputError, match="1 and 255"):
        dubio.dice(mask, mask * 255)
    assert dubio.dice(mask * 255, mask * 255) == 1


def test_a_table_does_not_pretend_to_follow_an_option(table):
    table = table.assign(dice=0.5, dice_average="macro", background="none", ignore=11)
    with pytest.warns(DubioWarning, match='dice macro, and dice="micro" does not'):
        dubio.score(table, dice="micro")
    assert len(dubio.score(table, background=None, ignore=11)) == 24


def test_reviewing_cases_of_a_reference_table_is_remarked_on(table):
    with pytest.warns(DubioWarning, match="includes 3 cases under review"):
        dubio.review(table.head(3), reference=table)
    assert len(dubio.review(table.head(3).assign(avg=0.5), reference=table)) == 3


@pytest.mark.parametrize("suffix", ["", ".tif", "_Probabilities.h5"])
def test_groups_may_name_the_images(table, suffix):
    groups = {name + suffix: number // 4 for number, name in enumerate(table["case"])}
    table["case"] += "_Probabilities"
    by_name, by_row = (dubio.Monitor.fit(table, groups=g).check(table) for g in (groups, [*groups.values()]))
    pd.testing.assert_frame_equal(by_name, by_row)


def test_groups_that_disagree_about_a_name_are_not_guessed(table):
    groups = dict.fromkeys(table["case"][1:], "a") | {"c.0.tif": "a", "c.0.png": "b"}
    with pytest.raises(InputError, match="no group for 1 of 24"):
        dubio.Monitor.fit(table, groups=groups)


def test_a_doubtful_ilastik_background_is_remarked_on_however_many_layouts_there_are(tmp_path, cli):
    sparse = softmax(LOGITS + np.array([4, 0])[:, None, None], axis=0)
    layouts = [sparse, sparse.T, sparse[1], np.uint8(sparse * 255), np.uint16(sparse * 65535)]
    for number, values in enumerate(layouts):
        np.save(tmp_path / f"{number}_Probabilities.npy", values)
    assert "--background" not in cli("score", tmp_path, "-o", tmp_path / "a.csv").err
    np.save(tmp_path / "z_Probabilities.npy", sparse[::-1])
    assert "--background" in cli("score", tmp_path, "-o", tmp_path / "b.csv").err


def test_grey_levels_in_a_binary_truth_are_remarked_on(tmp_path, cli):
    np.save(tmp_path / "a.npy", PROBABILITIES)
    for levels, remarked in ((np.uint8([0, 0, 255]), False), (np.uint8([0, 40, 255]), True)):
        np.save(tmp_path / "truth.npy", levels[np.digitize(PROBABILITIES[1], [0.3, 0.5])])
        outcome = cli(
            "score", tmp_path / "a.npy", "--truth", tmp_path / "truth.npy", "-o", tmp_path / "s.csv"
        )
        assert ("needs a threshold" in outcome.err) == remarked


def test_truth_that_does_not_fit_a_finished_map_is_reported_and_costs_no_score(tmp_path):
    np.save(tmp_path / "map.npy", np.full((6, 7), 0.25))
    np.save(tmp_path / "truth.npy", np.ones((5, 9), np.uint8))
    options = {"kind": "uncertainty", "truth": tmp_path / "truth.npy", "output": tmp_path / "out"}
    with pytest.warns(DubioWarning, match=r"truth\.npy: its shape \(5, 9\) does not match"):
        assert dubio.review(tmp_path / "map.npy", **options)["avg"].tolist() == [0.25]


def test_a_tilde_is_the_home_folder_for_outputs_too(tmp_path, table, cli, monkeypatch):
    """A folder named ~ is hard to find, and dangerous to delete."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    table.to_csv("t.csv", index=False)
    table.assign(group=table["case"]).to_csv("groups.csv", index=False)
    dubio.Monitor.fit(table, groups="~/groups.csv").save("~/saved.json")
    assert cli("score", "t.csv", "--output=~/scored.csv").code == 0
    assert cli("fit", "t.csv", "--output=~/fitted.json").code == 0
    (tmp_path / "suite.toml").write_text('[datasets.a]\nreference = "missing"\ntest = "missing"')
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="taken: exists, and is not a folder"):
        dubio.evaluate("~/suite.toml", output="~/taken")
    made = {path.name for path in tmp_path.iterdir()}
    assert "~" not in made and made >= {"saved.json", "scored.csv", "fitted.json"}
