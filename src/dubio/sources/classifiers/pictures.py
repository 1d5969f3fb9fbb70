"""Reads a classifier's images for showing: from a file each, or from one array of them all."""

import math
import threading
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.formats import list_keys, open_array
from dubio.formats.limits import MIB
from dubio.formats.photos import read_photo, turned_upright
from dubio.sources.classifiers.members import can_hold_outputs, read_member, texts_of
from dubio.sources.classifiers.outputs import CASE_WORDS, LABEL_WORDS

IMAGES = "images"
#: A smaller stack is read once, since a compressed one is unpacked from its start for each image.
_HELD_BYTES = 512 * MIB
#: Of a larger file, nothing is shown.
_MOST_VALUES = 2**28
#: A photo's shorter side is not reduced below this.
_LEAST_SIDE = 700
_CHANNELS = (1, 3, 4)


def is_stack(path: Path) -> bool:
    """Whether a file has an array `images`."""
    try:
        return path.exists() and can_hold_outputs(path) and IMAGES in list_keys(path)
    except InputError:
        return False


class Stack:
    """An array of images, with the names and labels beside it."""

    def __init__(self, path: Path) -> None:
        self.path, keys = path, list_keys(path)
        self._key = IMAGES if IMAGES in keys else None
        with open_array(path, key=self._key, role="image") as array:
            if len(array.shape) not in (3, 4):
                raise InputError(
                    f"has the shape {array.shape}. Save images as (N, H, W), (N, H, W, C) or (N, C, H, W).",
                    file=path,
                )
            self.count, self._bytes = array.shape[0], math.prod(array.shape) * array.dtype.itemsize
        # Numbers under `ids` count the rows of some larger set.
        self.cases = self._beside(keys, tuple(word for word in CASE_WORDS if word not in ("id", "ids")))
        self.labels = self._beside(keys, LABEL_WORDS)
        self._held: np.ndarray | None = None
        self._one_at_a_time = threading.Lock()

    def _beside(self, keys: list[str], words: tuple[str, ...]) -> list[str] | None:
        for key in filter(keys.__contains__, words):
            if (values := read_member(self.path, key)).shape in ((self.count,), (self.count, 1)):
                return texts_of(values.ravel())
        return None

    def picture(self, row: int) -> np.ndarray:
        with self._one_at_a_time:
            if self._held is None:
                with open_array(self.path, key=self._key, role="image") as array:
                    if self._bytes > _HELD_BYTES:
                        region = (slice(row, row + 1), *(slice(None) for _ in array.shape[1:]))
                        return _shown(array.read(region)[0])
                    self._held = array.whole()
            return _shown(self._held[row])


def picture_in(path: Path) -> np.ndarray:
    if (photo := read_photo(path, _LEAST_SIDE)) is not None:
        return photo
    with open_array(path, role="image") as array:
        if math.prod(array.shape) > _MOST_VALUES:
            raise InputError(f"has the shape {array.shape}, which is too large to show.", file=path)
        return _shown(turned_upright(array.whole(), path))


def _shown(values: np.ndarray) -> np.ndarray:
    """uint8, (H, W) or (H, W, 3). Of a volume or of other channels, it is the middle plane."""
    if values.ndim == 3 and values.shape[-1] not in _CHANNELS and values.shape[0] in _CHANNELS:
        values = np.moveaxis(values, 0, -1)
    is_coloured = values.ndim == 3 and values.shape[-1] in (3, 4)
    values = values[..., :3] if is_coloured else np.atleast_2d(values)
    while values.ndim > 2 + is_coloured:
        axis = int(np.argmin(values.shape))
        values = values.take(values.shape[axis] // 2, axis)
    if values.dtype == np.uint8:
        return np.array(values)
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    return np.rint((values - low) / (high - low or 1) * 255).astype(np.uint8)
