import zipfile

import nibabel
import numpy as np
import pytest
import tifffile

from dubio import InputError
from tests.cases.made import (
    assert_scores,
    entropy,
    expected,
    one,
    table,
)
from tests.refusals import refused

CAMVID = {"kind": "uncertainty", "labels": "{source}/../labels", "background": None, "ignore": 11}


@pytest.mark.parametrize(
    ("source", "options", "dice"),
    [
        ("nuclei/test/predictions", {}, 0.906),
        ("worms/ood_fluorescence/predictions", {"axes": "SYX"}, 0.028),
        ("camvid/test/uncertainty", CAMVID, 0.442),
        ("hippocampus/test/predictions", {}, 0.812),
    ],
)
def test_mean_dice_is_the_published_one(data, source, options, dice):
    rows = table(data / "segmentation" / source, truth="{source}/../truth", **options)
    assert (rows["status"] == "ok").all()
    assert rows["dice"].mean() == pytest.approx(dice, abs=5e-4)


def test_entropy_maps_are_not_taken_for_probabilities(data):
    with refused("--kind uncertainty"):
        table(data / "segmentation/camvid/test/uncertainty", labels="{source}/../labels")


def test_what_nnunet_wrote(data):
    folder = data / "formats/nnunet"
    rows = table(folder)
    assert len(rows) == 2
    for name, row in rows.iterrows():
        mask = np.asarray(nibabel.load(folder / f"{name}.nii.gz").dataobj).T
        with np.load(folder / f"{name}.npz") as archive:
            assert_scores(row, expected(archive["probabilities"], labels=mask))


def test_what_ilastik_wrote(data):
    (path,) = (data / "formats/ilastik").glob("*.tif")
    assert_scores(one(path.parent), {"avg": entropy(np.moveaxis(tifffile.imread(path), -1, 0)).mean()})


@pytest.mark.parametrize("pattern", ["ilastik/*.h5", "nrrd/*ascii.nrrd", "ome/*.tiff"])
def test_files_that_are_no_predictions_get_a_message(data, pattern):
    paths = list((data / "formats").glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(InputError, match=path.name):
            one(path)


def test_a_binary_nrrd_is_a_mask(data):
    paths = list((data / "formats").glob("nrrd/Ball*.n*"))
    assert paths and all("measure" not in one(path) for path in paths)


@pytest.mark.filterwarnings("ignore::dubio.DubioWarning")
def test_every_kind_of_png_is_scored_or_explained(data, tmp_path):
    with zipfile.ZipFile(data / "formats/pngsuite.zip") as archive:
        archive.extractall(tmp_path)
    scored, refused = [], []
    for path in sorted(tmp_path.rglob("*.png")):
        try:
            scored.append(one(path).get("avg", 0))
        except InputError as error:
            refused.append(path.name in str(error))
    assert len(scored) + len(refused) == 161
    assert len(scored) > 20 and np.isfinite(scored).all() and all(refused)
