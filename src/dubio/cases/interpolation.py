"""Reads a coarse array on a finer grid over the same field."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dubio.cases.headers import AFFINE_AXES, has_origin, relations
from dubio.cases.oriented import Oriented
from dubio.maps.blocks import Region


class Stretch(NamedTuple):
    """Where the fine grid begins along one axis, and the length of its pixels, both in coarse pixels."""

    start: float
    step: float


def edge_to_edge(coarse: tuple[int, ...], fine: tuple[int, ...]) -> tuple[Stretch, ...]:
    """As PyTorch and Pillow resize: the grids' outer edges meet, and not their corner pixels' centres."""
    return tuple(Stretch(0.0, side / full) for side, full in zip(coarse, fine, strict=True))


def by_headers(coarse: Oriented, fine: Oriented) -> tuple[Stretch, ...] | None:
    """For an array (S, C, ...) and a mask, if both have an origin. ITK keeps the first voxel's centre."""
    readings = [each for each in relations(fine.stored, coarse.stored) if each and each.is_same_box]
    if not (readings and has_origin(coarse.stored) and has_origin(fine.stored)):
        return None
    relation, stretches = readings[0], []
    for axis in coarse.order[2:]:
        if axis is None or coarse.stored.axes[axis] not in AFFINE_AXES:
            return None
        along = AFFINE_AXES.index(coarse.stored.axes[axis])
        stretches.append(Stretch(float(relation.starts[along]), float(relation.steps[along])))
        if axis in coarse.flipped:
            stretches[-1] = stretches[-1]._replace(start=float(relation.sides[along] - relation.ends[along]))
    return tuple(stretches)


def interpolated(
    read: Callable[[Region], np.ndarray],
    shape: tuple[int, ...],
    stretches: tuple[Stretch, ...],
    region: Region,
) -> np.ndarray:
    """A region of the fine grid, linearly along each axis. `read` gives float32, and may add leading axes."""
    places = [
        np.clip(np.round((np.arange(piece.start, piece.stop) + 0.5) * step + start - 0.5, 9), 0, side - 1)
        for piece, side, (start, step) in zip(region, shape, stretches, strict=True)
    ]
    block = read(tuple(slice(int(at[0]), int(np.ceil(at[-1])) + 1) for at in places))
    for axis, at in reversed(list(enumerate(places, block.ndim - len(shape)))):
        at = at - int(at[0])
        weight = (at % 1).astype(np.float32).reshape(-1, *[1] * (block.ndim - axis - 1))
        below, above = (block.take(index.astype(np.intp), axis) for index in (at, np.ceil(at)))
        with np.errstate(invalid="ignore", over="ignore"):  # the Reducer reports infinities
            above -= below
            above *= weight
            block = np.add(below, above, out=below)
    return block
