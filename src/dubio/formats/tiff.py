"""TIFF, OME-TIFF, GeoTIFF and ImageJ stacks: which series, and what its axes are.

A file with several separate images has the keys 0, 1 and so on. Fax compression of one-bit images needs a
recent tifffile and imagecodecs; with those of 2024 it is refused.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from dubio.errors import InputError
from dubio.formats.gdal import as_gdal_reads
from dubio.formats.geotiff import on_its_map
from dubio.formats.keys import choose_key
from dubio.formats.limits import check_values
from dubio.formats.stored import Role, StoredArray
from dubio.formats.tiff_regions import series_array
from dubio.formats.tiff_steps import with_imagej_steps, with_ome_steps
from dubio.maps.blocks import Region

#: Kinds of series that only the pages themselves, or tifffile's note of the array's shape, describe.
_PLAIN = ("shaped", "generic", "uniform")

_listening = threading.local()


def _keep_complaint(record: logging.LogRecord) -> bool:
    """A filter that takes what tifffile logs while this thread reads, and lets the rest pass."""
    if not hasattr(_listening, "complaints"):
        return True
    _listening.complaints.append(record)
    return False


logging.getLogger("tifffile").addFilter(_keep_complaint)


@contextmanager
def _refusing_complaints() -> Iterator[None]:
    """Raise what tifffile only logs, such as a broken chain of pages, after which it reads too few."""
    complaints: list[logging.LogRecord] = []
    _listening.complaints = complaints
    try:
        yield
    finally:
        del _listening.complaints
    for record in complaints:
        text = record.getMessage()
        harmless = "TiffTag" in text and "TiffTag 270 " not in text  # that one describes the axes
        if not harmless and (record.levelno >= logging.ERROR or "series" in text):
            raise tifffile.TiffFileError(text.partition("> ")[2] or text)


def keys(path: Path) -> list[str]:
    with _refusing_complaints(), tifffile.TiffFile(path) as file:
        return _image_keys(_images(file))


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    with _refusing_complaints():
        file = stack.enter_context(tifffile.TiffFile(path))
        every = _images(file)
        if not every:
            raise InputError("holds no image. Copy or export it again.")
        if names := _image_keys(every):
            key = choose_key(names, key, role, lambda name: 2)
            return replace(_open_series(file, every[int(key)], int(key), None, role), key=key)
        if len(every) > 1 and every[0].kind in _PLAIN:
            return _stacked([_open_series(file, each, at, None, role) for at, each in enumerate(every)])
        # A slide scanner's further series are its label and overview.
        return _open_series(file, every[0], 0, _internal_mask(file), role)


def _images(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The series, without internal masks and the overviews that tifffile has not taken for levels."""
    every = file.series
    return every[:1] + [each for each in every[1:] if not (each.keyframe.is_mask or each.keyframe.is_reduced)]


def _image_keys(every: list[tifffile.TiffPageSeries]) -> list[str]:
    """A key for each series, if they are several separate images."""
    if len(every) < 2:
        return []
    unlike = len({(series.shape, series.dtype) for series in every}) > 1
    separate = every[0].kind == "ome" or (every[0].kind in _PLAIN and unlike)
    return [str(index) for index in range(len(every))] if separate else []


def _open_series(
    file: tifffile.TiffFile, series: tifffile.TiffPageSeries, index: int, mask: StoredArray | None, role: Role
) -> StoredArray:
    if series.keyframe.dtype is None:
        raise InputError("holds values of a type that cannot be read. Save it as 8-bit, 16-bit or float32.")
    check_values(series.shape, series.dtype)
    array = replace(series_array(series), axes=_axes(file, series))
    array = with_ome_steps(array, file, index) if series.kind == "ome" else with_imagej_steps(array, file)
    array = as_gdal_reads(on_its_map(array, series.keyframe), series.keyframe, mask, role)

    def read(region: Region) -> np.ndarray:
        with _refusing_complaints():
            return array.read(region)

    return replace(array, read=read)


def _internal_mask(file: tifffile.TiffFile) -> StoredArray | None:
    """The mask at full resolution, if the file has one."""
    masks = [each for each in file.series[1:] if each.keyframe.is_mask and not each.keyframe.is_reduced]
    return series_array(masks[0]) if masks else None


def _stacked(planes: list[StoredArray]) -> StoredArray:
    """Planes that were written one call at a time."""
    first = planes[0]
    return replace(
        first,
        shape=(len(planes), *first.shape),
        read=lambda region: np.stack([plane.read(region[1:]) for plane in planes[region[0]]]),
        axes="?" + first.axes,
        spacing=(None, *first.spacing),
        chunks=first.chunks and (1, *first.chunks),
    )


def _axes(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> str:
    """dubio's letter for each axis, and ? where tifffile only guesses."""
    if series.kind == "shaped" and sum(length > 1 for length in series.shape) > 2:
        # tifffile lays any array's last axes out as rows, columns and colours, whatever they were.
        stated = any("axes" in entry for entry in file.shaped_metadata or ())
        if not stated:
            return "?" * len(series.shape)
    # TIFF calls a pixel's colours its samples. Where a pixel has only one, the writer meant ours.
    letters = {axis: axis for axis in "CTZYXS"}
    if series.keyframe.samplesperpixel != 1:
        letters["S"] = "?" if "C" in series.axes else "C"
    return "".join(letters.get(axis, "?") for axis in series.axes)
