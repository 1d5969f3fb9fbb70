import pandas as pd
import pytest

import dubio
from benchmarks.monitors import run
from benchmarks.score_tables import PAPER, READING, paper_table, reference_and_rest, segmentation_table
from tests.monitor.tables import may_name_suspects

pytestmark = may_name_suspects


@pytest.fixture(scope="module")
def tables(data):
    return {task: segmentation_table(task, data) for task in READING} | {
        n: paper_table(n, data) for n in PAPER
    }


def checked(table, **options):
    reference, rest = reference_and_rest(table)
    return dubio.Monitor.fit(reference, **options).check(rest).assign(split=rest["split"], dice=rest["dice"])


def test_the_default_reaches_its_targets(tables):
    means = run(tables).groupby("family").mean()
    assert (means["AUROC"] >= pd.Series({"first": 0.94, "later": 0.85, "paper": 0.91})).all()
    assert (means["E-AURC"] <= pd.Series({"first": 0.014, "later": 0.0076, "paper": 0.06})).all()


def flagged_in_test(table, **options):
    return checked(table, **options).groupby("split")["flagged"].mean()["test"]


def test_ordinary_cases_are_seldom_flagged(tables):
    assert flagged_in_test(tables["nuclei"]) <= 0.05
    assert flagged_in_test(tables["camvid"], groups="family", evidence="map") <= 0.05


def test_groups_cut_the_false_alarms_among_frames_of_a_video(tables):
    assert flagged_in_test(tables["camvid"], groups="family") < 0.6 * flagged_in_test(tables["camvid"])


@pytest.mark.parametrize("evidence", [None, "map,shape", "map"])
def test_hearts_of_another_sequence_among_ordinary_ones_are_drift(tables, evidence):
    reference, rest = reference_and_rest(tables["heart"])
    monitor = dubio.Monitor.fit(reference, groups="family", evidence=evidence)
    assert monitor.drift(monitor.check(rest[rest["split"].isin(["test", "ood_lge"])])).drifted
    assert not monitor.drift(monitor.check(rest[rest["split"] == "test"])).drifted


@pytest.mark.parametrize("strays", [2, 7])
@pytest.mark.parametrize("split", ["ood_he", "ood_brightfield"])
def test_strays_of_another_stain_are_named_and_hide_nothing(tables, split, strays):
    reference, rest = reference_and_rest(tables["nuclei"])
    shifted = rest[rest["split"] == split]
    with pytest.warns(dubio.DubioWarning, match=shifted["case"].iloc[0]):
        monitor = dubio.Monitor.fit(pd.concat([reference, shifted[:strays]]))
    assert monitor.check(shifted[strays:])["flagged"].mean() >= 0.9


@pytest.mark.parametrize("split", ["ood_he", "ood_brightfield"])
def test_with_no_reference_a_tenth_of_another_stain_ranks_first(tables, split):
    cases = tables["nuclei"]
    test, shifted = cases[cases["split"] == "test"], cases[cases["split"] == split][:15]
    ranked = dubio.review(pd.concat([test, shifted]))
    assert dubio.auroc(ranked["priority"], ranked["split"] == split) >= 0.95


@pytest.mark.parametrize(
    ("name", "scores", "published"),
    [("LIDC-Mal", "paper", 0.86), ("LIDC-Mal", "spatial", 0.67), ("WORM-Nem", "intensity", 0.98)],
)
def test_the_mixture_gives_the_published_figures_that_do_not_hang_on_the_seed(data, name, scores, published):
    result = checked(paper_table(name, data), method="gmm", scores=scores)
    assert dubio.auroc(result["novelty"], result["split"] == "ood") == pytest.approx(published, abs=0.03)
