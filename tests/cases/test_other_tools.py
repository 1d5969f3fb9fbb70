"""ilastik, MONAI, SegFormer, Cityscapes, VOC and `dubio predict`."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import zoom
from scipy.special import softmax

import dubio
from dubio import InputError
from tests.cases.made import (
    argmax,
    assert_scores,
    both,
    entropy,
    expected,
    logits,
    one,
    probabilities,
    save,
    table,
    view,
)


def ilastik(path, array, axes):
    save(path, array, key="exported_data")
    with h5py.File(path, "a") as file:
        tags = [{"key": axis, "typeFlags": 1 if axis == "c" else 2, "resolution": 0} for axis in axes]
        file["exported_data"].attrs["axistags"] = json.dumps({"axes": tags})


@pytest.mark.parametrize("axes", ["zyxc", "czyx", "xyzc", "tzyxc"])
def test_ilastik_axistags(tmp_path, axes):
    p = probabilities(2, 6, 6, 6)
    ilastik(tmp_path / "out/a_Probabilities.h5", np.einsum(f"tczyx->{axes}", p[None]), axes)
    save(tmp_path / "truth/a.tif", argmax(p), metadata={"axes": "ZYX"})
    assert_scores(one(tmp_path / "out", truth=tmp_path / "truth"), expected(p) | {"dice": 1})


def test_ilastik_as_lzw_tiff_and_ome_tiff(tmp_path):
    p = probabilities(2, 4, 10, 12)
    save(tmp_path / "flat.tif", np.moveaxis(p[:, 0], 0, -1), planarconfig="contig", compression="lzw")
    save(tmp_path / "deep.ome.tif", np.moveaxis(p, 0, 1)[None], ome=True, metadata={"axes": "TZCYX"})
    rows = table(tmp_path)
    assert_scores(rows.loc["flat"], expected(p[:, 0]))
    assert_scores(rows.loc["deep"], expected(p))


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_ilastik_integers_need_not_sum_exactly(tmp_path, kind, said):
    top = np.iinfo(kind).max
    stored = (probabilities(3, 12, 14) * top).astype(kind)
    assert stored.sum(axis=0).min() < top
    save(tmp_path / "a.npy", np.moveaxis(stored, 0, -1))
    assert_scores(one(tmp_path), {"avg": entropy(stored / stored.sum(axis=0)).mean()})
    assert f"scaled by {top}" in said()


@pytest.mark.parametrize("shape", [(8, 8, 2), (8, 8, 1)])
@pytest.mark.parametrize("certain", [0, 1])
def test_ilastik_without_renormalize(tmp_path, shape, certain):
    stored = np.zeros(shape, np.uint8)
    stored[0, 0, 0] = certain
    ilastik(tmp_path / "a_Probabilities.h5", stored, "yxc")
    with pytest.raises(InputError, match="Renormalize" if shape[-1] > 1 or not certain else "0 or 1"):
        one(tmp_path)


@pytest.mark.parametrize(("flag", "background"), [(0, 0), (1, 0), (2, 1)])
def test_ilastik_masks_count_from_1_and_lie_beside_the_images(tmp_path, flag, background, said):
    p = probabilities(2, 12, 14)
    ilastik(tmp_path / "a_Probabilities.h5", np.moveaxis(p, 0, -1), "yxc")
    ilastik(tmp_path / "a_Simple Segmentation.h5", argmax(p)[..., None] + 1, "yxc")
    save(tmp_path / "a.tif", p[0])
    save(tmp_path / "truth/a.png", argmax(p) + 1)
    masks = {"labels": tmp_path / "*Segmentation.h5", "truth": tmp_path / "truth"}
    row = one(tmp_path, background=flag, **masks)
    assert_scores(row, expected(p, background=background) | {"dice": 1, "background": background})
    assert "count from 1" in said() and "left out 2 files" in said()
    assert one(tmp_path, truth=tmp_path / "truth")["dice"] == 1
    assert np.array_equal(view(tmp_path, images=tmp_path).image, p[0])


def test_an_ilastik_mask_of_background_alone_is_not_taken_for_foreground(tmp_path):
    p = both(np.linspace(0, 0.4, 48, dtype=np.float32).reshape(6, 8))
    save(tmp_path / "out/a.npy", p)
    save(tmp_path / "labels/a.png", np.ones((6, 8), np.uint8))
    assert_scores(one(tmp_path / "out", labels=tmp_path / "labels"), expected(p) | {"foreground": 0})
    truth = save(tmp_path / "truth.png", np.ones((6, 8), np.uint8) + (p[1] > 0.3))
    row = one(tmp_path / "out", labels=tmp_path / "labels", truth=truth, background=2)
    assert_scores(row, {"foreground": 1, "dice": 2 * 36 / (48 + 36)})


@pytest.mark.parametrize("grid", [(6, 6, 6), (1, 8, 8)])
def test_monai_has_a_folder_a_case_and_float_masks(tmp_path, grid):
    p = probabilities(3, *grid)
    for name in ("spleen_1", "spleen.2"):
        save(tmp_path / "out" / name / f"{name}_trans.nii.gz", p.T)
        save(tmp_path / "labels" / name / f"{name}_final.nii.gz", argmax(p).T.astype(np.float32))
        one_hot = np.eye(3, dtype=np.float32)[argmax(p).T]
        save(tmp_path / "truth" / f"{name}.nii.gz", one_hot)
    for source in ("out", "out/*/*_trans.nii.gz"):
        rows = table(tmp_path / source, labels="{source}/../labels", truth="{source}/../truth")
        assert sorted(rows.index) == ["spleen.2", "spleen_1"]
        assert_scores(rows.loc["spleen_1"], expected(p) | {"dice": 1})


@pytest.fixture
def segformer(tmp_path):
    small = logits(5, 6, 8)
    full = softmax(zoom(small, (1, 4, 4), order=1, grid_mode=True, mode="nearest"), axis=0)
    save(tmp_path / "out/a.npy", small[None])
    save(tmp_path / "masks/a.png", argmax(full))
    return small, full


def test_small_logits_are_upsampled_to_their_labels(tmp_path, segformer, said):
    assert_scores(one(tmp_path / "out", kind="logits", labels=tmp_path / "masks"), expected(segformer[1]))
    assert "upsampled bilinearly" in said()


def test_larger_truth_upsamples_logits_for_dice_alone(tmp_path, segformer):
    row = one(tmp_path / "out", kind="logits", truth=tmp_path / "masks")
    assert_scores(row, expected(softmax(segformer[0], axis=0)) | {"dice": 1})
    seen = view(tmp_path / "out", kind="logits", truth=tmp_path / "masks")
    assert np.array_equal(seen.labels, seen.truth)


@pytest.mark.parametrize("ending", ["_leftImg8bit", ""])
def test_cityscapes(tmp_path, ending):
    p, name = probabilities(19, 12, 16), "bonn_000001_000019"
    truth = argmax(probabilities(19, 12, 16, seed=1))
    truth[:6], truth[-1] = argmax(p)[:6], 255
    save(tmp_path / f"out/{name}{ending}.npy", p)
    save(tmp_path / f"gtFine/bonn/{name}_gtFine_labelTrainIds.png", truth)
    save(tmp_path / f"gtFine/bonn/{name}_gtFine_labelIds.png", truth // 2)
    save(tmp_path / f"images/bonn/{name}_leftImg8bit.png", np.dstack([truth, truth // 2, truth]))
    wanted = expected(p, background=None if ending else 0)  # truth has no say in the scores
    wanted["dice"] = dubio.dice(argmax(p), truth, background=None, ignore=255)
    assert_scores(one(tmp_path / "out", truth=tmp_path / "gtFine"), wanted)
    assert view(tmp_path / "out", images=tmp_path / "images").image.shape == (12, 16, 3)


@pytest.mark.parametrize("ignore", [None, 255])
def test_voc_truth_is_palette_indices_with_void(tmp_path, ignore):
    p = probabilities(21, 12, 16)
    truth = argmax(p)
    truth[3] = 255
    picture = Image.fromarray(truth)
    picture.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    picture.save(tmp_path / "2007_000032.png")
    save(tmp_path / "out/2007_000032.npy", p)
    assert_scores(one(tmp_path / "out", truth=tmp_path, ignore=ignore), expected(p) | {"dice": 1})


def test_the_folder_of_dubio_predict(tmp_path):
    p, epistemic = probabilities(3, 6, 6, 6), probabilities(2, 6, 6, 6, seed=1)[0]
    out = save(tmp_path / "out/a.npz", p, epistemic=epistemic).parent
    save(out / "b.npz", np.full((2, 1, 1), np.nan))
    save(tmp_path / "images/a.nii.gz", p[0].T)
    save(tmp_path / "truth/a.nii.gz", argmax(p).T)
    notes = {"format": 1, "kind": "segmentation", "images": "../images", "background": None, "ignore": 9}
    notes |= {"spacing": {"a": [5, 1, 1]}, "samples": 4, "invalid": {"b": "b.png: is empty"}}
    (out / "dubio.json").write_text(json.dumps(notes))
    rows = table(out, truth=tmp_path / "truth")
    grid = {"background": None, "spacing": (5, 1, 1)}
    second = {f"epistemic_{k}": v for k, v in dubio.aggregate(epistemic, labels=argmax(p), **grid).items()}
    assert_scores(rows.loc["a"], expected(p, **grid) | second | {"dice": 1, "samples": 4, "ignore": 9})
    assert rows.loc["b", "note"] == "b.png: is empty"
    assert np.array_equal(view(out / "a.npz").image, p[0])
    (out / "dubio.json").write_text(json.dumps(notes | {"format": 2}))
    with pytest.raises(InputError, match="Update dubio"):
        table(out)


def test_sparse_ilastik_annotations_as_truth(tmp_path):
    p = probabilities(2, 12, 14)
    truth = argmax(p) + 1
    truth[2:] = 0
    masks = {"labels": save(tmp_path / "l.png", argmax(p) + 1), "truth": save(tmp_path / "t.png", truth)}
    assert_scores(one(save(tmp_path / "p.npy", p), ignore=0, **masks), expected(p) | {"dice": 1})
