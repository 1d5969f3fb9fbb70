"""Small predictions with known answers, and files that hold them."""

import json

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import entr, softmax

import dubio
from dubio.cases.resolve import resolve
from dubio.cases.source_checks import settle_sources
from dubio.cases.view import view_of
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases


def logits(*shape, seed=0):
    """(C, *grid), smooth, so that each class forms regions."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), (0, *[1] * (len(shape) - 1)))
    return (3 * noise / noise.std()).astype(np.float32)


def probabilities(*shape, seed=0):
    return softmax(logits(*shape, seed=seed), axis=0)


def entropy(p):
    return entr(p.astype(np.float64)).sum(axis=0) / np.log(len(p))


def both(foreground):
    return np.stack([1 - foreground, foreground])


def argmax(p):
    return p.argmax(axis=0).astype(np.uint8)


def expected(p, **options):
    """The paper's scores of a map and labels worked out with NumPy."""
    return dubio.aggregate(entropy(p), **{"labels": argmax(p)} | options)


def assert_scores(row, wanted, tolerance=1e-4):
    assert row["status"] == "ok", row["note"]
    for name, value in wanted.items():
        # A structure's cells keep six digits, and the order of a float32 sum can tip the last.
        relative = 1e-5 if name.startswith("structure.") else None
        assert row[name] == pytest.approx(value, abs=tolerance, rel=relative), name


def save(path, array, *, affine=None, key=None, **options):
    """Write `array` in the format of the suffix, with its axes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path.name.lower()
    if name.endswith(".nii.gz"):
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine), path)
    elif name.endswith(".tif"):
        tifffile.imwrite(path, array, **{"photometric": "minisblack"} | options)
    elif name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.create_dataset(key or "data", data=array, **options)
    elif name.endswith(".npz"):
        np.savez_compressed(path, **{key or "probabilities": array}, **options)
    elif name.endswith(".npy"):
        with path.open("wb") as file:
            np.save(file, array)
    else:
        Image.fromarray(array).save(path)
    return path


def nnunet(folder, p, *, name="case", mask=None, affine=None, suffix=".nii.gz", labels=None, **dataset):
    """`mask` is as its file holds it."""
    save(folder / f"{name}.npz", p)
    if mask is None:
        mask = argmax(p).T if suffix == ".nii.gz" else argmax(p).squeeze()
    save(folder / f"{name}{suffix}", mask, affine=affine)
    (folder / f"{name}.pkl").write_bytes(b"never opened")
    labels = labels or {"background": 0} | {f"class {label}": label for label in range(1, len(p))}
    (folder / "dataset.json").write_text(json.dumps({"labels": labels, **dataset}))
    return folder


def table(source, **options):
    return dubio.score(source, workers=1, **options).set_index("case")


def one(source, **options):
    (row,) = dubio.score(source, workers=1, **options).to_dict("records")
    return row


def settled(source, reading):
    return settle_sources(find_cases(source if isinstance(source, list) else [source], reading), reading)


def view(source, **options):
    reading = ReadOptions(**options)
    (case,) = settled(source, reading)
    with resolve(case, reading) as resolved:
        return view_of(resolved)
