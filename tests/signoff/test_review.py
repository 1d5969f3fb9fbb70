"""`dubio review` as a pipeline runs it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio.sources.options import ReadOptions
from dubio.sources.review_marks import read_marks
from dubio.table.files import write_table
from dubio.table.fingerprints import agree, fingerprints
from dubio.workflows.summary import inputs_of
from tests.refusals import refused
from tests.signoff.cohorts import accepted, cohort, flawless, marks_on

STORED = Path(__file__).parents[1] / "data"


@pytest.fixture
def review(cli, tmp_path, monkeypatch):
    """Reviews a table against a reference, and adds the review's table and summary to the outcome."""
    monkeypatch.chdir(tmp_path)

    def run(new, reference, *flags):
        new.to_csv("new.csv", index=False)
        if reference is not None:
            reference.to_csv("reference.csv", index=False)
            flags = (*flags, "--reference", "reference.csv")
        outcome = cli("review", "new.csv", "-o", "out", *flags)
        if outcome.code != 2:
            outcome.table = pd.read_csv("out/review.csv")
            outcome.summary = json.loads(Path("out/summary.json").read_text("utf-8"))
        return outcome

    return run


def fields(value):
    """The names in a JSON document, at every depth."""
    if isinstance(value, list):
        return fields(value[0]) if value else None
    return {name: fields(each) for name, each in value.items()} if isinstance(value, dict) else None


def three_sites():
    """Site C fails on the last of three days."""
    return pd.concat(
        cohort(12, 10 * day + place, eds=12 * ((site, day) == ("C", 30))).assign(
            site=site, date=f"{day}.12.2026"
        )
        for day in (28, 29, 30)
        for place, site in enumerate("ABC")
    )


def test_the_verdict_opens_with_the_sign_off_and_the_summary_holds_it_all(review):
    new = cohort(80, 1).drop(columns="dice")
    new.loc[0, "avg"] = None
    done = review(new, cohort(200), "--good", "0.75", "--risk", "0.05")
    count, summary = accepted(done.table).sum(), done.summary
    assert (done.code, list(done.table)[:3], done.table["decision"][0]) == (
        3,
        ["rank", "case", "decision"],
        "review",
    )
    assert done.out.startswith(
        f"{count} of 80 cases can be accepted unseen, and {80 - count} need review.\n"
        "At most 5% of the accepted cases are expected to have a Dice under 0.75."
    )
    assert done.out.split("\n\n")[0].splitlines() == [summary["headline"], *summary["sentences"]]
    flagged = done.table["flagged"].sum()
    assert summary["counts"] == {
        "cases": 80,
        "valid": 79,
        "invalid": 1,
        "flagged": flagged,
        "expected_by_chance": 3.95,
    }
    assert [summary["sign_off"][name] for name in ("accepted", "to_review", "void")] == [
        count,
        80 - count,
        False,
    ]
    assert summary["sign_off"]["reference"]["bad"] == (cohort(200)["dice"] < 0.75).sum()

    saved = review(new, None, "--monitor", "out/monitor.json", "--good", "0.75")
    in_python = dubio.review(new, reference=cohort(200), good=0.75)
    assert list(saved.table["decision"]) == list(in_python["decision"]) == list(done.table["decision"])


def test_a_void_promise_is_said_first_and_counts_as_drift(review):
    done = review(cohort(200, 1, eds=1.5), cohort(200), "--good", "0.75", "--fail-on", "drift")
    assert done.out.startswith("The promise is void: the cases that are not flagged have drifted too")
    assert (done.code, accepted(done.table).sum(), done.summary["sign_off"]["void"]) == (4, 0, True)


def test_drift_that_the_flags_explain_leaves_the_promise_standing(review):
    done = review(pd.concat([cohort(80, 1), cohort(30, 2, eds=12)]), cohort(200), "--good", "0.75")
    assert (done.summary["drift"]["drifted"], done.summary["sign_off"]["void"]) == (True, False)
    assert "(p < 0.001).\nThe accepted cases come from a part of it that shows no such drift." in done.out


def test_a_failed_site_is_found_named_and_left_out_of_the_promise(review):
    flags = ("--by", "site", "--by", "date", "--fail-on", "drift")
    done = review(three_sites(), cohort(100), *flags)
    assert done.out.startswith("Site C on 2026-12-30 has drifted: 12 of 12 cases are flagged")
    assert (done.code, done.summary["fail_on"]) == (4, {"drift": True})

    done = review(three_sites(), cohort(100), *flags, "--good", "0.75")
    assert done.out.startswith("The promise is void for site C on 2026-12-30. ")
    assert accepted(done.table).sum() > 60
    assert done.summary["sign_off"]["void_for"] == ["site C on 2026-12-30"]
    assert fields(done.summary) == fields(json.loads((STORED / "summary-v1.json").read_text()))


def test_the_unflagged_cases_of_a_drifted_site_are_not_accepted():
    new = pd.concat([flawless(200, 1).assign(site="A"), cohort(30, 2, eds=2.5).assign(site="B")])
    with pytest.warns(dubio.DubioWarning, match="[Ss]ite B"):
        table = dubio.review(new, reference=flawless(200), good=0.8, by="site")
    unflagged = table[~table["flagged"]].groupby("site")["decision"].agg(set)
    assert unflagged.to_dict() == {"A": {"accept"}, "B": {"review"}}


@pytest.mark.parametrize(
    ("odd", "invalid", "fail_on", "code"),
    [
        (1, 1, "flagged", 4),
        (1, 1, "drift", 3),
        (1, 0, "drift", 0),
        (0, 0, "flagged --fail-on drift", 0),
        (20, 0, "drift", 4),
    ],
)
def test_exit_codes(review, odd, invalid, fail_on, code):
    new = pd.concat([cohort(20, 1), cohort(odd, 2, eds=20), cohort(invalid, 3).assign(avg=np.nan)])
    done = review(new, cohort(200), "--fail-on", *fail_on.split(), "--alpha", "0.005")
    assert (done.code, "could not be scored" in done.err) == (code, bool(invalid))


@pytest.mark.parametrize(
    ("reference", "flags", "message"),
    [
        (None, ["--fail-on", "drift"], "--fail-on could never hold without --reference or --monitor"),
        (None, ["--good", "0.8"], "Signing off needs --reference or --monitor"),
        (None, ["--risk", "0.05"], "With only one cohort, set a random sample of it apart"),
        (cohort(20), ["--fail-on", "errors"], "--fail-on errors: choose flagged or drift"),
        (cohort(12), ["--fail-on", "flagged"], "needs 19 reference cases, and there are 12"),
        (cohort(20), ["--risk", "0.05"], "--risk needs to know what a good case is"),
        (cohort(20), ["--risk", "0.05", "--marks", "absent.csv"], "absent.csv: cannot be read"),
        (cohort(20).drop(columns="dice"), ["--good", "0.8"], "none has truth or a mark"),
    ],
)
def test_refusals_leave_nothing_behind(review, reference, flags, message):
    done = review(cohort(5, 1), reference, *flags)
    assert (done.code, message in done.err, Path("out").exists()) == (2, True, False)


def test_from_marks_to_a_signed_off_batch_and_the_next(review, cli):
    reference, new = cohort(200), cohort(80, 1)
    marks = marks_on(reference)
    marks[:120].to_csv("ann.csv", index=False)
    marks[120:].rename(columns=str.title).map(lambda cell: cell.replace("ed", "ED ")).to_csv(
        "bo.csv", sep=";"
    )
    flags = ("--marks", "ann.csv", "--marks", "bo.csv")
    done = review(new, reference.drop(columns="dice"), *flags, "--risk", "0.05")
    assert "At most 5% of the accepted cases are expected to fail a reviewer's check." in done.out
    assert (done.err, done.summary["sign_off"]["good"]) == ("", None)

    assert cli("fit", "reference.csv", *flags, "-o", "marked.json").code == 0
    last = done.table["case"].iloc[-1]
    Path("today.csv").write_text(f"case,mark\n{last},rejected\nstranger,accepted\n")
    again = review(new, None, "--monitor", "marked.json", "--risk", "0.05", "--marks", "today.csv")
    assert list(again.table["case"][again.table["decision"] != done.table["decision"]]) == [last]
    assert again.summary["warnings"] == [
        "Left out: 1 mark on no case here (stranger). Name cases as review.csv does."
    ]


def test_marks_on_new_cases_are_not_taken_for_their_namesakes_in_the_reference(review):
    reference, new = flawless(40).drop(columns="dice"), flawless(40, 1).assign(case=flawless(40)["case"])
    marks_on(new).assign(fingerprint=fingerprints(new)).to_csv("marks.csv")
    flags = ("--marks", "marks.csv", "--risk", "0.05")
    done = review(new, reference, *flags)
    assert (done.code, "40 marks made on other predictions" in done.err) == (2, True)

    marks_on(flawless(40)).assign(fingerprint=fingerprints(reference)).to_csv("marks.csv")
    done = review(new, reference, *flags)
    assert (done.err, accepted(done.table).sum()) == ("", (~done.table["flagged"]).sum())

    marks_on(new).to_csv("marks.csv")
    assert "Those marks are taken to be on the reference" in review(new, reference, *flags).err


def test_marks_that_dubio_1_downloaded_and_reviewers_who_disagree():
    marks = read_marks([STORED / "downloaded-marks-v1.csv", {"007": "rejected"}])
    cases = pd.DataFrame({"case": ["=a", "007", "é, 細胞", "7"]})
    assert marks.rejected_in(cases) == pytest.approx([1, 1, 0, float("nan")], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,verdict\na,accepted\n", "marks.csv: has the columns case, verdict. It needs"),
        ("case,mark\na,1\nb,0\n", "gives case 'a' the mark '1'. Write accepted or rejected"),
        ("case,mark\na,\n", "holds no marks"),
    ],
)
def test_tables_that_are_no_marks(text, message, tmp_path):
    (tmp_path / "marks.csv").write_text(text)
    with refused(message):
        read_marks(tmp_path / "marks.csv")


def test_marks_whose_names_a_spreadsheet_took_for_numbers():
    marks = read_marks({"4": "rejected", "0": "accepted", "12": "accepted"})
    cases = pd.DataFrame({"case": ["004", "000", "012", "12"]})
    assert marks.rejected_in(cases) == pytest.approx([1, 0, float("nan"), 0], nan_ok=True)


def test_a_fingerprint_outlasts_other_scores_and_a_file(demo, tmp_path):
    files = sorted((demo / "reference" / "predictions").iterdir())[:3]
    whole = dubio.score(files)
    write_table(whole, tmp_path / "scores.csv")
    for other in (
        dubio.score(files, measure="msp"),
        dubio.score(files, scores="avg"),
        dubio.score(tmp_path / "scores.csv"),
    ):
        found = [[agree(one, two) for one in fingerprints(whole)] for two in fingerprints(other)]
        assert found == np.eye(3, dtype=bool).tolist()


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("m1 u1", "m2 u1", False),
        ("m1 u1", "m1 u2", True),
        ("m0 u1", "m0 u2", False),
        ("m0 u1", "m1 u1", False),
        ("m1", "u1", True),
    ],
)
def test_the_mask_decides_whose_mark_it_is_unless_it_is_empty(one, other, same):
    assert agree(one, other) is same


def test_another_tools_summary_is_kept(review):
    Path("out").mkdir()
    Path("out/summary.json").write_text('{"foreground_mean": 0.9}')
    for _ in range(2):
        assert review(cohort(5, 1), None).summary["format"] == 1
    assert [file.read_text() for file in Path("out").glob("earlier-*")] == ['{"foreground_mean": 0.9}']


def test_a_users_own_column_decision_is_kept():
    table = dubio.review(cohort(30, 1).assign(decision="approved"), reference=cohort(200), good=0.75)
    assert set(table["user_decision"]) == {"approved"}
    assert "decision" not in dubio.review(table, reference=cohort(200))


def test_the_summary_has_what_it_takes_to_read_the_cases_again():
    options = ReadOptions(truth="t", truth_map="4=3,0=ignore", background=None, nodata="nan", spacing="2,1,1")
    inputs = json.loads(json.dumps(inputs_of({"sources": [Path("a"), cohort(1)]}, options), allow_nan=False))
    assert (inputs["sources"], inputs["folder"]) == (["a", None], str(Path.cwd()))
    assert repr(ReadOptions(**inputs["reading"])) == repr(options)
