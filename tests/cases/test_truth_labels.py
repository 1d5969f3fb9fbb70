"""What a truth's labels mean: renumbered, in colours, or as regions that overlap."""

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

import dubio
from dubio.errors import InputError
from tests.cases.made import argmax, entropy, one, probabilities, save, table
from tests.refusals import refused

P = probabilities(4, 20, 24)
MASK = argmax(P)
RADIUS = np.hypot(*np.ogrid[-12:12, -14:14])
#: A tumour's core, the whole of it, and the rim of the core.
REGIONS = np.stack([RADIUS < 7, RADIUS < 11, (RADIUS >= 4) & (RADIUS < 7)])
SIGMOIDS = {"kind": "probabilities", "axes": "CYX"}


@pytest.mark.parametrize("truth_map", ["9=3, 7=IGNORE", {9: 3, 7: "ignore"}, {"9": 3, "7": "ignore"}])
def test_a_map_renumbers_and_leaves_out(tmp_path, truth_map):
    truth = np.where(MASK == 3, 9, MASK).astype("u1")
    truth[:5], truth[-1] = 7, 1
    source = save(tmp_path / "a.npy", P)
    row = one(source, truth=save(tmp_path / "a.png", truth), truth_map=truth_map)
    assert row["dice"] == pytest.approx(dubio.dice(MASK[5:], np.where(truth == 9, 3, truth)[5:]))
    assert (row["avg"], row["ignore"]) == (one(source)["avg"], "none")


def test_labels_are_swapped_at_once_and_may_be_merged(tmp_path):
    source = save(tmp_path / "a.npy", P)
    truth = np.choose(MASK, [0, 2, 1, 3]).astype("u1")
    truth[:10][MASK[:10] == 3] = 4
    assert one(source, truth=save(tmp_path / "a.png", truth), truth_map="1=2,2=1,4=3")["dice"] == 1


@pytest.mark.parametrize("ignore", [None, 255, 200])
def test_lowering_leaves_void_as_it_is(tmp_path, ignore):
    truth = MASK + 1
    truth[:3], truth[-3:] = 0, ignore or 255
    options = {"truth": save(tmp_path / "a.png", truth), "truth_map": -1, "ignore": ignore}
    assert one(save(tmp_path / "a.npy", P), background=None, **options)["dice"] == 1


def test_one_hot_truth_is_renumbered_too(tmp_path):
    truth = save(tmp_path / "truth.npy", np.eye(4, dtype="u1")[np.choose(MASK, [0, 2, 1, 3])])
    assert one(save(tmp_path / "a.npy", P), truth=truth, truth_map="1=2,2=1")["dice"] == 1


@pytest.mark.parametrize("text", ["4", "4=", "a=1", "4=3,4=2", "4=-1", "-1,4=3", "", "1=2=3", f"1={2**40}"])
def test_a_malformed_map_is_refused(text):
    with refused("^--truth-map"):
        dubio.score("nowhere", truth_map=text)


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (lambda mask: mask[:, ::-1], "flipped along Y"),
        (lambda mask: mask[::-1, :, ::-1], "flipped along Z and X"),
        (lambda mask: mask.T, "transposed from ZYX to XYZ"),
    ],
)
def test_another_orientation_is_named_and_not_applied(tmp_path, turn, words):
    masks = [argmax(probabilities(3, 12, 12, 12, seed=seed)) for seed in range(4)]
    for seed, mask in enumerate(masks):
        save(tmp_path / f"out/{seed}.npy", probabilities(3, 12, 12, 12, seed=seed))
        save(tmp_path / f"truth/{seed}.npy", turn(mask))
    with pytest.warns(dubio.DubioWarning, match=f"would be 1.00 with the truth {words}\\."):
        rows = table(tmp_path / "out", truth=tmp_path / "truth")
    assert rows["dice"].tolist() == pytest.approx([dubio.dice(mask, turn(mask)) for mask in masks])


def test_a_model_that_is_simply_wrong_gets_no_such_warning(tmp_path):
    for seed in range(4):
        save(tmp_path / f"out/{seed}.npy", probabilities(3, 30, 30, seed=seed))
        save(tmp_path / f"truth/{seed}.png", argmax(probabilities(3, 30, 30, seed=seed + 9)))
    assert table(tmp_path / "out", truth=tmp_path / "truth")["dice"].max() < 0.5


def test_nor_does_a_model_that_takes_the_background_for_foreground(tmp_path):
    """Inverting the truth would give a high Dice, since nearly every pixel would then be foreground."""
    true = RADIUS < 4
    row = one(save(tmp_path / "a.npy", np.where(true, 0.2, 0.6)), truth=save(tmp_path / "truth.npy", true))
    assert row["dice"] == 0


def test_a_map_that_the_predicted_masks_do_not_need_is_not_advised(tmp_path, said):
    masks = save(tmp_path / "masks.png", np.where(MASK == 3, 4, MASK).astype("u1"))
    source = save(tmp_path / "a.npy", P)
    assert one(source, labels=masks, truth=masks)["dice"] == 1 and "truth_map" not in said()
    with pytest.warns(dubio.DubioWarning, match="would be 1.00 without truth_map="):
        one(source, labels=masks, truth=masks, truth_map="4=3")


def test_labels_that_match_no_class_are_named(tmp_path):
    truth = np.choose(MASK, [7, 8, 11, 12]).astype("u1")
    truth[0] = 1
    source, truth = save(tmp_path / "a.npy", P), save(tmp_path / "a.png", truth)
    with pytest.warns(dubio.DubioWarning, match=r'"7=0,8=1,11=2,12=3".*the labels 1, .* 1=ignore'):
        one(source, truth=truth, background=None)
    assert one(source, truth=truth, background=None, truth_map="7=0,8=1,11=2,12=3,1=ignore")["dice"] == 1


def test_thresholded_regions_serve_as_the_predicted_masks(tmp_path):
    masks = save(tmp_path / "masks.npy", REGIONS.astype("u1"))
    source = save(tmp_path / "a.npy", expit(6.0 * REGIONS - 3))
    row = one(source, labels=masks, truth=masks, **SIGMOIDS)
    assert (row["dice"], row["structure.pixels.3"]) == (1, REGIONS[2].sum())


def test_one_hot_masks_with_gaps_are_not_taken_for_regions(tmp_path):
    channels = np.eye(4, dtype="u1")[MASK]
    channels[0] = 0
    with refused("has 4 values a pixel"):
        one(save(tmp_path / "a.png", MASK), truth=save(tmp_path / "truth.npy", channels))


def test_one_member_in_percent_is_warned_of(tmp_path):
    members = [save(tmp_path / "x/a.npy", P[1]), save(tmp_path / "y/a.npy", (100 * P[1]).astype("u1"))]
    with pytest.warns(dubio.DubioWarning, match="If 100 stands for 1"):
        one([member.parent for member in members], ensemble=True)


def names(folder, colours):
    rows = "".join(f"{label},class {label},#{bytes(colour).hex()}\n" for label, colour in colours.items())
    (folder / "names.csv").write_text("label,name,colour\n" + rows)
    return folder / "names.csv"


COLOURS = {0: (9, 9, 90), 1: (128, 128, 128), 2: (255, 255, 255), 3: (255, 109, 4)}
PALETTE = np.array(list(COLOURS.values()), np.uint8)


@pytest.mark.parametrize(
    "form", ["a.png", "a.bmp", "a.tif", "a.npy", "alpha.png", "palette.png", "planes.npy"]
)
def test_colours_are_decoded_in_any_form(tmp_path, form):
    picture, path = PALETTE[MASK], tmp_path / "truth" / form
    if form == "alpha.png":
        picture = np.dstack([picture, np.full_like(MASK, 255)])
    save(path, np.moveaxis(picture, -1, 0) if form == "planes.npy" else picture, photometric="rgb")
    if form == "palette.png":  # as an optimiser numbers them
        Image.fromarray(picture).quantize(4).save(path)
    source = save(tmp_path / "out.npy", P)
    row = one(source, truth=path, labels=path, names=names(tmp_path, COLOURS))
    assert (row["dice"], row["bca"]) == (1, one(source)["bca"])


def test_a_picture_of_only_grey_classes_is_decoded_too(tmp_path):
    mask = 1 + MASK % 2
    source = save(tmp_path / "a.npy", 0.1 + 0.6 * np.eye(4)[mask])
    assert (
        one(source, truth=save(tmp_path / "a.png", PALETTE[mask]), names=names(tmp_path, COLOURS))["dice"]
        == 1
    )


def test_labels_saved_as_grey_or_with_another_palette_stay_labels(tmp_path):
    grey, indexed = save(tmp_path / "grey.png", np.dstack([MASK] * 3)), Image.fromarray(MASK)
    indexed.putpalette(range(12))
    indexed.save(tmp_path / "indexed.png")
    for truth in (grey, tmp_path / "indexed.png"):
        assert one(save(tmp_path / "a.npy", P), truth=truth, names=names(tmp_path, COLOURS))["dice"] == 1


def test_coloured_masks_alone(tmp_path):
    source, truth = save(tmp_path / "a.png", PALETTE[MASK]), save(tmp_path / "truth.npy", MASK)
    assert one(source, truth=truth, names=names(tmp_path, COLOURS))["dice"] == 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_stray_colour_is_named_and_may_be_void(tmp_path, suffix):
    picture = PALETTE[MASK]
    picture[:2] = (224, 224, 192)
    source, truth = save(tmp_path / "a.npy", P), save(tmp_path / f"a{suffix}", picture, photometric="rgb")
    with refused("no class: #e0e0c0.*255 for void"):
        one(source, truth=truth, names=names(tmp_path, COLOURS))
    assert one(source, truth=truth, names=names(tmp_path, COLOURS | {255: (224, 224, 192)}))["dice"] == 1
    with refused("both label 3 and label 4"):
        one(source, truth=truth, names=names(tmp_path, COLOURS | {4: COLOURS[3]}))


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1), (2, 1, 0)])
def test_nested_sigmoids_paint_the_innermost_in_any_order(tmp_path, order):
    core, whole, rim = np.argsort(order) + 1
    truth = np.select([REGIONS[2], REGIONS[0], REGIONS[1]], [rim, core, whole]).astype("u1")
    source = save(tmp_path / "a.npy", expit(6.0 * REGIONS[list(order)] - 3))
    assert one(source, truth=save(tmp_path / "a.png", truth), **SIGMOIDS)["dice"] == 1


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("one_is", [1, 255])
def test_truth_with_a_channel_for_each_sigmoid_is_compared_region_by_region(tmp_path, last, one_is):
    true = np.roll(REGIONS, 2, axis=2)
    truth = save(tmp_path / "truth.npy", one_is * (np.moveaxis(true, 0, -1) if last else true).astype("u1"))
    row = one(save(tmp_path / "a.npy", expit(6.0 * REGIONS - 3)), truth=truth, **SIGMOIDS)
    each = [
        2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
        for ours, theirs in zip(REGIONS, true, strict=True)
    ]
    assert row["dice"] == pytest.approx(np.mean(each))
    assert [row[f"structure.dice.{label}"] for label in (1, 2, 3)] == pytest.approx(each, rel=1e-5)


def test_truth_may_leave_out_the_backgrounds_channel_or_the_last(tmp_path):
    source, channels = save(tmp_path / "a.npy", P), np.eye(4, dtype="u1")[MASK]
    assert one(source, truth=save(tmp_path / "truth.npy", channels[..., 1:]))["dice"] == 1
    fewer = np.minimum(MASK, 2)
    truth = save(tmp_path / "truth.npy", np.eye(3, dtype="u1")[fewer])
    assert one(source, truth=truth)["dice"] == pytest.approx(dubio.dice(MASK, fewer))


def test_sigmoids_among_classes_are_warned_of(tmp_path):
    save(tmp_path / "a.npy", P)
    save(tmp_path / "b.npy", P / 2)
    with pytest.warns(dubio.DubioWarning, match='such as b, are read as independent.*kind="scores"'):
        table(tmp_path, **SIGMOIDS)
    assert table(tmp_path, kind="scores", axes="CYX")["avg"].tolist() == pytest.approx(
        [entropy(P).mean()] * 2
    )


def test_scores_are_never_negative(tmp_path):
    with pytest.raises(InputError, match=r'never negative\. For logits pass kind="logits"'):
        one(save(tmp_path / "a.npy", P - 0.1), kind="scores", axes="CYX")
