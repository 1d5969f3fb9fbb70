"""What a NRRD header says of its axes: which are spatial, their steps and units, and where they point."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dubio.formats.geometry import LPS, ras_affine
from dubio.formats.stored import StoredArray, World
from dubio.formats.units import common_unit, millimetres_in

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_LETTER_OF_KIND = {"rgb-color": "C", "rgba-color": "C", "3-color": "C", "4-color": "C", "time": "T"}
#: A space with time is named as the one without it, and "-time" or "t".
_TO_RAS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1.0, 1.0, 1.0)),
    **dict.fromkeys(("left-posterior-superior", "lps"), LPS),
}


def in_its_space(array: StoredArray, header: dict[str, Any]) -> StoredArray:
    """The array with its axes, spacing and affine. Those axes are spatial that have a direction in space."""
    rank = len(array.shape)
    kinds = [str(kind).lower() for kind in header.get("kinds", ["???"] * rank)]
    vectors = [_in_space(vector) for vector in header.get("spacedirections", [None] * rank)]
    if all(vector is None for vector in vectors):
        return _with_spacings(array, header, kinds)
    axes = _letters([vector is not None for vector in vectors], kinds, "XYZ")
    directions = np.array([vector for vector, axis in zip(vectors, axes, strict=True) if axis in "XYZ"])
    size = directions.shape[1]
    origin = np.nan_to_num(np.asarray(header.get("spaceorigin", np.zeros(size)), float))[:size]
    if "spaceunits" in header:  # one for each of the world's axes, not the array's
        factors, unit = _factors(header["spaceunits"][:size], size)
        directions, origin = directions * factors, origin * factors
    else:
        factors, unit = _factors(_units_of_axes(header, axes), len(directions))
        directions = directions * factors[:, None]
    space = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    # ITK names no space unless it writes three axes, and takes any that is not anatomical for its own.
    is_a_patients = space in (*_TO_RAS, "scanner-xyz") or header.get("spacedimension", 0) > 3
    return replace(
        array,
        axes=axes,
        spacing=_along(axes, np.linalg.norm(directions, axis=1)),
        millimetres=unit,
        affine=ras_affine(directions, origin, _TO_RAS.get(space, LPS)),
        world=World.PATIENT if is_a_patients else World.UNNAMED,
    )


def _in_space(vector: Any) -> np.ndarray | None:
    """An axis' direction without its fourth number, which is for time or for the channels of ITK's series."""
    if vector is None:
        return None
    spatial = np.asarray(vector, float)[:3]
    is_elsewhere = len(vector) > 3 and not spatial.any()
    return None if is_elsewhere or np.isnan(spatial).all() else spatial


def _with_spacings(array: StoredArray, header: dict[str, Any], kinds: list[str]) -> StoredArray:
    """For a file with no directions, whose spatial axes are those of such a kind."""
    rank = len(array.shape)
    spatial = [kind in _SPATIAL_KINDS for kind in kinds]
    # With nothing said about them, three axes may as well be a picture's channels, columns and rows.
    described = "kinds" in header or "spacings" in header or rank <= 2
    axes = _letters(spatial, kinds, "XYZ" if described and sum(spatial) <= 3 else "")
    stated = zip(header.get("spacings", [math.nan] * rank), axes, strict=True)
    steps = np.abs([step for step, axis in stated if axis in "XYZ"])
    factors, unit = _factors(_units_of_axes(header, axes), len(steps))
    return replace(array, axes=axes, spacing=_along(axes, steps * factors), millimetres=unit)


def _letters(spatial: list[bool], kinds: list[str], for_space: str) -> str:
    letters = iter(for_space)
    return "".join(
        next(letters, "?") if is_spatial else _LETTER_OF_KIND.get(kind, "?")
        for is_spatial, kind in zip(spatial, kinds, strict=True)
    )


def _along(axes: str, steps: np.ndarray) -> tuple[float | None, ...]:
    """The steps of X, Y and Z, each at its place among the axes."""
    by_letter = dict(zip("XYZ", steps.tolist(), strict=False))
    return tuple(by_letter.get(axis) for axis in axes)


def _units_of_axes(header: dict[str, Any], axes: str) -> list[str]:
    return [unit for unit, axis in zip(header.get("units", ()), axes, strict=False) if axis in "XYZ"]


def _factors(units: list[str], count: int) -> tuple[np.ndarray, float | None]:
    """What brings lengths in these units into one, and the millimetres in that.

    With none stated that is 1, as ITK and Slicer take it.
    """
    lengths = [millimetres_in(unit) for unit in units if unit not in ("", "???")]
    shared = common_unit(lengths) if lengths else 1.0
    if shared is None and len(lengths) == count and all(lengths):
        return np.array(lengths), 1.0
    return np.ones(count), shared
