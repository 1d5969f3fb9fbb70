"""What GDAL notes in a TIFF about its values: which pixels hold no data, and each band's scale and offset.

The files beside a GeoTIFF (.msk, .tfw, .aux.xml) and ground control points are not read.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import tifffile

from dubio.errors import InputError
from dubio.formats.packing import as_stored, unpacked, with_nodata
from dubio.formats.stored import Role, StoredArray, World
from dubio.maps.blocks import Region, with_side

_METADATA, _NODATA = 42112, 42113
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


def as_gdal_reads(
    array: StoredArray, page: tifffile.TiffPage, mask: StoredArray | None, role: Role
) -> StoredArray:
    """The array of `page`'s series. `mask` is the file's internal one, which is 0 where there is no data."""
    if (mark := _mark(page)) is not None:
        page.nodata = as_stored(mark, array.dtype) or 0  # for missing tiles; tifffile misreads some marks
        array = with_nodata(array, [mark])
    if role == "image":  # models and monitors know an image by its stored values
        return array
    read_valid = _mask_reader(array, mask) if mask else None
    if _has_alpha(array, page):
        array, read_valid = _without_alpha(array)
    array = unpacked(array, *_slopes_and_intercepts(array, page))
    return _masked(array, read_valid, role) if read_valid else array


def _mark(page: tifffile.TiffPage) -> float | None:
    text = str(page.tags.valueof(_NODATA, "")).strip("\0 ").replace(",", ".")
    try:
        return float(text) if text else None
    except ValueError:
        if "nan" in text.lower() or "#ind" in text.lower():  # as compilers for Windows print NaN
            return math.nan
        raise InputError(f"its nodata value, {text[:40]!r}, is no number. Export it again.") from None


def _slopes_and_intercepts(array: StoredArray, page: tifffile.TiffPage) -> tuple[np.ndarray, np.ndarray]:
    """One of each for every band, shaped to broadcast against the array."""
    bands = _band_axis(array, page)
    shape = [length if axis == bands else 1 for axis, length in enumerate(array.shape)]
    stated = {"scale": np.ones(math.prod(shape)), "offset": np.zeros(math.prod(shape))}
    notes = str(page.tags.valueof(_METADATA, ""))
    if any(f'role="{role}"' in notes for role in stated):
        for item in ElementTree.fromstring(notes).iter("Item"):
            role, band = item.get("role", ""), int(item.get("sample", 0))
            if role in stated and band < len(stated[role]):
                stated[role][band] = float(item.text or "")
    return stated["scale"].reshape(shape), stated["offset"].reshape(shape)


def _band_axis(array: StoredArray, page: tifffile.TiffPage) -> int | None:
    if "C" in array.axes:
        return array.axes.index("C")
    return page.axes.index("S") - len(page.axes) + len(array.shape) if "S" in page.axes else None


def _has_alpha(array: StoredArray, page: tifffile.TiffPage) -> bool:
    """GDAL calls any four bands of bytes red, green, blue and alpha, so that alpha may be a fourth class."""
    is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
    ends_in_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS
    return array.world is World.MAP and is_grey and ends_in_alpha and "C" in array.axes


def _without_alpha(array: StoredArray) -> tuple[StoredArray, Callable[[Region], np.ndarray]]:
    """The other bands, and what reads the last."""
    axis = array.axes.index("C")
    last = array.shape[axis] - 1

    def read_alpha(region: Region) -> np.ndarray:
        return array.read(with_side(region, axis, slice(last, last + 1)))

    return replace(array, shape=with_side(array.shape, axis, last)), read_alpha


def _mask_reader(array: StoredArray, mask: StoredArray) -> Callable[[Region], np.ndarray]:
    """What reads the mask of a region of the array. All bands share it."""
    if "Y" not in array.axes or mask.shape != tuple(array.shape[array.axes.index(a)] for a in "YX"):
        raise InputError("has an internal mask that does not fit its image. Export it again.")
    rows = array.axes.index("Y")
    others = tuple(axis for axis, letter in enumerate(array.axes) if letter not in "YX")
    return lambda region: np.expand_dims(mask.read(region[rows : rows + 2]), others)


def _masked(array: StoredArray, read_valid: Callable[[Region], np.ndarray], role: Role) -> StoredArray:
    """The array with its own mark where it is not valid. If it has none, that is NaN, or -1 among labels."""
    if array.nodata is not None:
        nodata, dtype = array.nodata, array.dtype
    elif role == "mask":
        nodata, dtype = -1.0, np.promote_types(array.dtype, np.int8)
    else:
        nodata, dtype = math.nan, np.promote_types(array.dtype, np.float32)

    def read(region: Region) -> np.ndarray:
        return np.where(read_valid(region), array.read(region), dtype.type(nodata))

    return replace(array, dtype=dtype, read=read, nodata=nodata)
