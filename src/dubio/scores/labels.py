"""The one form that a mask has inside dubio: whole numbers in native byte order."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError
from dubio.maps.devices import on_host


def whole_labels(array: ArrayLike, name: str) -> np.ndarray:
    """The mask as uint8, int32 or int64, the three types that kernels are compiled for."""
    labels = np.asarray(on_host(array))
    if labels.dtype in (np.uint8, np.int32, np.int64):
        return labels
    if labels.dtype.kind == "b":
        return labels.astype(np.uint8)
    if labels.dtype.kind in "iu":
        return labels.astype(np.int32 if labels.itemsize <= 2 else np.int64)
    if labels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = labels.astype(np.int64)
        if np.array_equal(whole, labels):
            return whole
    raise InputError(
        f"{name} holds values that are not whole numbers. Give one class for each pixel, such as the argmax."
    )


def check_same_grid(mask: tuple[int, ...], values: tuple[int, ...]) -> None:
    """Refuse a mask whose shape is not its map's, singleton axes aside."""
    if [length for length in mask if length != 1] != [length for length in values if length != 1]:
        raise InputError(f"The mask has shape {mask} and the map {values}. Use one grid.")


def check_label(name: str, label: object) -> None:
    """Refuse a `background` or `ignore` that would match no pixel by its very type."""
    if label is not None and not isinstance(label, numbers.Integral):
        raise InputError(f"{name}={label!r} is no label. Give one whole number, or None.")
