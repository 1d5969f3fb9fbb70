"""TIFF, OME-TIFF and ImageJ stacks: which series, and what its axes are."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from dubio.errors import InputError
from dubio.formats.keys import choose_key
from dubio.formats.limits import check_values
from dubio.formats.stored import Role, StoredArray
from dubio.formats.tiff_regions import series_array
from dubio.formats.units import converted_unit, micrometres
from dubio.maps.blocks import Region

#: Kinds of series that only the pages themselves, or tifffile's note of the array's shape, describe.
_PLAIN = ("shaped", "generic", "uniform")
#: The resolutions that programs write when they know none, in dots per inch.
_PRINTERS = (72, 96, 150, 300, 600)

#: For Z, Y and X, the step as it is written, and its unit.
_Steps = dict[str, tuple[float | str | None, str | None]]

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
        return _image_keys(file.series)


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    with _refusing_complaints():
        file = stack.enter_context(tifffile.TiffFile(path))
        every = file.series
        if not every:
            raise InputError("holds no image. Copy or export it again.")
        if names := _image_keys(every):
            key = choose_key(names, key, role, lambda name: 2)
            return replace(_open_series(file, int(key)), key=key)
        if len(every) > 1 and every[0].kind in _PLAIN:
            return _stacked([_open_series(file, index) for index in range(len(every))])
        return _open_series(file, 0)  # a slide scanner's further series are its label and overview


def _image_keys(every: list[tifffile.TiffPageSeries]) -> list[str]:
    """A key for each series, if they are several separate images."""
    if len(every) < 2:
        return []
    unlike = len({(series.shape, series.dtype) for series in every}) > 1
    separate = every[0].kind == "ome" or (every[0].kind in _PLAIN and unlike)
    return [str(index) for index in range(len(every))] if separate else []


def _open_series(file: tifffile.TiffFile, index: int) -> StoredArray:
    series = file.series[index]
    if series.keyframe.dtype is None:
        raise InputError("holds values of a type that cannot be read. Save it as 8-bit, 16-bit or float32.")
    check_values(series.shape, series.dtype)
    axes = _axes(file, series)
    steps = _ome_steps(file, index) if series.kind == "ome" else _imagej_steps(file)
    spacing = tuple(micrometres(*steps[axis]) if axis in steps else None for axis in axes)
    measured = [
        axis for axis, step, size in zip(axes, spacing, series.shape, strict=True) if step and size > 1
    ]
    unit = converted_unit(steps[axis][1] for axis in measured)
    if unit and "X" in measured and _is_for_print(unit * (spacing[axes.index("X")] or 0)):
        unit = None
    array = series_array(series)

    def read(region: Region) -> np.ndarray:
        with _refusing_complaints():
            return array.read(region)

    return replace(array, read=read, axes=axes, spacing=spacing, millimetres=unit)


def _is_for_print(millimetres: float) -> bool:
    """Whether a pixel of this width comes from a default resolution, and not from a measurement."""
    return any(math.isclose(millimetres, 25.4 / dots, rel_tol=5e-4) for dots in _PRINTERS)


def _stacked(planes: list[StoredArray]) -> StoredArray:
    """Planes that were written one call at a time."""
    first = planes[0]
    return StoredArray(
        shape=(len(planes), *first.shape),
        dtype=first.dtype,
        read=lambda region: np.stack([plane.read(region[1:]) for plane in planes[region[0]]]),
        axes="?" + first.axes,
        spacing=(None, *first.spacing),
        millimetres=first.millimetres,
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


def _ome_steps(file: tifffile.TiffFile, index: int) -> _Steps:
    """From the OME-XML, whose default unit is the micrometre."""
    pixels = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")[index]
    return {a: (pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "um")) for a in "ZYX"}


def _imagej_steps(file: tifffile.TiffFile) -> _Steps:
    """The scale that ImageJ has noted, if any."""
    notes = file.imagej_metadata or {}
    if "unit" not in notes and "spacing" not in notes:
        return {}
    x, y = (1 / density if density else math.nan for density in file.pages.first.resolution)
    steps = {"Z": notes.get("spacing"), "Y": y, "X": x}
    return {a: (step, notes.get(f"{a.lower()}unit", notes.get("unit"))) for a, step in steps.items()}
