"""What every format's reader hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dubio.errors import InputError
from dubio.formats.limits import check_array

Region = tuple[slice, ...]
Role = Literal["prediction", "mask", "image"]


@dataclass(frozen=True, kw_only=True)
class StoredArray:
    """An array in a file, of which only the header has been read.

    Axes are in the order in which the format's usual Python reader gives them (NIfTI: X, Y, Z, ...).
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    #: Takes one unit-step slice for each axis and returns those values in native byte order.
    read: Callable[[Region], np.ndarray]
    #: One letter for each axis, from the file's own metadata: S, C, Z, Y, X, T (time), or ? if unsaid.
    axes: str
    #: The step along each axis, None where the file does not say; one unit for all spatial axes.
    spacing: tuple[float | None, ...]
    #: The shape of the blocks that are decoded together; None if any region costs only its own size.
    chunks: tuple[int, ...] | None = None
    #: From (X, Y, Z) voxel indices to RAS millimetres, where the file has an orientation.
    affine: np.ndarray | None = None
    #: The array's name, in a container.
    key: str | None = None

    def whole(self) -> np.ndarray:
        return self.read(tuple(slice(0, length) for length in self.shape))


def check_values(shape: Sequence[int], dtype: np.dtype) -> None:
    """Refuse an array that is not of real numbers, or is past the limits."""
    if dtype.hasobject:
        raise InputError(
            "holds Python objects, which dubio never unpickles because that can run code. "
            "Save one plain array of numbers."
        )
    if dtype.kind not in "biuf":
        raise InputError(f"holds values of type {dtype}, not real numbers. Save one plain array of numbers.")
    check_array(shape, dtype.itemsize)
