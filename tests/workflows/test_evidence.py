"""From files to verdicts, with shape and image evidence."""

import re

import numpy as np
import pandas as pd
import pytest

import dubio
from dubio import DubioWarning, Monitor
from dubio.cli import main
from dubio.table.files import read_table
from tests.monitor.tables import may_name_suspects
from tests.workflows.phantoms import IMAGES, write_phantoms

pytestmark = may_name_suspects


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("reference"), 40, 0)


@pytest.fixture(scope="module")
def known(reference):
    return dubio.score(reference, images=IMAGES)


@pytest.fixture(scope="module")
def monitor(known):
    return Monitor.fit(known)


def scored(folder, count, seed, **changes):
    return dubio.score(write_phantoms(folder, count, seed, **changes), images=IMAGES)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"noise": 0.15}, "image", "^the image is much noisier"),
        ({"radius": 12}, "shape", "larger"),
        ({"doubt": 3}, "map", "uncertain|errors"),
    ],
)
def test_the_reason_says_which_kind_stands_out_and_how(monitor, tmp_path, change, kind, words):
    checked = monitor.check(scored(tmp_path, 6, 1, **change))
    assert checked["flagged"].all()
    assert (checked[f"p_value_{kind}"] <= 0.05).all()
    assert checked["reason"].str.contains(words).all(), list(checked["reason"])


def test_the_reason_says_which_kinds_look_ordinary(monitor, tmp_path):
    reasons = monitor.check(scored(tmp_path, 8, 1, noise=0.15))["reason"]
    assert reasons.str.endswith("the mask and confidence look ordinary").sum() >= 4


def test_a_class_that_is_confidently_missing_is_named(monitor, tmp_path):
    without = scored(tmp_path, 3, 1, store=lambda p: np.stack([p[0] + p[2], p[1], 0 * p[2]]))
    checked = monitor.check(without)
    assert checked["flagged"].all()
    assert checked["reason"].str.contains("class 2 is missing").all()


def test_every_case_in_the_upper_half_says_why_it_is_there(monitor, tmp_path):
    checked = monitor.check(scored(tmp_path, 60, 1)).nlargest(20, "priority")
    assert not checked["reason"].str.startswith("like the").any()


def test_an_empty_prediction_that_is_usual_and_sure_is_no_failure(known, monitor, tmp_path):
    sure = scored(tmp_path / "sure", 12, 1, radius=-9)
    unsure = scored(tmp_path / "unsure", 2, 2, radius=-9, doubt=6)
    new = pd.concat([sure[8:], unsure, scored(tmp_path / "full", 20, 3)], ignore_index=True)
    checked = Monitor.fit(pd.concat([known, sure[:8]])).check(new)
    ranks = checked["priority"].rank(ascending=False)
    assert set(ranks[4:6]) == {1, 2}
    assert ranks[:4].median() > 6
    assert not checked["flagged"][:4].any()

    where_unusual = monitor.check(new)
    assert where_unusual["priority"][:6].min() > where_unusual["priority"][6:].max()
    assert where_unusual["reason"][:6].str.startswith("nothing was predicted").all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"store": lambda p: np.uint8(np.round(255 * p))}, "stored as uint8, and the reference's as float"),
        ({"side": 96}, "resolution differs: 5 cases with a grid of about 96x96, against 48x48"),
        ({"store": lambda p: p[[0, 2, 1]]}, "class 1 looks like its 2, 2 looks like its 1"),
    ],
    ids=["8 bits", "resolution", "class order"],
)
def test_a_difference_that_is_no_shift_is_said(monitor, tmp_path, change, words):
    with pytest.warns(DubioWarning, match=words):
        monitor.check(scored(tmp_path, 5, 1, **change))


def test_a_voxel_size_on_one_side_only_is_said(reference, monitor, tmp_path):
    new = write_phantoms(tmp_path, 3, 1)
    with pytest.warns(DubioWarning, match="about 1x2 for these cases, and unknown for the reference"):
        monitor.check(dubio.score(new, spacing=(1, 2)))
    oblong = Monitor.fit(dubio.score(reference, spacing=(1, 2)))
    with pytest.warns(DubioWarning, match="about 1x2 for the reference, and unknown for these cases"):
        oblong.check(dubio.score(new))
    # These give no warning, which would be an error here.
    oblong.check(dubio.score(new, spacing=(1, 2)))
    oblong.check(dubio.score(new, evidence="map"))
    monitor.check(dubio.score(new, spacing=(2, 2)))


def test_labels_on_one_side_only_are_said(monitor, tmp_path):
    table = dubio.score(write_phantoms(tmp_path, 3, 1), labels=tmp_path / "masks")
    with pytest.warns(DubioWarning, match="Labels come from mask files for these cases"):
        monitor.check(table)


def test_a_table_gives_the_same_verdicts_from_a_file(monitor, reference, cli, tmp_path):
    new = write_phantoms(tmp_path / "new", 5, 1, noise=0.05)
    for folder, name in ((reference, "known.csv"), (new, "new.csv")):
        assert cli("score", folder, "--images", IMAGES, "-o", tmp_path / name).code == 0
    pd.testing.assert_frame_equal(
        Monitor.fit(tmp_path / "known.csv").check(tmp_path / "new.csv"),
        monitor.check(dubio.score(new, images=IMAGES)),
    )


def test_masks_alone_go_through_every_command(reference, cli, tmp_path):
    known, truth = reference.parent / "masks", ("--truth", "{source}/../truth")
    for folder in ("new", "test"):
        write_phantoms(tmp_path / folder, 12, 1)
    for folder in ("new", "ood"):
        write_phantoms(tmp_path / folder, 3, 2, radius=12)

    assert cli("fit", known, *truth, "-o", tmp_path / "monitor.json").code == 0
    outcome = cli(
        "review", tmp_path / "new/masks", "--monitor", tmp_path / "monitor.json", "-o", tmp_path / "r"
    )
    assert outcome.code == 0
    first = read_table(tmp_path / "r/review.csv")[:3]
    assert first["case"].str.startswith("case_2").all() and first["flagged"].all()
    assert set(first["judged_on"]) == {"shape"}
    assert "case_2_00" in (tmp_path / "r/report.html").read_text("utf-8")

    splits = ("--reference", known, "--test", tmp_path / "test/masks", "--ood", tmp_path / "ood/masks")
    assert cli("evaluate", *splits, *truth, "-o", tmp_path / "e").code == 0


def test_a_monitors_scores_can_be_given_back_to_choose_what_is_scored(monitor, tmp_path):
    new = write_phantoms(tmp_path, 3, 1)
    pd.testing.assert_frame_equal(
        dubio.review(new, monitor=monitor, images=IMAGES, scores=monitor.scores),
        dubio.review(new, monitor=monitor, images=IMAGES),
    )


def test_choosing_scores_says_that_the_images_are_then_not_measured(reference, cli, tmp_path):
    chosen = ("score", reference, "--images", IMAGES, "--scores", "paper", "-o", tmp_path / "s.csv")
    assert "--scores leaves out the evidence of shapes and images" in cli(*chosen).err
    assert "leaves out" not in cli(*chosen, "--evidence", "map,image").err


def test_masks_with_other_class_names_are_said(known, monitor):
    renamed = known.rename(
        columns=lambda name: re.sub(r"\.([12])$", r".organ\1", name) if name.count(".") == 2 else name
    )
    with pytest.warns(DubioWarning, match="classes organ1, organ2, and the reference's have 1, 2"):
        monitor.check(renamed[:5])


def test_with_no_reference_sure_empty_predictions_that_are_common_do_not_lead(tmp_path):
    parts = [
        scored(tmp_path / "unsure", 1, 2, radius=-9, doubt=6),
        scored(tmp_path / "sure", 9, 1, radius=-9),
        scored(tmp_path / "full", 35, 3),
    ]
    ranks = dubio.review(pd.concat(parts, ignore_index=True)).set_index("case")["rank"]
    assert ranks[parts[0]["case"]].item() == 1
    assert ranks[parts[1]["case"]].median() > 12


def test_the_command_says_once_what_the_monitor_lacks(known, tmp_path, capsys):
    known.to_csv(tmp_path / "new.csv", index=False)
    Monitor.fit(known, evidence="map").save(tmp_path / "monitor.json")
    paths = [str(tmp_path / name) for name in ("new.csv", "monitor.json", "out")]
    with pytest.raises(SystemExit):
        main(["review", paths[0], "--monitor", paths[1], "-o", paths[2]])
    assert "".join(capsys.readouterr()).count("The monitor has no image evidence") == 1
    assert "The monitor has no image evidence" in (tmp_path / "out" / "summary.json").read_text()


def test_a_kind_that_evidence_leaves_out_is_not_said_to_need_images(known, monitor, tmp_path, caplog):
    with caplog.at_level("INFO", "dubio"):
        dubio.review(known[:3], monitor=monitor, evidence="map,shape", output=tmp_path)
    for said in (caplog.text, (tmp_path / "summary.json").read_text()):
        assert "image evidence is not used, since it is not in" in said
        assert "There is no image evidence" not in said
