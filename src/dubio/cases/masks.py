"""A label mask in a file, placed on a case's grid."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.errors import InputError
from dubio.formats.stored import Region, StoredArray
from dubio.maps.blocks import blocks, everything, extent, inside

PIECE = 2**24


def as_labels(stored: StoredArray, path: Path) -> StoredArray:
    """The same array, read as integers that are no wider than they need be."""
    return replace(stored, read=lambda region: _whole_numbers(stored.read(region), path))


def _whole_numbers(labels: np.ndarray, path: Path) -> np.ndarray:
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
        f"{path}: holds values that are not class numbers, so it is no mask. If it was resized, "
        "resize it with nearest neighbours."
    )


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
            return _whole_numbers(self.array.read((channels, *region))[0], self.path)
        labels = np.empty(extent(region), np.int32)
        for piece in blocks(region, max(1, PIECE // channels.stop)):
            labels[inside(piece, region)] = self._merged(self.array.read((channels, *piece)))
        return _whole_numbers(labels, self.path)

    def _merged(self, planes: np.ndarray) -> np.ndarray:
        if len(planes) in (3, 4) and all(np.array_equal(planes[0], plane) for plane in planes[1:3]):
            return _whole_numbers(planes[0], self.path)
        if ((planes == 0) | (planes == 1)).all() and (planes.sum(axis=0, dtype=np.float32) == 1).all():
            return planes.argmax(axis=0)
        raise InputError(
            f"{self.path}: has {len(planes)} values a pixel (shape {self.array.stored.shape}), but a mask "
            "has one label. Save the class numbers on the prediction's grid, and not as colours."
        )

    def present(self) -> frozenset[int]:
        """The labels that occur. It reads the whole mask."""
        found: set[int] = set()
        chunks = self.array.chunks
        for region in blocks(everything(self.shape), PIECE, chunks and chunks[1:]):
            labels = self.read(region).ravel(order="K")
            # Labels come in runs, so few pixels differ from the one before.
            starts = labels[1:][labels[1:] != labels[:-1]]
            distinct = np.flatnonzero(np.bincount(starts)) if starts.dtype.kind == "u" else np.unique(starts)
            found.update([int(labels[0])], distinct.tolist())
        return frozenset(found)
