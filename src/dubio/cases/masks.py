"""A label mask in a file, placed on a case's grid."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.cases.placement import long_sides
from dubio.errors import InputError
from dubio.formats.stored import StoredArray
from dubio.maps.axes_guess import MaskSize
from dubio.maps.blocks import Region, blocks, everything, extent, inside
from dubio.messages import option

PIECE = 2**24


def size_of(labels: StoredArray | None, truth: StoredArray | None) -> MaskSize | None:
    """What the predicted mask, or else the truth, says about the size of the grid."""
    if (mask := labels or truth) is None:
        return None
    shape = mask.shape[:-1] if mask.axes.endswith("C") else mask.shape
    return MaskSize(tuple(sorted(long_sides(shape))), predicted=mask is labels)


def whole_numbers(labels: np.ndarray, path: Path) -> np.ndarray:
    """The labels as integers that are no wider than they need be."""
    if labels.dtype.kind in "iu" and labels.itemsize <= 2:
        return labels
    low, high = float(labels.min()), float(labels.max())
    if -(2**31) < low <= high < 2**31:
        kind = np.uint8 if low >= 0 and high <= 255 else np.int32
        whole = labels.astype(kind)
        if labels.dtype.kind != "f" or np.array_equal(whole, labels):
            return whole
        rounded = np.rint(labels)  # NIfTI's scale factors leave 0.99999994
        if np.abs(rounded - labels).max() < 0.01:
            return rounded.astype(kind)
    raise InputError(
        "holds values that are not class numbers, so it is no mask. If it was resized, resize it with "
        "nearest neighbours.",
        file=path,
    )


def distinct(labels: np.ndarray) -> set[int]:
    """Those that occur. They come in runs, so few pixels differ from the one before."""
    flat = labels.ravel(order="K")
    starts = flat[1:][flat[1:] != flat[:-1]]
    found = np.flatnonzero(np.bincount(starts)) if starts.dtype.kind == "u" else np.unique(starts)
    return {int(flat[0]), *found.tolist()}


def by_runs(labels: np.ndarray, convert: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The labels, converted. They come in runs, so few need looking up."""
    order: Literal["C", "F"] = "F" if labels.flags.f_contiguous else "C"
    flat = labels.ravel(order)
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    converted = np.repeat(convert(flat[starts]), np.diff(starts, append=flat.size))
    return converted.reshape(labels.shape, order=order)


@dataclass(frozen=True)
class Mask:
    path: Path
    #: Shaped (C, *spatial). C is 1 unless grey was saved as colour or the classes are one-hot.
    array: Oriented

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    def read(self, region: Region) -> np.ndarray:
        channels = slice(0, self.array.shape[0])
        if channels.stop == 1:
            return whole_numbers(self.array.read((channels, *region))[0], self.path)
        labels = np.empty(extent(region), np.int32)
        for piece in blocks(region, max(1, PIECE // channels.stop)):
            labels[inside(piece, region)] = self._merged(self.array.read((channels, *piece)))
        return whole_numbers(labels, self.path)

    def _merged(self, planes: np.ndarray) -> np.ndarray:
        """One label a pixel, from equal colours or one-hot channels."""
        if len(planes) in (3, 4) and all(np.array_equal(planes[0], plane) for plane in planes[1:3]):
            return whole_numbers(planes[0], self.path)
        if ((planes == 0) | (planes == 1)).all() and (planes.sum(axis=0, dtype=np.float32) == 1).all():
            return planes.argmax(axis=0)
        raise InputError(
            f"has {len(planes)} values a pixel (shape {self.array.stored.shape}), but a mask "
            "has one label, or a channel of 0 and 1 for each of the model's classes. If they overlap, give "
            "the model's sigmoids and not their logits. For colours, list them in ",
            option("names"),
            ".",
            file=self.path,
        )

    def present(self) -> frozenset[int]:
        """The labels that occur. It reads the whole mask."""
        found: set[int] = set()
        chunks = self.array.chunks
        for region in blocks(everything(self.shape), PIECE, chunks and chunks[1:]):
            found |= distinct(self.read(region))
        return frozenset(found)
