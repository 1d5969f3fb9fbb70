"""A case that could lie in several ways is refused, and the remedy then places it."""

import json
import re

import numpy as np
import pytest

import dubio
from dubio.workflows.export import export_review
from tests.cases.made import argmax, entropy, nnunet, probabilities, save
from tests.export.exports import exported, like, listing, reviewed, seen_on, sitk, write_itk
from tests.export.test_volumes import LABELS, SCAN, P, array, as_nnunet, scan, turned

#: Its most probable class is background everywhere.
FAINT = np.concatenate([0.6 + 0.4 * P[:1], 0.4 * P[1:]])


def with_empty_mask(folder, inside):
    nnunet(folder, np.stack([array(plane, inside) for plane in FAINT]), name="empty")
    write_itk(folder / "empty.nii.gz", turned(0 * LABELS, "LPS"))


def test_an_empty_mask_does_not_show_whether_nnunet_has_turned_a_volume(tmp_path):
    folder = tmp_path / "p"
    with_empty_mask(folder, "RAS")
    as_nnunet(folder, "full", "LPS", inside="RAS")
    table = exported(folder, tmp_path)
    assert table["status"].to_dict() == {"empty": "invalid", "full": "ok"}
    assert "plans.json and dataset.json" in table["note"]["empty"]
    (folder / "plans.json").write_text(json.dumps({"image_reader_writer": "NibabelIOWithReorient"}))
    path = exported(folder, tmp_path)["uncertainty"]["empty"]
    np.testing.assert_allclose(seen_on(SCAN, path), entropy(FAINT), atol=1e-5)


def test_version_1_of_nnunet_turns_no_volume(tmp_path):
    with_empty_mask(tmp_path / "p", "LPS")
    (tmp_path / "p/dataset.json").rename(tmp_path / "p/plans.pkl")
    path = exported(tmp_path / "p", tmp_path)["uncertainty"]["empty"]
    np.testing.assert_allclose(seen_on(SCAN, path), entropy(FAINT), atol=1e-5)


def test_nor_does_an_image_show_it(tmp_path):
    with_empty_mask(tmp_path / "p", "RAS")
    (tmp_path / "p/empty.nii.gz").unlink()
    write_itk(tmp_path / "images/empty.nii.gz", SCAN)
    with pytest.raises(dubio.InputError, match=r"plans\.json"):
        exported(tmp_path / "p", tmp_path, images=tmp_path / "images")


def test_an_empty_mask_does_not_show_the_order_of_a_cubes_axes(tmp_path):
    cube, image = FAINT[:, :, :6, :6], scan((6, 6, 6))
    save(tmp_path / "p/a.npy", cube.transpose(0, 3, 2, 1))
    write_itk(tmp_path / "labels/a.nii.gz", like(argmax(cube), image))
    with pytest.raises(dubio.InputError, match=r"several orientations.*CXYZ"):
        exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels")
    row = exported(tmp_path / "p", tmp_path, labels=tmp_path / "labels", axes="CXYZ").iloc[0]
    np.testing.assert_allclose(seen_on(image, row["uncertainty"]), entropy(cube), atol=1e-5)


def test_image_and_truth_must_lie_alike_for_an_array_with_no_header(tmp_path):
    save(tmp_path / "p/a.npy", np.stack([array(plane, "RAS") for plane in P]))
    write_itk(tmp_path / "truth/a.nii.gz", turned(LABELS, "RAS"))
    write_itk(tmp_path / "images/a.nii.gz", SCAN)
    places = {"truth": tmp_path / "truth", "images": tmp_path / "images"}
    with pytest.raises(dubio.InputError, match="another orientation than the truth"):
        exported(tmp_path / "p", tmp_path, **places)
    write_itk(tmp_path / "images/a.nii.gz", sitk.DICOMOrient(SCAN, "RAS"))
    np.testing.assert_array_equal(
        seen_on(SCAN, exported(tmp_path / "p", tmp_path, **places)["mask"]["a"]), LABELS
    )
    (tmp_path / "truth/a.nii.gz").unlink()
    with pytest.raises(dubio.InputError, match="the truth that would confirm"):
        export_review(tmp_path / "review", tmp_path / "out")


@pytest.mark.parametrize("orientation", ["RAS", "LPI"])
def test_an_image_that_was_turned_after_the_review_is_noticed(cli, tmp_path, orientation):
    save(tmp_path / "p/bare.npy", P)
    as_nnunet(tmp_path / "q", "placed", "LPS")
    for image in (SCAN, sitk.DICOMOrient(SCAN, orientation)):
        for name in ("bare", "placed"):
            write_itk(tmp_path / f"images/{name}.nii.gz", image)
        if image is SCAN:
            reviewed([tmp_path / "p", tmp_path / "q"], tmp_path / "review", images=tmp_path / "images")
    assert cli("export", tmp_path / "review", "-o", tmp_path / "out").code == 3
    table = listing(tmp_path / "out")
    assert "bare.nii.gz: has changed since the review" in table["note"]["bare"]
    np.testing.assert_array_equal(seen_on(SCAN, table["mask"]["placed"]), LABELS)


@pytest.mark.parametrize("evidence", ["map", "image"])
def test_an_image_that_cannot_be_checked_is_noted(tmp_path, evidence):
    save(tmp_path / "p/a.npy", P)
    write_itk(tmp_path / "images/a.nii.gz", SCAN)
    row = exported(tmp_path / "p", tmp_path, images=tmp_path / "images", evidence=evidence).iloc[0]
    assert ("too little of the image" in row["note"]) == (evidence == "map")


@pytest.mark.parametrize(("shape", "is_mask"), [((9, 9), False), ((9, 9), True), ((7, 7, 7), True)])
def test_the_advised_axes_are_taken(tmp_path, shape, is_mask):
    p = probabilities(3, *shape)
    save(tmp_path / "p/a.npy", argmax(p) if is_mask else p)
    image = sitk.GetImageFromArray(argmax(p))
    write_itk(tmp_path / "images/a.nii.gz", image)
    options = {"images": tmp_path / "images", "kind": "masks" if is_mask else "auto"}
    with pytest.raises(dubio.InputError) as refusal:
        exported(tmp_path / "p", tmp_path, **options)
    advised = re.search(r"for example (\w+), or (\w+)", str(refusal.value)).groups()
    for axes, wanted in zip(advised, (argmax(p), argmax(p).T), strict=True):
        row = exported(tmp_path / "p", tmp_path, axes=axes, **options).iloc[0]
        np.testing.assert_array_equal(seen_on(image, row["mask"]), wanted)
