import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from dubio.cases.view import CaseView
from dubio.report.classes import class_figures
from dubio.report.layers import FILL_OPACITY, border_of, outline_layer
from dubio.report.pictures import picture_case
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases
from dubio.workflows import gallery
from tests.cases.made import save

ROOM = 130_000


def view(uncertainty, **given):
    absent = dict.fromkeys(("labels", "truth", "image", "spacing", "ignore"))
    usual = {"background": 0, "class_names": {}, "step": 1}
    return CaseView(uncertainty=np.asarray(uncertainty, np.float32), **absent | usual | given)


def pixels(address, mode="L"):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert(mode))


def test_the_box_lies_on_the_most_uncertain_patch_in_both_frames():
    values = np.zeros((100, 200))
    values[70:90, 30:50] = 0.9
    picture = picture_case(view(values), ROOM)
    assert picture["frames"][0]["patch"] == {"top": 0.7, "left": 0.15, "height": 0.2, "width": 0.1}
    assert "y 70–89, x 30–49" in picture["place"]
    heat, patch = pixels(picture["frames"][1]["heat"]), picture["frames"][1]["patch"]
    rows, columns = np.nonzero(heat > 128)
    assert (rows.min() / heat.shape[0], columns.min() / heat.shape[1]) == (patch["top"], patch["left"])


def test_ignored_pixels_never_hold_the_patch():
    values, labels = np.zeros((40, 40)), np.zeros((40, 40), np.uint8)
    values[:10, :10], labels[:10, :10] = 1, 255
    values[25:35, 20:30] = 0.2
    assert "y 25–34, x 20–29" in picture_case(view(values, labels=labels, ignore=255), ROOM)["place"]


@pytest.mark.parametrize(
    ("spacing", "place", "aspect"),
    [
        (None, "z = 7 ", 40 / 30),
        ((5, 1, 2), "z = 7 ", 80 / 30),
        ((1, 6, 1), "y = 21 ", 40 / 20),
        ((2, 1, 6), "x = 33 ", 30 / 40),
    ],
)
def test_a_volume_is_cut_across_its_thick_axis_where_it_is_most_uncertain(spacing, place, aspect):
    values, image = np.full((20, 30, 40), 0.1), np.zeros((20, 30, 40), np.uint8)
    values[7, 21, 33], image[7, 21, 33] = 1, 200
    picture = picture_case(view(values, image=image, spacing=spacing), ROOM)
    frame = picture["frames"][0]
    assert place in picture["place"]
    assert frame["aspect"] == pytest.approx(aspect)
    assert pixels(frame["image"]).max() == 200
    assert pixels(frame["image"]).argmax() == pixels(frame["heat"]).argmax()
    assert np.argmax(picture["profile"]["bars"]) <= picture["profile"]["shown"]


def test_a_strided_map_gives_positions_in_the_full_map():
    values = np.zeros((40, 40))
    values[10:20, 30:40] = 1
    place = picture_case(view(values, step=8), ROOM)["place"]
    assert "y 80–152, x 240–312" in place
    assert "one pixel in 8" in place


def test_the_outline_is_solid_at_the_border_faint_inside_and_absent_outside():
    labels = np.zeros((64, 64), np.uint8)
    labels[16:48, 16:48] = 1
    frame = picture_case(view(labels * 0, labels=labels), ROOM)["frames"][0]
    opacity = pixels(frame["outline"], "RGBA")[320, :, 3]
    assert (opacity[159], opacity[160], opacity[479], opacity[480]) == (0, 255, 255, 0)
    assert 0 < opacity[320] < 64


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (30, 20)])
@pytest.mark.parametrize("width", [1, 3])
def test_a_border_is_where_scipy_finds_two_labels_under_a_cross(shape, width):
    labels = np.random.default_rng(0).choice(3, shape, p=[0.9, 0.05, 0.05])
    cross = np.zeros((2 * width + 1,) * 2, bool)
    cross[width], cross[:, width] = True, True
    expected = ndimage.morphological_gradient(labels, footprint=cross, mode="nearest") > 0
    assert (border_of(labels, width) == expected).all()


@pytest.mark.parametrize("count", [127, 128, 300])
@pytest.mark.parametrize("are_distinct", [False, True])
def test_each_class_keeps_its_colour_on_both_sides_of_a_palettes_limit(count, are_distinct):
    labels = np.arange(1, count + 1).repeat(3)[None]
    shades = {label: label if are_distinct else label % 5 for label in range(1, count + 1)}
    colours = {label: f"#{shade:06x}" for label, shade in shades.items()}
    drawn = pixels(outline_layer(labels, [], labels.size, colours=colours, width=1), "RGBA")[0]
    assert drawn[1::3].tolist() == [[0, *divmod(shade, 256), FILL_OPACITY] for shade in shades.values()]
    assert (drawn[3::3, 3] == 255).all()


def test_class_figures_worked_by_hand():
    case = view(
        [[0.1, 0.3, 0.5, 0.9, 1.0]],
        labels=np.array([[0, 0, 1, 1, 9]]),
        truth=np.array([[0, 2, 1, 0, 1]]),
        ignore=9,
        class_names={2: "tumour"},
    )
    rows = [(row["name"], row["share"], row["mean"], row["dice"]) for row in class_figures(case)["rows"]]
    assert rows == [
        ("tumour", 0, None, 0),
        ("class 1", 0.5, pytest.approx(0.7), pytest.approx(2 / 3)),
        ("background", 0.5, pytest.approx(0.2), None),
    ]


def test_of_5000_instances_the_most_uncertain_are_listed():
    labels = np.arange(5000).reshape(50, 100)
    figures = class_figures(view(labels / 5000, labels=labels))
    assert figures["rows"][0]["name"] == "class 4999"
    assert len(figures["rows"]) + figures["omitted"] == 5000
    assert len(figures["rows"]) <= 30


@pytest.mark.parametrize(
    ("image", "greys"),
    [
        (np.uint8([[0, 40]]), [0, 40]),
        (np.int16([[-1000, 400]]), [0, 255]),
        (np.float32([[np.nan, np.inf]]), [0, 255]),
        (np.float32([[7e9, 7e9]]), [0, 0]),
        (np.array([[False, True]]), [0, 255]),
        (np.uint16([[[0, 0, 0], [900, 900, 900]]]), [0, 255]),
    ],
)
def test_eight_bit_images_keep_their_brightness_and_others_are_stretched(image, greys):
    frame = picture_case(view([[0, 1]], image=image), ROOM)["frames"][0]
    assert pixels(frame["image"]).tolist() == [greys]


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 1), (1, 1, 1), (2, 1, 9)])
def test_slivers_and_wholly_ignored_cases_are_drawn(shape):
    labels = np.full(shape, 9)
    picture = picture_case(view(np.ones(shape), labels=labels, truth=labels, ignore=9), ROOM)
    assert not pixels(picture["frames"][0]["outline"], "RGBA")[..., 3].any()
    assert json.loads(json.dumps(picture, allow_nan=False))["classes"]["rows"] == []


def test_a_large_noisy_case_shrinks_to_its_allowance():
    random = np.random.default_rng(0)
    image, labels = (
        random.integers(256, size=(400, 700, 3), dtype=np.uint8),
        random.integers(19, size=(400, 700)),
    )
    assert (
        len(json.dumps(picture_case(view(random.random((400, 700)), image=image, labels=labels), ROOM)))
        < ROOM
    )


def test_the_gallery_stops_when_the_page_is_full(demo, monkeypatch):
    monkeypatch.setattr(gallery, "PICTURE_BYTES", 60_000)
    cases = find_cases([demo / "shifted" / "predictions"], ReadOptions())
    made = gallery.picture_cases(cases, ReadOptions(), most=100, threads=2)
    assert 0 < len(made.pictures) < len(cases)
    assert list(made.pictures) == [case.name for case in cases[: len(made.pictures)]]
    assert len(json.dumps(made.pictures, separators=(",", ":"))) <= 60_000
    assert f"first {len(made.pictures)} cases only" in made.why_absent


def pictured_with(folder, name, image, **options):
    save(folder / "maps/a.npy", np.full((20, 30), 0.7, np.float32))
    save(folder / "images" / name, image, **options)
    read = ReadOptions(images=str(folder / "images"))
    return gallery.picture_cases(find_cases([folder / "maps"], read), read, most=1, threads=1).pictures["a"]


def test_a_dim_second_stain_shows_beside_a_bright_first(tmp_path):
    stains = np.full((2, 20, 30), 100, np.uint16)
    stains[0, :5], stains[1, 15:] = 60_000, 300
    picture = pictured_with(tmp_path, "a.tif", stains, metadata={"axes": "CYX"})
    shown = pixels(picture["frames"][0]["image"], "RGB")
    assert shown[[0, 10, 19], 0].tolist() == [[255, 0, 255], [0, 0, 0], [0, 255, 0]]
    assert "magenta" in picture["noImage"]


def test_channels_that_are_not_pictured_are_mentioned(tmp_path):
    picture = pictured_with(tmp_path, "a.tif", np.ones((5, 20, 30), np.uint16), metadata={"axes": "CYX"})
    assert "first of the image's 5 channels" in picture["noImage"]


def test_transparency_is_no_stain(tmp_path):
    picture = pictured_with(tmp_path, "a.png", np.full((20, 30, 2), (90, 255), np.uint8))
    assert (pixels(picture["frames"][0]["image"], "RGB") == 90).all() and not picture["noImage"]


@pytest.mark.parametrize("side", [15, 30, 90])
def test_an_outline_is_the_border_of_the_resized_mask(side):
    rng = np.random.default_rng(0)
    labels, objects = (np.kron(rng.integers(3, size=(3, 5)), np.ones((6, 6), int)) for _ in range(2))
    drawn = pixels(outline_layer(labels, [], side, objects=objects, chosen=1, width=2), "RGBA")
    labels, objects = (
        ndimage.zoom(each, side / 30, order=0, mode="nearest", grid_mode=True) for each in (labels, objects)
    )
    is_white = border_of(labels == 1, 2) & (labels != 1)
    assert ((drawn == 255).all(axis=2) == is_white).all()
    assert ((drawn[..., 3] > FILL_OPACITY) == border_of(labels, 2) | border_of(objects, 2)).all()
