"""What is measured of each structure, against scikit-image and values worked out by hand."""

from math import log, pi

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

import dubio
from dubio.cases import memory
from dubio.evidence import slabs
from tests.cases.made import argmax, entropy, probabilities, save
from tests.evidence.cases import blobs, of_kind, row_for


def plain(mask, spacing):
    steps, values = np.array(spacing), {}
    for number in np.unique(mask[mask > 0]):
        own = mask == number
        pieces, places = label(own, connectivity=1), np.argwhere(own) * steps
        variances = np.linalg.eigvalsh(np.cov(places.T, bias=True) + np.diag(steps**2 / 12))
        centres = np.array(ndimage.center_of_mass(own, pieces, range(1, pieces.max() + 1))) * steps
        between = (
            np.bincount(pieces[own])[1:] @ ((centres - places.mean(axis=0)) ** 2).sum(axis=1) / own.sum()
        )
        rim = np.pad(np.zeros(np.array(mask.shape) - 2, bool), 1, constant_values=True)
        faces = np.zeros(2)
        for axis, step in enumerate(steps):
            turned = np.moveaxis(mask, axis, 0)
            for ours, theirs in ((turned[1:], turned[:-1]), (turned[:-1], turned[1:])):
                beside = theirs[ours == number]
                faces += np.array([(beside == 0).sum(), (beside != number).sum()]) / step
        ellipsoid = np.sqrt(variances.prod()) * (4 * pi if mask.ndim == 2 else 4 / 3 * pi * 5**1.5)
        measures = {
            "pixels": own.sum(),
            "pieces": pieces.max(),
            "border": np.isin(pieces[own], pieces[own & rim]).mean(),
            "exposure": faces[0] / faces[1],
            "scatter": between / variances.sum(),
            "sprawl": log(ellipsoid / (own.sum() * steps.prod())),
            "elongation": log(variances[-1] / variances[0]) / 2,
        }
        values |= {f"{name}.{number}": value for name, value in measures.items()}
    return values


@pytest.mark.parametrize(("shape", "spacing"), [((30, 41), (1, 1)), ((9, 14, 17), (3, 1, 0.5))])
@pytest.mark.parametrize("is_cut_up", [False, True])
def test_measures_are_the_plain_ones_whole_and_across_slabs_and_bands(monkeypatch, shape, spacing, is_cut_up):
    if is_cut_up:
        monkeypatch.setattr(slabs, "_PIXELS", 1)
        monkeypatch.setattr(memory, "GIANT_PIXELS", 10)
        monkeypatch.setattr(memory, "BAND_PIXELS", 3 * np.prod(shape[1:]))
    mask = blobs(*shape, classes=4)
    found = of_kind(row_for(mask, spacing=spacing), "structure")
    assert found == pytest.approx(plain(mask, spacing), rel=1e-5, abs=2e-6)


def test_doubt_is_each_classs_own(tmp_path):
    p = probabilities(4, 20, 24)
    p[0], p[3] = p[0] + 0.9 * p[3], 0.1 * p[3]
    p[0], p[3] = np.maximum(p[0], p[3]), np.minimum(p[0], p[3])
    mask = argmax(p)
    rows = dubio.score(save(tmp_path / "a.npy", p), level="structure").set_index("label")
    assert list(rows["size"]) == [(mask == 1).sum(), (mask == 2).sum(), 0]
    assert list(rows["mass"]) == pytest.approx(p[1:].sum(axis=(1, 2)), rel=1e-4)
    for number in (1, 2):
        own = mask == number
        soft_dice = 2 * p[number][own].sum() / (p[number].sum() + own.sum())
        assert rows.loc[number, "soft_dice_loss"] == pytest.approx(1 - soft_dice, abs=1e-5)
        assert rows.loc[number, "uncertainty"] == pytest.approx(entropy(p)[own].mean(), abs=1e-4)
    assert rows.loc[3, ["soft_dice_loss", "uncertainty", "y", "x"]].isna().all()


def test_rows_by_hand(tmp_path):
    mask, truth = np.zeros((2, 4, 10, 10), np.uint8)
    mask[1:3, 2:7, 2:7], mask[0, 9, [0, 9]] = 1, 2
    truth[1:2, 2:7, 2:7], truth[3, 0, 0] = 1, 3
    for folder, array in (("masks", mask), ("truth", truth)):
        save(tmp_path / folder / "a.nii.gz", array.T, affine=np.diag([2.0, 2, 5, 1]))
    (tmp_path / "names.csv").write_text("label,name\n0,air\n1,liver\n4,=left <b>lung\n")
    rows = dubio.score(
        tmp_path / "masks", truth=tmp_path / "truth", names=tmp_path / "names.csv", level="structure"
    )
    assert rows.iloc[:, :9].to_numpy().tolist() == [
        ["a", 1, "liver", 50, 1.0, "mL", 1, False, pytest.approx(2 / 3, abs=1e-6)],
        ["a", 2, "class 2", 2, 0.04, "mL", 2, True, 0],
        ["a", 3, "class 3", 0, 0, "mL", 0, False, 0],
        ["a", 4, "=left <b>lung", 0, 0, "mL", 0, False, 1],
    ]
    assert rows.loc[0, ["z", "y", "x"]].tolist() == [1.5, 4, 4]


def test_an_area_is_in_square_millimetres_and_needs_a_spacing(tmp_path):
    mask = np.zeros((8, 8), np.uint8)
    mask[2:5, 2:6] = 1
    source = save(tmp_path / "a.png", mask)
    assert "volume" not in dubio.score(source, kind="masks", level="structure")
    rows = dubio.score(source, kind="masks", spacing=(0.5, 2.5), level="structure")
    assert rows[["volume", "unit"]].to_numpy().tolist() == [[15, "mm²"]]


def test_a_volume_in_microns_is_still_in_millilitres(tmp_path):
    image = nibabel.Nifti1Image(np.pad(np.ones((10, 10, 10), np.uint8), 2), np.diag([100.0, 100, 100, 1]))
    image.header.set_xyzt_units("micron")
    nibabel.save(image, tmp_path / "a.nii.gz")
    assert dubio.score(tmp_path, kind="masks", level="structure")["volume"].tolist() == [0.001]
