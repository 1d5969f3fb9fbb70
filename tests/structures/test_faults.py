"""A fault in one structure flags its case, and is named."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from benchmarks.torso import Torso
from dubio.monitor import orientation
from dubio.monitor.ranking import rank_without_reference
from tests.structures.cohort import (
    FAULTS,
    TORSO,
    faulty,
    numbered,
    patients,
    scored,
    write_masks,
    write_names,
)

WORDS = {
    "missing": "left adrenal gland is missing; it is present in 20 of 20 reference cases",
    "split": "right kidney is in 2 pieces, usually 1",
    "swapped": "right lung lies where left lung usually does",
    "leaking": r"left psoas is \d\.\d times its expected size",
    "island": "left hip has a stray island",
}


@pytest.fixture(scope="module")
def masks():
    return [patient.mask() for patient in patients(60, 0)]


@pytest.fixture(scope="module")
def ordinary(masks, tmp_path_factory):
    return scored(tmp_path_factory.mktemp("ordinary"), numbered(masks))


@pytest.fixture(scope="module")
def monitor(ordinary):
    return dubio.Monitor.fit(ordinary[:20])


@pytest.fixture(scope="module")
def planted(masks, tmp_path_factory):
    return scored(tmp_path_factory.mktemp("planted"), {fault: faulty(masks[-1], fault) for fault in FAULTS})


@pytest.mark.parametrize("fault", FAULTS)
def test_masks_alone_and_twenty_references_find_and_name_it(monitor, planted, fault):
    table = planted[planted["case"] == fault]
    (case,) = monitor.check(table).to_dict("records")
    assert case["flagged"]
    assert pd.Series([case["reason"]]).str.contains(WORDS[fault]).all(), case["reason"]
    rows = monitor.check(table, level="structure")
    assert len(rows) == 14
    assert (
        set(rows["label"][rows["flagged"]]) == set(rows["label"][: len(FAULTS[fault])]) == set(FAULTS[fault])
    )
    assert case["worst_structure"] == rows["structure"][0] == TORSO.names[rows["label"][0]]


def test_false_alarms_stay_within_alpha(ordinary):
    flagged = []
    for seed in range(12):
        table = ordinary.sample(frac=1, random_state=seed)
        monitor = dubio.Monitor.fit(table[:20])
        flagged.append(monitor.check(table[20:], alpha=0.1)["flagged"].mean())
    assert 0.02 < np.mean(flagged) <= 0.11


def test_one_organ_among_a_hundred(tmp_path):
    torso = Torso(100)
    *known, last = (patient.mask() for patient in patients(21, 1, torso))
    cases = {"sound": last, "split": faulty(last, "split", (77,)), "missing": faulty(last, "missing", (50,))}
    table = scored(tmp_path, numbered(known, "a") | cases, torso)
    checked = dubio.Monitor.fit(table[:20]).check(table[20:]).set_index("case")
    assert checked["flagged"].to_dict() == {"missing": True, "sound": False, "split": True}
    assert checked["priority"].idxmin() == "sound"
    assert list(checked["worst_structure"][["missing", "split"]]) == [torso.names[50], torso.names[77]]


def test_losing_any_structure_raises_the_priority_even_of_a_faulty_case(monitor, masks, tmp_path):
    bad = faulty(masks[-1], "island")
    lost = {f"lost_{label:02}": faulty(bad, "missing", (label,)) for label in TORSO.names}
    before, *after = monitor.check(scored(tmp_path, {"before": bad} | lost))["priority"]
    assert min(after) > before


@pytest.mark.parametrize("stored_as", [[[0, -1], [1, -1], [2, 1]], [[2, -1], [0, 1], [1, -1]]])
def test_another_orientation_changes_nothing_but_the_indices(monitor, planted, masks, tmp_path, stored_as):
    turned = scored(tmp_path, {fault: faulty(masks[-1], fault) for fault in FAULTS}, stored_as=stored_as)
    assert turned["patient_axes"][0] != planted["patient_axes"][0]
    assert_frame_equal(monitor.check(turned), monitor.check(planted), rtol=1e-3)

    # The missing organ is expected where this file would have had it.
    whole = scored(tmp_path / "whole", {"a": masks[-1]}, stored_as=stored_as, level="structure")
    expected = monitor.check(turned, level="structure").query("case == 'missing'").iloc[0]
    assert expected[["z", "y", "x"]].tolist() == pytest.approx(whole.loc[1, ["z", "y", "x"]].tolist(), abs=2)


def test_turning_keeps_the_places_in_their_order_so_that_runs_round_alike(planted):
    turned = orientation.turned(planted.assign(patient_axes="RAS"), "LAS")
    assert list(turned.filter(like="shape.place_x")) == list(planted.filter(like="shape.place_x"))


def test_images_with_their_axes_in_another_order_get_a_warning(tmp_path):
    people, tables = patients(11, 0), []
    for part, chosen, stored_as in (("a", people[:10], None), ("b", people[10:], [[2, 1], [1, 1], [0, 1]])):
        images = write_masks(tmp_path / part / "images", numbered(each.image for each in chosen), stored_as)
        masks = numbered(each.mask() for each in chosen)
        tables.append(scored(tmp_path / part, masks, stored_as=stored_as, images=images))
    with pytest.warns(dubio.DubioWarning, match="The axes of 1 case are stored in another order"):
        dubio.Monitor.fit(tables[0]).check(tables[1], alpha=0.2)


def test_a_mirrored_scan_is_not_taken_for_another_orientation(monitor, masks, tmp_path):
    assert monitor.check(scored(tmp_path, {"a": masks[-1][..., ::-1]}))["flagged"].all()


def test_partial_scans_rightly_lack_what_lies_beyond_them(masks, tmp_path):
    cuts = [slice(None), slice(0, 14), slice(14, None)]
    partial = [mask[cuts[place % 3]] for place, mask in enumerate(masks)]
    table = scored(tmp_path, numbered(partial, "a") | {"lost": faulty(masks[-1], "missing")[:14]})
    monitor = dubio.Monitor.fit(table[:45])
    checked = monitor.check(table[45:])
    assert checked["flagged"].iloc[-1] and checked["flagged"].sum() <= 2
    assert checked["reason"].iloc[-1].startswith("left adrenal gland is missing")
    absent = monitor.check(table[45:-1], level="structure").query("size == 0")
    assert len(absent) > 30 and not absent["flagged"].any()
    assert absent["reason"].str.startswith("absent").all()


def test_a_rare_short_scan_is_not_said_to_have_lost_an_organ(tmp_path):
    random, masks = np.random.default_rng(0), np.zeros((25, 44, 10, 10), np.uint8)
    for mask in masks:  # five blocks in a row
        for label, (deep, high, wide) in enumerate(random.integers(3, 6, (5, 3)), 1):
            mask[8 * label - 6 :][:deep, 2 : 2 + high, 2 : 2 + wide] = label
    ranked = rank_without_reference(scored(tmp_path, numbered(masks[:24], "a") | {"short": masks[24, :32]}))
    reason = f"the scan ends before {TORSO.names[5]}, which is rare in the rest of the batch"
    assert ranked.cases["reason"].iloc[-1] == reason
    assert "like the other cases" in set(ranked.structures()["reason"])


@pytest.mark.parametrize("count", [2, 4])
def test_with_no_reference_a_few_islands_do_not_hide_themselves(masks, ordinary, tmp_path, count):
    islands = np.array(masks[-count:])
    islands[:, 2, 2:4, 2:4] = 8  # too small to make a case unusual as a whole
    batch = pd.concat([scored(tmp_path, numbered(islands, "island")), ordinary[count:40]], ignore_index=True)
    ranked = rank_without_reference(batch).cases
    # One sound case has an unusually small hip, and may come among them.
    assert ranked["priority"].rank(ascending=False)[:count].max() <= count + 1
    assert ranked["reason"][:count].str.contains("left hip has a stray island").all()


def test_an_organ_that_is_often_absent_is_no_fault(masks, tmp_path):
    some = [faulty(mask, "missing") if place % 3 == 0 else mask for place, mask in enumerate(masks[:31])]
    table = scored(tmp_path, numbered(some))
    rows = dubio.Monitor.fit(table[:30]).check(table[30:], level="structure").set_index("label")
    assert (rows.loc[2, "reason"], rows.loc[2, "flagged"]) == (
        "absent, as in 10 of 30 reference cases",
        False,
    )


def test_one_faulty_reference_scan_excuses_no_other_loss(ordinary, masks, planted, tmp_path):
    lacking = scored(tmp_path, {"lacking": faulty(masks[30], "missing", (9,))})
    with pytest.warns(dubio.DubioWarning, match="lacking: right femur is missing"):
        monitor = dubio.Monitor.fit(pd.concat([ordinary[:19], lacking], ignore_index=True))
    batch = pd.concat([planted.query("case == 'missing'"), ordinary[-1:]], ignore_index=True)
    lost, sound = monitor.check(batch, alpha=0.1).to_dict("records")
    assert lost["flagged"] and lost["priority"] > sound["priority"] + 10
    rows = monitor.check(batch, alpha=0.1, level="structure")
    assert rows["structure"][rows["flagged"]].tolist() == ["left adrenal gland"]

    femur = scored(
        tmp_path / "femur", {fault: faulty(masks[-1], fault, (9,)) for fault in ("missing", "split")}
    )
    lost, split = monitor.check(femur)["priority"]
    assert lost > split


def test_a_voxel_without_a_unit_is_taken_to_have_the_references(monitor, planted):
    bare = planted.drop(columns="voxel_mm")
    columns = ["priority", "flagged", "worst_structure"]
    assert_frame_equal(monitor.check(bare)[columns], monitor.check(planted)[columns], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The monitor knows no objects")
def test_a_lone_scan_whose_labels_are_taken_for_objects_gets_a_warning(monitor, masks, tmp_path):
    source = write_masks(tmp_path / "masks", {"a": masks[-1]})
    with pytest.warns(dubio.DubioWarning, match="classes is 1 here and 14 in the reference"):
        dubio.review(source, monitor=monitor, objects=True)
    named = dubio.review(source, monitor=monitor, objects=True, names=write_names(tmp_path))
    assert not named["flagged"].any()


def test_a_name_under_another_label_gets_a_warning(monitor, planted):
    renamed = planted.assign(class_names='{"1": "left adrenal gland"}')
    with pytest.warns(dubio.DubioWarning, match="left adrenal gland is label 1 here and label 2 in the ref"):
        monitor.check(renamed)


def test_a_class_that_the_reference_never_has(monitor, masks, tmp_path):
    mask = masks[-1].copy()
    mask[2:4, 2:6, 2:6] = 15
    (reason,) = monitor.check(scored(tmp_path, {"a": mask}))["reason"]
    assert reason.startswith("class 15 is present, which it is in 0 of 20 reference cases")


def test_a_case_does_not_depend_on_its_batch_or_on_the_order_of_the_reference(ordinary, monitor, planted):
    shuffled = dubio.Monitor.fit(ordinary[:20].sample(frac=1, random_state=0))
    batch = pd.concat([planted, ordinary[20:25]], ignore_index=True)
    alone = pd.concat([shuffled.check(batch[place : place + 1]) for place in range(len(batch))])
    assert_frame_equal(alone, monitor.check(batch))


def test_explanations_still_sum_to_the_novelty(monitor, planted):
    explained = monitor.explain(planted)
    assert list(explained.sum(axis=1) + monitor.baseline) == pytest.approx(
        list(monitor.check(planted)["novelty"])
    )


def test_a_table_without_the_structures_columns_is_judged_by_the_rest(monitor, ordinary):
    bare = ordinary[20:].drop(columns=ordinary.filter(like="structure.").columns)
    assert (monitor.check(bare)["p_value"] >= monitor.check(ordinary[20:])["p_value"]).all()
    with pytest.raises(dubio.InputError, match="have no structures"):
        monitor.check(bare, level="structure")


def test_with_no_reference_the_batch_shows_what_is_usual(ordinary, planted):
    table = dubio.review(pd.concat([ordinary[:55], planted]))
    assert {"missing", "split", "swapped", "island"} <= set(table["case"][:6])
    assert table.set_index("case")["worst_structure"]["split"] == "right kidney"
    assert not table["flagged"].any()
