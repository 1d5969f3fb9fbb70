"""The voxel size that OME-TIFF and ImageJ note."""

import math
from dataclasses import replace
from xml.etree import ElementTree

import tifffile

from dubio.formats.stored import StoredArray
from dubio.formats.units import Step, in_one_unit, millimetres_in

#: The resolutions that programs write when they know none, in dots per inch.
_PRINTERS = (72, 96, 150, 300, 600)


def with_ome_steps(array: StoredArray, file: tifffile.TiffFile, index: int) -> StoredArray:
    """From the OME-XML, whose default unit is the micrometre. A size that is left out has no default."""
    pixels = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")[index]
    steps = {a: (pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "um")) for a in "ZYX"}
    return _with_steps(array, dict(steps))


def with_imagej_steps(array: StoredArray, file: tifffile.TiffFile) -> StoredArray:
    """The scale that ImageJ has noted, if any. It leaves out a distance of 1 between slices."""
    notes = file.imagej_metadata or {}
    if "unit" not in notes and "spacing" not in notes:
        return array
    x, y = (1 / density if density else math.nan for density in file.pages.first.resolution)
    units = {axis: notes.get(f"{axis.lower()}unit", notes.get("unit")) for axis in "ZYX"}
    steps: dict[str, Step] = {"Y": (y, units["Y"]), "X": (x, units["X"])}
    if "spacing" in notes:
        return _with_steps(array, steps | {"Z": (notes["spacing"], units["Z"])})
    in_plane = _with_steps(array, steps)
    is_measured = in_plane.millimetres and millimetres_in(units["Z"])
    if "Z" not in array.axes or not is_measured:
        return in_plane
    return replace(_with_steps(array, steps | {"Z": (1, units["Z"])}), has_default_step=True)


def _with_steps(array: StoredArray, steps: dict[str, Step]) -> StoredArray:
    spacing, unit = in_one_unit([steps.get(axis, (None, None)) for axis in array.axes], array.shape)
    width = spacing[array.axes.index("X")] if "X" in array.axes else None
    if unit and width and _is_for_print(unit * width):
        unit = None
    return replace(array, spacing=spacing, millimetres=unit)


def _is_for_print(millimetres: float) -> bool:
    """Whether a pixel of this width comes from a default resolution, and not from a measurement."""
    return any(math.isclose(millimetres, 25.4 / dots, rel_tol=5e-4) for dots in _PRINTERS)
