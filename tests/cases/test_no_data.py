"""Pixels with no data count in no score, and pixels that were never written are noted."""

import numpy as np
import pytest

import dubio
from dubio.errors import InputError
from tests.cases.made import (
    argmax,
    assert_scores,
    both,
    entropy,
    logits,
    one,
    probabilities,
    save,
    table,
    view,
)
from tests.cases.test_large import shrink

P = probabilities(3, 20, 40)
HAS_DATA = np.broadcast_to(np.arange(40) >= 10, (20, 40))
OTHER = argmax(probabilities(3, 20, 40) * np.array([1, 1.5, 1])[:, None, None])


def geotiff(path, values, mark, kind="f4"):
    values = np.where(HAS_DATA, values.astype(float), mark).astype(kind)
    planes = {"planarconfig": "separate"} if values.ndim == 3 else {}
    return save(path, values, extratags=[(42113, "s", 0, str(mark), True)], **planes)


def as_if_cropped(p, **options):
    """The scores that use no window, which are those of the part that has data."""
    scores = ["avg", "bca", "ica", "ata_0.5", "aqa_0.9"]
    return dubio.aggregate(entropy(p)[:, 10:], scores, labels=argmax(p)[:, 10:], **options)


@pytest.mark.parametrize("mark", [-99999, np.nan, 255, 0, -np.inf])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_tag_leaves_pixels_out_of_every_score_and_of_dice(tmp_path, monkeypatch, mark, is_large):
    if is_large:
        shrink(monkeypatch, giant=500, band=200)
    truth = save(tmp_path / "truth.png", OTHER)
    row = one(geotiff(tmp_path / "a.tif", P, mark), truth=truth)
    labels = np.where(HAS_DATA, argmax(P), 9)
    assert_scores(row, dubio.aggregate(entropy(P), labels=labels, ignore=9))
    cropped = one(save(tmp_path / "b.npy", P[..., 10:]), truth=save(truth, OTHER[:, 10:]))
    assert_scores(
        row, {name: cropped[name] for name in ("avg", "bca", "foreground", "soft_dice_loss", "dice")}
    )
    assert row["structure.pixels.1"] == cropped["structure.pixels.1"]
    assert row["note"] == "25% of the pixels have no data"


def test_cases_with_and_without_holes_are_monitored_together(tmp_path):
    for seed in range(24):
        p = probabilities(3, 20, 40, seed=seed)
        folder = tmp_path / ("new" if seed > 20 else "reference")
        geotiff(folder / f"{seed}.tif", p, -9999) if seed % 2 else save(folder / f"{seed}.npy", p)
        geotiff(tmp_path / f"images/{seed}.tif", 1000 * p[1], -9999, "i2")
        save(tmp_path / f"truth/{seed}.png", argmax(p))
    reading = {"images": tmp_path / "images", "truth": tmp_path / "truth"}
    dubio.review(
        tmp_path / "new", reference=tmp_path / "reference", output=tmp_path / "out", objects=True, **reading
    )
    rows = table(tmp_path / "out/review.csv")
    assert set(rows["ignore"]) == {"none"} and set(rows["dice"]) == {1}
    assert "-1" not in {column.rpartition(".")[2] for column in rows}


def test_an_images_mark_is_read_as_nan_is(tmp_path):
    source, image = save(tmp_path / "a.npy", P), np.rint(1000 * P[1])
    tagged = one(source, images=geotiff(tmp_path / "tagged.tif", image, -9999, "i2"))
    plain = one(source, images=save(tmp_path / "plain.npy", np.where(HAS_DATA, image, np.nan).astype("f4")))
    assert tagged == plain


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (logits(3, 20, 40), {"kind": "logits", "axes": "CYX"}),
        (np.log(P), {}),
        (3 * P, {"kind": "scores", "axes": "CYX"}),
        (np.stack([P, P]), {"axes": "SCYX"}),
    ],
    ids=["logits", "logarithms", "scores", "samples"],
)
def test_every_kind_takes_the_option(tmp_path, values, options):
    source = save(tmp_path / "a.npy", np.where(HAS_DATA, values, -9999).astype("f4"))
    assert_scores(one(source, nodata=-9999, **options), as_if_cropped(P))


def test_masks_beside_the_prediction_may_hold_anything_there(tmp_path):
    source = save(tmp_path / "a.npy", np.where(HAS_DATA, P, np.nan))
    labels = save(tmp_path / "labels.npy", np.where(HAS_DATA, argmax(P), np.nan))
    assert_scores(one(source, nodata=np.nan, labels=labels, truth=labels), as_if_cropped(P) | {"dice": 1})
    assert_scores(one(source, nodata="nan", labels=save(labels, argmax(P)), ignore=7), as_if_cropped(P))


def test_a_hole_in_one_member_is_a_hole(tmp_path):
    members = [geotiff(tmp_path / "x/a.tif", P, -1).parent, save(tmp_path / "y/a.npy", P).parent]
    assert_scores(one(members, ensemble=True), as_if_cropped(P))


def test_zero_in_only_some_classes_is_a_probability(tmp_path):
    p = both(np.clip(3 * P[1] - 1, 0, 1))
    assert_scores(one(geotiff(tmp_path / "a.tif", p, 0)), as_if_cropped(p))


def test_a_tag_that_may_be_a_value_is_remarked_on_and_can_be_disregarded(tmp_path, said):
    source = geotiff(tmp_path / "a.tif", P[1], 0)
    assert one(source)["avg"] == pytest.approx(entropy(both(P[1]))[HAS_DATA].mean())
    assert 'nodata="none"' in said()
    assert one(source, nodata="none")["avg"] == pytest.approx((entropy(both(P[1])) * HAS_DATA).mean())


def test_nan_that_is_not_the_mark_is_refused(tmp_path):
    damaged = P.copy()
    damaged[:, 5, 20] = np.nan
    source = geotiff(tmp_path / "a.tif", damaged, -9999)
    with pytest.raises(InputError, match=r'NaN.*nodata="nan"'):
        one(source)
    valid = HAS_DATA & ~np.isnan(damaged[0])
    assert one(source, nodata="nan")["avg"] == pytest.approx(entropy(P)[valid].mean())


def test_a_tile_with_no_data_at_all_is_invalid_alone(tmp_path):
    geotiff(tmp_path / "a.tif", P, -1)
    geotiff(tmp_path / "b.tif", np.full_like(P, -1), -1)
    geotiff(tmp_path / "c.tif", np.full_like(P[0], -1), -1)
    rows = table(tmp_path)
    assert rows["status"].tolist() == ["ok", "invalid", "invalid"]
    assert all("no pixel with data" in note for note in rows["note"][1:])


@pytest.mark.parametrize(("mark", "kind"), [(255, "u1"), (-9999, "i2"), (np.nan, "f4"), (7, "u1")])
def test_a_truths_own_tag_changes_dice_and_no_score(tmp_path, mark, kind):
    source = save(tmp_path / "a.npy", P)
    row = one(source, truth=geotiff(tmp_path / "truth.tif", OTHER, mark, kind))
    assert row["dice"] == pytest.approx(dubio.dice(argmax(P)[:, 10:], OTHER[:, 10:]))
    assert row["avg"] == one(source)["avg"]


def test_a_truths_tag_of_0_is_its_background(tmp_path, said):
    source, truth = save(tmp_path / "a.npy", P), geotiff(tmp_path / "truth.tif", argmax(P), 0, "u1")
    assert one(source, truth=truth)["dice"] == pytest.approx(dubio.dice(argmax(P), argmax(P) * HAS_DATA))
    assert 'truth_map="0=ignore"' in said()
    assert one(source, truth=truth, truth_map="0=ignore")["dice"] == 1


@pytest.mark.parametrize(("mark", "kind"), [(255, "u1"), (-9999, "f4")])
def test_masks_alone_have_holes_too(tmp_path, mark, kind):
    source, truth = geotiff(tmp_path / "a.tif", argmax(P), mark, kind), save(tmp_path / "truth.png", OTHER)
    row = one(source, truth=truth)
    assert row["dice"] == pytest.approx(dubio.dice(argmax(P)[:, 10:], OTHER[:, 10:]))
    assert (row["shape.classes"], row["ignore"]) == (2, "none")
    seen = view(source)
    assert np.array_equal(seen.labels == seen.ignore, ~HAS_DATA)


@pytest.mark.parametrize(
    ("values", "options", "note"),
    [
        (P, {}, "are 0 in every class"),
        (logits(3, 20, 40), {"kind": "logits", "axes": "CYX"}, "have one logit for every class"),
    ],
)
def test_pixels_that_were_never_written_are_noted(tmp_path, values, options, note):
    source = save(tmp_path / "a.npy", values * HAS_DATA)
    assert one(source, **options)["note"].startswith(f"25% of the pixels {note}")
    assert_scores(one(source, nodata=0, **options), as_if_cropped(P))
    assert one(save(source, values), **options)["note"] == ""


def test_so_are_those_of_one_member(tmp_path):
    members = [save(tmp_path / "x/a.npy", P * HAS_DATA).parent, save(tmp_path / "y/a.npy", P).parent]
    assert one(members, ensemble=True)["note"].startswith("25% of the pixels are 0")


def test_a_hole_in_one_folds_mask_is_no_dissent(tmp_path):
    folds = [save(tmp_path / f"{fold}/a.tif", argmax(P)).parent for fold in "xy"]
    folds.append(geotiff(tmp_path / "z/a.tif", argmax(P), 255, "u1").parent)
    row = one(folds, ensemble=True)
    assert (row["avg"], row["pairwise_dice_loss"], row["note"]) == (0, 0, "25% of the pixels have no data")
    assert one(folds[2])["note"] == row["note"]


def test_masks_of_0_and_255_keep_their_foreground_despite_a_tag(tmp_path, said):
    tag = {"extratags": [(42113, "s", 0, "255", True)]}
    predicted, true = P[1] > 0.5, P[1] > 0.2
    source, mask = (
        save(tmp_path / "a.npy", P[1]),
        save(tmp_path / "a.tif", 255 * predicted.astype("u1"), **tag),
    )
    truth = save(tmp_path / "truth.tif", 255 * true.astype("u1"), **tag)
    for given, options in ((source, {}), (source, {"labels": mask}), (mask, {}), (mask, {"kind": "masks"})):
        assert one(given, truth=truth, **options)["dice"] == pytest.approx(dubio.dice(predicted, true))
    assert "255 is foreground despite their tag. If it does mark no data, pass ignore=255" in said()
    assert one(source, truth=truth, ignore=255)["dice"] == 1  # nothing is left on either side


def test_an_empty_tile_among_others_keeps_its_tag(tmp_path):
    for name, values in (("a", P[1]), ("b", P[1] / 4)):
        save(tmp_path / f"out/{name}.npy", values)
        geotiff(tmp_path / f"truth/{name}.tif", values > 0.5, 255, "u1")
    assert table(tmp_path / "out", truth=tmp_path / "truth")["dice"].tolist() == [1, 1]


def test_a_mark_is_given_as_it_is_stored_before_the_files_scaling(tmp_path):
    percent = np.rint(100 * P[1])
    scaling = '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.01</Item></GDALMetadata>'
    stored = np.where(HAS_DATA, percent, 255).astype("u1")
    source = save(tmp_path / "a.tif", stored, extratags=[(42112, "s", 0, scaling, True)])
    with pytest.raises(InputError, match=r"pass nodata=2\.55\."):
        one(source)
    for mark in (255, 2.55):
        assert one(source, nodata=mark)["avg"] == pytest.approx(entropy(both(percent / 100))[HAS_DATA].mean())


@pytest.mark.parametrize(
    ("values", "mark", "options"),
    [
        (logits(1, 20, 40)[0], -9999, {"kind": "logits"}),
        (200 * P, 255, {"kind": "scores", "axes": "CYX"}),
        (P.max(axis=0), 0, {"kind": "confidence"}),
    ],
)
def test_a_mark_that_the_kind_allows_is_noted(tmp_path, values, mark, options):
    source = save(tmp_path / "a.npy", np.where(HAS_DATA, values, mark))
    assert "25% of the pixels may hold a mark for no data" in one(source, **options)["note"]
    cropped = one(save(tmp_path / "b.npy", values[..., 10:]), **options)
    assert one(source, nodata=mark, **options)["avg"] == pytest.approx(cropped["avg"])
