import inspect
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.errors import DubioWarning
from dubio.table.files import read_table
from dubio.workflows.outputs import claim_folder

VERDICT = ["rank", "case", "priority", "novelty", "p_value", "flagged", "reason"]


def write_cases(folder, count, *, prefix, seed, softness=1.0):
    """Noisy discs, as probabilities of two classes."""
    random = np.random.default_rng(seed)
    rows, columns = np.mgrid[:24, :24]
    for part in ("predictions", "truth"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        depth = random.uniform(5, 8) - np.hypot(rows - 12, columns - 12)
        inside = 1 / (1 + np.exp(-2 * (depth + random.normal(0, 0.4, depth.shape)) / softness))
        np.save(folder / "predictions" / f"{prefix}{number:02}.npy", np.float32([1 - inside, inside]))
        np.save(folder / "truth" / f"{prefix}{number:02}.npy", np.uint8(depth > 0))
    return folder / "predictions"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("reference"), 24, prefix="known", seed=0)


@pytest.fixture(scope="module")
def monitor(reference):
    return dubio.Monitor.fit(dubio.score(reference))


@pytest.fixture
def new(tmp_path):
    write_cases(tmp_path / "new", 2, prefix="vague", seed=1, softness=6)
    return write_cases(tmp_path / "new", 4, prefix="plain", seed=2)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def test_it_equals_scoring_fitting_and_checking_by_hand(new, reference, monitor, out):
    table = dubio.review(new, reference=reference, output=out)
    scores = dubio.score(new)
    assert list(table) == [
        *VERDICT,
        "worst_structure",
        "p_value_map",
        "p_value_shape",
        "judged_on",
        *scores.columns.drop("case"),
    ]
    assert list(table["rank"]) == [1, 2, 3, 4, 5, 6]
    assert set(table["case"][:2]) == {"vague00", "vague01"}
    expected = monitor.check(scores).sort_values("priority", ascending=False, ignore_index=True)
    pd.testing.assert_frame_equal(table[list(expected)], expected)
    assert set(visible(out)) == {
        "review.csv",
        "structures.csv",
        "report.html",
        "summary.json",
        "monitor.json",
    }
    assert list(read_table(out / "review.csv")["priority"]) == list(table["priority"])


def test_a_saved_monitor_and_score_tables_give_the_same_verdicts(new, reference, out, tmp_path):
    first = dubio.review(new, reference=reference, output=out)[VERDICT]
    for again in (
        dubio.review(new, monitor=out / "monitor.json"),
        dubio.review(out / "review.csv", reference=dubio.score(reference), output=tmp_path / "tables"),
    ):
        pd.testing.assert_frame_equal(again[VERDICT], first)


def test_it_takes_every_option_of_score():
    ours, theirs = (inspect.signature(function).parameters for function in (dubio.review, dubio.score))
    shared = set(theirs) - {"level"}  # a review writes every level
    assert {name: ours[name].default for name in shared} == {name: theirs[name].default for name in shared}


def test_the_summary_gives_the_verdict_and_the_top_cases(cli, new, reference, out):
    outcome = cli("review", new, "--reference", reference, "-o", out)
    flagged = pd.read_csv(out / "review.csv")["flagged"].sum()
    assert outcome.code == 0
    assert outcome.out.startswith(
        f"{flagged} of 6 cases are flagged as unlike the reference; fewer than 1 is"
    )
    assert re.search(r"\n +1 +vague0\d +[\d.]+ +yes +\w+", outcome.out)
    assert str(out / "report.html") in outcome.out


def test_with_no_reference_it_ranks_and_says_that_it_cannot_flag(cli, new, out):
    outcome = cli("review", new, "-o", out)
    table = pd.read_csv(out / "review.csv")
    assert (outcome.code, set(visible(out))) == (
        0,
        {"review.csv", "structures.csv", "report.html", "summary.json"},
    )
    assert "cannot flag" in outcome.out
    assert set(table["case"][:2]) == {"vague00", "vague01"}
    assert not table["flagged"].any()
    assert table["p_value"].isna().all()


def test_a_reference_too_small_for_alpha_says_how_many_are_needed(cli, new, reference, out):
    outcome = cli("review", new, "--reference", reference, "--alpha", 0.01, "-o", out)
    assert outcome.code == 0
    assert "It has 24, and a false-alarm rate of 1% needs 99." in outcome.out


def test_invalid_cases_come_first_and_the_exit_code_is_3(cli, new, reference, out):
    (new / "zz.npy").write_bytes((new / "plain00.npy").read_bytes()[:300])
    outcome = cli("review", new, "--reference", reference, "-o", out)
    first = read_table(out / "review.csv").iloc[0]
    assert outcome.code == 3
    assert (first["case"], first["status"]) == ("zz", "invalid")
    assert "zz.npy" in first["reason"]
    assert "1 more case could not be scored" in outcome.out


def test_an_invalid_reference_case_is_named_and_the_exit_code_is_3(cli, new, reference, out, tmp_path):
    (tmp_path / "torn.npy").touch()
    outcome = cli("review", new, "--reference", reference, "--reference", tmp_path / "torn.npy", "-o", out)
    assert outcome.code == 3
    assert "leaves out 1 reference case that could not be scored, such as torn" in outcome.err
    assert "Compared with 24 reference cases" in outcome.out


def test_a_gap_in_a_score_table_makes_that_case_invalid(new, monitor):
    scores = dubio.score(new)
    scores.loc[scores["case"] == "plain02", "mor"] = np.nan
    first = dubio.review(scores, monitor=monitor).iloc[0]
    assert (first["case"], first["status"]) == ("plain02", "invalid")
    assert "mor" in first["note"]


def test_truth_for_the_reference_alone_gives_expected_dice(new, reference):
    shutil.rmtree(new.parent / "truth")
    table = dubio.review(new, reference=reference, truth="{source}/../truth")
    assert list(table)[7:10] == ["expected_dice", "expected_dice_low", "expected_dice_high"]
    assert list(table["expected_dice"].isna()) == list(table["flagged"])
    assert "dice" not in table


def test_groups_reach_the_monitor(cli, new, reference, out, tmp_path):
    groups = tmp_path / "groups.csv"
    groups.write_text("case,group\n" + "".join(f"known{n:02},{n // 3}\n" for n in range(24)))
    assert cli("review", new, "--reference", reference, "--groups", groups, "-o", out).code == 0
    assert "in 8 groups" in repr(dubio.Monitor.load(out / "monitor.json"))


def test_new_cases_get_the_scores_that_a_saved_monitor_reads(new, reference):
    monitor = dubio.Monitor.fit(dubio.score(reference, scores="avg,ata_0.45,plm_7"))
    assert dubio.review(new, monitor=monitor)[["ata_0.45", "plm_7", "novelty"]].notna().all(axis=None)


def test_a_users_own_score_is_monitored(new, reference, out):
    def corner(values, labels):
        return float(values[0, 0])

    dubio.review(new, reference=reference, scores=["avg", corner], output=out)
    assert dubio.Monitor.load(out / "monitor.json").scores == ("avg", "corner")


def test_a_second_run_scores_only_what_changed(cli, new, reference, out):
    cli("review", new, "--reference", reference, "-o", out)
    shutil.copy(new / "vague00.npy", new / "plain00.npy")
    outcome = cli("review", new, "--reference", reference, "-o", out)
    assert re.findall(r"(\d+ of \d+) cases", outcome.err) == ["24 of 24", "5 of 6"]
    priority = read_table(out / "review.csv").set_index("case")["priority"]
    assert priority["plain00"] == pytest.approx(priority["vague00"])


def test_a_monitor_that_the_review_did_not_use_is_set_aside(new, reference, out):
    dubio.review(new, reference=reference, output=out, pictures=0)
    saved = (out / "monitor.json").read_bytes()
    for same in (out / "monitor.json", dubio.Monitor.load(out / "monitor.json")):
        dubio.review(new, monitor=same, output=out, pictures=0)
        assert visible(out)["monitor.json"] == saved
    dubio.review(new, output=out, pictures=0)
    assert "monitor.json" not in visible(out)
    assert visible(out)["earlier-monitor-1.json"] == saved


def test_an_interruption_leaves_the_earlier_review_whole(new, reference, out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    dubio.review(new, reference=reference, output=out)
    before = visible(out)
    monkeypatch.setattr("dubio.workflows.gallery.view_of", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dubio.review(new, output=out)
    assert visible(out) == before


def test_a_picture_that_fails_does_not_lose_the_review(new, monitor, out, monkeypatch):
    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr("dubio.workflows.gallery.view_of", run_out)
    with pytest.warns(DubioWarning, match="No pictures for 6 .* free memory"):
        dubio.review(new, monitor=monitor, output=out)
    assert set(visible(out)) == {"review.csv", "structures.csv", "report.html", "summary.json"}


def test_it_warns_of_cases_that_are_in_the_reference(reference):
    with pytest.warns(DubioWarning, match="reference includes 1 case under review"):
        dubio.review(reference / "known03.npy", reference=reference)


def test_it_warns_of_one_true_mask_paired_with_two_cases(reference, tmp_path):
    namesakes = write_cases(tmp_path, 2, prefix="known", seed=5)
    with pytest.warns(DubioWarning, match="paired with both"):
        dubio.review(namesakes, reference=reference, truth=reference.parent / "truth")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--reference", "a", "--monitor", "b"], "not both"),
        (["--groups", "groups.csv"], "needs --reference"),
        (["--reference", "a", "--groups", "absent.csv"], "absent.csv"),
        (["absent", "--reference", "a"], "absent: no such file"),
        (["--reference", "monitor.json"], "use --monitor"),
        (["--alpha", 5], "between 0 and 1"),
        (["--pictures", -1], "--pictures -1"),
        (["--monitor", "absent.json"], "absent.json"),
    ],
)
def test_bad_requests_are_refused_before_any_work(cli, new, out, flags, words):
    outcome = cli("review", new, *flags, "-o", out)
    assert (outcome.code, out.exists()) == (2, False)
    assert words in outcome.err


def test_it_replaces_no_input_and_shares_its_folder_with_no_other_run(new, out):
    dubio.review(new, output=out, pictures=0)
    before = visible(out)
    with pytest.raises(dubio.InputError, match="also an input"):
        dubio.review(out / "review.csv", output=out)
    with claim_folder(out, [], []), pytest.raises(dubio.InputError, match="another run"):
        dubio.review(new, output=out)
    assert visible(out) == before
