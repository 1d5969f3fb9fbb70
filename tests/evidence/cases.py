"""Masks and images in files, and the features that dubio finds in them."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from dubio.cases.oriented import orient
from dubio.evidence.thumbnails import thumbnails
from dubio.formats.stored import unnamed_array
from tests.cases.made import one, save


def blobs(*shape, classes=3, smooth=1.2, seed=0):
    """A mask whose classes come in several winding pieces."""
    noise = np.random.default_rng(seed).normal(size=(classes, *shape))
    return gaussian_filter(noise, (0, *[smooth] * len(shape))).argmax(axis=0).astype(np.uint8)


def texture(*shape, smooth=1.5, seed=0):
    """Whole numbers from 0 to 255."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), smooth)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def noise(*shape, seed=0):
    """A tenth is black and a tenth white, so that stretching leaves it as it is."""
    return np.random.default_rng(seed).uniform(-32, 287, shape).clip(0, 255).astype(np.uint8)


def image_of(array, read=None, chunks=None):
    """From (C, *grid)."""
    stored = replace(unnamed_array(array.shape, array.dtype, read or array.__getitem__), chunks=chunks)
    return orient(stored, "CZYX" if array.ndim == 4 else "CYX", lead="C")


def pictures(array, spacing=None, **options):
    return thumbnails(image_of(array, **options), spacing)


def row_for(mask, image=None, *, suffix=".npy", saving=None, **options):
    """`saving` holds options for the image's writer."""
    with tempfile.TemporaryDirectory() as folder:
        source = save(Path(folder, "masks/a.npy"), mask)
        if image is not None:
            options["images"] = save(Path(folder, f"images/a{suffix}"), image, **saving or {})
        row = one(source, kind="masks", axes="ZYX"[-mask.ndim :], **options)
    assert row["status"] == "ok", row["note"]
    return row


def of_kind(row, kind):
    """A row's features of one kind, by their names without it."""
    return {name.partition(".")[2]: value for name, value in row.items() if name.startswith(f"{kind}.")}
