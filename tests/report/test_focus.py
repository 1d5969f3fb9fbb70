"""Where the pictures of a case look, given its worst structure."""

import numpy as np
import pandas as pd
import pytest

from dubio.monitor.structures.reasons import doubt_clause
from dubio.report.focus import Structure
from dubio.report.layers import outline_layer
from dubio.report.pictures import picture_case
from dubio.report.structures import worst_structures
from tests.report.phantoms import structure_rows, view
from tests.report.test_pictures import ROOM, pixels

SPLIT = "is in 2 pieces, usually 1"


@pytest.fixture
def labels():
    """A large organ, and the one under test."""
    volume = np.zeros((30, 40, 50), np.uint8)
    volume[20:28, 5:35, 30:48] = 1
    volume[4:12, 10:20, 10:20] = 2
    return volume


def picture(case, fault, *, label=2, size=800, centre=None, flagged=True):
    worst = Structure(name="gland", label=label, flagged=flagged, fault=fault, size=size, centre=centre)
    return picture_case(case, ROOM, labels=[1, 2], worst=worst)


def test_a_confident_fault_is_shown_and_not_the_doubt_of_another_organ(labels):
    labels[9, 8:22, 10:20] = 2
    made = picture(view(labels, 0.9 * (labels == 1)), "is much larger than in the reference")
    assert made["structure"] == "gland"
    assert made["place"] == "is outlined in white. The box marks it: slice z = 9, y 8–21, x 10–19."
    assert made["frames"][0]["spots"] == {2: [0.2, 0.2, 0.35, 0.2]}
    for frame in made["frames"]:
        assert (pixels(frame["outline"], "RGBA") == 255).all(axis=-1).any()


@pytest.mark.parametrize(
    ("island", "depth", "place"),
    [
        (np.s_[11:15, 30:33, 3:5], 30, "a loose piece: slice z = 11, y 30–32, x 3–4"),
        (np.s_[15:17, 12:15, 12:14], 30, "a loose piece: slice y = 13, z 15–16, x 12–13"),
        (np.s_[15:16, 12:15, 12:14], 18, "other slices: slice z = 15, y 12–14, x 12–13"),
        (np.s_[15:16, 30:33, 3:5], 30, "other slices: slice z = 15, y 30–32, x 3–4"),
    ],
)
def test_a_loose_piece_is_shown_with_the_main_one_if_any_slice_can(labels, island, depth, place):
    labels[island] = 2
    assert place in picture(view(labels[:depth]), SPLIT)["place"]


def test_a_far_island_counts_for_more_than_a_crumb_beside_the_organ(labels):
    labels[5, 21:23, 10:13] = labels[6, 37:39, 1:3] = 2
    assert "z = 6, y 37–38, x 1–2" in picture(view(labels), SPLIT)["place"]


def test_the_pieces_that_are_usual_are_not_taken_for_loose(labels):
    labels[4:12, 30:38, 10:20] = labels[6, 23:25, 12:14] = 2
    place = picture(view(labels), "has a stray island: it is in 3 pieces, usually 2")["place"]
    assert "z = 6, y 23–24, x 12–13" in place


def test_a_doubtful_structure_is_shown_at_its_own_most_uncertain_part(labels):
    values = np.zeros(labels.shape)
    values[labels == 2], values[26, 25:35, 38:48] = 1, 0.5
    case, doubt = view(labels, values), doubt_clause(0.4, 0.2, 0.1)
    for fault, flagged in (("like the reference cases", False), (doubt, True)):
        place = picture(case, fault, label=1, flagged=flagged)["place"]
        assert "its most uncertain part: slice z = 26, y 25–34, x 38–47" in place
    assert "The box marks it:" in picture(case, f"is more ragged than usual, and {doubt}", label=1)["place"]


def test_a_missing_structure_is_looked_for_in_the_truth_and_else_where_it_was_expected(labels):
    lost = np.where(labels == 2, 0, labels)
    missing = {"fault": "is missing", "size": 0, "centre": (6.2, 14.6, 30)}
    assert picture(view(lost, truth=labels), **missing)["place"] == (
        "is not predicted. The box marks where the truth has it: slice z = 8, y 10–19, x 10–19."
    )
    assert "where it was expected: slice z = 6, y 10–19, x 25–34" in picture(view(lost), **missing)["place"]
    assert "z = 6, y 4–22, x 20–38" in picture(view(lost, step=2), **missing)["place"]
    beyond = picture(view(lost), "is missing", label=None, size=0, centre=(99, -5, 30))
    assert "z = 29, y 0–9" in beyond["place"]
    nowhere = picture(view(lost), "is missing", size=0)
    assert nowhere["structure"] is None and "most predicted foreground" in nowhere["place"]


def test_a_lone_class_is_opened_on_only_if_it_is_flagged():
    table = pd.concat(
        [
            structure_rows("fine", ["polyp"]),
            structure_rows("split", ["polyp"], [SPLIT], y=3.0, x=4.0),
            structure_rows("several", ["stray rib", "liver"], label=[np.nan, 1]),
        ]
    )
    worst = worst_structures(table)
    assert list(worst) == ["split", "several"]
    assert (worst["split"].fault, worst["split"].centre) == (SPLIT, (3, 4))
    assert (worst["several"].name, worst["several"].label) == ("stray rib", None)


def test_given_colours_are_those_of_outline_and_legend():
    made = picture_case(view(np.uint8([[0, 1, 2]]), class_colours={2: "#102030"}), ROOM, labels=[1, 2])
    assert made["colours"] == {1: "#56b4e9", 2: "#102030"}
    assert pixels(made["frames"][0]["outline"], "RGBA")[0, -1, :3].tolist() == [16, 32, 48]


def test_500_colours_are_drawn_in_one_picture():
    colours = {label: f"#00{label:04x}" for label in range(1, 501)}
    drawn = pixels(outline_layer(np.arange(1, 501)[None], [0], 500, colours=colours), "RGBA")[0].astype(int)
    assert (256 * drawn[:, 1] + drawn[:, 2]).tolist() == list(colours)


def test_touching_objects_have_a_line_between_them():
    numbers = np.repeat([[7, 19]], 32, axis=1).repeat(64, axis=0)
    whole = view(np.ones_like(numbers), objects=numbers)
    opacity = pixels(picture_case(whole, ROOM)["frames"][0]["outline"], "RGBA")[320, :, 3]
    assert opacity[319] == opacity[320] == 255 > opacity[160]
