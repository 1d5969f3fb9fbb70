"""Where a GeoTIFF lies on a map, and how large its pixels are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from dubio.formats.stored import StoredArray, World
from dubio.formats.tiff_writer import Tag

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _KEYS_DOUBLES = 33550, 33922, 34264, 34735, 34736
_KEYS_TEXT, _RPC = 34737, 50844
_OF_THE_MAP = (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS, _KEYS_DOUBLES, _KEYS_TEXT, _RPC)
#: The numbers of the keys that are read.
_MODEL, _RASTER, _GEOGRAPHIC_SYSTEM, _PROJECTED_SYSTEM, _UNIT, _UNIT_IN_METRES = (
    1024,
    1025,
    2048,
    3072,
    3076,
    3077,
)
#: Values of those keys.
_IN_DEGREES, _PIXEL_IS_POINT, _USER_DEFINED = 2, 2, 32767
#: By EPSG's code: metre, foot, US survey foot and kilometre.
_MILLIMETRES = {9001: 1e3, 9002: 304.8, 9003: 1.2e6 / 3937, 9036: 1e6}
#: GeoTIFF 1.1 leaves the unit to the system's code. These are in metres: UTM's zones, then national grids.
_IN_METRES = {
    *range(32601, 32661),
    *range(32701, 32761),
    *range(25828, 25839),
    *range(26901, 26924),
    *(2056, 2154, 3035, 3577, 5070, 27700, 28992),
}
#: Mercator's metres are true only at the equator.
_MERCATORS = (3395, 3857)


def on_its_map(array: StoredArray, page: tifffile.TiffPage) -> StoredArray:
    """The array with its geotransform and pixel size, if the page has them."""
    keys = _geo_keys(page)
    affine = _affine(page, is_point=keys.get(_RASTER) == _PIXEL_IS_POINT)
    if affine is None or (axes := _with_rows_and_columns(array, page)) is None:
        return array
    is_in_degrees = keys.get(_MODEL) == _IN_DEGREES or (
        _GEOGRAPHIC_SYSTEM in keys and not {_MODEL, _PROJECTED_SYSTEM} & set(keys)
    )
    code = int(keys.get(_GEOGRAPHIC_SYSTEM if is_in_degrees else _PROJECTED_SYSTEM, _USER_DEFINED))
    system = None if code == _USER_DEFINED else f"EPSG:{code}"
    array = replace(array, axes=axes, affine=affine, world=World.MAP, map_system=system)
    if is_in_degrees:
        return array
    steps = dict(zip("XY", np.linalg.norm(affine[:2, :2], axis=0).tolist(), strict=True))
    return replace(array, spacing=tuple(steps.get(axis) for axis in axes), millimetres=_unit(keys, code))


def map_tags(path: Path, affine: np.ndarray | None) -> list[Tag]:
    """The tags that put a TIFF on its map, for another to have. None of them speaks of its values.

    `affine` differs from the file's own for a part of its grid, or for a finer one.
    """
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        tags = {code: _copied(page.tags[code]) for code in _OF_THE_MAP if code in page.tags}
        is_point = _geo_keys(page).get(_RASTER) == _PIXEL_IS_POINT
        own = _affine(page, is_point=is_point)
    if affine is not None and own is not None and not np.array_equal(affine, own):
        matrix = affine.copy()
        matrix[:2, 3] -= 0 if is_point else affine[:2, :2].sum(axis=1) / 2
        tags = {code: tag for code, tag in tags.items() if code not in (_PIXEL_SCALE, _TIE_POINTS, _RPC)}
        tags[_TRANSFORMATION] = (_TRANSFORMATION, "d", 16, matrix.ravel().tolist(), True)
    return list(tags.values())


def _copied(tag: tifffile.TiffTag) -> Tag:
    if tag.code == _KEYS_TEXT:  # the keys point into it, so no space may be trimmed
        tag.parent.filehandle.seek(tag.valueoffset)
        return tag.code, "s", 0, tag.parent.filehandle.read(tag.count), True
    return tag.code, tag.dtype, tag.count, np.ravel(tag.value).tolist(), True


def _with_rows_and_columns(array: StoredArray, page: tifffile.TiffPage) -> str | None:
    """The axes' letters. A page on a map is a picture, unless tifffile has made a page of each row."""
    if "X" in array.axes and "Y" in array.axes:
        return array.axes
    pages, sides = array.shape[: -len(page.shape)], array.shape[-len(page.shape) :]
    if sides != page.shape or max(pages, default=1) > min(page.imagelength, page.imagewidth):
        return None
    return page.axes.replace("S", "C").rjust(len(array.shape), "?")


def _numbers(page: tifffile.TiffPage, tag: int) -> np.ndarray:
    return np.array(page.tags.valueof(tag, ()), float).ravel()


def _geo_keys(page: tifffile.TiffPage) -> dict[int, float]:
    """The keys that hold one number. After a head of four numbers, each key takes four."""
    directory, doubles = _numbers(page, _KEYS).astype(int), _numbers(page, _KEYS_DOUBLES)
    keys = {}
    for start in range(4, len(directory) - 3, 4):
        key, kept_in, _, value = directory[start : start + 4].tolist()
        if kept_in == 0:
            keys[key] = value
        elif kept_in == _KEYS_DOUBLES and value < len(doubles):
            keys[key] = doubles[value]
    return keys


def _affine(page: tifffile.TiffPage, *, is_point: bool) -> np.ndarray | None:
    """From a pixel's column and row to the place of its centre."""
    scale, ties, matrix = (_numbers(page, tag) for tag in (_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION))
    affine = np.eye(4)
    if len(scale) >= 2 and len(ties) >= 6:
        affine[:2, :2] = np.diag([scale[0], -scale[1]])  # rows run south
        corner, tied_at = ties[3:5], ties[:2]
    elif len(matrix) == 16:
        affine[:2, :2] = matrix.reshape(4, 4)[:2, :2]
        corner, tied_at = matrix[[3, 7]], np.zeros(2)
    else:
        return None
    if not np.isfinite([*affine.ravel(), *corner, *tied_at]).all() or not np.linalg.det(affine):
        return None
    affine[:2, 3] = corner + affine[:2, :2] @ ((0 if is_point else 0.5) - tied_at)
    return affine


def _unit(keys: dict[int, float], system: int) -> float | None:
    """The millimetres in the map's unit, if that is a length on the ground."""
    if system in _MERCATORS:
        return None
    if _UNIT not in keys:
        return 1e3 if system in _IN_METRES else None
    if keys[_UNIT] == _USER_DEFINED and keys.get(_UNIT_IN_METRES, 0) > 0:
        return 1e3 * float(keys[_UNIT_IN_METRES])
    return _MILLIMETRES.get(int(keys[_UNIT]))
