"""`Monitor.check` with `good` and `risk`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from benchmarks.score_tables import READING
from dubio import DubioWarning, Monitor
from dubio.table.fingerprints import fingerprints
from tests.monitor.tables import SCORES, may_name_suspects
from tests.refusals import refused
from tests.signoff.cohorts import accepted, cohort, flawless, marks_on, share_bad

STORED = Path(__file__).parents[1] / "data"
may_be_void = pytest.mark.filterwarnings("ignore:The promise is void")


@pytest.fixture(scope="module")
def monitor():
    return Monitor.fit(cohort(200))


@may_name_suspects
@may_be_void
def test_few_accepted_cases_are_bad_and_most_good_ones_are_accepted():
    found = []
    for seed in range(40):
        new = cohort(100, 100 + seed)
        checked = Monitor.fit(cohort(80, seed)).check(new, good=0.75, risk=0.05)
        chosen, bad = accepted(checked), (new["dice"] < 0.75).to_numpy()
        assert not checked["flagged"][chosen].any()
        found.append([share_bad(chosen, bad), chosen[~bad].mean(), bad[~checked["flagged"]].mean()])
    among_accepted, of_good, among_unflagged = np.mean(found, axis=0)
    assert among_accepted <= 0.055 < 0.12 < among_unflagged
    assert of_good > 0.8


def test_decisions_need_no_order_no_truth_and_no_reference(monitor, tmp_path):
    new = cohort(80, 1)
    checked = monitor.check(new, good=0.75)
    assert list(checked)[:2] == ["case", "decision"]
    assert 40 < accepted(checked).sum() < 80
    assert_frame_equal(checked.drop(columns="decision"), monitor.check(new))
    monitor.save(tmp_path / "monitor.json")
    again = Monitor.load(tmp_path / "monitor.json").check(
        new[::-1].drop(columns="dice"), good=0.75, risk=0.05
    )
    assert_frame_equal(again[::-1], checked)


def test_a_higher_risk_or_a_lower_bar_accepts_more(monitor):
    terms = [(0.8, 0.05), (0.75, 0.05), (0.75, 0.1)]
    counts = [accepted(monitor.check(cohort(80, 1), good=good, risk=risk)).sum() for good, risk in terms]
    assert counts[0] < counts[1] < counts[2]


def test_flagged_and_invalid_cases_wait_while_the_rest_is_signed_off():
    new = pd.concat([flawless(60, 1), cohort(30, 2, eds=12), flawless(2, 3).assign(avg=np.nan)])
    checked = Monitor.fit(flawless(100)).check(new, good=0.75)
    assert checked["flagged"][60:90].all()
    assert list(accepted(checked)) == [*~checked["flagged"][:60], *[False] * 32]


@pytest.mark.parametrize(("risk", "needed", "in_all"), [(0.05, 19, 20), (0.02, 49, 51)])
def test_a_small_reference_says_how_many_cases_it_takes_and_those_do(risk, needed, in_all):
    new = flawless(30, 1)
    with pytest.warns(
        DubioWarning, match=rf"too small.* {needed} .*\({in_all} in all.* there are {in_all - 1}\."
    ):
        assert not accepted(Monitor.fit(flawless(in_all - 1)).check(new, good=0.8, risk=risk)).any()
    checked = Monitor.fit(flawless(in_all)).check(new, good=0.8, risk=risk)
    assert list(accepted(checked)) == list(~checked["flagged"])


def test_many_cases_of_few_patients_are_a_small_reference():
    monitor = Monitor.fit(flawless(120), groups=np.arange(120) // 10)
    with pytest.warns(DubioWarning, match="needs at least 19 groups .* there are 12"):
        assert not accepted(monitor.check(flawless(30, 1), good=0.8)).any()
    assert accepted(monitor.check(flawless(30, 1), good=0.8, risk=0.1)).sum() > 20


@pytest.mark.parametrize(
    ("shifts", "cause"),
    [
        ({"eds": 1.5}, r"the cases that are not flagged have drifted too \(p < 0.001\)"),
        ({"eds": 12}, "drift has left no case unflagged"),
        (dict.fromkeys(["avg", "aqa_0.9", "bca", "qfr", "mor", "eds"], -0.7), "these cases look easier"),
    ],
)
def test_drift_voids_the_promise(monitor, shifts, cause):
    with pytest.warns(DubioWarning, match=f"^The promise is void: {cause}"):
        assert not accepted(monitor.check(cohort(200, 1, **shifts), good=0.75)).any()


def with_empties(size, seed):
    """An eighth of the predictions are empty and wrong, and all of those have the very same scores."""
    cases = flawless(size, seed).assign(foreground=0.2)
    cases.loc[np.random.default_rng(seed).random(size) < 1 / 8, [*SCORES, "foreground", "dice"]] = 0.0
    return cases


def with_a_worse_site(size, seed):
    """A quarter of the cases come without images, and a third of those are bad."""
    rng, cases = np.random.default_rng(seed), flawless(size, seed)
    lacks = rng.random(size) < 1 / 4
    cases["image.brightness"] = np.where(lacks, np.nan, rng.normal(size=size))
    return cases.assign(dice=np.where(lacks & (rng.random(size) < 1 / 3), 0.2, 0.9))


@may_name_suspects
@may_be_void
@pytest.mark.parametrize("cases", [with_empties, with_a_worse_site])
def test_the_risk_holds_where_bad_cases_form_a_kind_of_their_own(cases):
    shares = []
    for seed in range(15):
        new = cases(100, 100 + seed)
        checked = Monitor.fit(cases(120, seed)).check(new, good=0.8)
        shares.append(share_bad(accepted(checked), (new["dice"] < 0.8).to_numpy()))
    assert np.mean(shares) < 0.05


@pytest.mark.parametrize("lacking", [5, 40])
def test_a_case_without_an_image_is_not_taken_to_fit_it(lacking):
    def cases(size, seed):
        """Only the image shows the bad fifth."""
        bad, noise = np.arange(size) % 5 == 0, np.random.default_rng(seed).normal(size=(2, size))
        fit = {"image.classes": 1.0, "image.edge.1": noise[0] - 8 * bad, "image.step.1": noise[1] - 8 * bad}
        return flawless(size, seed).assign(**fit, dice=np.where(bad, 0.2, 0.9))

    new = cases(100, 1)
    new.loc[: lacking - 1, new.columns.str.startswith("image.")] = np.nan
    assert not accepted(Monitor.fit(cases(200, 0)).check(new, good=0.8))[:lacking].any()


def test_an_empty_batch_has_no_decisions(monitor):
    assert monitor.check(cohort(5)[:0], good=0.8)["decision"].empty


def test_a_few_large_groups_outweigh_many_small_ones():
    groups = [*np.arange(30) // 10, *range(3, 33)]
    with pytest.warns(DubioWarning, match="there are 33, of such unequal sizes that they count as 10"):
        assert not accepted(Monitor.fit(flawless(60), groups=groups).check(flawless(30, 1), good=0.8)).any()


def test_a_mark_never_vouches_for_a_namesake():
    reference = pd.concat([flawless(30), flawless(30, 1).assign(case=flawless(30)["case"])])
    marks = marks_on(reference[30:])
    with refused("Several cases are named 'case_0_000'"):
        Monitor.fit(reference, marks=marks)
    with pytest.warns(DubioWarning, match="30 of the 60 reference cases have no mark"):
        Monitor.fit(reference, marks=marks.assign(fingerprint=fingerprints(reference[30:]))).check(
            flawless(30, 2), risk=0.05
        )


def test_marks_stand_in_for_truth(monitor):
    reference, new = cohort(200), cohort(80, 1)
    marked = Monitor.fit(reference.drop(columns="dice"), marks=marks_on(reference))
    chosen = accepted(marked.check(new, risk=0.05))
    assert (chosen == accepted(monitor.check(new, good=0.75))).mean() > 0.9
    with pytest.warns(DubioWarning, match="good= has no effect"):
        assert list(accepted(marked.check(new, good=0.99))) == list(chosen)


@pytest.mark.parametrize("known", ["marks", "truth"])
def test_outcomes_on_the_top_of_the_list_give_no_false_promise(known):
    """The model is wrong where it is surest, and nobody has looked there."""
    reference = flawless(100)
    reference.loc[reference["bca"].nsmallest(15).index, "dice"] = 0.2
    top = reference.nlargest(60, "bca")
    if known == "marks":
        monitor, terms = Monitor.fit(reference.drop(columns="dice"), marks=marks_on(top)), {"risk": 0.05}
    else:
        monitor, terms = Monitor.fit(reference.assign(dice=top["dice"])), {"good": 0.75}
    with pytest.warns(DubioWarning, match="40 of the 100 reference cases have n.*, so they count as bad"):
        assert not accepted(monitor.check(flawless(100, 1), **terms)).any()


def test_nor_does_the_top_of_the_list_as_a_reference():
    top = flawless(100).nlargest(50, "bca")
    monitor = Monitor.fit(top.drop(columns="dice"), marks=marks_on(top))
    with pytest.warns(DubioWarning, match="^The promise is void"):
        assert not accepted(monitor.check(flawless(100, 1), risk=0.05)).any()


def test_a_rejection_outweighs_a_good_dice():
    reference = flawless(40)
    monitor = Monitor.fit(reference, marks=dict.fromkeys(reference["case"][::2], "rejected"))
    assert not accepted(monitor.check(flawless(40, 1), good=0.8)).any()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"good": 80}, "--good 80: give a Dice above 0 and up to 1"),
        ({"good": float("nan")}, "--good nan"),
        ({"good": 0.8, "risk": 5}, "--risk 5: .* 0.05 for 5%"),
        ({"good": 0.8, "risk": 0}, "--risk 0"),
        ({"risk": 0.05}, "No reference case has a mark, .* --good 0.8"),
        ({"good": 0.8, "level": "object"}, "Objects cannot be signed off"),
    ],
)
def test_terms_that_make_no_sense(monitor, terms, message):
    with refused(message):
        monitor.check(cohort(5, 1), **terms)


def test_a_risk_that_was_meant_as_a_confidence(monitor):
    with pytest.warns(DubioWarning, match="For 95% good ones, give 0.05"):
        monitor.check(cohort(5, 1), good=0.75, risk=0.95)


def test_monitors_that_cannot_sign_off():
    for monitor, message in [
        (Monitor.fit(cohort(20).drop(columns="dice")), "none has truth or a mark. Give --truth or --marks"),
        (Monitor.load(STORED / "monitor-v1" / "default.json"), "was fitted by dubio 1.0"),
        (Monitor.load(STORED / "monitor-v1" / "gmm.json"), "is a Gaussian mixture"),
    ]:
        with refused(message):
            monitor.check(cohort(5, 1), good=0.8)


@pytest.mark.parametrize("field", ["dice", "rejected", "groups", "of_map"])
def test_outcomes_that_do_not_fit_the_reference_are_damage(monitor, field, tmp_path):
    monitor.save(file := tmp_path / "monitor.json")
    document = json.loads(file.read_text())
    del document["outcomes"][field][0]
    file.write_text(json.dumps(document))
    with refused("is damaged .*outcomes does not match"):
        Monitor.load(file)


def test_a_stored_monitor_decides_as_it_did():
    folder = STORED / "monitor-v2"
    monitor, table = Monitor.load(folder / "signoff.json"), pd.read_csv(folder / "signoff.csv")
    for level in ("case", "structure"):
        checked = monitor.check(table, good=0.92, risk=0.2, level=level).sort_values("case", kind="stable")
        found = checked.sort_values(["case", "label"]) if level == "structure" else checked
        assert list(found.groupby("case")["decision"].agg(" ".join)) == list(table[f"gave_{level}"])
    assert list(monitor.check(table, risk=0.2)["decision"]) == list(table["gave_marks"])


def test_teeth_and_each_tooth(data):
    home = data / "segmentation" / "teeth"
    reference, new = (
        dubio.score(home / split / "predictions", truth=home / split / "truth", **READING["teeth"])
        for split in ("reference", "test")
    )
    monitor = Monitor.fit(reference)
    for rows in (
        monitor.check(new, good=0.75).assign(dice=new["dice"]),
        monitor.check(new, good=0.75, level="structure"),
    ):
        chosen, bad = accepted(rows), (rows["dice"] < 0.75).to_numpy()
        assert share_bad(chosen, bad) < min(0.07, bad.mean() / 2)
        assert chosen[~bad].mean() > 0.83
