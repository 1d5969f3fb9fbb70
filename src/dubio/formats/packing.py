"""Values that a file packs with a slope and an intercept, and the value that marks a pixel with no data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dubio.formats.stored import StoredArray
from dubio.maps.blocks import Region

#: Headers round the ends of float32, a usual mark, to as few as six digits. Any value past this is that mark.
_FLOAT32_END = 3.4028e38


def as_stored(mark: float, dtype: np.dtype) -> float | None:
    """What a pixel of this type holds once it is set to `mark`; None if it cannot hold that."""
    if dtype.kind == "f":
        if math.isfinite(mark) and abs(mark) > (largest := float(np.finfo(dtype).max)):
            return math.copysign(largest, mark) if dtype.itemsize == 4 else None
        return float(dtype.type(mark))
    if dtype.kind in "iu" and mark.is_integer() and np.iinfo(dtype).min <= mark <= np.iinfo(dtype).max:
        return mark
    return None


def with_nodata(array: StoredArray, marks: Sequence[float]) -> StoredArray:
    """The array with one value for the pixels that hold any of these marks."""
    held = [value for mark in marks if (value := as_stored(mark, array.dtype)) is not None]
    if not held:
        return array
    nodata, *others = dict.fromkeys(held)
    is_an_end = array.dtype.itemsize == 4 and _FLOAT32_END < abs(nodata) < math.inf
    if not others and not is_an_end:
        return replace(array, nodata=nodata)

    def read(region: Region) -> np.ndarray:
        values = np.asarray(array.read(region))
        marked = np.isin(values, others)
        if any(map(math.isnan, others)):
            marked |= np.isnan(values)
        if is_an_end:
            marked |= values > _FLOAT32_END if nodata > 0 else values < -_FLOAT32_END
        return np.where(marked, array.dtype.type(nodata), values)

    return replace(array, read=read, nodata=nodata)


def unpacked(array: StoredArray, slope: float | np.ndarray, intercept: float | np.ndarray) -> StoredArray:
    """The array in float32 with both applied, if they change anything. Pixels with no data become NaN.

    Either may be an array that broadcasts to the shape, with one number for each band.
    """
    if np.all(slope == 1) and np.all(intercept == 0):
        return array
    slopes = np.broadcast_to(np.asarray(slope, np.float32), array.shape)
    intercepts = np.broadcast_to(np.asarray(intercept, np.float32), array.shape)

    def read(region: Region) -> np.ndarray:
        packed = np.asarray(array.read(region))
        with np.errstate(over="ignore", invalid="ignore"):  # infinities are reported where they are used
            values = packed.astype(np.float32)
            values *= slopes[region]
            values += intercepts[region]
        if array.nodata is not None:
            values[packed == array.nodata] = np.nan
        return values

    def unpack(value: float) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.unique(
                np.float32(value) * np.asarray(slope, np.float32) + np.asarray(intercept, np.float32)
            )

    nodata = None if array.nodata is None else math.nan
    return replace(array, dtype=np.dtype(np.float32), read=read, nodata=nodata, unpack=unpack)
