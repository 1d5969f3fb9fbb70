"""The shape that a map is scored in."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from dubio.errors import InputError
from dubio.scores.statistics import thick_axis


class Grid(NamedTuple):
    #: Two or three lengths.
    shape: tuple[int, ...]
    #: The axis across thick slices, if there is one.
    thick: int | None
    #: The voxel's size along each of those axes, if it is known.
    steps: tuple[float, ...] | None = None


def grid_of(shape: Sequence[int], spacing: Sequence[float] | None) -> Grid:
    """Drop singleton axes, so that they change no score. A line or a single pixel becomes a plane."""
    kept = [axis for axis, length in enumerate(shape) if length != 1]
    if len(kept) > 3:
        raise InputError(
            f"The map has shape {tuple(shape)}, and a map has two or three axes. Score one case at a time, "
            "and turn probabilities into a map with dubio.uncertainty first."
        )
    lengths = (*(shape[axis] for axis in kept), 1, 1)[: max(2, len(kept))]
    if len(kept) == 1 and kept[0] != 0:
        lengths = lengths[::-1]
    if spacing is None:
        return Grid(lengths, None)
    try:
        steps = tuple(float(step) for step in spacing)
    except (TypeError, ValueError):
        raise InputError(
            f"spacing={spacing!r}: give one number for each axis, as in (5, 0.8, 0.8)."
        ) from None
    if not len(kept) <= len(steps) <= max(3, len(shape)) or not all(0 < step < math.inf for step in steps):
        raise InputError(
            f"Spacing {steps} does not fit a map of shape {tuple(shape)}. Give a positive size for each axis."
        )
    if len(steps) == len(shape):
        steps = tuple(steps[axis] for axis in kept)
    thick = thick_axis(steps) if len(kept) == 3 else None
    return Grid(lengths, thick, steps[-len(lengths) :] if len(kept) == len(lengths) else None)
