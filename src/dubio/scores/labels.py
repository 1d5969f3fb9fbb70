"""The one form that a mask has inside dubio: whole numbers in native byte order."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError


def whole_labels(array: ArrayLike, name: str) -> np.ndarray:
    """The mask as uint8, int32 or int64, the three types that kernels are compiled for."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
    labels = np.asarray(array)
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


def check_label(name: str, label: object) -> None:
    """Refuse a `background` or `ignore` that would match no pixel by its very type."""
    if label is not None and not isinstance(label, numbers.Integral):
        raise InputError(f"{name}={label!r} is no label. Give one whole number, or None.")
