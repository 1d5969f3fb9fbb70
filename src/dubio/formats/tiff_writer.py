"""Writes an array as TIFF: with a GeoTIFF's tags, or else with its spacing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

Tag = tuple[int, Any, int, Any, bool]

_NODATA = 42113
#: Past so many pixels a file has tiles, and is written one at a time. Fewer programs read those.
_MOST_IN_STRIPS = 2**26
_TILE = 512
_LARGEST_RESOLUTION = 2**31


def write_tiff(
    path: Path,
    values: np.ndarray,
    dtype: np.dtype,
    *,
    map_tags: list[Tag],
    nodata: float | None,
    spacing: tuple[float, ...] | None,
    millimetres: float | None,
) -> None:
    """`values` are (Y, X) or (Z, Y, X). `millimetres` is the length of the unit of `spacing`, if known."""
    tags = map_tags if nodata is None else [*map_tags, (_NODATA, "s", 0, f"{nodata:.10g}", True)]
    options: dict[str, Any] = {"metadata": {"axes": "ZYX"[-values.ndim :]}}
    if spacing and not map_tags:
        options = _with_spacing(spacing, millimetres)
    is_large = values.size > _MOST_IN_STRIPS
    tifffile.imwrite(
        path,
        _tiles(values, dtype) if is_large else np.ascontiguousarray(values, dtype),
        shape=values.shape,
        dtype=dtype,
        tile=(_TILE, _TILE) if is_large else None,
        bigtiff=values.size * dtype.itemsize > 2**31,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        extratags=tags,
        **options,
    )


def _with_spacing(spacing: tuple[float, ...], millimetres: float | None) -> dict[str, Any]:
    """As OME-XML, which has a step for Z too, and as the resolution that other programs read."""
    axes = "ZYX"[-len(spacing) :]
    steps = [step * (millimetres or 1) for step in spacing]
    metadata: dict[str, Any] = {"axes": axes}
    for letter, step in zip(axes, steps, strict=True):
        metadata[f"PhysicalSize{letter}"] = step
        metadata[f"PhysicalSize{letter}Unit"] = "mm" if millimetres else "reference frame"
    options: dict[str, Any] = {"ome": True, "metadata": metadata}
    in_a_centimetre = (10 / steps[-1], 10 / steps[-2])
    if millimetres and max(in_a_centimetre) < _LARGEST_RESOLUTION:
        options |= {"resolution": in_a_centimetre, "resolutionunit": "CENTIMETER"}
    return options


def _tiles(values: np.ndarray, dtype: np.dtype) -> Iterator[np.ndarray]:
    for plane in values if values.ndim == 3 else [values]:
        for top in range(0, plane.shape[0], _TILE):
            for left in range(0, plane.shape[1], _TILE):
                yield np.ascontiguousarray(plane[top : top + _TILE, left : left + _TILE], dtype)
