"""A label mask in a file, placed on a case's grid."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.files.formats.stored import Region
from dubio.files.oriented import Oriented
from dubio.maps.blocks import blocks, everything

PIECE = 2**24


@dataclass(frozen=True)
class Mask:
    path: Path
    #: Shaped (C, *spatial). C is 1 unless grey was saved as colour or the classes are one-hot.
    array: Oriented

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    def read(self, region: Region) -> np.ndarray:
        planes = self.array.read((slice(0, self.array.shape[0]), *region))
        return self._whole_numbers(planes[0] if len(planes) == 1 else self._merged(planes))

    def _merged(self, planes: np.ndarray) -> np.ndarray:
        if len(planes) in (3, 4) and all(np.array_equal(planes[0], plane) for plane in planes[1:3]):
            return planes[0]
        if ((planes == 0) | (planes == 1)).all() and (planes.sum(axis=0, dtype=np.float32) == 1).all():
            return planes.argmax(axis=0).astype(np.min_scalar_type(len(planes)))
        raise InputError(
            f"{self.path}: has {len(planes)} values a pixel (shape {self.array.stored.shape}), but a mask has "
            "one label. Save the class numbers as a grey or palette image, not as colours."
        )

    def _whole_numbers(self, labels: np.ndarray) -> np.ndarray:
        if labels.dtype.kind in "iu" and labels.itemsize <= 2:
            return labels
        if labels.dtype.kind in "biuf" and -(2**31) < float(labels.min()) <= float(labels.max()) < 2**31:
            whole = labels.astype(np.uint8 if labels.min() >= 0 and labels.max() < 256 else np.int32)
            if labels.dtype.kind != "f" or np.array_equal(whole, labels):
                return whole
            rounded = np.rint(labels)  # NIfTI's scale factors leave 0.99999994
            if np.abs(rounded - labels).max() < 0.01:
                return rounded.astype(np.int32)
        raise InputError(
            f"{self.path}: holds values that are not class numbers, so it is no mask. If it was resized, "
            "resize it with nearest neighbours."
        )

    @cached_property
    def present(self) -> frozenset[int]:
        """The labels that occur."""
        found: set[int] = set()
        chunks = self.array.chunks
        for region in blocks(everything(self.shape), PIECE, chunks and chunks[1:]):
            labels = self.read(region).ravel(order="K")
            # Labels come in runs, so few pixels differ from the one before.
            found.update([int(labels[0])], np.unique(labels[1:][labels[1:] != labels[:-1]]).tolist())
        return frozenset(found)
