"""Structures of a model that gives probabilities: doubt, expected Dice, and truth that is doubtful."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from benchmarks.faults import sure_of
from dubio.table.files import write_table
from tests.structures.cohort import confidently, faulty, numbered, patients, scored_probabilities


@pytest.fixture(scope="module")
def people():
    return patients(50, 2)


@pytest.fixture(scope="module")
def ordinary(people, tmp_path_factory):
    cases, truths = numbered(each.probabilities() for each in people), numbered(each.truth for each in people)
    return scored_probabilities(tmp_path_factory.mktemp("ordinary"), cases, truths)


@pytest.fixture(scope="module")
def monitor(ordinary):
    return dubio.Monitor.fit(ordinary[:25])


@pytest.fixture(scope="module")
def odd(people, tmp_path_factory):
    last = people[-1]
    box, logits = last.logits[6]
    unsure = type(last)(last.image, last.truth, [*last.logits[:6], (box, logits / 10), *last.logits[7:]])
    cases = {"doubted": unsure.probabilities(), "missing": confidently(last, "missing")}
    cases |= dict.fromkeys(("shifted truth", "sound"), last.probabilities())
    cases["without the doubted"] = sure_of(
        unsure.probabilities(), faulty(last.mask(), "missing", (7,)), "missing", (7,)
    )
    truths = dict.fromkeys(cases, last.truth) | {"shifted truth": np.roll(last.truth, 3, axis=2)}
    return scored_probabilities(tmp_path_factory.mktemp("odd"), cases, truths)


def test_a_doubted_or_lost_structure_raises_its_case(monitor, odd):
    checked = monitor.check(odd).set_index("case")
    assert list(checked["worst_structure"][:2]) == ["right hip", "left adrenal gland"]
    assert checked["reason"]["doubted"].startswith("right hip has a Dice of about 0.")
    assert (checked["priority"][:2] > checked["priority"]["sound"] + 1).all()
    assert list(checked["flagged"]) == [True, True, False, False, True]


def test_losing_a_doubted_structure_raises_the_priority_further(monitor, odd):
    checked = monitor.check(odd).set_index("case")
    assert checked["priority"]["without the doubted"] > checked["priority"]["doubted"]


def test_a_loss_lowers_the_expected_dice_where_nothing_can_be_flagged(ordinary, odd):
    with pytest.warns(dubio.DubioWarning, match="nothing is flagged"):
        expected = dubio.Monitor.fit(ordinary[:15]).check(odd).set_index("case")["expected_dice"]
    assert expected["missing"] < expected["sound"] - 0.03


def test_intervals_cover_and_the_estimate_beats_a_constant(monitor, ordinary):
    rows = monitor.check(ordinary[25:], level="structure").dropna(subset="expected_dice")
    assert len(rows) > 250
    assert 0.92 <= rows["dice"].between(rows["expected_dice_low"], rows["expected_dice_high"]).mean() < 0.99
    error, of_constant = (rows["dice"] - each for each in (rows["expected_dice"], rows["dice"].median()))
    assert error.abs().mean() < 0.9 * of_constant.abs().mean()


def test_a_lost_structure_gets_no_estimate(monitor, odd):
    first = monitor.check(odd, level="structure").query("case == 'missing'").iloc[0]
    assert (first["size"], first["dice"]) == (0, 0) and np.isnan(first["expected_dice"])


def test_truth_changes_only_its_own_columns_and_the_reason(monitor, odd):
    table = dubio.review(odd, monitor=monitor).set_index("case")
    wrong, right = table.loc["shifted truth"], table.loc["sound"]
    assert (wrong["priority"], wrong["worst_structure"]) == (right["priority"], right["worst_structure"])
    assert (
        wrong["truth_doubt"]
        == wrong["expected_dice"] - wrong["dice"]
        > 0.3
        > 0.05
        > abs(right["truth_doubt"])
    )
    assert wrong["reason"].startswith(f"its Dice of {wrong['dice']:.2f} is far below the")
    assert "truth" not in right["reason"]
    assert np.isnan(table["truth_doubt"]["missing"])


def test_without_the_references_truth_soft_dice_is_the_expectation(ordinary, odd):
    table = dubio.review(odd, reference=ordinary[:25].drop(columns="dice")).set_index("case")
    wrong = table.loc["shifted truth"]
    assert "expected_dice" not in table
    assert wrong["truth_doubt"] == pytest.approx(1 - wrong["soft_dice_loss"] - wrong["dice"])
    assert list(table.index[table["reason"].str.contains("check the truth")]) == ["shifted truth"]


def test_files_of_monitor_and_table_give_the_same_structures(monitor, odd, tmp_path):
    monitor.save(tmp_path / "monitor.json")
    write_table(odd, tmp_path / "odd.csv")
    loaded = dubio.Monitor.load(tmp_path / "monitor.json")
    assert_frame_equal(
        loaded.check(tmp_path / "odd.csv", level="structure"), monitor.check(odd, level="structure")
    )


def test_the_monitor_remembers_the_names(monitor, odd):
    assert monitor.check(odd.drop(columns="class_names"))["worst_structure"][0] == "right hip"


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part["keys"].pop(),
        lambda part: part["usual"]["norms"].pop("size"),
        lambda part: part["usual"].update(log_size=[1.0]),
        lambda part: part["usual"]["present"].__setitem__(0, -1),
        lambda part: part["usual"]["steps"].__setitem__(0, 0),
        lambda part: part["calibrations"]["shape"].update(held_out=[0.0]),
        lambda part: part["calibrations"]["shape map"]["gates"].__setitem__(0, 0),
        lambda part: part["quality"]["of_present"]["coefficients"][0].pop(),
    ],
)
def test_a_damaged_monitor_is_refused(monitor, tmp_path, damage):
    monitor.save(path := tmp_path / "monitor.json")
    document = json.loads(path.read_text())
    damage(document["structures"])
    path.write_text(json.dumps(document))
    with pytest.raises(dubio.InputError, match="is damaged"):
        dubio.Monitor.load(path)


def test_the_papers_monitor_ranks_structures_by_doubt(ordinary, odd):
    rows = dubio.Monitor.fit(ordinary, method="gmm", scores="avg,bca").check(odd, level="structure")
    assert rows[["case", "structure"]].iloc[0].tolist() == ["doubted", "right hip"]
    assert list(rows["priority"]) == list(rows["soft_dice_loss"].fillna(-1))
    assert not rows["flagged"].any()


def test_structures_are_signed_off_by_their_own_dice(monitor, ordinary, odd):
    new = pd.concat([ordinary[25:], odd[:2]])
    good = float(dubio.score(ordinary, level="structure")["dice"].quantile(0.25))
    rows = monitor.check(new, good=good, risk=0.2, level="structure")
    chosen, bad = rows["decision"] == "accept", rows["dice"] < good
    assert bad[chosen].mean() < 0.22 < 0.24 < bad.mean()
    assert chosen[~bad].mean() > 0.5
    assert not chosen[rows["case"].isin(["doubted", "missing"])].any()
